"""Arrays that a region yields, and the memory that they may share with others.

A graph has values, and no memory. So where only the data tell whether two variables are one array,
a write through one of them makes the other unreadable.
"""

import itertools
from collections.abc import Container, Iterable, Sequence
from typing import Any

from minigraph.capture.statements.attempts import Abandon
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of, traced_place
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell, Doubt
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.core.tracing.views import views_of

SHARING = (
    "after a loop or a branch, this array may or may not share memory with another, and one of "
    "them is written to; give each its own memory with .copy()"
)


class AliasSet(set[Cell]):
    """The cells that an array may alias. `own` is the array's own cell."""

    own: Cell | None = None


class AliasedWrite(Abandon):
    def __init__(self) -> None:
        super().__init__("it writes to an array that two of its variables may share")


def memory_of(builder: Builder, value: Any) -> AliasSet:
    cells = AliasSet()
    if not isinstance(value, Tensor) or form_of(value) != ARRAY:
        return cells
    place = place_in(builder, value)
    cells.own = place.cell
    cells.update([place.cell], *(doubt.cells for doubt in place.cell.doubtful))
    if any(view.read_only or not view.op.write_back for view in views_of(place)):
        cells.add(Cell(builder, place.value, read_only="it may be a read-only view"))
    return cells


def outside(region: RegionBuilder, memory: set[Cell]) -> set[Cell]:
    """The outer cells among a region's."""
    mirrored = {outer for outer, mirror in region.mirrors.items() if mirror.cell in memory}
    states = (use.state for use in region.states.values() if use.cell in memory)
    cells = mirrored.union(map(region.outer.cell_of, states))
    return cells.union(*(doubt.cells for cell in cells for doubt in cell.doubtful))


def doubt(cell: Cell, others: Iterable[Cell]) -> None:
    for other in others:
        if other is not cell:
            pair = Doubt([cell, other], SHARING)
            cell.doubtful.append(pair)
            other.doubtful.append(pair)


def freeze(cell: Cell) -> None:
    """Refuse writes to an array, because a copy of it is used in its place."""
    builder = cell.builder
    cell.read_only = cell.read_only or SHARING
    if isinstance(builder, RegionBuilder):
        for outer in outside(builder, {cell}):
            if outer in builder.written():
                raise AliasedWrite
            freeze(outer)


def _reason_read_only(memory: Iterable[Cell]) -> str:
    return next((SHARING for cell in memory if cell.read_only), "")


def _cell(tensor: Tensor) -> Cell:
    return traced_place(tensor).cell


def link_results(
    results: Sequence[Tensor], arms: Sequence[tuple[RegionBuilder, Sequence[AliasSet]]]
) -> None:
    """Note what the results of a branch may share, from their memory in each arm."""
    outer = [[outside(region, each) for each in memories] for region, memories in arms]
    for i, result in enumerate(results):
        doubt(_cell(result), set().union(*(each[i] for each in outer)))
        _cell(result).read_only = _reason_read_only(c for _, each in arms for c in each[i])
    for _, memories in arms:
        for i, j in _overlapping(memories):
            doubt(_cell(results[i]), [_cell(results[j])])


def _overlapping(memories: Sequence[AliasSet]) -> list[tuple[int, int]]:
    """Two arrays that each may be a third are not one, unless they are in doubt themselves."""
    return [
        (i, j)
        for (i, a), (j, b) in itertools.combinations(enumerate(memories), 2)
        if a.own in b or b.own in a
    ]


class CarriedMemory:
    """The memory of a loop's carry: before the loop, at the start of a round, and at its end."""

    def __init__(
        self,
        region: RegionBuilder,
        firsts: Sequence[AliasSet],
        starts: Sequence[Tensor],
        ends: Sequence[AliasSet],
    ) -> None:
        self._region, self._firsts, self._ends = region, firsts, ends
        self._starts = list(map(_cell, starts))
        # For each part, the parts whose memory it may come to have.
        self._sources = [{i for i, c in enumerate(self._starts) if c in end} for end in ends]
        for _ in ends:
            self._sources = [
                each.union(*(self._sources[i] for i in each)) for each in self._sources
            ]
        changed = [i for i, cell in enumerate(self._starts) if cell.version or cell.spoiled]
        self.written = set(changed).union(*(self._sources[i] for i in changed))
        self._outer = [outside(region, end) for end in ends]

    def check(self) -> None:
        """The carry is a copy, so no memory in it may be written while it has an alias."""
        region, written = self._region, set(self._region.written())
        if any(written & memory for memory in (*self._firsts, *self._outer)):
            raise AliasedWrite
        pairs = _overlapping(self._firsts) + _overlapping(self._ends)
        for i in self.written:
            seen = self._outer[i] or self._firsts[i] & region.mirrors.keys()
            frozen = _reason_read_only(self._firsts[i] | self._ends[i])
            if seen or frozen or any(i in pair for pair in pairs):
                raise AliasedWrite

    def link(self, results: Sequence[Any], *, surely_runs: bool, placed: Container[int]) -> None:
        """Note what the results may share. Those that are `placed` are first arrays again."""
        for i, result in enumerate(results):
            if i in placed or not self._ends[i]:
                continue
            sources = self._sources[i] | (set() if surely_runs else {i})
            memory = self._outer[i].union(*(self._firsts[j] | self._outer[j] for j in sources))
            doubt(_cell(result), memory)
            _cell(result).read_only = _reason_read_only(memory | self._ends[i])
        pairs = _overlapping(self._ends)
        if not surely_runs or any(self._sources):
            pairs += _overlapping(self._firsts)
        for i, j in pairs:
            ours, theirs = (
                [k for k, sources in enumerate(self._sources) if n == k or n in sources]
                for n in (i, j)
            )
            for k in ours:
                doubt(_cell(results[k]), [_cell(results[other]) for other in theirs])
        for i in self.written:
            for cell in self._firsts[i]:
                cell.spoiled = SHARING
        for i, cell in enumerate(self._starts):
            if cell.read_only:
                for first in self._firsts[i]:
                    freeze(first)
