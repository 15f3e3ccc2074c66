"""`reshape`, and the functions that add or drop axes of size 1."""

import itertools
from copy import copy as copy_of
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError, TraceError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.lowering import AsIndexMap, Index, Unravel
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, Size, product, same
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Split, of_view
from minigraph.core.tensors.blocks import relabelled
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.layouts import as_numpy_reshapes, matching_runs
from minigraph.core.tensors.tensor import ARRAY, Tensor, array_of, form_of, is_eager, with_form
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


def _batch_reshape(call: batching.BatchedCall) -> batching.Outcome:
    [x], shape = call.operands, (call.size, *call.attrs["shape"])
    if x.ndim == len(shape) - 1 == 1 and not is_eager(x.tensor):  # only the size's name changes
        return [relabelled(x.tensor, shape)]
    return call.run(x.tensor, shape=shape)


RESHAPE: Op = register(
    Op(
        name="reshape",
        doc="The same elements, in C order, in another shape. A view where the layout allows it.",
        kind="view",
        attrs={"shape": Attr(_new_shape)},
        infer_shape=given_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, shape: x.reshape(shape),
        lowering=AsIndexMap(_reshaped_index),
        split=_reshape_split,
        grad=lambda g, y, x, shape: apply(RESHAPE, g, shape=x.shape),
        batch=_batch_reshape,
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


@public
def reshape(x: Any, /, shape: Any, *, copy: bool | None = None) -> Tensor:
    """`x` in another shape, in which one size may be -1. A view where NumPy would give one."""
    copy = None if copy is None else attrs.flag("copy", copy)
    x = as_tensor(x)
    result = apply(RESHAPE, x if form_of(x) == ARRAY else with_form(copy_of(x), ARRAY), shape=shape)
    if not is_eager(result):
        result, is_view = as_numpy_reshapes(result, copy=bool(copy))
        if is_view is None and copy is False:
            raise TraceError("copy=False cannot be promised: the memory layout is not known")
    else:
        is_view = not result.size or np.may_share_memory(array_of(result), array_of(x))
        if copy and is_view:
            result = with_form(apply(FULL, result, shape=result.shape), ARRAY)  # a copy in C order
    if copy is False and not is_view and form_of(x) == ARRAY:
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
