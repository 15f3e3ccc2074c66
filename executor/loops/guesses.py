"""Estimates of sizes that are known only at run time. They affect speed, never correctness."""

from collections.abc import Hashable, Mapping

from minigraph.core.graph.sizes import Dim, bounds, key_of, limit_of, symbol_name
from minigraph.core.graph.substitution import substitute

USUAL_SIZE = 1000
_NO_REAL_LIMIT = 1 << 40
_SHORT = 16


class Guesses:
    """`classes` has the least and the usual size of some symbols."""

    def __init__(self, classes: Mapping[Hashable, tuple[int, int]]) -> None:
        self._classes = classes
        self._known: dict[str, int] = {}

    def __call__(self, size: Dim) -> int:
        if isinstance(size, int):
            return size
        if size.key not in self._known:
            try:
                guess = substitute(size, {name: self._usual(name) for name in size.symbols})
            except ZeroDivisionError:
                guess = 0
            # Two unknown ends of a slice get the same guess, but are seldom the same.
            self._known[size.key] = guess or int(min(bounds(size)[1], _SHORT))
        return self._known[size.key]

    def expect(self, size: Dim, guess: int) -> None:
        self._known[key_of(size)] = guess

    def _usual(self, name: Hashable) -> int:
        if name in self._classes:
            return self._classes[name][1]
        return int(limit) // 2 if (limit := limit_of(name)) < _NO_REAL_LIMIT else USUAL_SIZE

    def least(self, size: Dim) -> float:
        """A true lower bound, not an estimate."""
        name = symbol_name(size)
        return self._classes[name][0] if name in self._classes else bounds(size)[0]
