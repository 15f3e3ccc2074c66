"""Native code for the ops that are no loop nest. An op's record names its routine."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from minigraph.executor.commands.memory import Location
from minigraph.executor.routines import cumulative, draws, product, sizes, sort


def _never(*_: Any, **__: Any) -> str:
    return ""


class Routine(NamedTuple):
    # (binder, node, *locations, **attrs) -> where each result lies, once its commands have run.
    bind: Callable[..., Sequence[Location | None]]
    # (*specs, wanted, repeated, **attrs) -> why the NumPy kernel is the better one, or "".
    refusal: Callable[..., str] = _never


ROUTINES = {
    "product": Routine(product.bind, product.refusal),
    "cumulative_sum": Routine(partial(cumulative.bind, "add"), cumulative.refusal),
    "cumulative_prod": Routine(partial(cumulative.bind, "mul"), cumulative.refusal),
    "sort": Routine(sort.bind, sort.refusal),
    "draw": Routine(draws.bind, draws.refusal),
    "size": Routine(sizes.bind_size),
    "position": Routine(sizes.bind_position),
    "unfilled": Routine(lambda w, node, **_: [w.new_memory(node.outputs[0])]),
    "nothing": Routine(lambda *_, **__: ()),
}
