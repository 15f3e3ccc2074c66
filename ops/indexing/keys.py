"""Parsing NumPy's keys into a view (basic indexing) and arrays that index that view."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.errors import BoundsError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Size
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import ARRAY, Tensor, constant_data, form_of
from minigraph.core.tensors.trace_queries import is_known_only_at_run_time
from minigraph.ops.arithmetic import maximum, minimum
from minigraph.ops.casts import asarray, known_size
from minigraph.ops.checks.assertions import check
from minigraph.ops.checks.positions import as_size, symbolic_position
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange
from minigraph.ops.indexing.masks import nonzero_rows
from minigraph.ops.indexing.slicing import SLICE
from minigraph.ops.views import permute_dims

_WHOLE = slice(None)


class Selection(NamedTuple):
    """`x[key]`, as integer arrays and masks that stand for the axes of `view` from `axis` on."""

    view: Tensor
    arrays: list[Tensor]
    axis: int

    def indices(self) -> tuple[list[Tensor], dict[str, Any]]:
        """The index operands and the attributes for `gather` or `scatter`."""
        indices: list[Tensor] = []
        sizes: list[Dim | None] = []
        for array in self.arrays:
            if is_mask(array):
                rows = nonzero_rows(array)
                indices += [apply(SLICE, rows, key=row) for row in range(len(rows))]
                sizes += array.shape or [None]
            else:
                indices.append(array)
                sizes.append(None)
        masked = any(size is not None for size in sizes)
        return indices, {"axis": self.axis, "mask_sizes": tuple(sizes) if masked else ()}

    @property
    def ndim(self) -> int:
        indexed = max((1 if is_mask(array) else array.ndim for array in self.arrays), default=0)
        return self.view.ndim - sum(_axes_of(array) or 1 for array in self.arrays) + indexed


def is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype == dt.bool_


def items_of(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def is_0d_array(item: Any) -> bool:
    """As an index, a 0-d array gives a copy where a scalar gives a view."""
    held = form_of(item) == ARRAY if isinstance(item, Tensor) else isinstance(item, np.ndarray)
    return held and not item.ndim


def _normalised(item: Any) -> Any:
    """An item as a slice, None, `...`, an integer that is known, or else a tensor."""
    if item is None or item is Ellipsis or type(item) in (int, slice, Size):
        return item
    if (size := known_size(item)) is not None:
        return size
    if not isinstance(item, Tensor | np.ndarray | bool) and hasattr(item, "__index__"):
        return operator.index(item)
    try:
        tensor = item if isinstance(item, Tensor) else asarray(item)
    except DTypeError:
        raise _no_index(item) from None
    if isinstance(item, list | tuple | range) and not tensor.size:
        return asarray(tensor, dtype=dt.int64)
    if not dt.within(tensor.dtype, dt.BOOL + dt.INTEGER):
        raise _no_index(item)
    if tensor.ndim or is_mask(tensor) or (known := constant_data(tensor)) is None:
        return tensor
    return int(known)


def _no_index(item: Any) -> BoundsError:
    return BoundsError(
        "an index is an integer, a slice, None, ... or an array of integers or bools, "
        f"not {describe(item)}"
    )


def _axes_of(item: Any) -> int:
    """How many of the indexed tensor's axes an item stands for."""
    return 0 if item is None or item is Ellipsis else item.ndim if is_mask(item) else 1


def _is_dynamic(bound: Any) -> bool:
    """Whether a bound is known only at run time. A scalar argument of `jit` becomes static."""
    is_integer = isinstance(bound, Tensor) and not bound.ndim and dt.within(bound.dtype, dt.INTEGER)
    return is_integer and is_known_only_at_run_time(bound)


def _with_symbols(item: slice, size: Dim) -> slice:
    if Tensor in (type(item.start), type(item.stop)):
        known = [(n, known_size(n)) for n in (item.start, item.stop)]
        start, stop = (n if held is None else held for n, held in known)
        item = slice(start, stop, item.step)
    if not _is_dynamic(item.start) and not _is_dynamic(item.stop):
        return item
    step = 1 if item.step is None else operator.index(item.step)
    bounds = (item.start, item.stop)
    start, stop = (symbolic_position(n, size, step) if _is_dynamic(n) else n for n in bounds)
    return slice(start, stop, step)


def _are_separated(items: list[Any]) -> bool:
    """Whether the arrays and integers are not side by side, so that their axes come first."""
    places = [i for i, item in enumerate(items) if isinstance(item, Tensor | int | Size)]
    return places[-1] - places[0] >= len(places)


def select(x: Tensor, key: Any, *, as_view: bool = False) -> Selection:
    """What `key` selects. With `as_view`, traced integers give a view where NumPy's would."""
    items = [_normalised(item) for item in items_of(key)]
    used, dots = sum(map(_axes_of, items)), sum(item is Ellipsis for item in items)
    if dots > 1:
        raise BoundsError("an index can hold only one ...")
    if used > x.ndim:
        raise BoundsError(f"{used} indices are too many for {x.ndim} axes")
    arrays = [item for item in items if isinstance(item, Tensor)]
    if as_view and arrays and not any(a.ndim or is_mask(a) or is_0d_array(a) for a in arrays):
        leaves_axes = used < x.ndim or not all(isinstance(i, Tensor | int | Size) for i in items)
        arrays = [] if leaves_axes else arrays

    basic: list[Any] = []
    indexed: list[int] = []  # the view's axes that the arrays stand for
    axis = 0
    for item in items:
        width = x.ndim - used if item is Ellipsis else _axes_of(item)
        if isinstance(item, Tensor) and arrays:
            first = sum(not isinstance(each, int | Size) for each in basic)
            indexed += range(first, first + (width or 1))
            basic += [_WHOLE] * width or [None]
        elif isinstance(item, Tensor):
            basic.append(symbolic_position(item, x.shape[axis]))
        elif isinstance(item, slice):
            basic.append(_with_symbols(item, x.shape[axis]))
        else:
            basic += [_WHOLE] * width if item is Ellipsis else [item]
        axis += width
    if not arrays:
        return Selection(apply(SLICE, x, key=tuple(basic)), [], 0)

    view = x if all(map(_is_whole, basic)) else apply(SLICE, x, key=tuple(basic))
    if not _are_separated(items):
        return Selection(view, arrays, indexed[0])
    others = [axis for axis in range(view.ndim) if axis not in indexed]
    return Selection(permute_dims(view, indexed + others), arrays, 0)


def _is_whole(item: Any) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def select_by_traced_step(x: Tensor, key: Any) -> Selection | None:
    """A slice with a run-time step is no view, but its positions can be written to."""
    items = items_of(key)
    stepped = [i for i, item in enumerate(items) if type(item) is slice and _is_dynamic(item.step)]
    if len(stepped) != 1 or any(item is Ellipsis for item in items):
        return None
    [place] = stepped
    rest = (*items[:place], _WHOLE, *items[place + 1 :])
    view, arrays = (x, []) if all(map(_is_whole, rest)) else select(x, rest, as_view=True)[:2]
    if arrays:
        return None
    axis = sum(item is None or type(item) is slice for item in items[:place])
    return Selection(view, [_positions(items[place], view.shape[axis])], axis)


def _positions(item: slice, size: Dim) -> Tensor:
    length, step = (asarray(each, dtype=dt.int64) for each in (size, item.step))
    check(step != 0, ValueError, "slice step cannot be zero")
    low = where(step > 0, 0, -1)
    high = length + low

    def within(bound: Any, default: Tensor) -> Tensor:
        if bound is None:
            return default
        is_traced = isinstance(bound, Size) or _is_dynamic(bound)
        given = asarray(bound if is_traced else operator.index(bound), dtype=dt.int64)
        return minimum(maximum(where(given < 0, given + length, given), low), high)

    start = within(item.start, where(step > 0, low, high))
    stop = within(item.stop, where(step > 0, high, low))
    return start + step * arange(as_size(maximum(-((start - stop) // step), 0), size))
