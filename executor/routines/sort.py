"""`argsort` natively: many short rows by a network, others by a radix sort.

A thread takes whole rows, or all threads share a long one.
"""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.buffers import ALIGNMENT, allocate
from minigraph.core.dtypes import Array
from minigraph.core.spec import Spec
from minigraph.executor import crew
from minigraph.executor.copying import reshaped
from minigraph.executor.llvm import network, radix
from minigraph.executor.llvm.compiler import Kernel, host, routine

_FEWEST_ELEMENTS = 1 << 13
_SHORTEST_ROW = 96  # each pass goes over all the buckets, however short the row
_LONGEST_NETWORK = 2048
_PIECE = 1 << 15  # elements, whose words stay in the second-level cache
_NANOSECONDS_PER_ELEMENT = 5


def refusal(x: Spec, *, wanted: Sequence[bool], axis: int, **_: Any) -> str:
    if not wanted[1]:
        return "NumPy is quicker on values alone"
    length = x.shape[axis] if x.ndim else 1
    if isinstance(x.size, int) and x.size < _FEWEST_ELEMENTS:
        return "it is small"
    if (
        isinstance(length, int)
        and not (2 if x.dtype.itemsize <= 4 else _SHORTEST_ROW) <= length < 1 << 32
    ):
        return f"NumPy is quicker on rows of {length}"
    return ""


def bind(_: Array, *, stable: bool, **options: Any) -> Callable[[Array], Sequence[Array | None]]:
    return partial(_sort, **options)


def _sort(x: Array, *, wanted: Sequence[bool], axis: int, descending: bool) -> list[Array | None]:
    moved = x.swapaxes(axis, -1)
    rows = reshaped(moved, (-1, length := moved.shape[-1]))
    order = allocate(rows.shape, dt.int64, (8 * length, 8))
    layout = (length, *rows.strides, -descending)
    if x.itemsize <= 4 and length <= _LONGEST_NETWORK and len(rows) >= host().vector_bytes // 8:
        _sort_short(rows, order, -descending)
    elif length <= 2 * _PIECE:
        each = max(1, _PIECE // 8 // length)
        words = radix.Words(-(-len(rows) // each), len(rows), each, *layout)
        _run(routine(radix.rows_text, x.dtype), words, (rows, order), x.size, 16 * length)
    else:
        words = radix.Words(-(-length // _PIECE), length, _PIECE, *layout)
        spare = allocate((length,), dt.int64, (8,))
        for row, target in zip(rows, order, strict=True):
            _sort_long(words, row, target, spare)
    indices = order.reshape(moved.shape).swapaxes(axis, -1)
    return [np.take_along_axis(x, indices, axis) if wanted[0] else None, indices]


def _sort_short(rows: Array, order: Array, flip: int) -> None:
    (count, length), lanes = rows.shape, host().vector_bytes // 8
    padded = 1 << (length - 1).bit_length()
    passes, each = list(network.passes(padded)), lanes * max(1, 512 // padded)
    layout = (length, padded, rows.strides[0], rows.strides[1], flip)
    words = network.Words(-(-count // each), count, each, *layout, len(passes))
    kernel = routine(network.network_text, (rows.dtype, lanes))
    given = [*words, *(word for each in passes for word in each)]
    _run(kernel, given, (rows, order), rows.size, 8 * lanes * padded + ALIGNMENT)


def _sort_long(words: radix.Words, row: Array, target: Array, spare: Array) -> None:
    counts, halves = np.empty((words.tasks, radix.BUCKETS), np.uint32), [target, spare]

    def phase(which: int, step: int, into: Array) -> None:
        given = words._replace(phase=which, step=step)
        _run(routine(radix.pieces_text, row.dtype), given, (row, halves[0], into, counts), row.size)

    for number in range(radix.rounds_of(row.dtype)):
        for digit in range(radix.DIGITS):
            phase(radix.COUNT if digit else radix.FILL, digit or number, target)
            if np.count_nonzero(counts.any(axis=0)) > 1:
                # Within a bucket, the pieces keep their order.
                counts.T[...] = counts.T.cumsum().reshape(radix.BUCKETS, -1) - counts.T
                phase(radix.SCATTER, digit, halves[1])
                halves.reverse()
    phase(radix.FINISH, 0, target)


def _run(
    kernel: Kernel, words: Sequence[int], arrays: tuple[Array, ...], size: int, own: int = 0
) -> None:
    threads = min(words[0], crew.threads_for(nanoseconds := size * _NANOSECONDS_PER_ELEMENT))
    crew.run(kernel, struct.pack(f"{len(words)}q", *words), arrays, threads, own, nanoseconds)
