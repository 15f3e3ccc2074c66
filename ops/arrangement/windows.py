"""Read-only views that step along two axes at once: sliding windows and diagonals."""

import functools
import operator
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError
from minigraph.core.graph import attrs, splits
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.lowering import AsIndexMap, Index
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, maximum, minimum, never_negative, same
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.layouts import in_c_order_if
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.creation import arange, zeros
from minigraph.ops.indexing.gather import SCATTER
from minigraph.ops.reductions.totals import sum, widened
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype
from minigraph.ops.views import moveaxis

# Up to this many shifted slices are added one by one, which fuses into a single loop.
_MOST_SLICES = 16


def _windows_shape(x: Spec, *, size: Dim, axis: int) -> Shape:
    require_at_least(size, 0, "the size of a window must not be negative, but is {}")
    require_at_least(x.shape[axis], size, f"axis {axis} has size {{}}, less than a window of {{}}")
    return (*x.shape[:axis], x.shape[axis] - size + 1, *x.shape[axis + 1 :], size)


def _windows(x: Array, *, size: int, axis: int) -> Array:
    # NumPy's stride tricks lose the dtype bfloat16, so they get its bits.
    bits = x.view(np.uint16) if x.dtype.kind == "V" else x
    return np.lib.stride_tricks.sliding_window_view(bits, size, axis).view(x.dtype)


def _window_index(index: Index, x: Spec, unravel: Any, *, size: Dim, axis: int) -> Index:
    return (*index[:axis], index[axis] + index[-1], *index[axis + 1 : -1])


def _windows_split(y: Spec, x: Spec, *, size: Dim, axis: int) -> splits.Split:
    view = splits.of_view(_window_index, y, x, size=size, axis=axis)
    return view._replace(move=lambda array: _windows(array, size=y.shape[-1], axis=axis))


def _overlapped(rows: Tensor, axis: int) -> Tensor:
    """The sum of all `rows[k]`, each moved on by `k` places along its own `axis`."""
    count = rows.shape[0]
    length = rows.shape[axis + 1] + count - 1
    if isinstance(count, int) and count <= _MOST_SLICES:
        padded, lead = pad(widened(rows), {axis + 1: count - 1}), [slice(None)] * axis
        starts = enumerate(reversed(range(count)))
        slices = (padded[(k, *lead, slice(start, start + length))] for k, start in starts)
        return functools.reduce(operator.add, slices)
    # Rows that are read back one element shorter than they were laid down each start later.
    padded = pad(moveaxis(rows, (0, axis + 1), (-2, -1)), {-1: (0, count)})
    others = padded.shape[:-2]
    flat = reshape(padded, (*others, count * (length + 1)))[..., : count * length]
    return moveaxis(sum(reshape(flat, (*others, count, length)), axis=-2), -1, axis)


def _windows_grad(g: Tensor, y: Tensor, x: Tensor, *, size: Dim, axis: int) -> Tensor | None:
    if same(size, 0):
        return None
    if never_negative(size - g.shape[axis] - 1):  # the two axes are interchangeable
        g = moveaxis(g, (axis, -1), (-1, axis))
    return reshape(_overlapped(moveaxis(g, -1, 0), axis), x.shape)


SLIDING_WINDOW = register(
    Op(
        name="sliding_window",
        doc="A read-only view of every run of `size` elements along an axis, on a new last axis.",
        kind="view",
        attrs={"size": Attr(attrs.dim), "axis": Attr(attrs.axis, -1)},
        infer_shape=_windows_shape,
        infer_dtype=first_dtype,
        kernel=_windows,
        lowering=AsIndexMap(_window_index),
        split=_windows_split,
        grad=_windows_grad,
        samples=[Sample((2, 19), size=3), Sample((4, 3), size=4, axis=0), Sample((0,), size=0)],
    )
)


def _diagonal_shape(x: Spec, *, offset: Dim, axis1: int, axis2: int) -> Shape:
    if axis1 == axis2:
        raise AttrError(f"axis1 and axis2 must differ, but both are {axis1}")
    length = minimum(x.shape[axis1] - maximum(-offset, 0), x.shape[axis2] - maximum(offset, 0))
    others = (size for axis, size in enumerate(x.shape) if axis not in (axis1, axis2))
    return (*others, maximum(length, 0))


def _diagonal(x: Array, *, offset: int, axis1: int, axis2: int) -> Array:
    # NumPy takes no offset beyond 32 bits.
    return x.diagonal(min(max(offset, -x.shape[axis1]), x.shape[axis2]), axis1, axis2)


def _diagonal_index(
    index: Index, x: Spec, unravel: Any, *, offset: Dim, axis1: int, axis2: int
) -> Index:
    along = {axis1: index[-1] + maximum(-offset, 0), axis2: index[-1] + maximum(offset, 0)}
    others = iter(index)
    return tuple(along[axis] if axis in along else next(others) for axis in range(x.ndim))


def _diagonal_grad(
    g: Tensor, y: Tensor, x: Tensor, *, offset: Dim, axis1: int, axis2: int
) -> Tensor | None:
    if same(g.shape[-1], 0):
        return None
    along = arange(g.shape[-1])
    frame = zeros((*g.shape[:-1], x.shape[axis1], x.shape[axis2]), dtype=g.dtype)
    rows, columns = along + maximum(-offset, 0), along + maximum(offset, 0)
    filled = apply(SCATTER, frame, g, rows, columns, axis=g.ndim - 1)
    return moveaxis(filled, (-2, -1), (axis1, axis2))


DIAGONAL = register(
    Op(
        name="diagonal",
        doc="A read-only view of a diagonal of two axes, which a new last axis replaces.",
        kind="view",
        attrs={
            "offset": Attr(attrs.dim, 0),
            "axis1": Attr(attrs.axis, 0),
            "axis2": Attr(attrs.axis, 1),
        },
        infer_shape=_diagonal_shape,
        infer_dtype=first_dtype,
        kernel=_diagonal,
        lowering=AsIndexMap(_diagonal_index),
        grad=_diagonal_grad,
        samples=[
            Sample((19, 21), offset=1),
            Sample((3, 2, 4), offset=-1, axis1=-1, axis2=0),
            Sample((2, 3), offset=5),
        ],
    )
)


def sliding_window(x: Any, size: Any, axis: int = -1) -> Tensor:
    """NumPy's `sliding_window_view` along one axis."""
    result = apply(SLIDING_WINDOW, x, size=size, axis=axis)
    return in_c_order_if(result, lambda a, _: a["axis"] == result.ndim - 2)


def diagonal(x: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """NumPy's `diagonal`."""
    result = apply(DIAGONAL, x, offset=offset, axis1=axis1, axis2=axis2)
    return in_c_order_if(result, lambda a, _: min(a["axis1"], a["axis2"]) == result.ndim - 1)
