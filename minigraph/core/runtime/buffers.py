"""Large buffers, kept between runs.

The system takes freed memory back, and each page of new memory then costs a fault, which can take
longer than the kernel that fills it. A kept block is free again once no array refers to it.
"""

import math
import sys
from typing import Any

import numpy as np

from minigraph.core.base.locks import fork_safe_lock
from minigraph.core.graph.dtypes import Array, DType

SMALLEST_KEPT = 1 << 17  # bytes
MOST_BYTES = 96 << 20  # of all the blocks that are kept, in use or not
_MOST_BLOCKS = 64
_SIZE_BITS = 5  # a block is up to 1/16 too large, so that it fits an array that grows on each run
ALIGNMENT = 64  # so that no vector straddles two cache lines

# Each with the offset at which it is aligned. The most recently used is last.
_blocks: list[tuple[Array, int]] = []
_lock = fork_safe_lock()


def _references(entry: tuple[Array, int]) -> int:
    return sys.getrefcount(entry[0])


_UNUSED = _references((np.empty(0), 0))


def allocate(shape: tuple[Any, ...], dtype: DType, strides: tuple[int, ...] | None = None) -> Array:
    """An array with dense `strides`, or in C order, whose contents are arbitrary."""
    size = math.prod(shape) * dtype.itemsize + ALIGNMENT
    if not SMALLEST_KEPT <= size <= MOST_BYTES // 2:
        return np.ndarray(shape, dtype, strides=strides)
    size += -size % (1 << size.bit_length() - _SIZE_BITS)
    with _lock:
        for position in reversed(range(len(_blocks))):
            if _blocks[position][0].size == size and _references(_blocks[position]) == _UNUSED:
                _blocks.append(_blocks.pop(position))
                break
        else:
            while (
                len(_blocks) >= _MOST_BLOCKS or size + sum(b.size for b, _ in _blocks) > MOST_BYTES
            ):
                del _blocks[0]
            block = np.empty(size, np.uint8)
            _blocks.append((block, -block.ctypes.data % ALIGNMENT))
        return np.ndarray(shape, dtype, *_blocks[-1], strides)
