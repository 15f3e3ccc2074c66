"""What the methods and attributes of `ndarray` do on a tensor."""

import builtins
from functools import cache, wraps
from typing import Any

import numpy as np

from minigraph.compat import elementwise, layouts, shapes
from minigraph.compat.calls import call_numpy
from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.table import COVERED, NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.base.locations import located
from minigraph.core.base.spellings import VIEW_OF_SHAPE
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.tensor import ARRAY, PYTHON_NUMBER, Tensor, form_of, is_eager, with_form
from minigraph.core.tensors.writes import assign
from minigraph.ops import casts
from minigraph.ops.sorting import sorts

_SORT_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


@covers("ndarray.reshape")
def _reshape(x: Tensor, /, *shape: Any, order: Any = "C", copy: bool | None = None) -> Tensor:
    return shapes.reshape(x, shape[0] if len(shape) == 1 else shape, order, copy=copy)


@covers("ndarray.flatten")
def _flatten(x: Tensor, /, order: Any = "C") -> Tensor:
    backwards = layouts.reads_backwards(x, layouts.order_letter(order, "C"))
    return shapes.reshape(x.T if backwards else x, x.size, copy=True)


@covers("ndarray.copy")
def _copy(x: Tensor, /, order: Any = "C") -> Tensor:
    return layouts.copied(x, layouts.order_letter(order, "C")) if x.ndim > 1 else casts.copy(x)


@covers("ndarray.astype")
def _astype(
    x: Tensor,
    /,
    dtype: Any,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Tensor:
    result = converted(x, covered_dtype(dtype), casting)
    result = layouts.contiguous(result, layouts.order_letter(order, "K"))
    return casts.copy(x) if copy and result is x else result


@covers("ndarray.view")
def _view(x: Tensor, /, dtype: Any = None, *more: Any) -> Tensor:
    sizes = [*attrs.sequence(dtype), *more]
    if sizes and all(isinstance(size, int | np.integer | Size | Tensor) for size in sizes):
        raise DTypeError(VIEW_OF_SHAPE)
    if more or (isinstance(dtype, type) and issubclass(dtype, np.ndarray)):
        raise NotCovered("an array class")
    if covered_dtype(dtype, x.dtype) != x.dtype:
        raise NotCovered("another dtype")
    return x[...]


@covers("ndarray.fill")
def _fill(x: Tensor, value: Any, /) -> None:
    value = casts.asarray(value, dtype=x.dtype)
    if value.ndim:
        raise ShapeError(f"expected a single value, but got shape {value.shape}")
    assign(x, value)


@covers("ndarray.put")
def _put(x: Tensor, /, indices: Any, values: Any, mode: str = "raise") -> None:
    COVERED["put"](x, indices, values, mode)


@covers("ndarray.compress")
def _compress(x: Tensor, /, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return COVERED["compress"](condition, x, axis, out)


def _sort_options(kind: Any, order: Any, stable: Any, descending: bool) -> dict[str, Any]:
    if kind not in _SORT_KINDS:
        raise AttrError(f"kind must be one of {', '.join(map(str, _SORT_KINDS))}, not {kind!r}")
    if order is not None:
        raise AttrError("order names fields, which a tensor does not have")
    return {"stable": True if stable is None else stable, "descending": descending}


@covers("ndarray.argsort")
def _argsort(
    x: Tensor,
    /,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: bool = False,
) -> Tensor:
    x, axis = (shapes.ravel(x), 0) if axis is None else (x, axis)
    return sorts.argsort(x, axis=axis, **_sort_options(kind, order, stable, descending))


@covers("ndarray.sort")
def _sort(
    x: Tensor,
    /,
    axis: int = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: bool = False,
) -> None:
    assign(x, sorts.sort(x, axis=axis, **_sort_options(kind, order, stable, descending)))


@covers("ndarray.partition")
def _partition(x: Tensor, /, kth: Any, axis: int = -1, *args: Any, **options: Any) -> None:
    assign(x, COVERED["partition"](x, kth, attrs.integer("axis", axis), *args, **options))


@covers("ndarray.conjugate")
def _conjugate(x: Tensor, /) -> Tensor:
    return x.conj() if x.dtype.kind == "c" else x


@cache
def _numpys_method(name: str) -> Any:
    """It has NumPy's signature, which tells a wrong call from a gap of ours."""

    @wraps(getattr(np, name, None) or getattr(np.ndarray, name))
    def on_data(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(np.asarray(x), name)(*args, **kwargs)

    return on_data


def call_method(name: str, x: Tensor, args: Any, kwargs: dict[str, Any]) -> Any:
    """`np.ndarray.<name>` where that is covered above, and otherwise `np.<name>`."""
    covered = f"ndarray.{name}" if f"ndarray.{name}" in COVERED else name
    return call_numpy(covered, _numpys_method(name), (x, *args), kwargs)


def write_part(name: str, x: Tensor, value: Any) -> None:
    if form_of(x) != ARRAY or (name == "imag" and x.dtype.kind != "c"):
        raise DTypeError(located(f"this tensor has no {name} part that could be written"))
    getattr(elementwise, name)(x)[...] = value


def rounded(x: Tensor, ndigits: int | None) -> Any:
    if ndigits is not None and form_of(x) == PYTHON_NUMBER:
        # Python rounds the exact decimal expansion, which no op does.
        return builtins.round(x.item(), ndigits)
    if ndigits is not None or x.ndim:
        return x.round(ndigits or 0)
    if is_eager(x):
        return builtins.round(x.item())
    return with_form(casts.astype(x.round(), dt.int64), PYTHON_NUMBER)
