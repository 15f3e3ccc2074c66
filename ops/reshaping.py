"""`reshape`, and the functions that add or drop axes of size 1."""

import itertools
import operator
from collections.abc import Iterator
from copy import copy as copy_of
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError, TraceError
from minigraph.core.graph import attrs
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.lowering import Index, Unravel
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, Size, product, same, symbols_in
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Split, of_view
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import ARRAY, Tensor, traced, with_form
from minigraph.core.tracing.cells import Cell, Place, View, views_of
from minigraph.ops.shapes import first_dtype, given_shape
from minigraph.ops.views import FULL


def _new_shape(name: str, value: Any, x: Spec) -> Shape:
    sizes = [attrs.dim(f"each size in {name}", size) for size in attrs.sequence(value)]
    unknown = [axis for axis, size in enumerate(sizes) if same(size, -1)]
    if len(unknown) > 1:
        raise ShapeError(f"only one size can be -1, but the shape is {tuple(sizes)}")
    known = product(attrs.shape(name, [size for size in sizes if not same(size, -1)]))
    asked = str(tuple(sizes)).replace("{", "{{").replace("}", "}}")
    if unknown:
        require_at_least(known, 1, f"cannot tell the -1 in {asked} when the other sizes give {{}}")
        sizes[unknown[0]] = x.size // known
    require_equal(x.size, product(sizes), f"cannot reshape {{}} elements into {asked}")
    return tuple(sizes)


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


def _reshaped_index(index: Index, x: Spec, unravel: Unravel, *, shape: Shape) -> Index | None:
    result: list[Dim] = [0] * x.ndim
    for old_axes, new_axes in matching_runs(x.shape, shape):
        flat: Dim = 0
        for axis in new_axes:
            flat = flat * shape[axis] + index[axis]
        parts = unravel(flat, tuple(x.shape[a] for a in old_axes)) if len(old_axes) > 1 else [flat]
        if parts is None:
            return None
        for axis, part in zip(old_axes, parts, strict=False):
            result[axis] = part
    return tuple(result)


def _reshape_split(y: Spec, x: Spec, *, shape: Shape) -> Split:
    def move(array: Any) -> Any:
        """One run of axes at a time is merged and then divided, which Dask can always do."""
        runs = list(matching_runs(x.shape, shape))
        sizes = [[x.shape[axis] for axis in old] for old, _ in runs]
        array = array.reshape(*itertools.chain(*sizes))
        for i, (_, new) in enumerate(runs):
            for run in ([product(sizes[i])], [shape[axis] for axis in new]):
                sizes[i] = run
                array = array.reshape(*itertools.chain(*sizes))
        return array.reshape(shape)

    return of_view(_reshaped_index, y, x, shape=shape)._replace(move=move)


RESHAPE: Op = register(
    Op(
        name="reshape",
        doc="The same elements, in C order, in another shape. A view where the layout allows it.",
        kind="view",
        attrs={"shape": Attr(_new_shape)},
        infer_shape=given_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, shape: x.reshape(shape),
        index_map=_reshaped_index,
        split=_reshape_split,
        grad=lambda g, y, x, shape: apply(RESHAPE, g, shape=x.shape),
        write_back=lambda x, new, shape: apply(RESHAPE, new, shape=x.shape),
        samples=[
            Sample((6, 19), shape=(2, -1, 19)),
            Sample((2, 3, 4), shape=(-1,)),
            Sample((2, 6), shape=(3, 4)),
            Sample((), shape=(1, 1)),
            Sample((0, 3), shape=(3, 0)),
        ],
    )
)


def strided_like(place: Place) -> Array | None:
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
    if reshaped.cell.ordered and all(view.op is RESHAPE for view in views_of(reshaped.parent)):
        return True
    if (stand_in := strided_like(reshaped.parent)) is None:
        return None
    try:
        np.reshape(stand_in, new, copy=False)
    except ValueError:
        return False
    return True


@public
def reshape(x: Any, /, shape: Any, *, copy: bool | None = None) -> Tensor:
    """`x` in another shape, in which one size may be -1. A view where NumPy would give one."""
    copy = None if copy is None else attrs.flag("copy", copy)
    x = as_tensor(x)
    result = apply(RESHAPE, x if x._form == ARRAY else with_form(copy_of(x), ARRAY), shape=shape)
    if isinstance(view := result._place, View):
        is_view = False if copy else _is_view(view)
        if is_view is None and copy is False:
            raise TraceError("copy=False cannot be promised: the memory layout is not known")
        if not is_view:
            cell = Cell(view.cell.builder, view.value, ordered=is_view is False or result.ndim < 2)
            if is_view is None:
                view.cell.may_alias(cell)
                if any(each.op.write_back is None for each in views_of(view)):
                    cell.read_only = "it may be a view of a read-only view; reshape with copy=True"
            result = traced(cell)
    else:
        is_view = not result.size or np.may_share_memory(result._array, x._array)
        if copy and is_view:
            result = with_form(apply(FULL, result, shape=result.shape), ARRAY)  # a copy in C order
    if copy is False and not is_view and x._form == ARRAY:
        raise AttrError("copy=False was asked for, but this reshape needs a copy")
    return result


@public
def expand_dims(x: Any, /, axis: Any = 0) -> Tensor:
    """A view with new axes of size 1 at the given positions of the result."""
    x = as_tensor(x)
    rank = x.ndim + len(attrs.sequence(axis))
    added, sizes = attrs.axes_within("axis", axis, rank), iter(x.shape)
    return reshape(x, [1 if each in added else next(sizes) for each in range(rank)])


@public
def squeeze(x: Any, /, axis: Any) -> Tensor:
    """A view without the given axes, which must have size 1."""
    x = as_tensor(x)
    dropped = attrs.axes_within("axis", axis, x.ndim)
    for each in dropped:
        if not isinstance(x.shape[each], Size) and x.shape[each] != 1:
            raise ShapeError(f"axis {each} has size {x.shape[each]}; expected 1")
    return reshape(x, [size for each, size in enumerate(x.shape) if each not in dropped])
