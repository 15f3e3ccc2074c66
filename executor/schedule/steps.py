"""Steps: the units that the scheduler orders, and that a plan lists."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from minigraph.core.base.locks import cached_property
from minigraph.core.graph.attrs import sizes_in, with_sizes
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import concrete
from minigraph.core.runtime.interpreter import Sizes, blame, run_node
from minigraph.core.runtime.kernels import bound_kernel
from minigraph.executor.loops.stages import StageChain

if TYPE_CHECKING:
    from minigraph.executor.schedule.scheduler import Schedule


def _never(*_: Any, **__: Any) -> str:
    return ""


class Routine(NamedTuple):
    """How to bind an op that has its own native kernel, as it is not a loop nest."""

    # (binder, node, *memrefs, **attrs) -> where each result lies, once its commands have run.
    bind: Callable[..., Sequence[Any]]
    # (*specs, wanted, repeated, **attrs) -> why the NumPy kernel is the better one, or "".
    refusal: Callable[..., str] = _never
    # It takes the attribute `then`, and more operands with that: see `epilogues.py`.
    takes_epilogue: bool = False


class Step:
    """Some nodes that run as one. A plain `Step` is a node that native code runs by itself."""

    backend = "native"
    # The step uses one core, as far as we know, so others may run beside it.
    shares_cores = False
    routine: Routine | None = None

    def __init__(
        self, nodes: Sequence[Node], inputs: Sequence[Value], outputs: Sequence[Value], reason: str
    ) -> None:
        self.nodes, self.inputs, self.outputs, self.reason = nodes, inputs, outputs, reason
        self.needs = [*inputs, *(value for node in nodes for value in node.sized_by)]
        # The input whose memory an output takes over, by their positions.
        self.reuses: dict[int, int] = {}
        self.regions: dict[str, Schedule] = {}
        self.wanted = [True] * len(outputs)

    @property
    def is_view(self) -> bool:
        """Whether its outputs may be its input's memory."""
        return self.nodes[0].op.kind == "view"

    @property
    def keeps_its_place(self) -> bool:
        """Whether it is a barrier to reordering, as it can fail, or writes in place."""
        return any(node.pinned or node.op.is_slice_store or node.regions for node in self.nodes)


class FusedStep(Step):
    """One loop nest, or several as stages."""

    is_view = False

    def __init__(self, chain: StageChain, wanted: Collection[Value]) -> None:
        """`wanted` are the values that anything outside the step needs."""
        self.stages, self.rows = chain.stages, chain.rows
        self.nests = nests = [stage.nest for stage in chain.stages]
        inputs = dict.fromkeys(v for nest in nests for v in nest.reads if v not in chain.made)
        stored = dict.fromkeys(store.value for nest in nests for store in nest.stores)
        nodes = {id(node): node for stage in chain.stages for node in stage.group.nodes()}
        outputs = [value for value in stored if value in wanted]
        super().__init__(list(nodes.values()), list(inputs), outputs, chain.stages[-1].group.reason)
        self.needs = [value for value in self.needs if value not in chain.made]


class NumpyStep(Step):
    """A node that runs on its NumPy kernel."""

    backend = "numpy"
    # The sizes of the latest run, and the kernel for them.
    _last: tuple[list[int], Callable[..., Array] | None] = ([], None)

    def __init__(self, node: Node, reason: str, used: Collection[Value]) -> None:
        super().__init__([node], node.inputs, node.outputs, reason)
        self.node = node  # as it is run: an interpreter puts compiled regions in its attributes
        self.wanted = [value in used or node.binds for value in node.outputs]
        self.shares_cores = not self.is_view and not node.op.uses_all_cores and not node.op.is_check

    @cached_property
    def _symbols(self) -> list[Hashable] | None:
        """Those that decide the node's kernel, if it can be bound ahead."""
        node, [first, *others] = self.node, self.outputs
        if not node.op.built_in or node.op.skips_outputs or node.binds or self.regions:
            return None
        if others or self.reuses or not self.inputs:
            return None
        return list(symbols_in([*first.shape, *sizes_in(tuple(node.attrs.values()))]))

    def _kernel_for(self, sizes: Sizes) -> Callable[..., Array]:
        attrs = {name: with_sizes(value, sizes) for name, value in self.node.attrs.items()}
        spec = spec_of(concrete(self.outputs[0].shape, sizes), self.outputs[0].dtype)
        return bound_kernel(self.node.op, [value.dtype for value in self.inputs], attrs, spec)

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Array]:
        if self._symbols is None:
            return run_node(self.node, arrays, sizes, self.wanted, overwrite=bool(self.reuses))
        key, (last_key, kernel) = [sizes[name] for name in self._symbols], self._last
        try:
            if kernel is None or key != last_key:
                self._last = key, (kernel := self._kernel_for(sizes))
            return [kernel(*arrays)]
        except Exception as error:
            blame(error, self.node)
            raise
