"""Creating arrays: from data, filled with a value, and diagonal or triangular."""

import itertools
import operator
from collections.abc import Callable
from typing import Any

from minigraph.compat.layouts import contiguous, copied, laid_out, memory_order, order_letter
from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.table import COVERED, covers
from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.inference import checking
from minigraph.core.graph.sizes import Shape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.layouts import note_memory_order
from minigraph.core.tensors.tensor import NUMPY_SCALAR, Tensor, with_form
from minigraph.ops import casts, creation
from minigraph.ops.comparison import where
from minigraph.ops.joining import concat
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import broadcast_to, permute_dims


def with_rank(x: Tensor, rank: int) -> Tensor:
    """`x` with leading axes of size 1, as many as it needs to have `rank` axes."""
    return x if x.ndim >= rank else reshape(x, (1,) * (rank - x.ndim) + x.shape)


@covers("array")
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    like: Any = None,
) -> Tensor:
    letter = order_letter(order, "K")
    dtype = None if dtype is None else covered_dtype(dtype)
    if isinstance(object, Tensor):
        x = casts.asarray(object if dtype is None else converted(object, dtype))
    else:
        x = casts.asarray(object, dtype=dtype, copy=True if copy else None)
    result = copied(x, letter) if copy and x is object else contiguous(x, letter)
    if copy is False and result is not object:
        raise AttrError("copy=False was asked for, but this conversion needs a copy")
    return with_rank(result, ndmin)


@covers("asarray", "asanyarray")
def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> Tensor:
    casts.check_device(device)
    return array(a, dtype, copy=copy, order=order)


@covers("fromiter", maker=True)
def fromiter(iter: Any, dtype: Any, count: int = -1, *, like: Any = None) -> Tensor:
    dtype, count = covered_dtype(dtype), operator.index(count)  # before `iter` is used up
    items = list(itertools.islice(iter, count if count >= 0 else None))
    if len(items) < count:
        raise ShapeError(f"count is {count}, but the iterator gave only {len(items)} items")
    result = array(items, dtype)
    if result.ndim != 1:
        raise ShapeError(f"expected single values, but got items of shape {result.shape[1:]}")
    return result


@covers("ascontiguousarray")
def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Tensor:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@covers("asfortranarray")
def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Tensor:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@covers("copy")
def copy(a: Any, order: Any = "K", subok: bool = False) -> Tensor:
    return array(a, order=order)


@covers("astype")
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tensor:
    casts.check_device(device)
    return as_tensor(x).astype(dtype, copy=copy)


def _scalar_type(name: str) -> Callable[[Any], Tensor]:
    def cast(value: Any, /) -> Tensor:
        x = asarray(value, name)
        return x if x.ndim else with_form(casts.astype(x, x.dtype), NUMPY_SCALAR)

    return cast


for _name in dt.ALL:
    if _name != "bfloat16":
        covers(_name)(_scalar_type(_name))


def shape_of(given: Any) -> Shape:
    """A `shape` argument. The op that takes it checks a symbolic size again when it is bound."""
    with checking():
        return attrs.shape("shape", given)


def _filled(shape: Shape, value: Any, dtype: dt.DType, axes: tuple[int, ...] | None) -> Tensor:
    fill = converted(value, dtype)
    if fill.ndim and axes is not None:
        fill = permute_dims(broadcast_to(fill, shape), axes)
    result = laid_out(lambda sizes: creation.full(sizes, fill), shape, axes)
    # The layout of the value does not count.
    return result if axes is None else note_memory_order(result, is_c=True)


def _axes_in_order(rank: int, order: Any) -> tuple[int, ...]:
    return tuple(range(rank))[:: 1 if order_letter(order, "C", "CF") == "C" else -1]


@covers("full", maker=True)
def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Tensor:
    casts.check_device(device)
    dtype = as_tensor(fill_value).dtype if dtype is None else covered_dtype(dtype)
    shape = shape_of(shape)
    return _filled(shape, fill_value, dtype, _axes_in_order(len(shape), order))


@covers("full_like")
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    casts.check_device(device)
    a, letter = as_tensor(a), order_letter(order, "K")
    shape = a.shape if shape is None else shape_of(shape)
    if len(shape) == a.ndim:
        axes = memory_order(a, letter)
    else:
        axes = _axes_in_order(len(shape), "F" if letter == "F" else "C")
    return _filled(shape, fill_value, covered_dtype(dtype, a.dtype), axes)


def _cover_filled(name: str, value: float) -> None:
    @covers(name, maker=True)
    def filled(shape: Any, dtype: Any = None, order: Any = "C", **options: Any) -> Tensor:
        return full(shape, value, dtype, order, **options)

    @covers(f"{name}_like")
    def filled_like(a: Any, *args: Any, **options: Any) -> Tensor:
        return full_like(a, value, *args, **options)


_cover_filled("zeros", 0.0)
_cover_filled("ones", 1.0)
_cover_filled("empty", 0.0)


@covers("eye", maker=True)
def eye(
    N: Any,
    M: Any = None,
    k: int = 0,
    dtype: Any = float,
    order: Any = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Tensor:
    result = creation.eye(N, M, k=k, dtype=covered_dtype(dtype), device=device)
    return contiguous(result, order_letter(order, "C", "CF"))


@covers("identity", maker=True)
def identity(n: Any, dtype: Any = None, *, like: Any = None) -> Tensor:
    return eye(n, dtype=dtype)


@covers("tri", maker=True)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, *, like: Any = None) -> Tensor:
    rows, columns = creation.arange(N), creation.arange(N if M is None else M)
    return converted(rows[:, None] + k >= columns, covered_dtype(dtype))


def _lower_mask(m: Tensor, k: Any) -> Tensor:
    if not m.ndim:
        raise ShapeError("expected at least 1 axis")
    return tri(m.shape[-2:][0], m.shape[-1], k, bool)


@covers("tril")
def tril(m: Any, k: Any = 0) -> Tensor:
    m = as_tensor(m)
    return where(_lower_mask(m, k), m, False)


@covers("triu")
def triu(m: Any, k: Any = 0) -> Tensor:
    m = as_tensor(m)
    return where(_lower_mask(m, k - 1), False, m)


@covers("diag")
def diag(v: Any, k: int = 0) -> Tensor:
    v, k = as_tensor(v), attrs.integer("k", k)
    if v.ndim == 2:
        return COVERED["diagonal"](v, k)
    if v.ndim != 1:
        raise ShapeError("expected 1 or 2 axes")
    values = concat([v, creation.zeros(abs(k), dtype=v.dtype)]) if k else v
    on_diagonal = creation.eye(values.shape[0], k=k, dtype=bool)
    return where(on_diagonal, values[:, None] if k > 0 else values, False)


@covers("diagflat")
def diagflat(v: Any, k: int = 0) -> Tensor:
    return diag(reshape(v, -1), k)
