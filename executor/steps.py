"""Steps: the units that the scheduler orders and runs."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TYPE_CHECKING

from minigraph.core.attrs import sizes_in, with_sizes
from minigraph.core.cached import cached_property
from minigraph.core.context import quietly
from minigraph.core.dtypes import Array
from minigraph.core.interpreter import Sizes, blame, run_node
from minigraph.core.ir import Block, Node, Value
from minigraph.core.kernels import bound_kernel
from minigraph.core.regions import Runnable
from minigraph.core.sizes import symbols_in
from minigraph.core.spec import spec_of
from minigraph.core.substitution import concrete
from minigraph.executor import crew
from minigraph.executor.copying import copied, reshaped
from minigraph.executor.native_loop import NativeLoop

if TYPE_CHECKING:
    from minigraph.executor.program import Program


class Region:
    """A block inside a step. It is compiled once, when it is first run or shown."""

    def __init__(self, block: Block, compile_block: Callable[[Block], "Program"]) -> None:
        self.block, self._compile = block, compile_block

    @cached_property
    def program(self) -> "Program":
        return quietly(self._compile, self.block)

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> list[Array]:
        inputs = dict(zip(self.block.inputs, arrays, strict=True))
        return self.program.compute(inputs, dict(sizes), fed=False)


class Step:
    """Some nodes that run as one."""

    backend: str
    # The step uses one core, as far as we know, so others may run beside it.
    shares_cores = False
    # Its outputs may be its input's memory.
    is_view = False

    def __init__(
        self, nodes: Sequence[Node], inputs: Sequence[Value], outputs: Sequence[Value], reason: str
    ) -> None:
        self.nodes, self.inputs, self.outputs, self.reason = nodes, inputs, outputs, reason
        self.needs = [*inputs, *(value for node in nodes for value in node.sized_by)]
        # The input whose memory an output takes over, by their positions.
        self.reuses: dict[int, int] = {}
        self.regions: dict[str, Region] = {}
        self.loop: NativeLoop | None = None

    def take_over(self, dead: Collection[Value]) -> None:
        """Plan to write over inputs that nothing else needs, where that is safe."""
        raise NotImplementedError

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Array]:
        raise NotImplementedError


class NumpyStep(Step):
    backend = "numpy"
    # The sizes of the latest run, and the kernel for them.
    _last: tuple[list[int], Callable[..., Array] | None] = ([], None)

    def __init__(
        self,
        node: Node,
        reason: str,
        used: Collection[Value],
        compile_block: Callable[[Block], "Program"],
    ) -> None:
        super().__init__([node], node.inputs, node.outputs, reason)
        self.regions = {name: Region(block, compile_block) for name, block in node.regions.items()}
        compiled = {
            name: Runnable(node.attrs[name], each.run) for name, each in self.regions.items()
        }
        if node.op.loop:
            loop = node.op.loop(**node.attrs)
            self.loop = NativeLoop(loop, self.regions)
            compiled[loop.body] = compiled[loop.body]._replace(repeat=self.loop.run)
        self._node = node._replace(attrs={**node.attrs, **compiled}) if compiled else node
        self.wanted = [value in used or node.binds for value in node.outputs]
        self.is_view = node.op.kind == "view"
        self.shares_cores = not self.is_view and not node.op.uses_all_cores

    def take_over(self, dead: Collection[Value]) -> None:
        if self.nodes[0].op.overwriting_kernel and self.inputs[0] in dead:
            self.reuses = {0: 0}

    @cached_property
    def _symbols(self) -> list[Hashable] | None:
        """Those that decide the node's kernel, if it can be bound ahead."""
        node, [first, *others] = self._node, self.outputs
        if not node.op.built_in or node.op.skips_outputs or node.binds or self.regions:
            return None
        if others or self.reuses or not self.inputs:
            return None
        return list(symbols_in([*first.shape, *sizes_in(tuple(node.attrs.values()))]))

    def _kernel_for(self, sizes: Sizes) -> Callable[..., Array]:
        attrs = {name: with_sizes(value, sizes) for name, value in self._node.attrs.items()}
        spec = spec_of(concrete(self.outputs[0].shape, sizes), self.outputs[0].dtype)
        return bound_kernel(self._node.op, [value.dtype for value in self.inputs], attrs, spec)

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Array]:
        if self._node.op.uses_all_cores and not self.regions:
            crew.rest()
        if self._symbols is None:
            return run_node(self._node, arrays, sizes, self.wanted, overwrite=bool(self.reuses))
        key, (last_key, kernel) = [sizes[name] for name in self._symbols], self._last
        try:
            if kernel is None or key != last_key:
                self._last = key, (kernel := self._kernel_for(sizes))
            return [kernel(*arrays)]
        except Exception as error:
            blame(error, self._node)
            raise


class ReshapeStep(NumpyStep):
    """A view, or a native copy if the layout allows no view or `is_view` is cleared."""

    def _kernel_for(self, sizes: Sizes) -> Callable[..., Array]:
        shape = concrete(self.outputs[0].shape, sizes)
        if self.is_view:
            return lambda x: reshaped(x, shape)
        return lambda x: copied(x).reshape(shape)
