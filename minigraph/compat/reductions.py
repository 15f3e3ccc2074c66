"""NumPy's reductions: totals, extremes, moments and tests of truth."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.reduction_options import as_result, axes_of, filled, mask_of, ordered
from minigraph.compat.table import COVERED, NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, minimum, product, same_shape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor, is_eager
from minigraph.ops import arithmetic
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import checked
from minigraph.ops.maths.floating_point import isnan
from minigraph.ops.reductions import extremes, products, totals
from minigraph.ops.reductions.totals import float_dtype
from minigraph.ops.reductions.variance import mean_square, root_of_variance
from minigraph.ops.reshaping import expand_dims
from minigraph.ops.views import broadcast_to, permute_dims

Function = Callable[..., Any]


def _total(reduce: Function, combine: Function, neutral: int) -> Function:
    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = as_tensor(a)
        if dtype is not None:
            x = converted(x, dtype := covered_dtype(dtype))
        x = filled(x, mask_of(x, where), neutral)
        result = reduce(x, axis=axes_of(x, axis), dtype=dtype, keepdims=bool(keepdims))
        if initial is not None:
            result = combine(result, asarray(initial, dtype=result.dtype))
        return as_result(result, out)

    return total


def _extreme(reduce: Function, combine: Function) -> Function:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = ordered(a)
        axes, mask = axes_of(x, axis), mask_of(x, where)
        if initial is None:
            if mask is not None:
                raise AttrError("where needs initial, which is the result if nothing is chosen")
            return as_result(reduce(x, axis=axes, keepdims=bool(keepdims)), out)
        initial = asarray(initial, dtype=x.dtype)
        x = filled(x, mask, initial)
        for each in axes:
            x = extremes.never_empty(x, each, initial)
        return as_result(combine(reduce(x, axis=axes, keepdims=bool(keepdims)), initial), out)

    return extreme


def _truth(reduce: Function, neutral: bool) -> Function:
    def truth(
        a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
    ) -> Any:
        x = as_tensor(a)
        x = filled(x, mask_of(x, where), neutral)
        return as_result(reduce(x, axis=axes_of(x, axis), keepdims=bool(keepdims)), out)

    return truth


def _position(find: Function) -> Function:
    def position(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        x = ordered(a)
        axis = axis if axes_of(x, axis) or x.ndim else None
        return as_result(find(x, axis=axis, keepdims=bool(keepdims)), out)

    return position


sum = covers("sum")(_total(totals.sum, arithmetic.add, 0))
prod = covers("prod")(_total(products.prod, arithmetic.multiply, 1))
max = covers("max", "amax")(_extreme(totals.max, arithmetic.maximum))
min = covers("min", "amin")(_extreme(totals.min, arithmetic.minimum))
covers("all")(_truth(products.all, True))
covers("any")(_truth(products.any, False))
argmax = covers("argmax")(_position(extremes.argmax))
argmin = covers("argmin")(_position(extremes.argmin))


@covers("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    x = as_tensor(a)
    return products.count_nonzero(x, axis=axes_of(x, axis), keepdims=bool(keepdims))


@covers("ptp")
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return as_result(max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims), out)


def count_of(x: Tensor, axis: Any, keepdims: Any, where: Any) -> Any:
    """How many values go into each result."""
    if (mask := mask_of(x, where)) is None:
        return product(x.shape[each] for each in axes_of(x, axis))
    return count_nonzero(mask, axis, keepdims=keepdims)


@covers("mean")
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    x = as_tensor(a)
    dtype = covered_dtype(dtype, float_dtype(x))
    if where is True and dtype == float_dtype(x):
        return as_result(totals.mean(x, axis=axis, keepdims=bool(keepdims)), out)
    total = sum(x, axis, dt.widened(dtype), keepdims=keepdims, where=where)
    return as_result(converted(total / count_of(x, axis, keepdims, where), dtype), out)


def variance_function(root: bool, *, skips_nan: bool = False) -> Function:
    """`var`, or with `root`, `std`; or their forms that leave NaN out."""

    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: Any = None,
    ) -> Any:
        if correction is not None and ddof != 0:
            raise AttrError("ddof and correction mean the same; give only one")
        x = as_tensor(a)
        dtype = covered_dtype(dtype, dt.real_part(float_dtype(x)))
        if not dt.within(dtype, dt.INEXACT):
            raise NotCovered(f"dtype={dtype}")
        skips = skips_nan and dt.within(x.dtype, dt.INEXACT)
        where = without_nan(x, where) if skips else where
        x = converted(x, dt.widened(dt.common(x.dtype, dtype)))
        centre = COVERED["mean"](x, axis, keepdims=True, where=where) if mean is None else mean
        deviation = filled(x - centre, mask_of(x, where), 0)
        freedom = count_of(x, axis, keepdims, where) - (ddof if correction is None else correction)
        divisor = filled(as_tensor(freedom), as_tensor(freedom > 0), int(skips))
        variance = mean_square(deviation, axes_of(deviation, axis), bool(keepdims), divisor)
        variance = converted(variance, dt.real_part(deviation.dtype))
        if skips:
            variance = filled(variance, freedom > 0, float("nan"))
        return as_result(converted(root_of_variance(variance) if root else variance, dtype), out)

    return function


def without_nan(x: Tensor, where: Any) -> Any:
    """NumPy's `where=`, narrowed to the values that are not NaN."""
    if not dt.within(x.dtype, dt.INEXACT):
        return where
    mask = mask_of(x, where)
    return ~isnan(x) if mask is None else ~isnan(x) & mask


covers("var")(variance_function(root=False))
covers("std")(variance_function(root=True))


def _aligned_weights(weights: Tensor, x: Tensor, axis: Any) -> Tensor:
    if weights.ndim == x.ndim and (axis is None or same_shape(weights.shape, x.shape)):
        axes = tuple(range(x.ndim))
    elif axis is None:
        raise DTypeError("axis must be given when a and weights differ in shape")
    else:
        axes = axes_of(x, axis) if weights.ndim < x.ndim else tuple(range(x.ndim))
    expected = tuple(x.shape[each] for each in axes)
    if weights.ndim != len(axes) or any(map(differ, weights.shape, expected)):
        error = DTypeError if axis is None else ShapeError
        raise error(f"weights has shape {weights.shape}, but expected {expected}")
    weights = permute_dims(weights, [axes.index(each) for each in sorted(axes)])
    return expand_dims(weights, [each for each in range(x.ndim) if each not in axes])


@covers("average")
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    x = as_tensor(a)
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
        scale = asarray(count_of(x, axis, keepdims, True), dtype=result.dtype)
    else:
        weights = _aligned_weights(as_tensor(weights), x, axis)
        dtype = dt.common(float_dtype(x), weights.dtype)
        weights = converted(weights, dt.widened(dtype))
        scale = sum(weights, axis, keepdims=keepdims)
        scale = checked(scale, scale != 0, "the weights sum to zero", divides=True)
        result = converted(sum(x * weights, axis, keepdims=keepdims) / scale, dtype)
    if not returned:
        return result
    return result, as_result(astype(broadcast_to(scale, result.shape), result.dtype))


def _as_bool(answer: Tensor) -> Any:
    """NumPy gives a Python bool here, and so do we where the answer is known."""
    return answer if not is_eager(answer) else bool(answer)


@covers("allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return _as_bool(products.all(COVERED["isclose"](a, b, rtol, atol, equal_nan)))


@covers("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    try:
        x, y = as_tensor(a1), as_tensor(a2)
    except (DTypeError, ShapeError):
        return False  # such as None, which no array of numbers equals
    if x.ndim != y.ndim or any(map(differ, x.shape, y.shape)):
        return False
    sizes_agree: Any = True
    if not same_shape(x.shape, y.shape):
        # The sizes are known only at run time, where a difference gives False and no error.
        for m, n in zip(x.shape, y.shape, strict=True):
            sizes_agree = sizes_agree & (m == n)
        shared = tuple(slice(minimum(m, n)) for m, n in zip(x.shape, y.shape, strict=True))
        x, y = x[shared], y[shared]
    equal = (x == y) | (isnan(x) & isnan(y)) if equal_nan else x == y
    return _as_bool(products.all(equal) & sizes_agree)
