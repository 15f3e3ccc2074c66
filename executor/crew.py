"""The threads that run native kernels.

They are not Python's: between jobs they watch for the next one for a moment, so that it starts
within a microsecond, and then they sleep. Python's C API gives them locks on every platform.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from minigraph.core import pool
from minigraph.core.buffers import allocate
from minigraph.core.dtypes import Array
from minigraph.executor.llvm import crew as board
from minigraph.executor.llvm.compiler import Kernel, host
from minigraph.executor.llvm.tickets import lone_seat

# The least work that is worth one more thread.
NANOSECONDS_PER_THREAD = 12_000
# A job that keeps each thread longer than this goes in slices, between which Python sees Ctrl-C.
_NANOSECONDS_UNSLICED = 100_000_000
_NANOSECONDS_PER_SLICE = 5_000_000
_MOST_SLICES = 1 << 16


def _api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _address(function: Callable[..., Any]) -> Any:
    return ctypes.cast(function, ctypes.c_void_p).value  # type: ignore[arg-type]


_new_lock = _api("PyThread_allocate_lock", ctypes.c_void_p)
_acquire = _api("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_release = _api("PyThread_release_lock", None, ctypes.c_void_p)
_start_thread = _api("PyThread_start_new_thread", ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
_keep_for_good = _api("Py_IncRef", None, ctypes.py_object)


@cache
def _kernels() -> tuple[Kernel, Kernel]:
    return Kernel(board.lead_text(host().triple)), Kernel(board.serve_text(host().triple))


class _Crew:
    def __init__(self) -> None:
        self.lead, self._serve = _kernels()
        self.words = np.zeros(board.MEMBERS + board.MEMBER_WORDS * pool.MAX_THREADS, np.uint64)
        self.address = self.words.ctypes.data
        self.words[[board.ACQUIRE, board.RELEASE]] = _address(_acquire), _address(_release)
        self.size = 1  # with the caller
        self._hiring = threading.Lock()
        # The helpers outlive the interpreter, and so must their code and their board.
        _keep_for_good((self, host()))

    def grow(self, size: int) -> None:
        """If the process may have no more threads, the seats stay empty."""
        with self._hiring:
            while self.size < size:
                first = board.MEMBERS + board.MEMBER_WORDS * self.size
                _acquire(lock := _new_lock(), 1)
                own = self.words[first:]
                own[[board.BOARD, board.LOCK, board.NUMBER]] = self.address, lock, self.size
                self.size += 1
                _start_thread(self._serve.address, self.address + 8 * first)


_crews: list[_Crew] = []


def threads_for(nanoseconds: float) -> int:
    return max(1, min(pool.thread_limit(), int(nanoseconds / NANOSECONDS_PER_THREAD)))


def scratch(size: int) -> Array | None:
    return allocate((size,), np.dtype(np.uint8), (1,)) if size else None


def run(
    kernel: Kernel,
    parameters: bytes,
    operands: tuple[Any, ...],
    threads: int,
    own_bytes: int = 0,
    nanoseconds: float = 0,
) -> None:
    """Call `kernel` on up to `threads` threads. With `own_bytes`, each gets one more operand."""
    if nanoseconds > threads * _NANOSECONDS_UNSLICED:
        slices = min(_MOST_SLICES, int(nanoseconds / _NANOSECONDS_PER_SLICE))
        return _run_in_slices(kernel, parameters, operands, threads, own_bytes, slices)
    seats = (operands,) * threads
    if own_bytes:
        seats = tuple([(*operands, scratch(own_bytes)) for _ in seats])
    if threads == 1:
        return kernel.call(parameters, seats[0], None, 0)
    if not _crews:
        _crews.append(_Crew())
    crew = _crews[0]
    if crew.size < threads:
        crew.grow(threads)
    return crew.lead.call(parameters, seats, crew.address, kernel.address)


def _run_in_slices(
    kernel: Kernel,
    parameters: bytes,
    operands: tuple[Any, ...],
    threads: int,
    own_bytes: int,
    slices: int,
) -> None:
    def run_slice(number: int) -> None:
        seat = lone_seat(number, slices)
        arrays = (*operands, scratch(own_bytes)) if own_bytes else operands
        kernel.call(parameters, arrays, seat.ctypes.data, 0)

    rest()
    pool.for_each(run_slice, range(slices), threads)


def rest() -> None:
    """Have the helpers sleep at once, since other threads, such as BLAS's, need the cores."""
    if _crews:
        _crews[0].words[board.RESTS] = 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_crews.clear)
