"""A call of a jit function on Dask arrays."""

from collections.abc import Sequence
from typing import Any, NoReturn

from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.graph.dtypes import Array
from minigraph.core.tensors import tape
from minigraph.front.jit_recording import Recording
from minigraph.front.viewing.journal import Reach


def lazy_outputs(
    recording: Recording, found: Sequence[Any], arrays: Sequence[Array], backend: str
) -> Any:
    """The graph's outputs as Dask arrays. `arrays` has hollow ones for those among `found`."""
    from minigraph.dask.running import run_graph

    for position in recording.written:
        refuse_lazily(
            f"the function cannot write to {recording.inputs[position].name}; write to a copy"
        )
    if recording.generators:
        refuse_lazily(
            "it cannot draw from NumPy's generators; draw outside, and pass the numbers in"
        )
    feed: dict[Any, Any] = {}
    for each, given, array in zip(recording.inputs, found, arrays, strict=True):
        if tape.is_tracked(given):
            refuse_lazily(
                f"backward() could not reach {each.name}; use jit(grad(f)), or stop_gradient"
            )
        # An outside array may change before the results are computed.
        is_argument = each.origin.reach is Reach.ARGUMENT
        feed[each.value.name] = given if each.is_lazy else array if is_argument else array.copy()
    return run_graph(recording.graph, feed, list(recording.graph.outputs), backend)


def refuse_lazily(problem: str) -> NoReturn:
    raise TraceError(located(f"a call on Dask arrays is lazy, so {problem}"))
