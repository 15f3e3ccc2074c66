"""Regions: blocks that are attributes of a node, such as the body of a loop.

A region is closed, as a graph is. Whatever it uses from outside is one of its inputs, and so an
operand of its node, and each outer symbol in it is a size of one of those inputs.

All the regions of a node take the same inputs: the states and outer arrays that any of them writes,
the region's parameters, and what was captured. Each returns what is written, and then its results.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.errors import CallError, ShapeError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import in_mode
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Node, Value, replaced
from minigraph.core.graph.registry import Op, get_op
from minigraph.core.graph.sizes import symbols_in
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.substitution import substitute
from minigraph.core.runtime.interpreter import Sizes, evaluate
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell, Place, View, store
from minigraph.core.tracing.replay import sizes_from
from minigraph.core.tracing.views import views_of

MAX_DEPTH = 16
MAX_STATEMENT_DEPTH = 48  # each `elif`, and what follows an early exit, is one level deeper


class StaleReadError(TraceError):
    """Python read constant arrays in a loop, which then turned out to write to them."""

    cells: Collection[Cell] = ()


class Mirror(NamedTuple):
    """An outer cell in a region: its value on entry, and the cell that takes the writes."""

    initial: Value
    cell: Cell


class RegionBuilder(Builder):
    """A region under construction, inside `outer`."""

    def __init__(self, outer: Builder, *, of_statement: bool = False) -> None:
        super().__init__(folds=outer.folds)
        self.outer, self.depth = outer, outer.depth + 1
        self.function_depth: int = getattr(outer, "function_depth", 0) + (not of_statement)
        if self.function_depth > MAX_DEPTH or self.depth > MAX_STATEMENT_DEPTH:
            most = MAX_DEPTH if self.function_depth > MAX_DEPTH else MAX_STATEMENT_DEPTH
            raise TraceError(
                f"regions are nested more than {most} deep; write a recursion as a loop"
            )
        self.bindings, self.snapshots = outer.bindings, outer.snapshots
        self.labels, self.unrolled, self.looped = outer.labels, outer.unrolled, outer.looped
        self.keeps_failures, self.compute_ahead = outer.keeps_failures, outer.compute_ahead
        self.example_sizes, self.peeked_sizes = outer.example_sizes, outer.peeked_sizes
        self.show = outer.show
        self.parameters: list[Value] = []
        self.results: list[Value] = []
        # What a counted loop's body has ahead of the rest: its index, and whether it goes on.
        self.first_inputs: list[Value] = []
        self.first_results: list[Value] = []
        self.captured: dict[Value, Value] = {}  # by the outer value
        self.sources: dict[Value, Value] = {}  # the outer value that each input stands for
        self.mirrors: dict[Cell, Mirror] = {}  # by the outer cell
        # Outer cells that a loop is known to write, so that their present data means nothing.
        self.changing: Collection[Cell] = ()
        self._looked_at: set[Value] = set()
        self._views: dict[Place, Place] = {}

    def parameter(self, spec: Spec) -> Value:
        self.parameters.append(value := self._new_value(spec))
        self._take_symbols(value)
        return value

    def _input_for(self, source: Value, *, changes: bool = False) -> Value:
        value = source.twin()
        if not changes:
            self.sources[value] = source
            self._dependence[value] = self.outer.depends_on(source)
        if source in self.outer.watched:
            self.watched.add(value)
        self._take_symbols(value)
        return value

    def capture(self, source: Value) -> Value:
        if source.constant is not None:
            return source
        if source not in self.captured:
            self.captured[source] = self._input_for(source)
        return self.captured[source]

    def _take_symbols(self, value: Value) -> None:
        self.adopt_symbols([value])
        self._binders_of(value.shape)

    def has_symbol(self, name: Hashable) -> bool:
        return name in self.binders or self.outer.has_symbol(name)

    def _binder(self, name: Hashable) -> Value:
        if name not in self.binders:
            self.capture(self.outer._binder(name))
        return self.binders[name]

    def _symbol_prefix(self) -> str:
        return f"?{self.depth}."

    def reach(self, place: Place) -> Place | None:
        if place.cell.builder is self:
            return super().reach(place)
        if (outside := self.outer.reach(place)) is None:
            return None
        cell = outside.cell
        states = [use.state for use in self.outer.states.values() if use.cell is cell]
        if not states and (cell.read_only or cell.leaf):
            reason = cell.read_only or "it requires a gradient"
            value = self.capture(outside.read())
            captured = Cell(self, value, ordered=outside.ordered, read_only=reason)
            captured.has_gaps = cell.has_gaps and outside is cell
            return captured
        # A view is made again in here, so that it sees what this region writes.
        inside: Place = self.cell_of(states[0]) if states else self.mirror(cell).cell
        for view in reversed(views_of(outside)):
            if view not in self._views:
                with in_mode(gradients=view.tracked):
                    [value] = self.emit(view.op, [inside.read()], view.attrs)
                    self._views[view] = View(inside, view.op, view.attrs, value, view.read_only)
                self._views[view].ordered = view.ordered
            inside = self._views[view]
        return inside

    def mirror(self, cell: Cell) -> Mirror:
        if cell not in self.mirrors:
            value = self._input_for(cell.read(), changes=cell in self.changing)
            self.mirrors[cell] = Mirror(value, Cell(self, value, ordered=cell.ordered))
            self.mirrors[cell].cell.has_gaps = cell.has_gaps
        return self.mirrors[cell]

    def written(self) -> list[Cell]:
        """The outer cells that the region writes to."""
        return [outer for outer, (first, own) in self.mirrors.items() if own.read() is not first]

    def _fold(self, node: Node) -> tuple[Value, ...] | None:
        """A region may never run. So it folds only to learn a size, and a failure can wait."""
        try:
            return super()._fold(node) if node.binds else None
        except Exception:
            return None

    def looked_at(self, value: Value) -> Value:
        """Note that the trace specialises on an input, and return the outer value behind it."""
        self._looked_at.add(value)
        return self.sources[value]

    @contextmanager
    def unpinned(self) -> Iterator[None]:
        with super().unpinned(), self.outer.unpinned():
            yield

    def _given(self, value: Value) -> Array | None:
        if value not in self.sources:
            return super()._given(value)
        data = self.outer.peek(self.looked_at(value))
        self._evaluated_sizes.update(sizes_from([value], [data]))
        return data


def _written_cells(regions: Collection[RegionBuilder], repeats: bool) -> list[Cell]:
    written = list(dict.fromkeys(cell for region in regions for cell in region.written()))
    for region in regions:
        for cell in written:
            for others, problem in cell.doubtful:
                if any(other is not cell and other in region.mirrors for other in others):
                    raise TraceError(located(problem))
        mirrors = region.mirrors
        stale = [c for c in written if c in mirrors and mirrors[c].initial in region._looked_at]
        if repeats and stale:
            error = StaleReadError(
                located(
                    "the loop takes an array from outside for a constant, and also writes to it; "
                    "pass that array in the loop's carry"
                )
            )
            error.cells = stale
            raise error
    return written


def append_with_regions(
    builder: Builder,
    op: Op,
    regions: Mapping[str, RegionBuilder],
    arguments: Sequence[Value],
    *,
    leading: Sequence[Value] = (),
    repeats: bool = True,
    **attrs: Any,
) -> tuple[Value, ...]:
    """Append a node whose outputs are what its regions write and then others; return the others.

    Its operands are `leading`, and then one for each input of the regions: `arguments` are those
    that stand where the parameters do. A region that `repeats` sees its own earlier writes.
    """
    uses = [use for region in regions.values() for use in region.states.values()]
    written: dict[int, Any] = {id(use.state): use.state for use in uses if use.written}
    read = {id(use.state): use.state for use in uses if id(use.state) not in written}
    arrays = _written_cells(regions.values(), repeats)
    for region in regions.values():
        for state in (*written.values(), *read.values()):
            region.cell_of(state)
        for cell in arrays:
            region.mirror(cell)
    only_read = {
        region: {
            mirror.initial: region.capture(cell.read())
            for cell, mirror in list(region.mirrors.items())
            if cell not in arrays
        }
        for region in regions.values()
    }
    captured = dict.fromkeys(value for region in regions.values() for value in region.captured)

    def block(region: RegionBuilder) -> Block:
        shared = [*(region.states[key] for key in written), *map(region.mirrors.get, arrays)]
        inputs = (
            *region.first_inputs,
            *(each.initial for each in shared if each),
            *region.parameters,
            *(region.states[key].initial for key in read),
            *(region.captured.get(value) or value.twin() for value in captured),
        )
        finals = [each.cell.read() for each in shared if each]
        outputs = replaced((*region.first_results, *finals, *region.results), only_read[region])
        return Block(inputs, tuple(n.reading(only_read[region]) for n in region.nodes), outputs)

    blocks = {name: block(region) for name, region in regions.items()}
    cells = [*map(builder.cell_of, written.values()), *arrays]
    operands = [
        *leading,
        *(cell.read() for cell in cells),
        *arguments,
        *(builder.cell_of(state).read() for state in read.values()),
        *captured,
    ]
    outputs = builder.emit(op, operands, blocks | attrs)
    for cell, value in zip(cells, outputs, strict=False):
        value = builder.with_shape(value, cell.value.shape, "{} is not {}", ShapeError)
        if cell.leaf:  # each value of a leaf counts once
            [value] = builder.emit(get_op("stop_gradient"), [value], {})
        store(cell, value)
    return outputs[len(cells) :]


def keeps_a_check(*regions: RegionBuilder) -> bool:
    """Whether they can raise. Their node then needs an output, or it would not be recorded."""
    return any(node.pinned for region in regions for node in region.nodes)


def region(name: str, value: Any, *_: Spec) -> Block:
    """The check of an attribute that is a region."""
    if not isinstance(value, Block):
        raise CallError(f"{name} must be a block of nodes, not {value!r}")
    return value


def sizes_for(block: Block, operands: Sequence[Spec]) -> dict[Hashable, Any]:
    """`sizes_from` for shape inference, which also demands that the operands fit the region."""
    if [(v.spec.ndim, v.dtype) for v in block.inputs] != [(x.ndim, x.dtype) for x in operands]:
        raise ShapeError(f"a region takes ({_listed(block.inputs)}), which its operands are not")
    sizes = sizes_from(block.inputs, operands)
    bound = sizes.keys() | {value.symbol for value in block.inputs}
    for value, operand in zip(block.inputs, operands, strict=True):
        if not symbols_in(value.shape) <= bound:
            raise ShapeError(f"no input of a region gives the sizes in {value.spec}")
        for size, expected in zip(operand.shape, outer_shape(value, sizes), strict=True):
            if expected is not None:
                require_equal(size, expected, "an operand has size {} where its region takes {}")
    return sizes


def outer_shape(value: Value, sizes: Mapping[Hashable, Any]) -> list[Any]:
    """The shape of a region's value as its node sees it: None for a size that only a run tells."""
    return [substitute(n, sizes) if symbols_in([n]) <= sizes.keys() else None for n in value.shape]


def require_alike(values: Sequence[Value], expected: Sequence[Value], what: str) -> None:
    if [value.spec for value in values] != [value.spec for value in expected]:
        raise ShapeError(f"{what} must be ({_listed(expected)}), not ({_listed(values)})")


def _listed(values: Sequence[Value]) -> str:
    return ", ".join(str(value.spec) for value in values)


class Runnable(NamedTuple):
    """A region as a kernel sees it. `run` takes its inputs and their symbols, and returns arrays
    that are the caller's own."""

    block: Block
    run: Callable[[Sequence[Array], Sizes], list[Array]]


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
