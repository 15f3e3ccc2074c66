"""From a graph and a feed to lazy results: the checks, the sizes and the live state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from minigraph.core.base.errors import Error, FeedError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, is_tracing, quietly
from minigraph.core.graph.arrays import hollow, is_lazy
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Dependence, Node, Value, remove_dead_code, unpinned
from minigraph.core.graph.registry import Op
from minigraph.core.graph.spec import spec_of
from minigraph.core.runtime.interpreter import Sizes, blame, check_conditions
from minigraph.core.tensors.state import LiveState
from minigraph.core.tracing.builder import Builder
from minigraph.dask.assembly import assemble
from minigraph.executor.executor import Executor, _builder_of, _fetched
from minigraph.executor.feeds import bind_feed
from minigraph.executor.passes import PASSES
from minigraph.executor.passes.unrolling import Unroller


def run_graph(graph: Any, feed: Any, fetch: Any, backend: str = "native") -> list[Any]:
    builder = _builder_of(graph)
    fetched = list(_fetched(builder, fetch).values())
    if is_tracing():
        raise TraceError(located("Dask arrays cannot be used while a graph is being built"))
    if current_mode().debugs_nans:
        raise TraceError(located("debug_nans cannot follow lazy work; pass a NumPy sample instead"))
    if current_mode().differentiating:
        raise TraceError(located("grad cannot follow lazy work; put jit outside it: jit(grad(f))"))
    given, sizes = _bound(builder, fetched, feed)
    block = remove_dead_code(builder.block(fetched))
    known = ((n, c) for n in block.nodes for c in n.conditions if c.symbols <= sizes.keys())
    check_conditions(known, sizes, fed=True)
    writes = unpinned(block._replace(outputs=block.outputs[len(fetched) :]))
    _refuse_lazy_writes(writes, {value for value, array in given.items() if is_lazy(array)})

    def run(present: dict[Value, Array]) -> list[Any]:
        arrays = given | present
        wanted = remove_dead_code(block._replace(outputs=tuple(fetched)))
        sized = quietly(_with_sizes, wanted, arrays, sizes)
        results = assemble(sized, list(arrays.values()), backend)
        if writes.outputs:
            program = Executor(backend)._compiled(writes)
            local = {value: x for value, x in arrays.items() if not is_lazy(x)}
            results += quietly(program.compute, local, dict(sizes))
        return results

    return LiveState(builder).around(run)


def _bound(builder: Builder, fetched: Sequence[Value], feed: Any) -> tuple[dict[Value, Any], Sizes]:
    """The array for each input that is fed, and the sizes, after the checks of a local run."""
    lazy = {n: x for n, x in feed.items() if is_lazy(x)} if isinstance(feed, Mapping) else {}
    for name, array in lazy.items():
        try:
            feed = {**feed, name: hollow(array)}
        except Error as error:
            raise FeedError(located(f"input {name!r} cannot take what was fed: {error}")) from None
    program = Executor("numpy")._program(builder, fetched)
    needs = builder.inputs, program.required, program.required_symbols
    arrays, sizes = quietly(bind_feed, *needs, feed)
    for name, array in lazy.items():
        value = builder.inputs[name]
        arrays[value] = array.astype(value.dtype)  # at most another byte order
    return arrays, sizes


def _refuse_lazy_writes(writes: Block, lazy: set[Value]) -> None:
    """State changes at the call, so its new value cannot wait for Dask."""
    reason = (
        "the graph writes to a Parameter, or to the random generator, a value that depends on a "
        "Dask array and so is not computed yet; return that value, and assign it afterwards"
    )
    if lazy.intersection(writes.outputs):
        raise TraceError(located(reason))
    for node in writes.nodes:
        if lazy.intersection(node.inputs):
            raise blame(TraceError(reason), node)


@cache
def _unlowered(op: Op) -> Op:
    """The op without its `lower` rule, so that its own `split` rule applies."""
    return replace(op, lower=None)


class _ChunkUnroller(Unroller):
    """A loop is one task, so it is unrolled if it reads what may be in several chunks."""

    def __init__(self, arrays: Mapping[Value, Any]) -> None:
        super().__init__()
        self.given = [Value(spec_of(tuple(x.shape), v.dtype)) for v, x in arrays.items()]
        pairs = list(zip(self.given, arrays.values(), strict=True))
        self._chunked = {value for value, x in pairs if is_lazy(x) and x.npartitions > 1}
        for value, x in pairs:
            if not (is_lazy(x) or x.ndim):
                self.allow_peeking(value, x, Dependence.SCALARS)

    def gains_by_unrolling(self, loop: Node) -> bool:
        return any(value.shape and value in self._chunked for value in loop.inputs)

    def place(self, node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if node.op.split and node.op.lower:
            node = node._replace(op=_unlowered(node.op))
        outputs = super().place(node, inputs)
        if not self._chunked.isdisjoint(inputs):
            self._chunked.update(outputs)
        return outputs


def _with_sizes(block: Block, arrays: Mapping[Value, Any], fed: Sizes) -> Block:
    """`block`, lowered, with one input for each of `arrays` and numbers for the fed sizes.

    So a size that is used as a number stays that of the whole array.
    """
    builder = _ChunkUnroller(arrays)
    outputs = builder.copy(block._replace(inputs=tuple(arrays)), builder.given, fed)
    block = remove_dead_code(Block(tuple(builder.given), tuple(builder.nodes), outputs))
    for each in PASSES["native"]:
        block = each(block)
    return block
