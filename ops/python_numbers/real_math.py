"""The functions of `math` on real numbers."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops import arithmetic
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.casts import astype
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.maths import power
from minigraph.ops.maths.error_function import erf
from minigraph.ops.maths.exponential import exp, exp2, expm1
from minigraph.ops.maths.floating_point import copysign, isfinite, isinf, isnan, nextafter
from minigraph.ops.maths.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from minigraph.ops.maths.inverse_trigonometry import acos, asin, atan, atan2
from minigraph.ops.maths.logarithm import log, log1p, log2, log10
from minigraph.ops.maths.quotients import fmod
from minigraph.ops.maths.roots import cbrt, hypot
from minigraph.ops.maths.rounding import floor, trunc
from minigraph.ops.maths.trigonometry import cos, sin, tan
from minigraph.ops.python_numbers.scalars import as_python, as_real, is_dynamic, overload
from minigraph.ops.special.gamma import GAMMA
from minigraph.ops.special.log_gamma import LGAMMA
from minigraph.ops.special.normal import erfc


def _checked(function: Callable[..., Tensor], *operands: Any, overflows: bool = False) -> Tensor:
    """As in `math`, a result may be NaN or infinite only if an operand is."""
    given = list(map(as_real, operands))
    result = function(*given)
    has_nan = functools.reduce(operator.or_, [x != x for x in given])
    has_infinity = functools.reduce(operator.or_, [abs(x) == math.inf for x in given])
    check((result == result) | has_nan, ValueError, "math domain error")
    finite = (abs(result) != math.inf) | has_infinity
    if function is power.pow:
        check(finite | (given[0] != 0), ValueError, "math domain error")
    error, problem = (OverflowError, "range") if overflows else (ValueError, "domain")
    check(finite, error, f"math {problem} error")
    return as_python(result)


def _total(function: Callable[..., Tensor], *operands: Any) -> Tensor:
    return as_python(function(*map(as_real, operands)))


def _sqrt(x: Any) -> Tensor:
    check(~(as_real(x) < 0), ValueError, "math domain error")
    return _total(sqrt, x)


def _logarithm(function: Callable[..., Tensor], x: Any, *base: Any) -> Any:
    if not is_dynamic(x):
        return math.log(x) / _logarithm(function, *base)
    check(~(as_real(x) <= 0), ValueError, "math domain error")
    result = _total(function, x)
    for each in base:
        result /= _logarithm(function, each) if is_dynamic(each) else math.log(each)
    return result


def _hypot(*sides: Any) -> Tensor:
    return as_python(functools.reduce(hypot, map(as_real, sides), as_real(0.0)))


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Tensor:
    a, b = as_real(a), as_real(b)
    gap = abs(a - b)
    near = (gap <= rel_tol * abs(a)) | (gap <= rel_tol * abs(b)) | (gap <= abs_tol)
    return as_python((a == b) | (near & (abs(a) != math.inf) & (abs(b) != math.inf)))


def _gamma(op: Op, x: Any) -> Tensor:
    x = as_real(x)
    is_pole = (x <= 0) & (x == floor(x)) & ((op is GAMMA) | (x != -math.inf))
    check(~is_pole, ValueError, "math domain error")
    result = apply(op, x)
    check((abs(result) != math.inf) | (abs(x) == math.inf), OverflowError, "math range error")
    return as_python(result)


def _modf(x: Any) -> tuple[Tensor, Tensor]:
    whole = trunc(x := as_real(x))
    return _total(copysign, where(x == whole, 0, x - whole), x), as_python(whole)


def _dist(p: Any, q: Any, /) -> Any:
    if not any(map(is_dynamic, (*(p := tuple(p)), *(q := tuple(q))))) or len(p) != len(q):
        return math.dist(p, q)
    return _hypot(*(as_real(a) - as_real(b) for a, b in zip(p, q, strict=True)))


def _frexp(x: Any) -> tuple[Tensor, Tensor]:
    fraction, exponent = map(as_tensor, np.frexp(as_real(x)))
    return as_python(fraction), as_python(astype(exponent, dt.int64))


def _ldexp(x: Any, exponent: Any) -> Tensor:
    result = as_tensor(np.ldexp(x := as_real(x), as_tensor(exponent)))
    check((abs(result) != math.inf) | (abs(x) == math.inf), OverflowError, "math range error")
    return as_python(result)


def _remainder(x: Any, y: Any) -> Tensor:
    """From the nearest multiple of `y`, or in a tie from the even one."""
    x, size = as_real(x), abs(as_real(y))
    over = as_real(_checked(fmod, abs(x), size))
    is_odd = fmod(abs(x), 2 * size) >= size
    rounds_up = (over > size - over) | ((over == size - over) & is_odd)
    return as_python(copysign(1.0, x) * where(rounds_up, over - size, over))


def _ulp(x: Any) -> Tensor:
    size = abs(as_real(x))
    above = nextafter(size, math.inf)
    return as_python(where(above < math.inf, above - size, size - nextafter(size, 0.0)))


_TOTAL = atan, atan2, asinh, tanh, erf, erfc, cbrt, copysign, nextafter, isnan, isinf, isfinite
_PARTIAL = sin, cos, tan, asin, acos, acosh, atanh, log1p, fmod
_OVERFLOWING = exp, exp2, expm1, sinh, cosh, power.pow
_MATH: dict[str, Callable[..., Any]] = {
    **{f.__name__: partial(_total, f) for f in _TOTAL},
    **{f.__name__: partial(_checked, f) for f in _PARTIAL},
    **{f.__name__: partial(_checked, f, overflows=True) for f in _OVERFLOWING},
    **{f.__name__: partial(_logarithm, f) for f in (log, log2, log10)},
    "sqrt": _sqrt,
    "fabs": partial(_total, arithmetic.abs),
    "degrees": lambda x: as_python(as_real(x) * (180 / math.pi)),
    "radians": lambda x: as_python(as_real(x) * (math.pi / 180)),
    "isclose": _isclose,
    "modf": _modf,
    "gamma": partial(_gamma, GAMMA),
    "lgamma": partial(_gamma, LGAMMA),
    "frexp": _frexp,
    "ldexp": _ldexp,
    "remainder": _remainder,
    "ulp": _ulp,
}
REAL_MATH: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): overload(getattr(math, name), f) for name, f in _MATH.items()},
    math.hypot: overload(math.hypot, _hypot, most=64),
    math.dist: _dist,
}
