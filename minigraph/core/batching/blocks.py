"""Calling a block on a batch: each op by its rule, or else in a loop over the examples."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.batching.rules import BatchedCall, Mapped, rule_of
from minigraph.core.gradients.pullbacks import call_block
from minigraph.core.graph.attrs import sizes_in, with_sizes
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.graph.sizes import Dim, symbol, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.blocks import free_values, traced_block, unused_prefix
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor, eager
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.replay import sizes_from


class RaggedError(ShapeError):
    """The size of a block's output depends on batched data, so the examples cannot be stacked."""

    def __init__(self, output: int) -> None:
        super().__init__(f"the size of result {output} may differ across the batch")
        self.output = output


def batch_block(
    block: Block,
    operands: Sequence[Mapped],
    size: Dim,
    regions: dict[Hashable, Any] | None = None,
) -> list[Mapped]:
    """The block's outputs for each of `size` examples. What no batched value reaches runs once."""
    return _Batcher(remove_dead_code(block), size, {} if regions is None else regions).run(operands)


def note_loop(what: str, why: str) -> None:
    """Have the plan say that something is not done for all examples at once."""
    if (builder := current_builder()) is not None:
        builder.looped[user_location(), what] = why


@dataclass
class _Span:
    """Nodes that share one loop: one that has no rule, and those that use a size that it binds."""

    nodes: list[Node] = field(default_factory=list)
    values: dict[Value, None] = field(default_factory=dict)
    symbols: set[Hashable] = field(default_factory=set)
    end: int = 0


class _Batcher:
    def __init__(self, block: Block, size: Dim, regions: dict[Hashable, Any]) -> None:
        self._block, self._size, self._regions = block, size, regions
        self._known: dict[Value, Mapped] = {}
        self._sizes: dict[Hashable, Any] = {}

    def run(self, operands: Sequence[Mapped]) -> list[Mapped]:
        self._learn(self._block.inputs, operands, binds=True)
        span, tracking = _Span(), current_mode().gradients
        for position, node in enumerate(self._block.nodes):
            with in_mode(location=node.location, gradients=tracking and node.tracked):
                waits = any(value in span.values for value in node.needs)
                if waits or not self._call(node):
                    self._extend(span, node)
            if span.nodes and position >= span.end:
                with in_mode(location=span.nodes[0].location):
                    self._loop(span, position)
                span = _Span()
        return list(map(self._mapped, self._block.outputs))

    def _mapped(self, value: Value) -> Mapped:
        if value.constant is not None:
            return Mapped(eager(value.constant), False)
        return self._known[value]

    def _learn(self, values: Sequence[Value], results: Sequence[Mapped], *, binds: bool) -> None:
        self._known.update(zip(values, results, strict=True))
        if binds:
            examples = [
                spec_of(x.shape, x.tensor.dtype) if x.is_batched else x.tensor for x in results
            ]
            self._sizes = sizes_from(values, examples) | self._sizes

    def _call(self, node: Node) -> bool:
        """Call a node once for the whole batch, if that can be done."""
        operands = list(map(self._mapped, node.inputs))
        attrs = {name: with_sizes(value, self._sizes) for name, value in node.attrs.items()}
        if any(x.is_batched for x in operands):
            notes = builder.looped if (builder := current_builder()) else {}
            earlier = len(notes)
            outcome = rule_of(node.op)(
                BatchedCall(node.op, operands, attrs, self._size, self._regions)
            )
            if isinstance(outcome, str):
                while len(notes) > earlier:  # of regions that the rule batched in vain
                    notes.popitem()
                note_loop(node.op.name, outcome)
                return False
            results = [y if isinstance(y, Mapped) else Mapped(y, True) for y in outcome]
        else:
            shared = dispatch(node.op, [x.tensor for x in operands], attrs)
            results = [Mapped(y, False) for y in shared]
        self._learn(node.outputs, results, binds=node.binds)
        return True

    @cached_property
    def _last_use(self) -> dict[Hashable, int]:
        """The position of the last node that reads each value, or that mentions each symbol."""
        last: dict[Hashable, int] = {}
        for position, node in enumerate(self._block.nodes):
            sizes = [size for value in (*node.needs, *node.outputs) for size in value.sizes]
            names = symbols_in([*sizes, *sizes_in(tuple(node.attrs.values()))])
            last.update(dict.fromkeys((*node.inputs, *names), position))
        return last | dict.fromkeys(self._block.outputs, len(self._block.nodes))

    def _extend(self, span: _Span, node: Node) -> None:
        span.nodes.append(node)
        span.values.update(dict.fromkeys(node.outputs))
        if node.binds:
            bound = symbols_in(n for y in node.outputs for n in y.sizes) - self._sizes.keys()
            span.symbols |= bound
            span.end = max([span.end, *(self._last_use[name] for name in bound)])

    def _loop(self, span: _Span, position: int) -> None:
        for number, value in enumerate(self._block.outputs if span.symbols else ()):
            if not span.symbols.isdisjoint(symbols_in(value.shape)):
                raise RaggedError(number)
        inputs = free_values(span.nodes)
        outputs = [value for value in span.values if self._last_use.get(value, 0) > position]
        block = Block(tuple(inputs), tuple(span.nodes), tuple(outputs))
        operands = list(map(self._mapped, inputs))

        def step(carry: None, rows: list[Tensor | None]) -> tuple[None, list[Tensor]]:
            pairs = zip(operands, rows, strict=True)
            given = [x.tensor if row is None else row for x, row in pairs]
            return None, call_block(block, given, dict(self._sizes))

        batches = [x.tensor if x.is_batched else None for x in operands]
        _, stacks = FUNCTIONS["scan"](step, None, batches, length=self._size)
        self._learn(outputs, [Mapped(stack, True) for stack in stacks], binds=False)


def batched_region(
    call: BatchedCall, region: Block, batched: Sequence[bool], spread: Sequence[bool]
) -> tuple[Block, list[bool]]:
    """A region whose `batched` inputs have a batch axis, and which of its outputs have one.

    Those to `spread` have one in any case. Loops look for a fixed point, so without the memory in
    `call.regions` the time would be exponential in their depth.
    """
    if (key := (id(region), *batched, *spread)) not in call.regions:
        size = call.size
        if not isinstance(size, int):
            size = symbol(f"{unused_prefix(region.inputs)}0")
        flags: list[bool] = []

        def run(tensors: list[Tensor]) -> list[Tensor]:
            outputs = batch_block(region, list(map(Mapped, tensors, batched)), size, call.regions)
            outputs = [y.spread(size) if s else y for y, s in zip(outputs, spread, strict=True)]
            flags.extend(y.is_batched for y in outputs)
            return [y.tensor for y in outputs]

        inputs = [
            Value(spec_of((size, *value.shape), value.dtype)) if is_batched else value.twin()
            for value, is_batched in zip(region.inputs, batched, strict=True)
        ]
        call.regions[key] = traced_block(inputs, run), flags
    return call.regions[key]
