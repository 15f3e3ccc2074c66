"""`prod`, and its counterparts on truth values: `all`, `any` and `count_nonzero`."""

from typing import Any

import numpy as np

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.lowering import AsReducer
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.sizes import product
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting_over
from minigraph.ops.casts import astype
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import ones
from minigraph.ops.elementwise import bool_dtype
from minigraph.ops.reductions import reducers, totals
from minigraph.ops.reductions.cumulative import products_of_others
from minigraph.ops.reductions.totals import Axes, merge_split, reduction, total_dtype
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import index_dtype
from minigraph.ops.views import moveaxis


def _truth(x: Array) -> Array:
    return x.astype(bool, copy=False)


def _prod(x: Array, axis: Axes, *, dtype: dt.DType | None) -> Any:
    if dtype is not None and dtype != x.dtype:
        x = cast(x, dtype)
    dtype = total_dtype(Spec((), x.dtype), dtype=dtype)
    # In C order, so that rounding and overflow do not depend on the layout.
    factors = np.require(x, dt.widened(x.dtype), ["C", "ALIGNED"])
    total = np.multiply.reduce(factors, axis, dt.widened(dtype), keepdims=True)
    return total.astype(dtype, copy=False)


def _prod_in_a_loop(x: Tensor, *, axis: Axes, keepdims: bool, dtype: Any, repeated: bool) -> Any:
    """Factor by factor, in the kernel's order."""
    if not repeated or dtype is not None or dt.widened(x.dtype) != x.dtype or len(axis) > 3:
        return NotImplemented
    factors = moveaxis(x, axis, range(len(axis)))
    total = ones(factors.shape[len(axis) :], dtype=total_dtype(Spec((), x.dtype), dtype=None))
    with counting_over(factors.shape[: len(axis)]) as at:
        total[...] = total * factors[at]
    return totals.with_axes(total, x, axis) if keepdims else total


def _prod_grad(g: Tensor, y: Tensor, x: Tensor, *, axis: Axes, **_: Any) -> Tensor:
    last, rank = range(-len(axis), 0), x.ndim - len(axis)
    moved = moveaxis(totals.widened(astype(x, y.dtype, copy=False)), axis, last)
    rows = reshape(moved, (*moved.shape[:rank], product(moved.shape[rank:])))
    others = moveaxis(reshape(products_of_others(rows, rank), moved.shape), last, axis)
    return totals.with_axes(g, x, axis) * conjugate(others)


def _prod_split(y: Spec, x: Spec, *, axis: Axes, keepdims: bool, **_: Any) -> Split:
    wide = dt.widened(y.dtype)

    def partial(_: Chunk, part: Tensor) -> Tensor:
        return prod(astype(part, y.dtype, copy=False), axis=axis, dtype=wide, keepdims=keepdims)

    return merge_split(y, x, axis, lambda parts: prod(parts, axis=0, dtype=wide), chunk=partial)


ALL = reduction(
    "all",
    "Whether no value is zero.",
    lambda x, axis: np.logical_and.reduce(_truth(x), axis, keepdims=True),
    lowering=AsReducer(reducers.conjunction),
    infer_dtype=bool_dtype,
)
ANY = reduction(
    "any",
    "Whether some value is not zero.",
    lambda x, axis: np.logical_or.reduce(_truth(x), axis, keepdims=True),
    lowering=AsReducer(reducers.disjunction),
    infer_dtype=bool_dtype,
)
COUNT_NONZERO = reduction(
    "count_nonzero",
    "How many values are not zero, as int64.",
    lambda x, axis: np.add.reduce(_truth(x), axis, np.int64, keepdims=True),
    lowering=AsReducer(reducers.nonzero_count),
    split=lambda y, x, axis, **_: merge_split(y, x, axis, lambda parts: totals.sum(parts, axis=0)),
    infer_dtype=index_dtype,
)
PROD = reduction(
    "prod",
    "The product, rounded after each factor. Half types accumulate in float32, and bool and "
    "integers give int64 or uint64.",
    _prod,
    attrs={"dtype": Attr(attrs.optional(attrs.dtype), None)},
    infer_dtype=total_dtype,
    native_form=_prod_in_a_loop,
    split=_prod_split,
    grad=_prod_grad,
    ulps=None,
    samples=[
        Sample((3, 7), axis=1),
        Sample((2, 3, 2), axis=(0, -1), keepdims=True),
        Sample((0, 3), axis=0),
        Sample((5,), dtype="complex128"),
        Sample(()),
    ],
)


@public
def all(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Whether every value is true, over some axes or over all. NaN is true."""
    return apply(ALL, x, axis=axis, keepdims=keepdims)


@public
def any(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Whether some value is true, over some axes or over all. NaN is true."""
    return apply(ANY, x, axis=axis, keepdims=keepdims)


@public
def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """How many values are not zero, over some axes or over all."""
    return apply(COUNT_NONZERO, x, axis=axis, keepdims=keepdims)


@public
def prod(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """The product over some axes, or over all."""
    return apply(PROD, x, axis=axis, keepdims=keepdims, dtype=dtype)
