"""Constraints on sizes. Shape inference checks them at once if it can, and else the run does."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from minigraph.core.base.errors import Error, ShapeError
from minigraph.core.base.mode import current_mode
from minigraph.core.graph.sizes import Dim, Size, differ, limit_of, never_negative, same, symbols_in
from minigraph.core.graph.substitution import substitute


class Condition(NamedTuple):
    """`left == right` or `left >= right`. `message` has a `{}` for each side."""

    left: Dim
    right: Dim
    equal: bool
    message: str
    error: type[Error]

    @property
    def symbols(self) -> frozenset[Hashable]:
        return symbols_in((self.left, self.right))

    def failure(self, sizes: Mapping[Any, int]) -> str | None:
        left, right = substitute(self.left, sizes), substitute(self.right, sizes)
        if left == right if self.equal else left >= right:
            return None
        sides = [(self.left, left), (self.right, right)]
        return self.message.format(*(f"{s} = {n}" if _is_named(s) else n for s, n in sides))


def _is_named(size: Dim) -> bool:
    """Whether its symbols mean something to the user, as a loop's index or a position does not."""
    return isinstance(size, Size) and all(limit_of(name) == math.inf for name in size.symbols)


def _defer(condition: Condition) -> None:
    pending = current_mode().conditions
    assert pending is not None, "conditions belong in an op's attribute checks or shape inference"
    pending.append(condition)


def require_equal(a: Dim, b: Dim, message: str, error: type[Error] = ShapeError) -> Dim:
    """Demand that two sizes be equal, and return the one that is an int, if either is."""
    if same(a, b):
        return a
    if differ(a, b):
        raise error(message.format(a, b))
    _defer(Condition(a, b, True, message, error))
    return b if isinstance(b, int) else a


def require_at_least(a: Dim, b: Dim, message: str, error: type[Error] = ShapeError) -> None:
    if never_negative(a - b):
        return
    if never_negative(b - a - 1):
        raise error(message.format(a, b))
    _defer(Condition(a, b, False, message, error))
