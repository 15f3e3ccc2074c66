"""Recording a graph, node by node."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from minigraph.core.base.errors import AttrError, Error, ShapeError, TraceError
from minigraph.core.base.locations import Location, user_location
from minigraph.core.base.mode import current_mode, in_mode, quietly
from minigraph.core.graph.attrs import exact_key, sizes_in
from minigraph.core.graph.conditions import Condition, require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.inference import InferredCall, infer
from minigraph.core.graph.ir import Block, Dependence, Node, Value
from minigraph.core.graph.registry import Op, get_op
from minigraph.core.graph.sizes import (
    Shape,
    Size,
    bounds,
    limited,
    same_shape,
    symbol,
    symbol_name,
    symbols_in,
)
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.runtime.interpreter import evaluate, foldable
from minigraph.core.runtime.nans import fault_of
from minigraph.core.tracing.cells import Cell, Leaf, Place, View


class StateUse(NamedTuple):
    """A state in one graph or region: its value on entry, and the cell that writes go to."""

    state: Any
    initial: Value
    cell: Cell

    @property
    def written(self) -> bool:
        return self.cell.value is not self.initial


class Binding(NamedTuple):
    """A guard: a Python variable that a trace read, and the object that it held."""

    name: str
    read: Callable[[], Any]
    value: Any

    def holds(self) -> bool:
        return self.read() is self.value


class Builder:
    """A graph under construction. Nodes are only ever appended, and not after `finish`."""

    depth = 0  # how many regions enclose what is being recorded

    def __init__(self, *, folds: bool = False) -> None:
        # Whether a node that may fail is pinned, as Python would raise even for an unused result.
        self.keeps_failures = False
        # The data of a value that a loop makes from no array's data, if the trace can compute it.
        self.compute_ahead: Callable[[Builder, Value, Dependence], Array | None] = lambda *_: None
        # (tensor, conversion, format) -> text that stands for it until its data is known.
        self.show: Callable[[Any, str, str], str] | None = None
        # Why each Python loop that was unrolled, by its first line, is no region.
        self.unrolled: dict[Location, str] = {}
        # Why `vmap` goes through the examples one by one, by the line and by what is done there.
        self.looped: dict[tuple[Location, str], str] = {}
        # Whether an op on constants runs at once, as it would without the trace.
        self.folds = folds
        self.inputs: dict[str, Value] = {}
        self.outputs: dict[str, Value] = {}
        self.nodes: list[Node] = []
        self.finished = False
        self.states: dict[int, StateUse] = {}  # by the state's id
        # A model's parameters and layers with their names, by id. Holding each keeps its id unique.
        self.labels: dict[int, tuple[Any, str]] = {}
        # The value whose shape gives each symbol its size.
        self.binders: dict[Hashable, Value] = {}
        # Inputs whose data Python may read during the trace, and those that it has read.
        self.peekable: dict[Value, Array] = {}
        self.peeked: set[Value] = set()
        # The same for the symbols that stand for a call's sizes.
        self.example_sizes: dict[Hashable, int] = {}
        self.peeked_sizes: set[Hashable] = set()
        # Every value that a leaf has held here, and the values that `grad` is differentiating.
        self.leaf_values: dict[Value, Leaf] = {}
        self.watched: set[Value] = set()
        # The values that a `backward()` in this graph reached. It cannot go on to the eager tape.
        self.behind_backward: set[Value] = set()
        # Whether ops passed gradients back when the recording began.
        self.tracks = current_mode().gradients
        # For each result of writes under `no_grad`: the value from before the first of them.
        self.history_of: dict[Value, Value] = {}
        # The eager tensors that became constants, by their id.
        self.snapshots: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        # What Python read while recording, such as a flag. A jit trace holds while they do.
        self.bindings: list[Binding] = []
        self.views: weakref.WeakSet[View] = weakref.WeakSet()
        self._fed_symbols: set[Hashable] = set()
        self._dependence: dict[Value, Dependence] = {}
        self._producers: dict[Value, Node] = {}
        self._constants: dict[Hashable, Value] = {}
        self._evaluated: dict[Value, Array] = {}
        self._evaluated_sizes: dict[Hashable, int] = {}

    def add_input(self, name: str, spec: Spec) -> Value:
        _check_name(name, self.inputs, "input")
        bare = {symbol_name(size) for size in spec.shape if size is not None}
        if unbound := symbols_in(spec.shape) - bare - self._fed_symbols:
            raise ShapeError(
                f"no input has {', '.join(sorted(map(str, unbound)))} as a size of its own, "
                f"so the shape {spec.shape} could not be checked"
            )
        value = self.inputs[name] = self._new_value(spec, name)
        self.adopt_symbols([value])
        self._fed_symbols.update(symbols_in(value.shape))
        return value

    def allow_peeking(self, value: Value, data: Array, dependence: Dependence) -> None:
        self.peekable[value], self._dependence[value] = data, dependence

    def adopt_symbols(self, values: Iterable[Value]) -> None:
        """Bind each unbound symbol to the first of these values that has it as a size."""
        for value in values:
            for size in value.sizes:
                if (name := symbol_name(size)) is not None:
                    self.binders.setdefault(name, value)

    def add_output(self, name: str, value: Value) -> None:
        _check_name(name, self.outputs, "output")
        self.outputs[name] = value

    def reach(self, place: Place) -> Place | None:
        """`place` as this graph or region sees it. None if it belongs to another graph."""
        return place if place.cell.builder is self and not self.finished else None

    def cell_of(self, state: Any) -> Cell:
        """The memory of an eager tensor that the graph captures by reference."""
        if id(state) not in self.states:
            _, label = self.labels.get(id(state), (state, "state"))
            name = None if self.depth else f"{label}#{len(self.states)}"
            value = Value(spec_of(state.shape, state.dtype), name)
            cell = Cell(self, value, ordered=state._array.flags.c_contiguous)
            cell.is_state = True
            if state._lock is None:
                cell.read_only = "it was computed outside the trace, and has a gradient"
            if state._leaf and state._leaf.wanted:
                self.add_leaf(cell, state._leaf)
            wanted = partial(getattr, state, "_is_tracked")
            self.bindings.append(Binding("requires_grad", wanted, wanted()))
            self.states[id(state)] = StateUse(state, value, cell)
        return self.states[id(state)].cell

    def renew(self, state: Any) -> None:
        """Give a state a new cell. Tensors of the old one keep its present value."""
        cell = Cell(self, self.cell_of(state).read())
        cell.is_state = True
        self.states[id(state)] = self.states[id(state)]._replace(cell=cell)

    def add_leaf(self, cell: Cell, leaf: Leaf) -> None:
        cell.leaf = self.leaf_values[cell.value] = leaf

    def watch(self, value: Value) -> None:
        """Note an input of `grad`. Neither it nor what follows from it counts as a constant."""
        self.watched.add(value)
        self._dependence[value] = max(self.depends_on(value), Dependence.SCALARS)

    def constant(self, array: Array) -> Value:
        """A snapshot of `array`. One that is used again unchanged is stored once."""
        key = exact_key(array) if array.size <= 16 else (id(array), array.shape, array.dtype)
        known = self._constants.get(key)
        if known is None or (array.size > 16 and not _same_bits(known.constant, array)):
            known = self._constants[key] = Value.holding(np.array(array, order="C"))
        return known

    def append(
        self, op: Op, inputs: Sequence[Value], call: InferredCall, location: Location | None = None
    ) -> tuple[Value, ...]:
        sized_by = self._binders_of(sizes_in(tuple(call.attrs.values()))) if call.attrs else ()
        outputs = tuple([self._new_value(spec) for spec in call.results])
        where = location or user_location()
        binds = any(v.spec is not spec for v, spec in zip(outputs, call.results, strict=True))
        if op.size_limit:
            self.bind_symbol(outputs[0], bounds(op.size_limit(**call.attrs))[1])
            binds = True
        extras = (
            call.conditions,
            sized_by,
            binds,
            current_mode().gradients,
            self._pins(op, call, where),
        )
        node = Node(op, tuple(inputs), call.attrs, outputs, where, *extras)
        if self.watched and node.tracked and not self.watched.isdisjoint(inputs):
            self.watched.update(value for value in outputs if value.dtype.kind not in "biu")
        least = Dependence.VARYING if self._examples_in(node) else Dependence.CONSTANTS
        dependence = max((least, *map(self.depends_on, self._data_needed(node))))
        if self.folds and dependence == Dependence.CONSTANTS and (folded := self._fold(node)):
            return folded
        self.nodes.append(node)
        for value in outputs:
            self._producers[value], self._dependence[value] = node, dependence
        return outputs

    def _pins(self, op: Op, call: InferredCall, where: Location) -> bool:
        regions = (each for each in call.attrs.values() if isinstance(each, Block))
        if op.is_check or any(node.pinned for region in regions for node in region.nodes):
            return True
        fails = call.conditions or (op.can_fail and op.can_fail(**call.attrs))
        return bool(fails) and self.keeps_failures and not where.gradient_of

    def bind_symbol(self, value: Value, limit: float) -> Size:
        """Have a new 0-d integer, which is below `limit` and not negative, bind a symbol."""
        value.symbol = name = self._fresh_symbol(limit)
        self.binders[name] = value
        return symbol(name)

    def _fold(self, node: Node) -> tuple[Value, ...] | None:
        if not ((node.binds and node.op.folds and not node.sized_by) or foldable(node)):
            return None
        if symbols_in(size for value in node.inputs for size in value.shape):
            return None
        arrays: Any = [self.peek(value) for value in node.inputs]
        results = quietly(evaluate, node, arrays, {})
        if not node.binds and fault_of(node.op, arrays, node.attrs, results):
            return None  # the node stays, for `debug_nans` to find
        return tuple(Value.holding(each.view()) for each in results)

    def producer_of(self, value: Value) -> Node | None:
        return self._producers.get(value)

    def depends_on(self, value: Value) -> Dependence:
        if value.constant is not None:
            return Dependence.CONSTANTS
        return self._dependence.get(value, Dependence.RUN_TIME)

    def _examples_in(self, node: Node) -> frozenset[Hashable]:
        """The symbols in a node's attributes, if all of them are a call's sizes."""
        if not (node.sized_by and self.example_sizes):
            return frozenset()
        names = symbols_in(sizes_in(tuple(node.attrs.values())))
        return names if names <= self.example_sizes.keys() else frozenset()

    def _data_needed(self, node: Node) -> tuple[Value, ...]:
        return node.inputs if self._examples_in(node) else node.needs

    def emit(
        self,
        op: Op,
        inputs: Sequence[Value],
        attrs: Mapping[str, Any],
        location: Location | None = None,
    ) -> tuple[Value, ...]:
        """Infer and append a node whose operands need no promotion."""
        call = infer(op, [v.shape for v in inputs], [v.dtype for v in inputs], attrs)
        return self.append(op, inputs, call, location) if call.results else ()

    def with_shape(self, value: Value, shape: Shape, problem: str, error: type[Error]) -> Value:
        """`value` as one of `shape`, behind a node that checks what cannot be decided yet.

        `problem` has a `{}` for the size that was found, and one for the size that was expected.
        """
        if same_shape(value.shape, shape):
            return value
        pending: list[Condition] = []
        with in_mode(conditions=pending):
            for actual, expected in zip(value.shape, shape, strict=True):
                require_equal(actual, expected, problem, error)
        op = get_op("reshape")
        call = infer(op, [value.shape], [value.dtype], {"shape": shape})
        return self.append(op, [value], call._replace(conditions=(*pending, *call.conditions)))[0]

    def _new_value(self, spec: Spec, name: str | None = None) -> Value:
        """A value of `spec`, with a new symbol for each size that is None."""
        value = Value(spec, name)
        if any(size is None for size in spec.shape):
            shape = list(spec.shape)
            for axis, size in enumerate(shape):
                if size is None:
                    self.binders[fresh := self._fresh_symbol()] = value
                    shape[axis] = symbol(fresh)
            value.spec = spec_of(tuple(shape), spec.dtype)
        return value

    def _fresh_symbol(self, limit: float = math.inf) -> str:
        return limited(f"{self._symbol_prefix()}{len(self.binders)}", limit)

    def _symbol_prefix(self) -> str:
        return "?"

    def _binders_of(self, sizes: Iterable[Any]) -> tuple[Value, ...]:
        return tuple(dict.fromkeys(map(self._binder, sorted(symbols_in(sizes), key=str))))

    def has_symbol(self, name: Hashable) -> bool:
        return name in self.binders

    def _binder(self, name: Hashable) -> Value:
        if name not in self.binders:
            raise TraceError(f"the size {name} belongs to another graph")
        return self.binders[name]

    def _given(self, value: Value) -> Array | None:
        """The data of a value that no node here makes."""
        if value in self.peekable:
            self.peeked.add(value)
        return self.peekable.get(value, value.constant)

    def can_peek(self, value: Value) -> bool:
        """Whether its data is cheap to specialise on: it depends on scalar arguments at most."""
        return self.depends_on(value) <= Dependence.SCALARS

    def defer(self, nodes: Iterable[Node]) -> None:
        """Keep `peek` from running these nodes: a long loop would take the interpreter too long."""
        self._dependence.update((v, Dependence.RUN_TIME) for node in nodes for v in node.outputs)

    def learn(self, data: dict[Value, Array], following: Iterable[Value], on: Dependence) -> None:
        """Take the outputs of deferred nodes, so that `peek` can tell the values that follow."""
        self._evaluated.update(data)
        for value, array in data.items():
            for name, size in zip(map(symbol_name, value.shape), array.shape, strict=True):
                self._evaluated_sizes.setdefault(name, size)
        for value in following:
            self._dependence[value] = min(self.depends_on(value), on)

    def peek(self, wanted: Value, most: Dependence = Dependence.STORED) -> Array | None:
        """Evaluate a value that depends on no more than `most`, and specialise the trace on it."""
        if wanted.constant is not None:
            return wanted.constant
        if self.depends_on(wanted) > (Dependence.CONSTANTS if self.finished else most):
            return None
        known, pending = self._evaluated, [wanted]
        self._evaluated_sizes.update(self.example_sizes)
        while pending:
            value = pending[-1]
            if value in known:
                pending.pop()
            elif (data := self._given(value)) is not None:
                known[value] = data
            elif missing := [
                x for x in self._data_needed(self._producers[value]) if x not in known
            ]:
                pending += missing
            else:
                node = self._producers[value]
                self.peeked_sizes |= self._examples_in(node)
                arrays = [known[each] for each in node.inputs]
                results = quietly(evaluate, node, arrays, self._evaluated_sizes)
                known.update(zip(node.outputs, results, strict=True))
        return known[wanted]

    @contextmanager
    def unpinned(self) -> Iterator[None]:
        """Within the `with` block, `peek` does not specialise the trace."""
        evaluated, peeked, sizes = dict(self._evaluated), set(self.peeked), set(self.peeked_sizes)
        try:
            yield
        finally:
            self._evaluated, self.peeked = evaluated, peeked
            self.peeked_sizes &= sizes

    @contextmanager
    def recording(self) -> Iterator[Self]:
        """Append the ops that are called in the `with` block, and then finish."""
        with in_mode(builder=self):
            try:
                yield self
            finally:
                self.finish()

    def finish(self) -> None:
        """Close the graph. Views of written cells are recorded again, so they can be fetched."""
        for view in list(self.views):
            if not view.cell.spoiled:
                view.read()
        for tensor in () if self.depth else self.snapshots.values():
            self.bindings.append(
                Binding("requires_grad", partial(_is_live, weakref.ref(tensor)), False)
            )
        self.finished = True
        self._constants.clear()
        self._evaluated.clear()
        self.peekable.clear()
        self.show = None

    def remarks(self) -> list[str]:
        """What a plan says of code that is slower to compile or to run than it might be."""
        unrolled = self.unrolled.items()
        return [f"the loop at {place} was unrolled, because {why}" for place, why in unrolled] + [
            f"vmap runs {what} at {place} in a loop over the batch, because {why}"
            for (place, what), why in self.looped.items()
        ]

    def block(self, outputs: Iterable[Value] | None = None) -> Block:
        """The graph. Its states come last among the inputs, and if written, the outputs."""
        chosen = self.outputs.values() if outputs is None else outputs
        uses = self.states.values()
        return Block(
            (*self.inputs.values(), *(use.initial for use in uses)),
            tuple(self.nodes),
            (*chosen, *(use.cell.read() for use in uses if use.written)),
        )


def current_builder() -> Builder | None:
    return current_mode().builder


class Recorded:
    """A graph as the executor and the file format take it. `Graph` adds the users' methods."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        # The executor's: for the settings and the layout of each input, a function that runs it.
        self._ready: dict[Hashable, Callable[[Sequence[Array]], Any]] = {}


def _is_live(reference: weakref.ref[Any]) -> bool:
    return (tensor := reference()) is not None and tensor._live


def _check_name(name: str, taken: Mapping[str, Value], role: str) -> None:
    if not isinstance(name, str) or not name:
        raise AttrError(f"the name of an {role} must be a string that is not empty, not {name!r}")
    if name in taken:
        raise AttrError(f"the graph already has an {role} named {name!r}")


def _same_bits(a: Any, b: Array) -> bool:
    raw = f"V{b.itemsize}" if b.itemsize > 8 else f"u{b.itemsize}"
    return bool(np.array_equal(a.view(raw), b.view(raw)))
