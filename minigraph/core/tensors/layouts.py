"""What is known of the layout that NumPy would give a tensor.

A graph has no strides, but NumPy's layout decides whether a reshape is a view or a copy.
"""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from minigraph.core.graph import attrs
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Value
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Shape, product, same, symbols_in
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tracing.cells import Cell, Place, View, refusal_to_write
from minigraph.core.tracing.views import views_of


def matching_runs(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of old and of new axes that hold the same elements, without the 1s."""
    old_axes, new_axes = ([a for a, n in enumerate(s) if not same(n, 1)] for s in (old, new))
    new_ends = list(itertools.accumulate((new[axis] for axis in new_axes), operator.mul))
    old_start = new_start = 0
    for old_stop in range(1, len(old_axes)):
        held = product(old[axis] for axis in old_axes[:old_stop])
        stops = [i + 1 for i, end in enumerate(new_ends[:-1]) if i >= new_start and same(end, held)]
        if stops:
            yield old_axes[old_start:old_stop], new_axes[new_start : stops[0]]
            old_start, new_start = old_stop, stops[0]
    yield old_axes[old_start:], new_axes[new_start:]


def _strided_like(place: Place) -> Array | None:
    """An array, never to be read, with the strides that NumPy would give. None if not known."""
    chain, value = views_of(place), place.cell.value
    if not place.cell.ordered:
        return None
    if symbols_in([*value.shape, *(size for view in chain for size in view.value.shape)]):
        return None
    shape: Any = value.shape
    strides: Any = [product(shape[a + 1 :]) * value.dtype.itemsize for a in range(len(shape))]
    array = np.lib.stride_tricks.as_strided(np.empty(1, value.dtype), shape, strides)
    for view in reversed(chain):
        # With these shapes known, a symbol only says where a view starts: any start will do.
        sizes = list(attrs.sizes_in(list(view.attrs.values())))
        anywhere = dict.fromkeys(symbols_in(sizes), 0)
        try:
            array = view.op.kernel(
                array, **{name: attrs.with_sizes(x, anywhere) for name, x in view.attrs.items()}
            )
        except IndexError:
            return None
    return array


def _is_view(reshaped: View) -> bool | None:
    """Whether NumPy's reshape would give a view here. None if that cannot be known."""
    old, new = reshaped.parent.value.shape, reshaped.value.shape
    if all(len(old_axes) < 2 for old_axes, _ in matching_runs(old, new)):
        return True
    if reshaped.cell.ordered and _only_reshapes(reshaped.parent):
        return True
    if (stand_in := _strided_like(reshaped.parent)) is None:
        return None
    try:
        np.reshape(stand_in, new, copy=False)
    except ValueError:
        return False
    return True


def _only_reshapes(place: Place) -> bool:
    return all(view.op is get_op("reshape") for view in views_of(place))


def as_numpy_reshapes(result: Tensor, *, copy: bool) -> tuple[Tensor, bool | None]:
    """A traced reshape, in memory of its own unless it is sure to be a view; and whether it is."""
    view = result._place
    assert isinstance(view, View)
    if is_view := False if copy else _is_view(view):
        return result, True
    cell = Cell(view.cell.builder, view.value, ordered=is_view is False or result.ndim < 2)
    if is_view is None:
        view.cell.may_alias(cell)
        if any(each.op.write_back is None for each in views_of(view)):
            cell.read_only = "it may be a view of a read-only view; reshape with copy=True"
    return traced(cell), is_view


def strided_like(x: Tensor) -> Array | None:
    """An array, never to be read, with the strides that `x` has in NumPy. None if not known."""
    return x._array if x._place is None else _strided_like(x._place)


def is_contiguous(x: Tensor) -> bool | None:
    """Whether `x` is C-contiguous. None if a trace cannot know."""
    if (place := x._place) and place.cell.has_gaps:
        return False if _only_reshapes(place) else None
    if place and place.cell.ordered and _only_reshapes(place):
        return True
    array = strided_like(x)
    return None if array is None else array.flags.c_contiguous


def has_axes_in_c_order(x: Tensor) -> bool:
    """Whether a traced tensor's axes are sure to lie in C order, with gaps or without."""
    return x._place is not None and x._place.ordered


def in_c_order_if(view: Tensor, keeps: Callable[[Mapping[str, Any], Value], bool]) -> Tensor:
    """Return a new view, having noted whether it `keeps(attrs, operand)` its axes in C order."""
    if isinstance(place := view._place, View):
        place.ordered &= keeps(place.attrs, place.parent.value)
    return view


def note_memory_order(x: Tensor, *, is_c: bool) -> Tensor:
    """Return a new array, having noted whether its memory is sure to be in C order."""
    if x._place:
        x._place.cell.ordered = is_c
    return x


def may_share_memory(x: Tensor, new: Tensor) -> None:
    """Note that NumPy may have returned `x` itself for `new`, if that depends on the layout."""
    if x._place and new._place:
        x._place.cell.may_alias(new._place.cell)


def is_same_view(target: Tensor, value: Tensor) -> bool:
    """Whether two traced tensors are the same writable view of memory that has been written to."""
    ours, theirs = target._place, value._place
    return (
        isinstance(ours, View)
        and isinstance(theirs, View)
        and (ours.parent, ours.op) == (theirs.parent, theirs.op)
        and ours.cell.version > 0
        and not refusal_to_write(ours)
        and attrs.exact_key(ours.attrs) == attrs.exact_key(theirs.attrs)
    )
