"""A stable sort built on NumPy's unstable one, which is vectorised and several times faster.

Each value becomes an unsigned key of the same order, and its position goes in the bits below the
key. No two of these words are equal, so any sort of them is stable.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array
from minigraph.core.runtime import thread_pool

_BLOCK = 1 << 15  # elements sorted at a time, so that the passes over them stay in the cache
_NANOSECONDS_PER_ELEMENT = 8


def sort_kernel(
    x: Array, *, axis: int, descending: bool, stable: bool, wanted: Sequence[bool]
) -> tuple[Any, Any]:
    if x.ndim == 0 or x.size == 0:
        return x.copy(), np.zeros(x.shape, np.int64)
    moved = x.swapaxes(axis, -1)
    rows = moved.reshape(-1, moved.shape[-1])
    values, indices = (
        np.empty(rows.shape, dtype) if needed else None
        for needed, dtype in zip(wanted, (x.dtype, np.int64), strict=True)
    )
    step = max(_BLOCK // rows.shape[1], 1)

    def sort_block(start: int) -> None:
        part = slice(start, start + step)
        block = rows[part]
        if values is not None and indices is None and _ties_are_identical(block):
            values[part] = np.sort(block)[:, :: -1 if descending else 1]
            return
        order = np.empty(block.shape, np.int64) if indices is None else indices[part]
        _stable_order(block, descending, order.view(np.uint64))
        if values is not None:
            values[part] = np.take_along_axis(block, order, axis=1)

    threads = thread_pool.threads_for(x.size * _NANOSECONDS_PER_ELEMENT)
    thread_pool.for_each(sort_block, range(0, len(rows), step), threads)

    def unmoved(each: Array) -> Array:
        return each.reshape(moved.shape).swapaxes(axis, -1)

    # NumPy's layouts, which decide whether a later reshape is a view.
    if values is not None:
        values, like = unmoved(values), np.empty_like(x)
        if values.strides != like.strides:
            like[...], values = values, like
    return values, None if indices is None else np.ascontiguousarray(unmoved(indices))


def _ties_are_identical(x: Array) -> bool:
    """Whether the order of ties cannot be seen in the values, as it can for ±0.0 and NaNs."""
    if dt.within(x.dtype, dt.FLOAT):
        return x.itemsize > 2 and not (np.isnan(x).any() or np.signbit(x[x == 0]).any())
    return True


def order_keys(x: Array) -> Array:
    """New unsigned integers, of 32 or 64 bits, that order and tie as `x` should."""
    width = max(x.itemsize, 4)
    unsigned, sign = np.dtype(f"u{width}"), 1 << (8 * width - 1)
    if x.dtype.kind in "bu":
        return x.astype(unsigned)
    if x.dtype.kind == "i":
        return x.astype(f"i{width}", copy=False).view(unsigned) ^ sign
    floats = x.astype(f"f{width}", copy=False) + 0.0  # -0.0 becomes 0.0
    nans = np.isnan(floats)
    flips = (floats.view(f"i{width}") >> (8 * width - 1)).view(unsigned)
    flips |= sign
    keys: Array = floats.view(unsigned)
    keys ^= flips
    if nans.any():
        keys[nans] = np.iinfo(unsigned).max
    return keys


def _stable_order(x: Array, descending: bool, words: Array) -> None:
    """Fill `words` with the order of each row."""
    keys = order_keys(x)
    if descending:
        np.invert(keys, out=keys)
    position_bits = (x.shape[1] - 1).bit_length()
    dropped = 8 * keys.itemsize + position_bits - 64
    if dropped > 0:
        keys -= keys.min()
        dropped = int(keys.max()).bit_length() + position_bits - 64
    words[...] = keys >> dropped if dropped > 0 else keys
    words <<= position_bits
    words |= np.arange(x.shape[1], dtype=np.uint64)
    words.sort()
    words &= (1 << position_bits) - 1
    if dropped > 0:
        # Keys that differ only in their dropped bits may be out of order. NumPy's stable sort is
        # quick on data that is nearly sorted.
        keys = np.take_along_axis(keys, words.view(np.int64), axis=1)
        if (keys[:, 1:] < keys[:, :-1]).any():
            words[...] = np.take_along_axis(words, np.argsort(keys, kind="stable"), axis=1)
