"""The table of the NumPy functions that are covered, that is, written in our ops."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# By their names under `numpy`, such as "sum", "linalg.norm" and "add.reduce".
COVERED: dict[str, Callable[..., Any]] = {}
# Those that a trace records even when they are given no tensor, so that it allocates nothing.
MAKERS: set[str] = set()


class NotCovered(Exception):
    """Raised with the words for a use that is not covered, such as "order='F'".

    The call then goes to NumPy itself if the data is known, and is a `TraceError` if it is not.
    """


def covers(*names: str, maker: bool = False) -> Callable[[F], F]:
    """Register a function, which has NumPy's signature, as what these names do on tensors.

    It gets the arguments as the user gave them. If it has no `out`, that is handled for it.
    """

    def register(function: F) -> F:
        for name in names:
            assert name not in COVERED, name
            COVERED[name] = function
        if maker:
            MAKERS.update(names)
        return function

    return register
