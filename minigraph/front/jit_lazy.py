"""A call of a jit function on Dask arrays."""

from typing import Any

from minigraph.core import tape, trees
from minigraph.core.errors import TraceError
from minigraph.core.source import located
from minigraph.front.jit_calls import Call
from minigraph.front.tracing import Recording, Returned


def call_lazily(call: Call, recording: Recording, backend: str, check: bool) -> Any:
    """What the function returns, and the edits to its containers, with Dask arrays as leaves."""
    from minigraph.dask.running import run_graph

    names = {position: value.name for position, value in recording.inputs.items()}
    if check:
        _refuse("check=True would have to compute the results; check on a NumPy sample instead")
    for position in recording.written:
        _refuse(f"the function cannot write to its argument {names[position]!r}; write to a copy")
    for position, name in names.items():
        if tape.is_tracked(call.arguments.leaves[position]):
            _refuse(f"backward() could not reach {name!r}; use jit(grad(f)), or stop_gradient")
    arrays = call.arrays | call.lazy
    feed = {name: arrays[position] for position, name in names.items()}
    outputs = run_graph(recording.graph, feed, list(recording.graph.outputs), backend)

    def result(item: Any) -> Any:
        if type(item) is not Returned:
            return item
        leaves = call.arguments.leaves
        return item.of_argument(leaves) if item.is_of_argument(leaves) else outputs[item.output]

    return trees.unflatten(recording.tree, map(result, recording.results))


def _refuse(problem: str) -> None:
    raise TraceError(located(f"a call on Dask arrays is lazy, so {problem}"))
