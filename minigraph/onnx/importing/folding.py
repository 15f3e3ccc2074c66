"""Constant propagation on small tensors while a model loads: their data, or elements as sizes.

Operators record shape arithmetic as ordinary ops. This follows those nodes, so it needs a rule for
each of a few ops and none for any operator.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from minigraph.core.base.errors import Error
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import symbols_in
from minigraph.core.runtime.interpreter import evaluate
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import Tensor, traced, traced_place
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.onnx.importing import size_arithmetic

_MOST_FOLDED = 1024  # elements of a constant that is computed while loading
_MOST_SIZES = 128  # elements of a tensor that may hold sizes: the pads of 64 axes

# How many leading operands these ops only move the elements of. Any others are indices.
_MOVERS = {"concat": None, "full": 1, "gather": 1, "scatter": 2, "update_slice": 2}


class _Propagator:
    def __init__(self) -> None:
        # Data, or an array of objects as `size_arithmetic` describes them.
        self.arrays: dict[Value, dt.Array] = {}
        self.makers: dict[Value, Node] = {}
        self.visited: dict[Builder, int] = {}

    def of(self, value: Value, builder: Builder) -> dt.Array | None:
        while value not in self.arrays and isinstance(builder, RegionBuilder):
            value, builder = builder.sources.get(value, value), builder.outer
        return self.arrays.get(value, value.constant)

    def catch_up(self, builder: Builder) -> None:
        if isinstance(builder, RegionBuilder):
            self.catch_up(builder.outer)
        for node in builder.nodes[self.visited.get(builder, 0) :]:
            self.makers.update(dict.fromkeys(node.outputs, node))
            foldable = node.op.folds and not node.binds
            if not (foldable and all(_fits(v, _MOST_FOLDED) for v in node.outputs)):
                continue
            operands: list[Any] = [self.of(value, builder) for value in node.inputs]
            try:
                results = quietly(_propagate, node, operands)
            except Error:
                continue  # the node stays, and fails if it ever runs
            self.arrays.update(zip(node.outputs, results, strict=False))
        self.visited[builder] = len(builder.nodes)


_known: ContextVar[_Propagator] = ContextVar("known")


@contextmanager
def propagating() -> Iterator[None]:
    token = _known.set(_Propagator())
    try:
        yield
    finally:
        _known.reset(token)


def _fits(value: Value, most: int) -> bool:
    return not symbols_in(value.shape) and max((value.spec.size, *value.shape)) <= most


def _is_data(array: dt.Array | None) -> bool:
    return array is not None and array.dtype != object


def _objects(value: Value, array: dt.Array | None) -> dt.Array:
    if array is None:
        return np.full(value.shape, None)
    return size_arithmetic.from_data(array) if _is_data(array) else array


def _propagate(node: Node, operands: list[Any]) -> list[Any]:
    if not node.sized_by and all(map(_is_data, operands)):
        # A view of a small constant can still be too large to work on.
        cheap = node.op.kind == "view" or all(x.size <= _MOST_FOLDED**2 for x in operands)
        return evaluate(node, operands, {}) if cheap else []
    name, result = node.op.name, node.outputs[0]
    if name == "size":
        return [np.array(node.attrs["size"], object)]
    values = (*node.inputs, result)
    if node.sized_by or not all(_fits(v, _MOST_SIZES) and v.dtype.kind != "c" for v in values):
        return []
    if all(operand is None for operand in operands):
        return []
    objects = list(map(_objects, node.inputs, operands))
    if node.op.kind == "view" or (name in _MOVERS and node.attrs.get("mode", "set") == "set"):
        moved = len(operands[: _MOVERS.get(name)])
        if not all(map(_is_data, operands[moved:])):
            return []
        elements = node.op.kernel(*objects[:moved], *operands[moved:], **node.attrs)
    else:
        elements = size_arithmetic.compute(node, objects)
    elements = np.broadcast_to(np.array(elements, object), result.shape)
    if all(element is None for element in elements.flat):
        return []
    data = size_arithmetic.to_data(elements, result.dtype)
    return [elements if data is None else data]


def model_builder() -> Builder:
    builder = current_builder()
    assert builder
    return builder


def value_of(x: Tensor) -> Value:
    return place_in(model_builder(), x).read()


def _contents(x: Tensor) -> dt.Array | None:
    """What is known of `x`, from the builder that made it, so that no region captures it."""
    place = traced_place(x)
    builder, value = place.cell.builder, place.read()
    _known.get().catch_up(builder)
    return _known.get().of(value, builder)


def data(x: Tensor) -> dt.Array | None:
    """The data of a tensor that is the same on every run, if it is known."""
    return array if _is_data(array := _contents(x)) else None


def elements(x: Tensor) -> list[Any] | None:
    """Each integer of `x` as a size, or None where only a run can tell. None if there are many."""
    if (known := data(x)) is not None:
        return known.ravel().tolist()
    value = traced_place(x).read()
    return list(_objects(value, _contents(x)).flat) if _fits(value, _MOST_SIZES) else None


def made_by(x: Tensor, op: str) -> tuple[list[Tensor], dict[str, Any]] | None:
    """The operands and attributes of the node that made `x`, if it is one of `op`."""
    value = value_of(x)
    _known.get().catch_up(model_builder())
    node = _known.get().makers.get(value)
    return ([*map(_tensor, node.inputs)], dict(node.attrs)) if node and node.op.name == op else None


def constant(array: dt.Array, name: str | None = None) -> Tensor:
    """A tensor that holds `array` itself, not a copy."""
    return _tensor(Value.holding(array, name))


def _tensor(value: Value) -> Tensor:
    return traced(Cell(model_builder(), value, ordered=False))


def folded(x: Tensor) -> Tensor:
    """`x` as a constant if it is one, and without its chain of views, as nothing writes to it."""
    value = value_of(x)
    known = None if value.constant is not None else data(_tensor(value))
    return _tensor(value) if known is None else constant(np.array(known, order="C"))
