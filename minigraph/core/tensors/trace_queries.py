"""What ops and libraries may ask of the trace under way. They never see its builder."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import Dim, symbols_in
from minigraph.core.tensors.dispatch import apply, place_in
from minigraph.core.tensors.tensor import Tensor, eager, present_place, traced
from minigraph.core.tracing.builder import Binding, Builder, current_builder
from minigraph.core.tracing.cells import Cell

T = TypeVar("T")
_applied: weakref.WeakKeyDictionary[Builder, dict[Hashable, Value]] = weakref.WeakKeyDictionary()


def new_constant(array: Array, *, ordered: bool = True, read_only: str = "") -> Tensor:
    """`array` as a tensor. In a trace it is a constant that no equal constant is merged with."""
    if (builder := current_builder()) is None:
        return eager(array)
    value = Value.holding(np.array(array, order="C"))
    return traced(Cell(builder, value, ordered=ordered, read_only=read_only))


def apply_once(op: Op, x: Tensor, **attrs: Any) -> Tensor:
    """In a trace, the same call on a tensor that has not changed gives the same symbol."""
    if (builder := current_builder()) is None:
        return apply(op, x, **attrs)
    known = _applied.setdefault(builder, {})
    if (key := (op, place_in(builder, x).read(), exact_key(attrs))) not in known:
        known[key] = place_in(builder, apply(op, x, **attrs)).read()
    return traced(Cell(builder, known[key]))


def producer_of(x: Tensor) -> Node | None:
    return x._place.cell.builder.producer_of(x._place.value) if x._place else None


def is_constant(x: Tensor) -> bool:
    """Whether a traced tensor is a constant of the graph, which live state never is."""
    return (place := present_place(x)) is not None and place.read().constant is not None


def is_known_only_at_run_time(x: Any) -> bool:
    """Whether it is a traced tensor that depends on more than constants and scalar arguments."""
    place = present_place(x) if isinstance(x, Tensor) else None
    return place is not None and not place.cell.builder.can_peek(place.read())


def is_in_scope(size: Dim) -> bool:
    """Whether the graph being built binds each symbol of a size."""
    builder = current_builder()
    return builder is not None and all(map(builder.has_symbol, symbols_in([size])))


def is_under_jit() -> bool:
    return (builder := current_builder()) is not None and builder.keeps_failures


def guarded(name: str, read: Callable[[], T]) -> T:
    """What `read` gives now. A `jit` trace is reused only while it gives the same object."""
    value = read()
    if (builder := current_builder()) is not None:
        builder.bindings.append(Binding(name, read, value))
    return value


def state_labels() -> dict[int, tuple[Any, str]]:
    """The graph's names for a model's parameters and layers, by their id."""
    builder = current_builder()
    return builder.labels if builder else {}
