"""A list that a region appends to, held as an array with room to spare and a length."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigraph.core import context
from minigraph.core import dtypes as dt
from minigraph.core.dispatch import as_tensor, place_in
from minigraph.core.errors import TraceError
from minigraph.core.functions import FUNCTIONS
from minigraph.core.sizes import Dim, Size, same, same_shape
from minigraph.core.source import located
from minigraph.core.tensor import ARRAY, NUMPY_SCALAR, PYTHON_NUMBER, Tensor, traced_data, with_form
from minigraph.front.statements.aliases import freeze
from minigraph.front.statements.attempts import abandon, effect, fresh, is_shared
from minigraph.front.viewing.stand_ins import real_of
from minigraph.ops.casts import asarray, astype
from minigraph.ops.control.checks import check
from minigraph.ops.control.passing import owned
from minigraph.ops.indexing.positions import as_size
from minigraph.ops.python_numbers.functions import extreme

# NumPy's functions that make an array of a list before they do anything else.
_OF_AN_ARRAY = (np.array, np.asarray, np.sum, np.mean, np.std, np.max, np.min, np.sort, np.cumsum)


@dataclass(eq=False)
class GrowingList:
    buffer: Tensor
    length: Any
    form: int  # of the items
    has_room: bool = False  # for all that the loop under way appends
    listed: list[Any] | None = None  # what stands for it, once Python has needed a real list

    def size(self) -> Dim:
        if not isinstance(self.length, Tensor):
            return self.length  # type: ignore[no-any-return]
        known = traced_data(self.length)
        return as_size(self.length, self.buffer.shape[0]) if known is None else int(known)

    def array(self) -> Tensor:
        if self.buffer.ndim > 1:
            check(self.length > 0, TraceError, "an empty list has no shape for its items")
        return owned(self.buffer[: self.size()])

    def as_list(self) -> list[Any]:
        if self.listed is None:
            if is_shared(self):
                effect("it needs a list that a loop has filled as a Python list")
            if not isinstance(size := self.size(), int):
                raise TraceError(
                    located("the length of this list depends on the data; use np.array(the_list)")
                )
            self.listed = fresh([self[i] for i in range(size)])
        return self.listed

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_list())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.as_list()[index]
        item = owned(self.buffer[self._position(index)], self.form)
        if self.form == ARRAY:
            freeze(place_in(context.builder.get(), item).cell)  # type: ignore[arg-type]
        return item

    def _position(self, index: Any) -> Any:
        if isinstance(self.length, int) and same(self.length, self.buffer.shape[0]):
            return index
        inside = (index >= -self.length) & (index < self.length)
        check(inside, IndexError, "list index out of range")
        return index + (index < 0) * self.length

    def _stored(self, position: Any, item: Tensor, length: Any, has_room: bool) -> GrowingList:
        if not same_shape(item.shape, self.buffer.shape[1:]):
            abandon("it puts arrays of several shapes in a list")
        buffer = owned(astype(self.buffer, dt.common(self.buffer.dtype, item.dtype), copy=False))
        buffer[position] = item
        return fresh(GrowingList(buffer, length, min(self.form, item._form), has_room))

    def with_item(self, index: Any, item: Any) -> GrowingList:
        return self._stored(self._position(index), _as_item(item), self.length, self.has_room)

    def with_last(self, item: Tensor) -> GrowingList:
        room = self if self.has_room else self.with_room(1)
        return room._stored(self.length, item, self.length + 1, self.has_room)

    def without_last(self) -> tuple[GrowingList, Any]:
        check(self.length > 0, IndexError, "pop from empty list")
        return fresh(replace(self, length=self.length - 1)), self[self.length - 1]

    def with_room(self, extra: Any) -> GrowingList:
        """With room for `extra` more items. Doubling keeps the cost of each append constant."""
        from minigraph.front.statements.branches import choose

        capacity, *shape = self.buffer.shape
        needed = self.length + extra

        def grown() -> Tensor:
            more = FUNCTIONS["zeros"]((needed, *shape), dtype=self.buffer.dtype)
            return FUNCTIONS["concat"]([self.buffer, more])  # type: ignore[no-any-return]

        buffer = choose(needed > capacity, grown, lambda: owned(self.buffer))
        return GrowingList(buffer, self.length, self.form)


def _as_item(item: Any) -> Tensor:
    if not isinstance(item, Tensor | Size | np.number | np.bool_ | int | float | complex):
        abandon(f"it puts a {type(item).__name__} in a list")
    if isinstance(item, Tensor):
        if item._form == ARRAY:
            freeze(place_in(context.builder.get(), item).cell)  # type: ignore[arg-type]
        return item
    return with_form(asarray(item), NUMPY_SCALAR if isinstance(item, np.generic) else PYTHON_NUMBER)


def growing(items: Any, like: Tensor) -> GrowingList:
    """A list as a `GrowingList`. An empty one takes its items' shape from the buffer `like`."""
    if type(items) is GrowingList:
        return items
    if type(items) is not list:
        abandon("a list that is appended to may have no value")
    if not items:
        buffer = FUNCTIONS["zeros"]((0, *like.shape[1:]), dtype=like.dtype)
        return GrowingList(buffer, 0, PYTHON_NUMBER)
    return as_growing(items)


def as_growing(items: Sequence[Any]) -> GrowingList:
    if all(type(item) in dt.DEFAULTS for item in items):
        kind = dt.common(*set(map(type, items)))
        return GrowingList(asarray(np.array(items, kind), copy=True), len(items), PYTHON_NUMBER)
    tensors = list(map(_as_item, items))
    buffer = FUNCTIONS["stack"](list(map(asarray, tensors)))
    return GrowingList(buffer, len(items), min(each._form for each in tensors))


def appended(items: Any, item: Any) -> Any:
    """`items.append(item)`, for a variable that is the only way to its list."""
    if type(items) is not GrowingList and not is_shared(items):
        items.append(item)
        return items
    tensor = _as_item(item)
    return growing(items, asarray(tensor)[None]).with_last(tensor)


def taking_list(function: Any, call: Callable[..., Any]) -> Callable[..., Any]:
    """`call`, which stands for `function`, with a first argument that may be a `GrowingList`."""

    def converting(items: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(items) is not GrowingList:
            return call(items, *args, **kwargs)
        real = real_of(function)
        if real is len:
            return items.length
        if real is np.stack and not args and kwargs.keys() <= {"axis"}:
            check(items.length > 0, ValueError, "need at least one array to stack")
            return FUNCTIONS["moveaxis"](items.array(), 0, kwargs.get("axis", 0))
        if real is sum and not args and not kwargs:
            return call(items)
        if getattr(real, "func", None) is extreme and not (args or kwargs or items.form == ARRAY):
            return owned(as_tensor(call(items.array())), items.form)
        whole = any(real is each for each in _OF_AN_ARRAY)
        return call(items.array() if whole else items.as_list(), *args, **kwargs)

    return converting
