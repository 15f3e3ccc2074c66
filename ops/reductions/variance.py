"""Variance and standard deviation, in two passes, so that a large mean costs no digits."""

import math
from typing import Any

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Size, product
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import sqrt, square
from minigraph.ops.casts import asarray, astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import imag, real
from minigraph.ops.reductions import totals
from minigraph.ops.reductions.totals import float_dtype


def _degrees_of_freedom(count: Dim, correction: Any, dtype: dt.DType) -> Any:
    is_scalar_tensor = isinstance(correction, Tensor) and not correction.ndim
    if not is_scalar_tensor and not isinstance(correction, Size):
        correction = attrs.finite("correction", correction)
    if isinstance(count, int) and isinstance(correction, float):
        return count - correction if count > correction else math.nan
    left = asarray(count, dtype=dt.float64) - correction
    return astype(where(left > 0, left, math.nan), dtype)


def mean_square(deviation: Tensor, axes: Any, keepdims: bool, freedom: Any) -> Tensor:
    """The variance, from the deviations and the degrees of freedom."""
    if dt.within(deviation.dtype, dt.COMPLEX):
        squares = square(real(deviation)) + square(imag(deviation))
    else:
        squares = square(deviation)
    return totals.sum(squares, axis=axes, keepdims=keepdims) / freedom


def _wide_variance(x: Tensor, axis: Any, correction: Any, keepdims: bool) -> Tensor:
    axes = range(x.ndim) if axis is None else attrs.axes_within("axis", axis, x.ndim)
    x = astype(x, dt.widened(float_dtype(x)), copy=False)
    count = product(x.shape[each] for each in axes)
    freedom = _degrees_of_freedom(count, correction, dt.real_part(x.dtype))
    return mean_square(x - totals.mean(x, axis=axes, keepdims=True), axes, keepdims, freedom)


def root_of_variance(variance: Tensor) -> Tensor:
    """Equal values stay out of the root, so that their gradient is 0 and not NaN."""
    constant = variance == 0
    return where(constant, 0, sqrt(where(constant, 1, variance)))


@composite
def var(x: Any, /, *, axis: Any = None, correction: Any = 0.0, keepdims: bool = False) -> Tensor:
    """The squared deviations of N values, summed and divided by `N - correction`.

    It is NaN unless that is above 0. Complex values give a real result.
    """
    x = as_tensor(x)
    variance = _wide_variance(x, axis, correction, keepdims)
    return astype(variance, dt.real_part(float_dtype(x)), copy=False)


@composite
def std(x: Any, /, *, axis: Any = None, correction: Any = 0.0, keepdims: bool = False) -> Tensor:
    """The square root of `var`."""
    x = as_tensor(x)
    deviation = root_of_variance(_wide_variance(x, axis, correction, keepdims))
    return astype(deviation, dt.real_part(float_dtype(x)), copy=False)
