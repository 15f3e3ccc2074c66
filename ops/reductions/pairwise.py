"""Float sums that are as accurate as pairwise summation along every axis.

NumPy sums pairwise only along the contiguous axis, and one by one along the others. The order of
additions here depends on the shape alone, never on the layout or the number of threads.
"""

import itertools
import math

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array
from minigraph.core.runtime import thread_pool

_FAN_IN = 8
_PIECE = 1 << 15  # a long row is summed in pieces of this length, which threads can share
_NANOSECONDS_PER_BYTE = 0.06


def pairwise_sum(x: Array, axes: tuple[int, ...]) -> Array:
    """The sum over `axes`, which are kept with size 1. Half types give float32."""
    # NumPy would add up unaligned data a buffer at a time, which is another order.
    total = np.asarray(x, dt.widened(x.dtype), "C")
    total = total if total.flags.aligned else total.copy()
    shape = list(x.shape)
    if not axes:
        return np.add.reduce(total, ())
    for reduced, run in itertools.groupby(reversed(range(x.ndim)), axes.__contains__):
        if reduced:
            span = list(run)
            first, last = span[-1], span[0]
            parts = (shape[:first], shape[first : last + 1], shape[last + 1 :])
            total = _sum_middle(total.reshape([math.prod(part) for part in parts]))
            shape[first : last + 1] = [1] * len(span)
    return total.reshape(shape)


def _sum_middle(x: Array) -> Array:
    outer, count, inner = x.shape
    if inner == 1 and count >= _FAN_IN * _PIECE:
        whole = count - count % _PIECE
        pieces = _add_along(x[:, :whole].reshape(outer, whole // _PIECE, _PIECE), 2)
        return np.add.reduce(np.hstack([pieces, _add_along(x[:, whole:], 1)]), 1, keepdims=True)
    while inner > 1 and count > _FAN_IN:
        rows = count // _FAN_IN
        slabs = x[:, : rows * _FAN_IN].reshape(outer, _FAN_IN, rows, inner)
        partial = _add_along(slabs, 1)
        if count % _FAN_IN:
            partial[:, -1] += np.add.reduce(x[:, rows * _FAN_IN :], axis=1)
        x, count = partial, rows
    return _add_along(x, 1)


def _add_along(x: Array, axis: int) -> Array:
    """`np.add.reduce`, with the longest other axis shared out among threads."""
    if (threads := thread_pool.threads_for(x.nbytes * _NANOSECONDS_PER_BYTE)) == 1:
        return np.add.reduce(x, axis)
    total = np.empty(x.shape[:axis] + x.shape[axis + 1 :], x.dtype)
    length = max(total.shape)
    split = total.shape.index(length)
    # NumPy drops an axis of size 1, and might then add in another order.
    threads = max(1, min(threads, length // 2))

    def add(share: int) -> None:
        part = slice(length * share // threads, length * (share + 1) // threads)
        source = x[(*[slice(None)] * (split + (split >= axis)), part)]
        np.add.reduce(source, axis, out=total[(*[slice(None)] * split, part)])

    thread_pool.for_each(add, range(threads), threads)
    return total
