"""The sizes of the host's caches, by which tiles are cut. They affect speed, never a result."""

from functools import cache
from pathlib import Path

_FOLDER = Path("/sys/devices/system/cpu/cpu0/cache")
_LARGEST_FOR_FEW_CORES = 32 << 20  # a larger last level is a server's, which dozens of cores fill


def _size(level: int, usual: int) -> int:
    """Linux gives it in KiB, as `1280K`. Elsewhere it is taken to be the `usual`."""
    try:
        return int((_FOLDER / f"index{level}/size").read_text().rstrip("K\n")) << 10 or usual
    except (OSError, ValueError):
        return usual


@cache
def second_level_bytes() -> int:
    """One core's part: a larger cache is shared by several."""
    return min(_size(2, 1 << 20), 2 << 20)


@cache
def largest_kept_bytes() -> int:
    """Of an array that the last level still holds when it is next read, beside all else there."""
    size = _size(3, 128 << 20)
    return max(size // (2 if size <= _LARGEST_FOR_FEW_CORES else 4), 4 << 20)
