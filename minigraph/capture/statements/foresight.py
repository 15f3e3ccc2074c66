"""A branch that cannot be a region, but whose condition the trace can work out for this call."""

from minigraph.capture.history import Generality
from minigraph.capture.stand_ins import live_interceptor
from minigraph.capture.statements.ahead import computed
from minigraph.core.base.errors import TraceError
from minigraph.core.base.mode import in_mode
from minigraph.core.graph.ir import Dependence
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor, present_place, traced_data
from minigraph.ops.checks.assertions import CHECK


class Unforeseen(TraceError):
    """A run has come to a branch that goes the other way than it did in the trace."""


def foreseen(holds: Tensor, *, from_arguments: bool) -> bool | None:
    """Under `jit` the graph checks the outcome, so `if t % 100 == 0: print(t)` takes two traces.

    Otherwise the trace rests on all the data that the condition comes from.
    """
    interceptor, place = live_interceptor(), present_place(holds)
    assert place
    builder, value = place.cell.builder, place.read()
    is_known = builder.depends_on(value) < Dependence.RUN_TIME
    if not (
        interceptor and (is_known or from_arguments) and interceptor.inputs.may(Generality.STATE)
    ):
        data = traced_data(holds)
        return None if data is None else bool(data)
    with builder.unpinned():
        data = (
            builder.peek(value) if is_known else computed(builder, value, interceptor.inputs.data())
        )
    if data is not None:
        with in_mode(profile=None):
            apply(CHECK, holds == bool(data), error=Unforeseen())
    return None if data is None else bool(data)
