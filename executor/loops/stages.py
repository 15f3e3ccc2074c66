"""Which neighbouring kernels run as the stages of one native call.

Stages that share their outermost axis run band by band: all of them on a few rows, then all on the
next few. What one stage hands to another then stays in the cache, and needs memory for one band
only. That is how softmax and layer norm become one step, with no pattern of their own. A reduction
across the rows joins in if that spares it a pass over a large operand. Tiny kernels are chained
too, whatever their shapes, so that a plan does not list each.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, product, same, symbol_name
from minigraph.executor.loops.fusion import Unfused
from minigraph.executor.loops.groups import Group
from minigraph.executor.loops.nest import Load, Nest, Store

TINY = 1 << 12  # elements
_LARGE = 1 << 17  # elements, from which a second pass finds little in the cache


class Stage(NamedTuple):
    group: Group
    nest: Nest


def band_variable(nest: Nest) -> int | None:
    """The loop each of whose steps makes one whole row of every result, or else adds to a total."""
    name = next((name for name, extent in nest.extents.items() if not same(extent, 1)), None)
    if (across := _across_rows(nest)) is not None:
        name = across
    stores = nest.stores[: -1 if name in nest.reduced else None]
    if name is None or not all(_by_rows(store, name, nest) for store in stores):
        return None
    return name if across is not None or name not in nest.reduced else None


def _large_operands(nest: Nest) -> list[Value]:
    values = (access.value for access in nest.accesses)
    return [v for v in values if isinstance(v.spec.size, int) and v.spec.size >= _LARGE]


def _across_rows(nest: Nest) -> int | None:
    """The loop by which a reduction goes over the rows of a large operand, as `x @ A` does."""
    if not nest.reduction or nest.reduction.reducer.in_turn:
        return None
    large = _large_operands(nest)
    loads = (load for load in nest.loads if load.value in large and not load.indirect)
    names = (n for load in loads for n in sorted(nest.reduced) if _by_rows(load, n, nest))
    return next(names, None)


def is_total(nest: Nest) -> bool:
    """Whether it reduces across bands, so that each band gives only a partial result."""
    return band_variable(nest) in nest.reduced


def _by_rows(access: Load | Store, name: int, nest: Nest) -> bool:
    for size, position in zip(access.value.shape, access.at, strict=True):
        if not same(size, 1):
            return symbol_name(position) == name and same(size, nest.extents[name])
    return False


def shared_rows(nests: Iterable[Nest], made: set[Value], rows: Dim | None = None) -> Dim | None:
    """How many rows these nests share, with those before them that have `made` some values."""
    for nest in nests:
        name = band_variable(nest)
        if name is None or (rows is not None and not same(rows, nest.extents[name])):
            return None
        if not all(_by_rows(load, name, nest) for load in nest.loads if load.value in made):
            return None
        rows = nest.extents[name]
    return rows


def _is_tiny(nest: Nest) -> bool:
    elements = product(nest.extents.values())
    return isinstance(elements, int) and elements <= TINY


class StageChain:
    """Consecutive stages that become one step."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.made: set[Value] = set()
        self.totals: set[Value] = set()  # which are complete only after the last band
        self.large: set[Value] = set()
        self.rows: Dim | None = None
        self.tiny = True
        self.writes = False  # a write in place is a step of its own

    def take(self, stages: list[Stage]) -> bool:
        nests, first = [stage.nest for stage in stages], not self.stages
        if self.writes or (not first and any(nest.stores[-1].into for nest in nests)):
            return False
        self.writes = any(nest.stores[-1].into for nest in nests)
        rows = shared_rows(nests, self.made, self.rows) if first or self.rows is not None else None
        totals = {nest.stores[-1].value for nest in nests if is_total(nest)}
        large = {value for nest in nests for value in _large_operands(nest)}
        if not first and (totals or self.totals):
            waits = any(value in self.totals for nest in nests for value in nest.reads)
            is_apart = totals or all(is_total(stage.nest) for stage in self.stages)
            rows = None if waits or (is_apart and self.large.isdisjoint(large)) else rows
        tiny = self.tiny and all(map(_is_tiny, nests))
        if not (first or tiny or rows is not None):
            return False
        self.rows, self.tiny = rows, tiny
        self.stages += stages
        self.totals |= totals
        self.large |= large
        self.made.update(store.value for nest in nests for store in nest.stores)
        return True


def chain_stages(parts: Iterable[list[Group] | Unfused]) -> Iterator[StageChain | Unfused]:
    """Chain neighbouring kernels. The groups that make the pieces of one value stay together."""
    chain = StageChain()
    for part in parts:
        stages = [] if isinstance(part, Unfused) else [Stage(g, g.nest()) for g in part]
        if stages and chain.take(stages):
            continue
        if chain.stages:
            yield chain
            chain = StageChain()
        if isinstance(part, Unfused):
            yield part
        else:
            chain.take(stages)
    if chain.stages:
        yield chain
