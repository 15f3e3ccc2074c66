"""The factory for reductions, and `sum`, `mean`, `max` and `min`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast, check_cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.lowering import AsReducer
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, maximum, product
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import widening
from minigraph.ops.reductions import reducers
from minigraph.ops.reductions.pairwise import pairwise_sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype

Axes = tuple[int, ...]

_SAMPLES = (
    Sample((3, 19)),
    Sample((19, 3), axis=0),
    Sample((2, 3, 4), axis=(0, -1), keepdims=True),
    Sample((0, 3), axis=1),
    Sample((2, 3), axis=()),
    Sample(()),
)


def reduced_shape(x: Spec, *, axis: Axes, keepdims: bool, **_: Any) -> Shape:
    kept = [(each, size) for each, size in enumerate(x.shape) if keepdims or each not in axis]
    return tuple(1 if each in axis else size for each, size in kept)


def nonempty_reduced_shape(x: Spec, *, axis: Axes, keepdims: bool) -> Shape:
    for each in axis:
        require_at_least(
            x.shape[each], 1, f"axis {each} has size {{}}; expected at least {{}} value"
        )
    return reduced_shape(x, axis=axis, keepdims=keepdims)


def merge_split(y: Spec, x: Spec, axis: Axes, merge: Callable[..., Any], **rest: Any) -> Split:
    """The split of a reduction whose chunks give partial results."""
    kept = [each for each in range(x.ndim) if y.ndim == x.ndim or each not in axis]
    return Split([range(x.ndim)], [None if n in axis else n for n in kept], merge=merge, **rest)


def reduction(name: str, doc: str, kernel: Callable[..., Any], **fields: Any) -> Op:
    """Register a reduction. Its `kernel(x, axis)` keeps the reduced axes, with size 1."""

    def reduce(x: Array, *, axis: Axes, keepdims: bool, **rest: Any) -> Array:
        result = np.asarray(kernel(x, axis, **rest))
        return result if keepdims else result.squeeze(axis)

    shared = {"axis": Attr(attrs.axes, None), "keepdims": Attr(attrs.flag, False)}
    fields["attrs"] = shared | fields.get("attrs", {})
    defaults: dict[str, Any] = {
        "infer_shape": reduced_shape,
        "infer_dtype": first_dtype,
        # Unless the op says otherwise, it can be applied again to what the chunks give.
        "split": lambda y, x, axis, **_: merge_split(y, x, axis, lambda p: apply(op, p, axis=0)),
        "samples": _SAMPLES,
    }
    op = register(Op(name=name, doc=doc, kind="reduction", kernel=reduce, **defaults | fields))
    return op


def with_axes(reduced: Tensor, x: Tensor, axis: Axes) -> Tensor:
    """For gradient rules: a reduction's result or cotangent, in a shape that broadcasts to `x`."""
    return reshape(reduced, [1 if each in axis else size for each, size in enumerate(x.shape)])


def widened(x: Tensor) -> Tensor:
    """For gradient rules: half types count and accumulate in float32."""
    return astype(x, dt.widened(x.dtype), copy=False)


def attains(x: Tensor, extreme: Tensor) -> Tensor:
    """For gradient rules: the elements that a largest or smallest value came from."""
    return (x == extreme) | (x != x)


def extreme_grad(g: Tensor, y: Tensor, x: Tensor, *, axis: Axes, **_: Any) -> Tensor:
    """Ties share equally."""
    chosen, g = attains(x, with_axes(y, x, axis)), widened(with_axes(g, x, axis))
    ties = sum(astype(chosen, g.dtype), axis=axis, keepdims=True)
    return where(chosen, g / ties, 0)


def _mean_grad(g: Tensor, y: Tensor, x: Tensor, *, axis: Axes, **_: Any) -> Tensor:
    count = maximum(product(x.shape[each] for each in axis), 1)
    return with_axes(widened(g) / count, x, axis)


def total_dtype(x: Spec, *, dtype: dt.DType | None, **_: Any) -> dt.DType:
    """The dtype of a sum or a product."""
    if dtype is not None:
        check_cast(x.dtype, dtype)
        return dtype
    return {"b": dt.int64, "i": dt.int64, "u": dt.uint64}.get(x.dtype.kind, x.dtype)


def _sum(x: Array, axis: Axes, *, dtype: dt.DType | None) -> Any:
    if dtype is not None and dtype != x.dtype:
        x = cast(x, dtype)
    if dt.within(x.dtype, dt.INEXACT):
        return pairwise_sum(x, axis).astype(x.dtype, copy=False)
    return np.add.reduce(x, axis, total_dtype(Spec((), x.dtype), dtype=dtype), keepdims=True)


def float_dtype(x: Spec | Tensor, **_: Any) -> dt.DType:
    """The dtype of a mean or another statistic of `x`: float64 for bool and integers."""
    return x.dtype if dt.within(x.dtype, dt.INEXACT) else dt.float64


def _mean(x: Array, axis: Axes) -> Any:
    dtype = float_dtype(Spec((), x.dtype))
    total = pairwise_sum(x.astype(dtype, copy=False), axis)
    count = np.float64(math.prod(x.shape[each] for each in axis))
    return np.asarray(total / count).astype(dtype)


def _sum_split(y: Spec, x: Spec, *, axis: Axes, keepdims: bool, **_: Any) -> Split:
    """Partial sums of floats are in double precision, so the chunks hardly show in the total."""
    wide = dt.common(y.dtype, dt.float64) if dt.within(y.dtype, dt.INEXACT) else y.dtype

    def partial(_: Chunk, part: Tensor) -> Tensor:
        return sum(astype(part, y.dtype, copy=False), axis=axis, dtype=wide, keepdims=keepdims)

    return merge_split(y, x, axis, lambda parts: sum(parts, axis=0, dtype=wide), chunk=partial)


def _mean_split(y: Spec, x: Spec, *, axis: Axes, keepdims: bool) -> Split:
    count = product(x.shape[each] for each in axis)
    if not isinstance(count, int):
        return splits.reducing(y, x, axis=axis)
    return _sum_split(y, x, axis=axis, keepdims=keepdims)._replace(finish=lambda t: t / count)


SUM = reduction(
    "sum",
    "The sum. Floats are as accurate as pairwise summation along every axis, and half types "
    "accumulate in float32. bool and integers give int64 or uint64.",
    _sum,
    attrs={"dtype": Attr(attrs.optional(attrs.dtype), None)},
    infer_dtype=total_dtype,
    lowering=AsReducer(reducers.summing),
    split=_sum_split,
    linear=True,
    grad=lambda g, y, x, axis, **_: with_axes(g, x, axis),
    ulps=None,
    samples=[*_SAMPLES, Sample((0, 3), axis=0), Sample((5,), dtype="complex128")],
)
MEAN = reduction(
    "mean",
    "The mean, summed as `sum` does. bool and integers give float64, and nothing gives NaN.",
    _mean,
    infer_dtype=float_dtype,
    lowering=AsReducer(reducers.averaging),
    split=_mean_split,
    grad=_mean_grad,
    ulps=None,
    samples=[*_SAMPLES, Sample((0, 3), axis=0)],
)


def _extreme(name: str, doc: str, ufunc: np.ufunc, reducer: Any) -> Op:
    reduce = widening(lambda x, axis: ufunc.reduce(x, axis, keepdims=True))
    return reduction(
        name,
        doc,
        lambda x, axis: reduce(x, axis=axis),
        dtypes=dt.ORDERED,
        infer_shape=nonempty_reduced_shape,
        lowering=AsReducer(reducer),
        grad=extreme_grad,
    )


MAX = _extreme("max", "The largest value, or NaN if there is one.", np.maximum, reducers.largest)
MIN = _extreme("min", "The smallest value, or NaN if there is one.", np.minimum, reducers.smallest)


@public
def sum(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """The sum over some axes, or over all."""
    return apply(SUM, x, axis=axis, keepdims=keepdims, dtype=dtype)


@public
def mean(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The mean over some axes, or over all."""
    return apply(MEAN, x, axis=axis, keepdims=keepdims)


@public
def max(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The largest value over some axes, or over all."""
    return apply(MAX, x, axis=axis, keepdims=keepdims)


@public
def min(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The smallest value over some axes, or over all."""
    return apply(MIN, x, axis=axis, keepdims=keepdims)
