"""Regions: blocks that are attributes of a node, such as the body of a loop.

A region is closed, as a graph is. Whatever it uses from outside is one of its inputs, and so an
operand of its node, and each outer symbol in it is a size of one of those inputs.

All the regions of a node take the same inputs: the states that any of them writes, the region's
parameters, and what was captured. Each returns those states, and then its own results.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.builder import Builder
from minigraph.core.cells import Cell, Place, View, store, views_of
from minigraph.core.conditions import require_equal
from minigraph.core.dtypes import Array
from minigraph.core.errors import CallError, ShapeError, TraceError
from minigraph.core.interpreter import Sizes, evaluate
from minigraph.core.ir import Block, Node, Value
from minigraph.core.registry import Op, get_op
from minigraph.core.sizes import symbol_name, symbols_in
from minigraph.core.spec import Spec
from minigraph.core.state import State
from minigraph.core.substitution import concrete

MAX_DEPTH = 16

CAPTURED = (
    "it was made outside the function given to cond, while_loop or scan; pass it in the loop's "
    "carry, or write to a copy and return that"
)


class RegionBuilder(Builder):
    """A region under construction, inside `outer`."""

    def __init__(self, outer: Builder) -> None:
        super().__init__(folds=outer.folds)
        self.outer, self.depth = outer, outer.depth + 1
        if self.depth > MAX_DEPTH:
            raise TraceError(
                f"regions are nested more than {MAX_DEPTH} deep; write a recursion as a loop"
            )
        self.bindings, self.snapshots = outer.bindings, outer.snapshots
        self.labels = outer.labels
        self.parameters: list[Value] = []
        self.results: list[Value] = []
        self.captured: dict[Value, Value] = {}  # by the outer value
        self._sources: dict[Value, Value] = {}

    def parameter(self, spec: Spec) -> Value:
        self.parameters.append(value := Value(spec))
        self._take_symbols(value)
        return value

    def _capture(self, source: Value) -> Value:
        if source.constant is not None:
            return source
        if source not in self.captured:
            value = self.captured[source] = Value(source.spec)
            self._sources[value] = source
            self._dependence[value] = self.outer._depends_on(source)
            if source in self.outer.watched:
                self.watched.add(value)
            self._take_symbols(value)
        return self.captured[source]

    def _take_symbols(self, value: Value) -> None:
        self.adopt_symbols([value])
        self._binders_of(value.shape)

    def has_symbol(self, name: Hashable) -> bool:
        return name in self.binders or self.outer.has_symbol(name)

    def _binder(self, name: Hashable) -> Value:
        if name not in self.binders:
            self._capture(self.outer._binder(name))
        return self.binders[name]

    def _fresh_symbol(self) -> str:
        return f"?{self.depth}.{len(self.binders)}"

    def reach(self, place: Place) -> Place | None:
        if place.cell.builder is self:
            return super().reach(place)
        if (outside := self.outer.reach(place)) is None:
            return None
        for use in self.outer.states.values():
            if use.cell is outside.cell:
                # A view of a state must see what this region writes to the state.
                inside: Place = self.cell_of(use.state)
                for view in reversed(views_of(outside)):
                    [value] = self.emit(view.op, [inside.read()], view.attrs)
                    inside = View(inside, view.op, view.attrs, value, view.read_only)
                return inside
        value = self._capture(outside.read())
        return Cell(self, value, ordered=outside.ordered, read_only=CAPTURED)

    def _fold(self, node: Node) -> tuple[Value, ...] | None:
        """A region may never run. So it folds only to learn a size, and a failure can wait."""
        try:
            return super()._fold(node) if node.binds else None
        except Exception:
            return None

    def _given(self, value: Value) -> Array | None:
        if value not in self._sources:
            return super()._given(value)
        data = self.outer.peek(self._sources[value])
        self._evaluated_sizes.update(sizes_from([value], [data]))
        return data


def append_with_regions(
    builder: Builder,
    op: Op,
    regions: Mapping[str, RegionBuilder],
    arguments: Sequence[Value],
    *,
    leading: Sequence[Value] = (),
    **attrs: Any,
) -> tuple[Value, ...]:
    """Append a node whose outputs are the written states and then others; return the others.

    Its operands are `leading`, and then one for each input of the regions: `arguments` are those
    that stand where the parameters do.
    """
    uses = [use for region in regions.values() for use in region.states.values()]
    written: dict[int, State] = {id(use.state): use.state for use in uses if use.written}
    read = {id(use.state): use.state for use in uses if id(use.state) not in written}
    captured = dict.fromkeys(value for region in regions.values() for value in region.captured)

    def block(region: RegionBuilder) -> Block:
        finals = [region.cell_of(state).read() for state in written.values()]
        for state in read.values():
            region.cell_of(state)
        inputs = (
            *(region.states[key].initial for key in written),
            *region.parameters,
            *(region.states[key].initial for key in read),
            *(region.captured.get(value) or Value(value.spec) for value in captured),
        )
        return Block(inputs, tuple(region.nodes), (*finals, *region.results))

    blocks = {name: block(region) for name, region in regions.items()}
    cells = [builder.cell_of(state) for state in written.values()]
    operands = [
        *leading,
        *(cell.read() for cell in cells),
        *arguments,
        *(builder.cell_of(state).read() for state in read.values()),
        *captured,
    ]
    outputs = builder.emit(op, operands, blocks | attrs)
    for cell, value in zip(cells, outputs, strict=False):
        if cell.leaf:  # each value of a leaf counts once
            [value] = builder.emit(get_op("stop_gradient"), [value], {})
        store(cell, value)
    return outputs[len(cells) :]


def region(name: str, value: Any, *_: Spec) -> Block:
    """The check of an attribute that is a region."""
    if not isinstance(value, Block):
        raise CallError(f"{name} must be a block of nodes, not {value!r}")
    return value


def sizes_from(inputs: Sequence[Value], given: Sequence[Any]) -> dict[Hashable, Any]:
    """The symbols that `inputs` bind, when they stand for these arrays, values or specs."""
    sizes: dict[Hashable, Any] = {}
    for value, actual in zip(inputs, given, strict=True):
        if symbols_in(value.shape):
            for declared, size in zip(value.shape, actual.shape, strict=True):
                if (name := symbol_name(declared)) is not None:
                    sizes.setdefault(name, size)
    return sizes


def sizes_for(block: Block, operands: Sequence[Spec]) -> dict[Hashable, Any]:
    """`sizes_from` for shape inference, which also demands that the operands fit the region."""
    if [(v.spec.ndim, v.dtype) for v in block.inputs] != [(x.ndim, x.dtype) for x in operands]:
        raise ShapeError(f"a region takes ({_listed(block.inputs)}), which its operands are not")
    sizes = sizes_from(block.inputs, operands)
    for value, operand in zip(block.inputs, operands, strict=True):
        if not symbols_in(value.shape) <= sizes.keys():
            raise ShapeError(f"no input of a region gives the sizes in {value.spec}")
        for size, expected in zip(operand.shape, concrete(value.shape, sizes), strict=True):
            require_equal(size, expected, "an operand has size {} where its region takes {}")
    return sizes


def require_alike(values: Sequence[Value], expected: Sequence[Value], what: str) -> None:
    if [value.spec for value in values] != [value.spec for value in expected]:
        raise ShapeError(f"{what} must be ({_listed(expected)}), not ({_listed(values)})")


def _listed(values: Sequence[Value]) -> str:
    return ", ".join(str(value.spec) for value in values)


class Loop(NamedTuple):
    """How an op repeats the region that its attribute `body` holds."""

    body: str
    carried: int  # the first results, which replace the first inputs
    xs: int = 0  # the inputs after those, which are a new row of their operand each time
    test: str | None = None  # the region that says whether to go on


class Runnable(NamedTuple):
    """A region as a kernel sees it. `run` takes its inputs and their symbols, and returns arrays
    that are the caller's own."""

    block: Block
    run: Callable[[Sequence[Array], Sizes], list[Array]]
    # For the body of a `Loop`: (operands, stacks, sizes, length) -> the last carry, or None if the
    # kernel has to loop by itself. Each iteration fills a row of the stacks. With a length of None
    # the body runs once, and then for as long as the test holds.
    repeat: Callable[..., list[Array] | None] = lambda *_: None


def runnable(given: Block | Runnable) -> Runnable:
    """An executor passes a kernel its regions compiled. Others are interpreted."""
    return given if isinstance(given, Runnable) else Runnable(given, partial(_interpret, given))


def _interpret(block: Block, arrays: Sequence[Array], sizes: Sizes) -> list[Array]:
    known, sizes = dict(zip(block.inputs, arrays, strict=True)), dict(sizes)

    def data(value: Value) -> Array:
        return known[value] if value.constant is None else value.constant

    for node in block.live_nodes():
        results = evaluate(node, [data(value) for value in node.inputs], sizes)
        known.update(zip(node.outputs, results, strict=True))
    return [np.array(data(value), order="C") for value in block.outputs]
