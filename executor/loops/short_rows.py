"""Short rows that only a broadcast row keeps from merging, as in `image * gain` with 3 channels.

A vector would hold one channel of several pixels, which takes shuffles and a pass for each channel.
With `gain` repeated for `ROWS_JOINED` pixels, so many rows are one, and all is contiguous.
"""

from typing import NamedTuple

from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, same, symbol
from minigraph.core.graph.spec import spec_of
from minigraph.executor.loops.nest import Load, Nest
from minigraph.executor.loops.tiling import TILE, Tiling

ROWS_JOINED = 128
_LONGEST = 47


class ShortRows(NamedTuple):
    height: Dim
    length: int
    steps: tuple[Dim, ...]  # of each access along a row
    broadcast: list[int]  # the loads that read one row over and over


def short_rows(nest: Nest, tiling: Tiling) -> ShortRows | None:
    if nest.reduction or len(tiling.loops) != 2 or any(load.indirect for load in nest.loads):
        return None
    row, rows = sorted(tiling.loops, key=lambda loop: loop.extent)
    if not isinstance(row.length, int) or not 1 < row.length <= _LONGEST or row.length % 16 == 0:
        return None
    pairs = enumerate(zip(row.steps, rows.steps, strict=True))
    apart = [i for i, (step, per_row) in pairs if not same(per_row, step * row.length)]
    if rows.extent * row.length < TILE or not all(same(rows.steps[i], 0) for i in apart):
        return None
    # A nest that only repeats the row is what makes the long one.
    is_mixed = 0 < len(apart) < len(nest.loads)
    return ShortRows(rows.length, row.length, row.steps, apart) if is_mixed else None


def as_matrices(nest: Nest, shape: tuple[Dim, Dim]) -> Nest:
    """The same statements, where each access has a matrix of its own, of this shape."""
    at = symbol(0), symbol(1)

    def matrix(like: Value) -> Value:
        return Value(spec_of(shape, like.dtype))

    statements = (Load(matrix(s.value), at) if isinstance(s, Load) else s for s in nest.statements)
    stores = (store._replace(value=matrix(store.value), at=at) for store in nest.stores)
    return Nest(dict(enumerate(shape)), tuple(statements), tuple(stores))
