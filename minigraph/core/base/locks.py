"""Locks and critical sections that are safe against Ctrl-C and `fork`."""

import _thread
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import methodcaller
from typing import TYPE_CHECKING, Any

_TRY, _RELEASE = methodcaller("acquire", False), methodcaller("release")
_ACQUIRE = methodcaller("acquire")
_in_use: dict[int, Sequence[Any]] = {}  # what each call of `all_of` holds or waits for


class _GuardedLock(_thread.RLock):  # type: ignore[misc]
    """In Python 3.14, Ctrl-C can come between a built-in `__enter__` and the body of its `with`,
    which leaves the lock held. It cannot come after one that is written in Python."""

    def __enter__(self) -> bool:  # type: ignore[override]
        taken: list[bool] = []
        try:
            taken.extend(map(_ACQUIRE, [self]))
        except BaseException:
            if taken:
                self.release()
            raise
        return True


reentrant_lock: Callable[[], Any] = _GuardedLock if sys.version_info >= (3, 14) else _thread.RLock


def fork_safe_lock() -> Any:
    """A lock for the life of the process. `fork` waits for it, so no child sees work half done."""
    lock = reentrant_lock()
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


# In Python 3.11 one lock serves all instances of a `cached_property`. It makes threads wait for
# each other's compilation, and a child that is forked meanwhile waits for ever.
if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay Ctrl-C until several writes that belong together are done."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield  # no KeyboardInterrupt can come
        return
    caught: list[Any] = []
    signal.signal(signal.SIGINT, lambda *how: caught.append(how))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(*caught[0])
