"""Unrolling nests of a few elements into straight-line code, whose values stay in registers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from minigraph.core.indices import Index
from minigraph.core.ir import Value
from minigraph.core.sizes import symbols_in
from minigraph.core.substitution import substitute
from minigraph.executor.loops.groups import MOST_INSTRUCTIONS
from minigraph.executor.loops.nest import Compute, Load, Nest, Statement, Store

# Beyond these, one vector does the work sooner than a copy of the code for each element.
_MOST_ELEMENTS = 8
_MOST_REPEATED = 160  # instructions


def unrolled(nests: Sequence[Nest], wanted: Collection[Value]) -> list[Nest]:
    """The same work, with neighbours of a few elements each as one nest without loops.

    Such a nest stores only what is `wanted`, or what another nest loads.
    """
    parts: list[Nest | _Line] = []
    for nest in nests:
        if (cost := _unrolled_cost(nest)) is None:
            parts.append(nest)
            continue
        line = parts[-1] if parts else None
        if not isinstance(line, _Line) or line.instructions + cost > MOST_INSTRUCTIONS:
            parts.append(line := _Line())
        line.instructions += cost
        for position in itertools.product(*map(range, _extents(nest))):
            line.add(nest, dict(zip(nest.extents, position, strict=True)))
    needed = {s.value for part in parts for s in part.statements if isinstance(s, Load)}
    needed.update(wanted)
    joined = (part.nest(needed) if isinstance(part, _Line) else part for part in parts)
    return [nest for nest in joined if nest.stores]


def _extents(nest: Nest) -> list[Any]:
    return list(nest.extents.values())


def _unrolled_cost(nest: Nest) -> int | None:
    sizes = [*_extents(nest), *(i for access in nest.accesses for i in access.at)]
    if (
        nest.reduction
        or any(load.picks for load in nest.loads)
        or not symbols_in(sizes) <= nest.extents.keys()
    ):
        return None
    elements = math.prod(_extents(nest))
    cost = sum(s.formula.code.cost for s in nest.statements if isinstance(s, Compute))
    if elements > _MOST_ELEMENTS or (elements - 1) * cost > _MOST_REPEATED:
        return None
    return elements * (cost + len(nest.accesses))


class _Line:
    """Straight-line code, in which a load of what was stored takes the stored value."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.stores: list[Store] = []
        self.instructions = 0
        self._known: defaultdict[Value, dict[Index, int]] = defaultdict(dict)

    def add(self, nest: Nest, variables: dict[int, int]) -> None:
        def fixed(at: Iterable[Any]) -> Index:
            return tuple(substitute(i, variables) for i in at)

        positions: list[int] = []
        for statement in nest.statements:
            position = len(self.statements)
            if isinstance(statement, Load):
                statement = statement._replace(at=fixed(statement.at))
                position = self._known[statement.value].setdefault(statement.at, position)
            elif isinstance(statement, Compute):
                operands = tuple(positions[i] for i in statement.operands)
                statement = statement._replace(operands=operands)
            if position == len(self.statements):
                self.statements.append(statement)
            positions.append(position)
        for value, at, made_by, _ in nest.stores:
            self.stores.append(store := Store(value, fixed(at), positions[made_by]))
            self._known[value][store.at] = store.statement

    def nest(self, needed: Collection[Value]) -> Nest:
        return Nest({}, tuple(self.statements), tuple(s for s in self.stores if s.value in needed))
