"""Softmax and its logarithms, shifted so that no exponential overflows."""

import math
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.lowering import AsReducer
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.maths.exponential import exp
from minigraph.ops.maths.logarithm import log
from minigraph.ops.reductions import reducers, totals
from minigraph.ops.reductions.totals import float_dtype
from minigraph.ops.reshaping import reshape

SOFTMAX_SHIFT = totals.reduction(
    "softmax_shift",
    "As `max`, but never below the lowest finite value, which is also what nothing gives.",
    lambda x, axis: np.maximum.reduce(x, axis, keepdims=True, initial=np.finfo(x.dtype).min),
    lowering=AsReducer(reducers.largest_finite),
    dtypes=("float32", "float64"),
    grad=lambda g, y, x, **_: None,  # every use takes the shift away again
)


def _shifted(x: Tensor, axis: Any) -> tuple[Tensor, Tensor]:
    """`x` less its largest value along the axes, and that value. Half types give float32."""
    if dt.within(x.dtype, dt.COMPLEX):
        raise DTypeError(f"x has dtype {x.dtype}, but expected one of {', '.join(dt.ORDERED)}")
    x = astype(x, dt.widened(float_dtype(x)), copy=False)
    shift = apply(SOFTMAX_SHIFT, x, axis=axis, keepdims=True)
    return where(x == math.inf, 0, x - shift), shift


def _log_total(shifted: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """`log(sum(exp(shifted)))`. Terms of 1 are summed apart, or they would swamp the rest."""
    ones = astype(shifted == 0, shifted.dtype)
    small = totals.sum(exp(shifted) - ones, axis=axis, keepdims=keepdims)
    excess = small + (totals.sum(ones, axis=axis, keepdims=keepdims) - 1)
    # A row that is all -inf stays out of the logarithm, so that its gradient is 0 and not NaN.
    empty = excess == -1
    return where(empty, -math.inf, log(where(empty, 0, excess), shift=1))


@composite
def softmax(x: Any, /, *, axis: Any = -1) -> Tensor:
    """`exp(x)`, scaled to sum to 1 over some axes.

    Values of inf share all the weight, and where all values are -inf the result is NaN.
    """
    x = as_tensor(x)
    weights = exp(_shifted(x, axis)[0])
    total = totals.sum(weights, axis=axis, keepdims=True)
    return astype(weights / total, float_dtype(x), copy=False)


@composite
def log_softmax(x: Any, /, *, axis: Any = -1) -> Tensor:
    """The logarithm of `softmax`, accurate also where that rounds to 0 or to 1."""
    x = as_tensor(x)
    shifted, _ = _shifted(x, axis)
    return astype(shifted - _log_total(shifted, axis, True), float_dtype(x), copy=False)


@composite
def logsumexp(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(x)))` over some axes, or over all, without overflow. Nothing gives -inf."""
    x = as_tensor(x)
    shifted, shift = _shifted(x, axis)
    rest = _log_total(shifted, axis, keepdims)
    return astype(reshape(shift, rest.shape) + rest, float_dtype(x), copy=False)
