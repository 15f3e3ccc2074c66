"""A list that a region appends to, held as arrays with room to spare and a length."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from minigraph.capture.stand_ins import OF_AN_ARRAY, real_of
from minigraph.capture.statements.aliases import freeze
from minigraph.capture.statements.attempts import abandon, effect, fresh, is_shared
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Dim, Size, same, same_shape
from minigraph.core.tensors.dispatch import as_tensor, place_in
from minigraph.core.tensors.tensor import (
    ARRAY,
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    form_of,
    traced_data,
    with_form,
)
from minigraph.core.tracing.builder import current_builder
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import check
from minigraph.ops.checks.positions import as_size
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.creation import zeros
from minigraph.ops.joining import stack
from minigraph.ops.python_numbers.functions import extreme
from minigraph.ops.views import moveaxis

_JOINING = (np.concatenate, np.vstack, np.hstack, np.column_stack)


class Column(NamedTuple):
    """A list's items, or one field of its tuples."""

    buffer: Tensor
    form: int

    def read(self, position: Any) -> Tensor:
        item = owned(self.buffer[position], self.form)
        if self.form == ARRAY:
            freeze(place_in(current_builder(), item).cell)  # type: ignore[arg-type]
        return item

    def written(self, position: Any, item: Tensor) -> Column:
        if not same_shape(item.shape, self.buffer.shape[1:]):
            abandon("it puts arrays of several shapes in a list")
        buffer = owned(astype(self.buffer, dt.common(self.buffer.dtype, item.dtype), copy=False))
        buffer[position] = item
        return Column(buffer, min(self.form, form_of(item)))

    def blank(self, count: Any) -> Tensor:
        return zeros((count, *self.buffer.shape[1:]), dtype=self.buffer.dtype)


@dataclass(eq=False)
class GrowingList:
    columns: Sequence[Column]
    length: Any
    of_tuples: bool
    has_room: bool = False  # for all that the loop under way appends
    listed: list[Any] | None = None  # what stands for it, once Python has needed a real list

    @property
    def capacity(self) -> Dim:
        return self.columns[0].buffer.shape[0]

    @property
    def forms(self) -> list[int]:
        return [column.form for column in self.columns]

    def with_buffers(self, buffers: Sequence[Tensor], length: Any) -> GrowingList:
        columns = list(map(Column, buffers, self.forms))
        return GrowingList(columns, length, self.of_tuples, self.has_room)

    def size(self) -> Dim:
        if not isinstance(self.length, Tensor):
            return self.length
        known = traced_data(self.length, Dependence.SCALARS)
        return as_size(self.length, self.capacity) if known is None else int(known)

    def filled(self) -> list[Tensor]:
        size = self.size()
        return [column.buffer[:size] for column in self.columns]

    def array(self) -> Tensor:
        if self.of_tuples or self.columns[0].buffer.ndim > 1:
            check(self.length > 0, TraceError, "an empty list has no shape for its items")
        parts = self.filled()
        return stack(parts, axis=1) if self.of_tuples else owned(parts[0])

    def part(self, key: slice) -> GrowingList:
        buffers = [owned(each[key]) for each in self.filled()]
        return fresh(self.with_buffers(buffers, buffers[0].shape[0]))

    def as_list(self) -> list[Any]:
        if self.listed is None:
            if is_shared(self):
                effect("it needs a list that a loop has filled as a Python list")
            size = traced_data(as_tensor(self.length))
            if size is None and type(self.length) is not int:
                problem = "the length of this list depends on the data"
                raise TraceError(located(f"{problem}; use np.array(the_list)"))
            self.listed = fresh([self[i] for i in range(self.length if size is None else size)])
        return self.listed

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_list())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.as_list()[index]
        position = self._position(index)
        fields = tuple(column.read(position) for column in self.columns)
        return fields if self.of_tuples else fields[0]

    def _position(self, index: Any) -> Any:
        if isinstance(self.length, int) and same(self.length, self.capacity):
            return index
        inside = (index >= -self.length) & (index < self.length)
        check(inside, IndexError, "list index out of range")
        return index + (index < 0) * self.length

    def require_like(self, other: GrowingList) -> None:
        if (self.of_tuples, len(self.columns)) != (other.of_tuples, len(other.columns)):
            abandon("it puts tuples in a list with items of another length")

    def stored(self, position: Any, item: Any, length: Any, has_room: bool) -> GrowingList:
        self.require_like(as_growing([item]))
        pairs = zip(self.columns, _fields(item), strict=True)
        columns = [column.written(position, _as_tensor(field)) for column, field in pairs]
        return fresh(GrowingList(columns, length, self.of_tuples, has_room))

    def with_item(self, index: Any, item: Any) -> GrowingList:
        return self.stored(self._position(index), item, self.length, self.has_room)

    def without_last(self) -> tuple[GrowingList, Any]:
        check(self.length > 0, IndexError, "pop from empty list")
        return fresh(replace(self, length=self.length - 1)), self[self.length - 1]

    def without(self, index: Any) -> tuple[GrowingList, Any]:
        """As in Python, the items after it move up."""
        item, size = self[index], self.size()
        gap = as_size(as_tensor(self._position(index)), self.capacity)
        buffers = [owned(column.buffer) for column in self.columns]
        for each in buffers:
            later = each[gap + 1 : size]
            each[gap:][: later.shape[0]] = later
        return fresh(self.with_buffers(buffers, self.length - 1)), item

    def backwards(self) -> GrowingList:
        buffers, size = [owned(column.buffer) for column in self.columns], self.size()
        for each in buffers:
            each[:size] = each[:size][::-1]
        return fresh(self.with_buffers(buffers, self.length))


def _fields(item: Any) -> tuple[Any, ...]:
    return item if type(item) is tuple and item else (item,)


def _as_tensor(item: Any) -> Tensor:
    if not isinstance(item, Tensor | Size | np.number | np.bool_ | int | float | complex):
        abandon(f"it puts a {type(item).__name__} in a list")
    if isinstance(item, Tensor):
        if form_of(item) == ARRAY:
            freeze(place_in(current_builder(), item).cell)  # type: ignore[arg-type]
        return item
    return with_form(asarray(item), NUMPY_SCALAR if isinstance(item, np.generic) else PYTHON_NUMBER)


def _column(items: Sequence[Any]) -> Column:
    if all(type(item) in dt.DEFAULTS for item in items):
        kind = dt.common(*set(map(type, items)))
        return Column(asarray(np.array(items, kind), copy=True), PYTHON_NUMBER)
    tensors = list(map(_as_tensor, items))
    return Column(stack(list(map(asarray, tensors))), min(form_of(t) for t in tensors))


def as_growing(items: Sequence[Any]) -> GrowingList:
    of_tuples = all(type(item) is tuple and 0 < len(item) == len(items[0]) for item in items)
    columns = list(zip(*items, strict=True)) if of_tuples else [items]
    return GrowingList(list(map(_column, columns)), len(items), of_tuples)


def growing(items: Any, like: GrowingList) -> GrowingList:
    """A list as a `GrowingList`. An empty one takes its items' shapes from `like`."""
    if type(items) not in (list, GrowingList):
        abandon("a list that is appended to may have no value")
    if type(items) is list and not items:
        columns = [Column(each.blank(0), PYTHON_NUMBER) for each in like.columns]
        return GrowingList(columns, 0, like.of_tuples)
    held = as_growing(items) if type(items) is list else items
    held.require_like(like)
    return held


def sliced(items: Any, *bounds: Any) -> Any:
    """A slice of a list, for a use that it can have while it is held as an array."""
    return items.part(slice(*bounds)) if type(items) is GrowingList else items[slice(*bounds)]


def _joined(function: Any, items: GrowingList) -> Tensor:
    """`function` of one item tells the shape of its part of the result."""
    check(items.length > 0, ValueError, "need at least one array to join")
    whole = items.array()
    part = function([zeros(whole.shape[1:])]).shape
    parts = whole.reshape((whole.shape[0], *part))
    axis = int(len(part) > 1 and real_of(function) in (np.hstack, np.column_stack))
    shape = (*part[:axis], whole.shape[0] * part[axis], *part[axis + 1 :])
    return owned(moveaxis(parts, 0, axis).reshape(shape))


def taking_list(function: Any, call: Callable[..., Any]) -> Callable[..., Any]:
    """`call`, which stands for `function`, with a first argument that may be a `GrowingList`."""

    def converting(items: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(items) is not GrowingList:
            return call(items, *args, **kwargs)
        real, is_alone = real_of(function), not args and not kwargs
        if real is len:
            return items.length
        if real is np.stack and not args and kwargs.keys() <= {"axis"}:
            check(items.length > 0, ValueError, "need at least one array to stack")
            return moveaxis(items.array(), 0, kwargs.get("axis", 0))
        if is_alone and any(real is each for each in _JOINING):
            return _joined(function, items)
        if is_alone and real is sum:
            return call(items)
        of_numbers = not items.of_tuples and items.forms != [ARRAY]
        if is_alone and of_numbers and getattr(real, "func", None) is extreme:
            return owned(as_tensor(call(items.array())), *items.forms)
        whole = any(real is each for each in OF_AN_ARRAY)
        return call(items.array() if whole else items.as_list(), *args, **kwargs)

    return converting
