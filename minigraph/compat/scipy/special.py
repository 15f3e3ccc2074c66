"""`scipy.special`. Its ufuncs reach us through NumPy's dispatch, with their dtypes chosen."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from minigraph.compat.operands import converted
from minigraph.compat.reduction_options import as_result
from minigraph.compat.scipy.table import as_double, as_real, covers, member
from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import DTypeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor, traced_data
from minigraph.ops.arithmetic import sign
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.gradient_markers import stop_gradient
from minigraph.ops.maths import exponential_sums
from minigraph.ops.maths.error_function import erf
from minigraph.ops.maths.exponential import exp, expm1, sigmoid
from minigraph.ops.maths.exponential_sums import SOFTMAX_SHIFT
from minigraph.ops.maths.logarithm import log, log1p
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.special.gamma import GAMMA
from minigraph.ops.special.log_gamma import betaln, lgamma
from minigraph.ops.special.log_odds import log_expit, logit, xlog1py, xlogy
from minigraph.ops.special.normal import erfc, log_ndtr, ndtr
from minigraph.ops.special.polygamma import digamma, polygamma
from minigraph.ops.views import broadcast_arrays

_NAMESAKES = betaln, erf, erfc, expm1, log1p, log_expit, log_ndtr, logit, ndtr, xlog1py, xlogy
UFUNCS: dict[str, Callable[..., Tensor]] = {
    **{function.__name__: function for function in _NAMESAKES},
    "expit": sigmoid,
    "gamma": lambda x: apply(GAMMA, as_double(x)),
    "gammaln": lambda x: where(x == -math.inf, x, lgamma(x)),
    "psi": digamma,
}


def function_of(ufunc: np.ufunc, dtype: dt.DType) -> Callable[..., Tensor] | None:
    """Our function that is one of SciPy's ufuncs on operands of `dtype`, if there is one."""
    is_scipys = member("special", ufunc.__name__) is ufunc
    return UFUNCS.get(ufunc.__name__) if is_scipys and dtype.kind == "f" else None


@covers("special.polygamma")
def _polygamma(n: Any, x: Any) -> Any:
    order = traced_data(n) if isinstance(n, Tensor) else np.asarray(n)
    if order is None or order.ndim or order != int(order):
        raise NotCovered("an order that is not one constant integer")
    return polygamma(as_double(x), int(order))


def _weighted_sum(a: Tensor, b: Tensor, axis: Any, keepdims: bool) -> tuple[Tensor, Tensor]:
    """A shift, and `sum(b * exp(a - shift))`. A term of weight 0 is 0, whatever its exponent."""
    a, b = broadcast_arrays(a, b)
    counted = stop_gradient(where(b == 0, -math.inf, a))
    shift = apply(SOFTMAX_SHIFT, counted, axis=axis, keepdims=True)
    shifted = a - where(shift == math.inf, 0, shift)
    is_harmless = (b != 0) | (shifted < math.log(np.finfo(a.dtype).max))
    total = sum(b * exp(where(is_harmless, shifted, -math.inf)), axis=axis, keepdims=keepdims)
    return reshape(shift, total.shape), total


@covers("special.logsumexp")
def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    a = as_real(a) if (a := as_tensor(a)).ndim else as_real(a)[None]
    dtype = dt.common(a.dtype, float, float if b is None or np.isscalar(b) else as_real(b).dtype)
    a = converted(a, dt.widened(dtype))
    if b is None:
        result = exponential_sums.logsumexp(a, axis=axis, keepdims=bool(keepdims))
        total = where(result == result, converted(result > -math.inf, a.dtype), math.nan)
    else:
        shift, total = _weighted_sum(a, converted(b, a.dtype), axis, bool(keepdims))
        result = shift + log(abs(total) if return_sign else total)
    result, signs = (as_result(converted(x, dtype), None) for x in (result, sign(total)))
    return (result, signs) if return_sign else result


def _exponents(x: Any, axis: Any) -> Tensor:
    if (x := as_real(x)).dtype == np.bool_:
        raise DTypeError("x has dtype bool, but expected numbers")
    for each in range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim):
        check(as_tensor(x.shape[each]) > 0, ValueError, f"softmax: axis {each} is empty")
    return converted(x, x.dtype if dt.within(x.dtype, dt.FLOAT) else dt.common(x.dtype, dt.float16))


@covers("special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    """In SciPy, an infinite exponent makes its whole row NaN."""
    x = _exponents(x, axis)
    return exponential_sums.softmax(where(x == math.inf, math.nan, x), axis=axis)


@covers("special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    x = _exponents(x, axis)
    return where(x == math.inf, math.nan, exponential_sums.log_softmax(x, axis=axis))
