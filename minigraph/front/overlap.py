"""Whether the arrays of a call may be written: each must be writable, and overlap no other."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter

import numpy as np
from numpy.lib.array_utils import byte_bounds

from minigraph.core.base.errors import TraceError, WriteError
from minigraph.core.base.locations import located
from minigraph.core.graph.dtypes import Array
from minigraph.core.tensors.state import LiveState, is_unshared
from minigraph.core.tensors.tensor import array_of

_OWNS_DATA = attrgetter("flags.owndata")


def check_writable(arrays: Sequence[Array], written: Collection[int], names: Sequence[str]) -> None:
    for i in written:
        if not arrays[i].flags.writeable:
            raise WriteError(located(f"the function writes to {names[i]}, which is read-only"))
    if all(map(_OWNS_DATA, arrays)) and len(set(map(id, arrays))) == len(arrays):
        return
    for pair in _maybe_overlapping(arrays):
        i, j = sorted(pair, key=lambda each: (each not in written, each))
        if i in written and np.shares_memory(arrays[i], arrays[j]):
            problem = f"the function writes to {names[i]}, which overlaps {names[j]}"
            raise TraceError(located(f"{problem}; use a copy of one"))


def check_apart_from_state(
    arrays: Sequence[Array], written: Collection[int], names: Sequence[str], live: LiveState
) -> None:
    changing = set(map(id, live.written))
    for state in itertools.filterfalse(is_unshared, live.read.values()):
        for i, array in enumerate(arrays):
            if (id(state) in changing or i in written) and np.shares_memory(array, array_of(state)):
                problem = f"{names[i]} overlaps a state that the function captures"
                raise TraceError(located(f"{problem}, and one of them is written to; pass a copy"))


def _maybe_overlapping(arrays: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """The pairs whose spans of memory meet."""
    open_spans: list[tuple[int, int]] = []
    for (low, high), i in sorted((byte_bounds(array), i) for i, array in enumerate(arrays)):
        open_spans = [(end, j) for end, j in open_spans if end > low]
        yield from ((j, i) for _, j in open_spans)
        open_spans.append((high, i))


def elements_lie_apart(array: Array) -> bool:
    span = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < span:
            return False
        span += stride * (size - 1)
    return True
