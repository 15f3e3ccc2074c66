"""Machine code kept on disk, so that a later process need not compile it again.

The cache only ever saves time: whatever goes wrong with it, the kernel is compiled instead.
"""

import hashlib
import os
import re
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_BYTES = 64 << 20

_BLOCK = 4096  # a file is counted in whole blocks, as a disk stores it
_CHECKSUM_BYTES = 32
# An entry, or the draft of one that a killed process left.
_OURS = re.compile(r"[0-9a-f]{64}\.kernel(\.[0-9a-f]{16}\.draft)?")
# It grows by a byte for each block that any process writes, which tells when a scan is due.
_TALLY = "minigraph.tally"
# A link is not followed, and a pipe not waited for.
_PLAINLY = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK"))


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def load(key: str) -> bytes | None:
    """What was stored under `key`, if it is intact and nobody else could have written it."""
    with suppress(OSError):
        if (folder := _folder()) is None or not _is_private(folder.stat()):
            return None
        with open(path := folder / f"{key}.kernel", "rb", opener=_open_plainly) as file:
            # The open file is checked too, since the folder may have been swapped by now.
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or not _is_private(status):
                return None
            checksum = file.read(_CHECKSUM_BYTES)
            code = file.read(min(status.st_size, MOST_BYTES))
        # LLVM aborts the process on a damaged object file.
        if checksum == _checksum(key, code):
            with suppress(OSError):
                os.utime(path)
            return code
    return None


def store(key: str, code: bytes) -> None:
    with suppress(OSError):
        if (folder := _folder()) is None:
            return
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if _is_private(folder.stat()):
            entry = _checksum(key, code) + code
            _make_room(folder, len(entry))
            _write_atomically(folder / f"{key}.kernel", entry)


def _folder() -> Path | None:
    return _folder_in(os.environ.get("MINIGRAPH_CACHE_DIR", "").strip())


@cache
def _folder_in(given: str) -> Path | None:
    """A subfolder, which can be private whatever the given folder is."""
    try:
        if not given:
            import platformdirs

            given = platformdirs.user_cache_dir("minigraph", appauthor=False)
        return Path(given).expanduser().absolute() / "kernels"
    except (KeyError, RuntimeError):  # the user has no home
        return None


def _is_private(status: os.stat_result) -> bool:
    """Only this user or root can write to it. Windows leaves that to the folder's access list."""
    if not hasattr(os, "geteuid"):
        return True
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _open_plainly(path: str, flags: int) -> int:
    return os.open(path, flags | _PLAINLY, 0o600)


def _checksum(key: str, code: bytes) -> bytes:
    """It covers the key, so that one kernel's file cannot pass for another's."""
    return hashlib.sha256(key.encode() + code).digest()


def _write_atomically(path: Path, entry: bytes) -> None:
    """There is no `fsync`: the checksum catches what a power cut leaves."""
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}.draft")
    try:
        with open(draft, "xb", opener=_open_plainly) as file:
            file.write(entry)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _make_room(folder: Path, size: int) -> None:
    """A scan leaves an eighth of the bound free, and the next is due when that is used up."""
    most, needed = MOST_BYTES // _BLOCK, _blocks(size)
    with open(folder / _TALLY, "ab", buffering=0, opener=_open_plainly) as tally:
        is_new = not os.fstat(tally.fileno()).st_size  # so what the folder holds is unknown
        tally.write(bytes(needed))
        if is_new or os.fstat(tally.fileno()).st_size > most // 8:
            tally.truncate(needed)
            _evict(folder, most - max(most // 8, needed))


def _evict(folder: Path, most_blocks: int) -> None:
    """Keep the entries that were used last. Another process may be deleting them too."""
    entries = []
    for name in filter(_OURS.fullmatch, os.listdir(folder)):
        with suppress(OSError):
            status = (folder / name).lstat()
            entries.append((status.st_mtime_ns, name, _blocks(status.st_size)))
    for _, name, blocks in sorted(entries, reverse=True):
        most_blocks -= blocks
        if most_blocks < 0:
            with suppress(OSError):
                (folder / name).unlink()
