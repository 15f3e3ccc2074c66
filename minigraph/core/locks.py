"""Locks that neither Ctrl-C nor `fork` leaves locked."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import methodcaller
from typing import Any

_TRY, _RELEASE = methodcaller("acquire", False), methodcaller("release")
_in_use: dict[int, Sequence[Any]] = {}  # what each call of `all_of` holds or waits for


def fork_safe_lock() -> Any:
    """A lock for the life of the process. `fork` waits for it, so no child sees work half done."""
    lock: Any = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit
        )
    return lock


@contextmanager
def all_of(locks: Sequence[Any]) -> Iterator[None]:
    """Hold these re-entrant locks. None is held while another is awaited, so any order will do.

    They are taken, and released, within one call of a built-in, which Ctrl-C cannot split.
    """
    try:
        _in_use[id(locks)] = locks
        while True:
            taken: list[Any] = []
            releases = map(_RELEASE, taken)
            try:
                taken.extend(filter(_TRY, locks))
                if len(taken) == len(locks):
                    yield
                    return
            finally:
                list(releases)
            with next(lock for lock in locks if lock not in taken):
                pass
    finally:
        _in_use.pop(id(locks), None)


def _free_other_threads_locks() -> None:
    for locks in _in_use.values():
        for lock in locks:
            if not lock._is_owned():
                lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_other_threads_locks)
