"""A function of one example, recorded once as a block and then called on a whole batch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from minigraph.core.base.errors import TraceError
from minigraph.core.base.mode import in_mode
from minigraph.core.batching.blocks import RaggedError, batch_block, note_loop
from minigraph.core.batching.rules import Mapped
from minigraph.core.gradients.pullbacks import call_block
from minigraph.core.graph.ir import Block, Value, remove_dead_code
from minigraph.core.graph.sizes import Dim, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.blocks import tensor_of
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tensors.writes import assign
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.front.tracing import function_graph, in_own_context
from minigraph.ops.control.calling_convention import default_form
from minigraph.ops.control.scans import scan
from minigraph.ops.random.draws import Generator

T = TypeVar("T")

_READ_ONLY = "it is one example of a batch that vmap was given; write to a copy, and return that"


class HasEffects(TraceError):
    """The function does something for each example that one recording cannot stand for."""


def in_a_trace(record: Callable[[Builder], T]) -> T:
    """Call `record` with the graph being built, or else with one that is thrown away."""
    if (builder := current_builder()) is not None:
        return record(builder)

    def in_scratch() -> T:
        with function_graph(keeps_failures=True) as graph:
            return record(graph._builder)

    return in_own_context(in_scratch)


def examples_of(region: RegionBuilder, batches: Sequence[Tensor]) -> list[Tensor]:
    """A parameter of the region for each batch, which stands for any of its rows."""
    values = [region.parameter(spec_of(x.shape[1:], x.dtype)) for x in batches]
    cells = (Cell(region, v, ordered=len(v.shape) < 2, read_only=_READ_ONLY) for v in values)
    return [traced(cell, default_form(cell.value.shape)) for cell in cells]


class PerExample(NamedTuple):
    """The block takes the generators that it draws from, the example, and what all examples share.

    It gives the generators' new states, and then the results.
    """

    block: Block
    generators: list[Tensor]
    shared: list[Tensor]

    @classmethod
    def of(cls, region: RegionBuilder, results: Sequence[Tensor]) -> "PerExample":
        outputs = [place_in(region, result).read() for result in results]
        written = [use for use in region.states.values() if use.written]
        if region.written() or not all(isinstance(use.state, Generator) for use in written):
            raise HasEffects("it writes to an outside array, or draws from a NumPy generator")
        outside = {inner: outer for outer, inner in region.captured.items()}
        outside |= {mirror.initial: cell.read() for cell, mirror in region.mirrors.items()}
        shared = {inner: tensor_of(region.outer, outer) for inner, outer in outside.items()}
        shared |= {use.initial: use.state for use in region.states.values() if not use.written}
        block = Block(
            (*(use.initial for use in written), *region.parameters, *shared),
            tuple(region.nodes),
            (*(use.cell.read() for use in written), *outputs),
        )
        return cls(remove_dead_code(block), [use.state for use in written], list(shared.values()))

    def on(self, batches: Sequence[Tensor], size: Dim) -> list[Mapped]:
        with in_mode(profile=None):
            if self.generators:
                return self._in_turn(batches, size)
            operands = [Mapped(x, True) for x in batches] + [Mapped(x, False) for x in self.shared]
            return batch_block(self.block, operands, size)

    def _in_turn(self, batches: Sequence[Tensor], size: Dim) -> list[Mapped]:
        """Each example draws the numbers that it would in a loop."""
        note_loop("the function", "it draws random numbers")
        count = len(self.generators)
        known = symbols_in(n for value in self.block.inputs for n in value.sizes)
        for number, value in enumerate(self.block.outputs[count:]):
            if not symbols_in(value.shape) <= known:
                raise RaggedError(number)

        def step(states: list[Tensor], rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            outputs = call_block(self.block, [*states, *rows, *self.shared])
            return outputs[:count], outputs[count:]

        states, stacks = scan(step, self.generators, list(batches), length=size)
        for generator, state in zip(self.generators, states, strict=True):
            assign(generator, state)
        return [Mapped(stack, True) for stack in stacks]

    def examples_behind(self, result: int) -> list[int]:
        """The positions of the batches that a result depends on."""
        first = len(self.generators)
        reached: set[Value] = {self.block.outputs[first + result]}
        for node in reversed(self.block.nodes):
            if not reached.isdisjoint(node.outputs):
                reached.update(node.needs)
        examples = self.block.inputs[first : len(self.block.inputs) - len(self.shared)]
        return [i for i, value in enumerate(examples) if value in reached]


def map_rows(
    function: Callable[[list[Tensor]], Sequence[Tensor]], batches: Sequence[Tensor]
) -> list[Tensor]:
    """`vmap` for a function of our own, from tensors to tensors."""

    def record(outer: Builder) -> PerExample:
        with RegionBuilder(outer, of_statement=True).recording() as region:
            return PerExample.of(region, function(examples_of(region, batches)))

    size = batches[0].shape[0]
    return [y.spread(size).tensor for y in in_a_trace(record).on(batches, size)]
