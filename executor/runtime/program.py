"""`Program`: the base class of a compiled block, with its steps and what a feed must give it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minigraph.core.base.locks import cached_property
from minigraph.core.base.mode import quietly, set_mode
from minigraph.core.graph.attrs import sizes_in
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.graph.sizes import key_of, symbols_in
from minigraph.core.graph.substitution import evaluator
from minigraph.core.runtime.interpreter import Sizes, check_conditions
from minigraph.core.tensors.state import LiveState
from minigraph.executor.schedule.scheduler import Schedule
from minigraph.executor.schedule.steps import Step


class Program:
    """Make and run it with `quietly`. Several threads may run it at once."""

    backend: str

    def __init__(self, block: Block, threads: int, state: LiveState | None = None) -> None:
        set_mode(threads=threads)  # folding constants runs kernels
        # What a feed must satisfy is read off the user's own nodes, so that the backends agree.
        block = remove_dead_code(block)
        read = {value for node in block.nodes for value in node.inputs}.union(block.outputs)
        self.state, self.threads = state or LiveState(), threads
        self.required = [v for v in block.inputs if v in read and v not in self.state.read]
        self.fed_symbols = fed = symbols_in(size for value in block.inputs for size in value.sizes)
        attrs = [tuple(node.attrs.values()) for node in block.nodes if node.sized_by]
        self.required_symbols = fed & symbols_in(sizes_in(attrs))
        self.schedule = self._scheduled(block)

        # Conditions on fed sizes are checked before any work; the rest just before their step.
        self.feed_conditions: dict[Condition, Node] = {}
        for node in (*block.nodes, *self.schedule.block.nodes):
            for condition in node.conditions:
                if condition.symbols <= fed:
                    self.feed_conditions.setdefault(condition, node)

    def _scheduled(self, block: Block) -> Schedule:
        raise NotImplementedError

    def compute(self, arrays: dict[Value, Any], sizes: Sizes, *, fed: bool = True) -> list[Array]:
        """The outputs from all the inputs, states among them. A region's are not `fed`."""
        raise NotImplementedError

    def run(self, arrays: dict[Value, Any], sizes: Sizes) -> list[Array]:
        """The outputs, for inputs that are known to match. This may empty `arrays` as it goes."""
        if not self.state.read:
            return self.compute(arrays, sizes)

        def with_state(present: dict[Value, Array]) -> list[Array]:
            arrays.update(present)
            return self.compute(arrays, sizes)

        return self.state.around(with_state)

    def check_feed(self, sizes: Sizes, *, fed: bool = True) -> None:
        if self.feed_conditions and not self._surely_fits(sizes):
            check_conditions(((n, c) for c, n in self.feed_conditions.items()), sizes, fed=fed)

    def _surely_fits(self, sizes: Sizes) -> bool:
        try:
            return min(self._margins(sizes)) >= 0
        except ZeroDivisionError:  # an earlier condition rules that out, and has the message
            return False

    @cached_property
    def _margins(self) -> Callable[[Sizes], Sequence[int]]:
        """Sizes that are negative where a condition fails."""
        gaps = [(each.left - each.right, each.equal) for each in self.feed_conditions]
        margins = [*(gap for gap, _ in gaps), *(-gap for gap, equal in gaps if equal)]
        return evaluator(list({key_of(each): each for each in margins}.values()))

    def for_arrays_like(
        self, example: Mapping[Value, Array], sizes: Sizes
    ) -> Callable[[Sequence[Array]], Sequence[Array]]:
        """The program as a function of arrays that are laid out exactly as those of `example`.

        `sizes` must have passed `check_feed`.
        """
        inputs = list(example)
        return lambda arrays: quietly(self.run, dict(zip(inputs, arrays, strict=True)), dict(sizes))

    def notes(self) -> Mapping[Step, str]:
        """What a plan says of some steps, apart from what they say themselves."""
        return {}
