"""Range analysis: proves conditions on sizes from the bounds of loop indices and positions."""

from __future__ import annotations

from collections.abc import Hashable

from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.sizes import Dim, Size, affine_parts, is_affine, never_negative
from minigraph.core.graph.substitution import substitute


class Ranges:
    """Each symbol's bounds are expressions in the symbols that were added before it."""

    def __init__(self) -> None:
        self._ends: dict[Hashable, tuple[int, Dim, Dim | None]] = {}

    def add(self, name: Hashable, lowest: Dim, highest: Dim | None) -> None:
        self._ends[name] = len(self._ends), lowest, highest

    def add_index(self, name: Hashable, start: Dim, stop: Dim | None, step: int) -> None:
        if step > 0 or stop is None:
            self.add(name, start, None if stop is None else stop - 1)
        else:
            self.add(name, stop + 1, start)

    def proves(self, condition: Condition) -> bool:
        margin = condition.left - condition.right
        return self._never_negative(margin) and (
            not condition.equal or self._never_negative(-margin)
        )

    def _never_negative(self, size: Dim) -> bool:
        """The newest symbol is replaced by its worse end, until intervals are enough."""
        while not never_negative(size):
            names = size.symbols & self._ends.keys() if isinstance(size, Size) else ()
            if not names or not is_affine(size, name := max(names, key=lambda n: self._ends[n][0])):
                return False
            factor, (_, lowest, highest) = affine_parts(size, [name])[1][name], self._ends[name]
            end = lowest if never_negative(factor) else highest if never_negative(-factor) else None
            if end is None:
                return False
            size = substitute(size, {name: end})
        return True
