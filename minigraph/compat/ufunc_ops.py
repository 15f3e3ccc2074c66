"""What each of NumPy's ufuncs is in our ops, once its operands have the dtypes of its loop."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.by_name import scipy_compat
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import BY_NUMPY_NAME, numpy_function_of
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import maximum
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conj
from minigraph.ops.linalg.products import vecdot
from minigraph.ops.maths.exponential import exp2
from minigraph.ops.maths.floating_point import copysign
from minigraph.ops.maths.logarithm import log, log1p, log2, log10
from minigraph.ops.maths.rounding import trunc
from minigraph.ops.maths.ufuncs import UFUNC

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")

# The ufuncs that are one function of ours, but no op of their own.
_FUNCTIONS = {each.__name__: each for each in (log2, log10, log1p, vecdot)}

# The loops that our function lacks, or has with another meaning.
_LEFT_TO_NUMPY = {
    **dict.fromkeys(("maximum", "minimum", "fmax", "fmin", *COMPARISONS[2:]), dt.COMPLEX),
    **dict.fromkeys(("floor", "ceil", "trunc"), dt.BOOL),
    "reciprocal": dt.INTEGER,
}


def _scaled(factor: float) -> Callable[[Tensor], Tensor]:
    return lambda x: astype(x, dt.widened(x.dtype), copy=False) * factor


def _logaddexp2(x1: Tensor, x2: Tensor) -> Tensor:
    a, b = (astype(x, dt.widened(x.dtype), copy=False) for x in (x1, x2))
    gap = where(a == b, 0, -abs(a - b))  # equal infinities have no difference
    return maximum(a, b) + log(exp2(gap), base=2, shift=1)


def _modf(x: Tensor) -> tuple[Tensor, Tensor]:
    whole = trunc(x)
    return copysign(where(x == whole, 0, x - whole), x), whole


_COMPOSED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("radians", "deg2rad"), _scaled(math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), _scaled(180 / math.pi)),
    "fmax": lambda a, b: where((a >= b) | (b != b), a, b),
    "fmin": lambda a, b: where((a <= b) | (b != b), a, b),
    "heaviside": lambda x, at_zero: where(x == 0, at_zero, where(x != x, x, x > 0)),
    "logaddexp2": _logaddexp2,
    "divmod": divmod,
    "modf": _modf,
    "matvec": lambda a, v: (a @ v[..., None])[..., 0],
    "vecmat": lambda v, a: (conj(v)[..., None, :] @ a)[..., 0, :],
}


def is_numpys(ufunc: np.ufunc) -> bool:
    return getattr(np, ufunc.__name__, None) is ufunc


def _has_op(ufunc: np.ufunc, dtype: dt.DType) -> bool:
    return is_numpys(ufunc) and not dt.within(dtype, _LEFT_TO_NUMPY.get(ufunc.__name__, ()))


def published(ufunc: np.ufunc, dtype: dt.DType) -> Callable[..., Tensor] | None:
    """Our function that is this ufunc on operands of `dtype`, if there is one."""
    if not is_numpys(ufunc) and "scipy.special" in sys.modules:
        return scipy_compat().special.function_of(ufunc, dtype)
    op = BY_NUMPY_NAME.get(ufunc.__name__)
    function = numpy_function_of(op) if op else _FUNCTIONS.get(ufunc.__name__)
    return function if _has_op(ufunc, dtype) else None


def composed(ufunc: np.ufunc, operands: list[Tensor]) -> Any:
    """The result, or several, of any other ufunc. A half type may come back as float32."""
    if ufunc.__name__ in _COMPOSED and _has_op(ufunc, operands[0].dtype):
        return _COMPOSED[ufunc.__name__](*operands)
    return dispatch(UFUNC, operands, {"ufunc": ufunc})
