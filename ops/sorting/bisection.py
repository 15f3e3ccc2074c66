"""Binary search in native code. All values take each step together, so that it has no branch."""

from __future__ import annotations

import math

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, bounds
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting
from minigraph.ops.arithmetic import minimum
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.positions import as_size, symbolic_position
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, zeros
from minigraph.ops.indexing.indirect_loads import indirect_load
from minigraph.ops.reductions import totals

_POWERS_OF_TWO = 1 << np.arange(62, dtype=np.int64)
_MOST_FUSED = 7  # entries of a table that is searched in one pass
_CELLS_PER_ENTRY = 16
_VALUES_PER_CELL = 16  # with fewer, a grid costs more than it saves


def lookup(table: Tensor, places: Tensor) -> Tensor:
    """`table[places]`, for int64 places that are known to be in range."""
    if not places.ndim:
        return table[symbolic_position(places, table.size)]
    return indirect_load(table, [places], 0, places.shape)


def sorts_before(a: Tensor, b: Tensor) -> Tensor:
    return ~(a >= b) & (a == a) if a.dtype.kind == "f" else a < b


def _bit_length(n: Dim | Tensor) -> Dim:
    if isinstance(n, int):
        return n.bit_length()
    return as_size(totals.sum(asarray(_POWERS_OF_TWO) <= n), _POWERS_OF_TWO.size)


def _by_grid(table: Tensor, x: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """How many entries lie in cells before each value's own, and the most that one cell holds."""
    low, high = (astype(table[end], dt.float64) for end in (0, -1))
    scale = cells / (high - low)
    usable = (scale > 0) & (scale < math.inf)
    low, scale = where(usable, low, 0), where(usable, scale, 1)

    def cell_of(values: Tensor) -> Tensor:
        """Rounding does no harm, as a larger value never gets an earlier cell."""
        place = (astype(values, dt.float64) - low) * scale
        return astype(where(place < cells, where(place > 0, place, 0), cells), dt.int64)

    starts = bisect(cell_of(table), arange(cells + 2), "left")
    return lookup(starts, cell_of(x)), totals.max(starts[1:] - starts[:-1])


def bisect(table: Tensor, x: Tensor, side: str) -> Tensor:
    """`searchsorted`. Each step settles one bit of the answer, from the highest down."""
    count, size = zeros(x.shape, dtype=dt.int64), table.size

    def advanced(step: Tensor | int) -> Tensor:
        further = minimum(count + step, size)
        probe = lookup(table, further - 1)
        passes = sorts_before(probe, x) if side == "left" else ~sorts_before(x, probe)
        return where(passes, further, count)

    if isinstance(size, int) and size <= _MOST_FUSED:
        for bit in reversed(range(size.bit_length())):
            count = advanced(1 << bit)
        return count
    farthest: Dim | Tensor = size
    if isinstance(size, int) and bounds(x.size)[0] >= size * _CELLS_PER_ENTRY * _VALUES_PER_CELL:
        count, farthest = _by_grid(table, x, size * _CELLS_PER_ENTRY)
    with counting(_bit_length(farthest) - 1, -1, -1) as place:
        count[...] = advanced(asarray(1) << place)
    return count
