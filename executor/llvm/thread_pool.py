"""The thread pool that runs native kernels. Its threads are called helpers.

They are not Python threads: between jobs they spin for a moment, so that the next one starts
within a microsecond, and then they sleep. Python's C API gives them locks on every platform.
"""

import ctypes
import os
from functools import cache
from typing import Any

import numpy as np

from minigraph.core.base.locks import reentrant_lock
from minigraph.core.runtime import thread_pool
from minigraph.executor.llvm import work_board as board
from minigraph.executor.llvm.compiler import Kernel, host
from minigraph.executor.llvm.python_api import python_function


def _api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_lock = _api("PyThread_allocate_lock", ctypes.c_void_p)
_acquire = _api("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_start_thread = _api("PyThread_start_new_thread", ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
_incref = _api("Py_IncRef", None, ctypes.py_object)


@cache
def _kernels() -> tuple[Kernel, Kernel]:
    kernels = Kernel(board.launch_text(host().triple)), Kernel(board.serve_text(host().triple))
    _incref((kernels, host(), POOL))  # the helpers outlive the interpreter
    return kernels


class _ThreadPool:
    def __init__(self) -> None:
        self.words = np.zeros(
            board.MEMBERS + board.MEMBER_WORDS * thread_pool.MAX_THREADS, np.uint64
        )
        self.address = self.words.ctypes.data
        self.reset()

    def reset(self) -> None:
        """A forked child has none of its parent's threads, but its programs keep this address."""
        self.words[:] = 0
        self.words[board.ACQUIRE] = python_function("PyThread_acquire_lock")
        self.words[board.RELEASE] = python_function("PyThread_release_lock")
        self.words[board.SIZE] = self.size = 1  # with the caller
        self._growing = reentrant_lock()

    def grow(self, size: int) -> None:
        """If the process may have no more threads, the others take their tasks."""
        serve = _kernels()[1].address
        with self._growing:
            while self.size < size:
                first = board.MEMBERS + board.MEMBER_WORDS * self.size
                _acquire(lock := _new_lock(), 1)
                own = self.words[first:]
                own[[board.BOARD, board.LOCK, board.NUMBER]] = self.address, lock, self.size
                self.words[board.SIZE] = self.size = self.size + 1
                _start_thread(serve, self.address + 8 * first)

    def rest(self) -> None:
        """Have the helpers sleep at once, since other threads, such as BLAS's, need the cores."""
        self.words[board.RESTS] = 1


POOL = _ThreadPool()


def launch_address() -> int:
    return _kernels()[0].address


def board_address() -> int:
    return POOL.address


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset)
