"""NumPy's functions that write, insert or delete elements."""

import operator
from typing import Any

import numpy as np

from minigraph.compat import indexing
from minigraph.compat.indexing import cast_under
from minigraph.compat.operands import as_target
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import BoundsError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size, differ, maximum, minimum, same
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.ops import comparison
from minigraph.ops.casts import asarray
from minigraph.ops.creation import arange, ones
from minigraph.ops.indexing import taking
from minigraph.ops.indexing.flat import Flat, cycled, flattened
from minigraph.ops.indexing.masks import nonzero_rows
from minigraph.ops.joining import concat
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import broadcast_to, moveaxis


def _masked_write(a: Any, mask: Any, values: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The arguments of `putmask` and `place`. Only an array of values must cast safely."""
    a = as_target(a)
    typed = isinstance(values, Tensor | np.ndarray) and values.ndim
    values = cast_under(values, a.dtype, "safe") if typed else asarray(values, dtype=a.dtype)
    return a, reshape(indexing.as_mask(mask), a.shape), values


@covers("put_along_axis")
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        raise NotCovered("axis=None")
    arr = as_target(arr)
    arr[taking.key_along_axis(arr, as_tensor(indices), axis)] = values


@covers("put")
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    a = as_target(a)
    Flat(a)[flattened(indexing.on_axis(ind, a.size, mode))] = v


@covers("putmask")
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    a, mask, values = _masked_write(a, mask, values)
    if not same(values.size, 0):
        a[...] = comparison.where(mask, cycled(values, a.shape), a)


@covers("place")
def place(arr: Any, mask: Any, vals: Any) -> None:
    arr, mask, vals = _masked_write(arr, mask, vals)
    if same(vals.size, 0):
        raise NotCovered("no values")
    arr[mask] = cycled(vals, () if same(vals.size, 1) else nonzero_rows(mask).shape[1:])


@covers("copyto")
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    dst = as_target(dst)
    src = cast_under(src, dst.dtype, casting)
    if where is not True:
        mask = cast_under(where, dt.bool_, "safe" if hasattr(where, "dtype") else "unsafe")
        src = comparison.where(broadcast_to(mask, dst.shape), src, dst)
    dst[...] = src


@covers("fill_diagonal")
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    a = as_target(a)
    values = asarray(val, dtype=a.dtype)
    if a.ndim == 2 and wrap:
        Flat(a)[:: operator.index(a.shape[1]) + 1] = values
        return
    key = (arange(minimum(*a.shape)),) * 2 if a.ndim == 2 else indexing.diag_indices_from(a)
    if not same(values.size, 0):
        a[key] = cycled(values, key[0].shape)


def _is_one_position(positions: Tensor) -> bool:
    return same(positions.size, 1) and positions.dtype != dt.bool_


@covers("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Tensor:
    arr, axis = indexing.with_axis(arr, axis)
    size = arr.shape[axis]
    if not isinstance(obj, slice):
        obj = taking.as_indices(obj)
        if obj.dtype == dt.bool_ and (obj.ndim != 1 or differ(obj.shape[0], size)):
            raise ShapeError(f"a mask must have shape {(size,)}, not {obj.shape}")
        if _is_one_position(obj):  # the size of the result then does not depend on it
            kept = arange(maximum(size - 1, 0))
            return taking.take(arr, kept + (kept >= arange(size)[reshape(obj, ())]), axis=axis)
    keep = ones(size, dtype=dt.bool_)
    keep[obj] = False
    return taking.take(arr, indexing.flatnonzero(keep), axis=axis)


@covers("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Tensor:
    arr, axis = indexing.with_axis(arr, axis)
    size, values = arr.shape[axis], asarray(values, dtype=arr.dtype)
    obj = arange(size)[obj] if isinstance(obj, slice) else taking.as_indices(obj)
    if obj.ndim > 1:
        raise ShapeError(f"the positions must have at most 1 axis, not {obj.ndim}")
    obj = indexing.flatnonzero(obj) if obj.dtype == dt.bool_ else indexing.as_integers(obj)
    # `order` gathers the result from `arr` followed by the new elements.
    if _is_one_position(obj):
        values = values[(None,) * (arr.ndim - values.ndim) + (...,)]
        values = values if obj.ndim else moveaxis(values, 0, axis)
        count = values.shape[axis]
        # A position may be the size itself, so there is one more of them than elements.
        back = (start := reshape(obj, ())) < 0
        start = arange(size + 1)[start - back]
        order = arange(size + count)
        after = comparison.where(order < start + count, order - start + size, order - count)
        order = comparison.where(order < start, order, after)
    else:
        if (known := constant_data(obj)) is None or isinstance(size, Size):
            raise NotCovered("several positions that are not constant, or a symbolic size")
        if ((known < -size) | (known > size)).any():
            raise BoundsError(f"a position is out of range for an axis of size {size}")
        count = len(known)
        order = asarray(np.insert(np.arange(size), known, size + np.arange(count)))
    new = broadcast_to(values, (*arr.shape[:axis], count, *arr.shape[axis + 1 :]))
    return taking.take(concat([arr, new], axis=axis), order, axis=axis)
