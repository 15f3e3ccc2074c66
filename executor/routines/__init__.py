"""Native code for the ops that are no loop nest. An op's record names its routine."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from minigraph.core.dtypes import Array
from minigraph.executor.routines import product, running, sort

Bound = Callable[..., Sequence[Array | None]]


class Routine(NamedTuple):
    # (*specs, wanted, **attrs) -> why the NumPy kernel is the better one, or "" if it may not be.
    refusal: Callable[..., str]
    # (*arrays, wanted, **attrs) -> a function of arrays that are laid out like these.
    bind: Callable[..., Bound]


ROUTINES = {
    "product": Routine(product.refusal, lambda a, b, wanted: product.Product(a, b)),
    "cumulative_sum": Routine(running.refusal, partial(running.bind, "add")),
    "cumulative_prod": Routine(running.refusal, partial(running.bind, "mul")),
    "sort": Routine(sort.refusal, sort.bind),
}
