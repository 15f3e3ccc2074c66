"""The functions of `cmath`."""

from __future__ import annotations

import cmath
import functools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import NUMPY_SCALAR, Tensor, with_form
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import check
from minigraph.ops.maths.exponential import exp
from minigraph.ops.maths.floating_point import isfinite, isinf, isnan
from minigraph.ops.maths.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from minigraph.ops.maths.inverse_trigonometry import acos, asin, atan, atan2
from minigraph.ops.maths.logarithm import log, log10
from minigraph.ops.maths.trigonometry import cos, sin, tan
from minigraph.ops.python_numbers.scalars import as_python, as_real, overload


def _as_complex(z: Any) -> Tensor:
    return with_form(astype(as_tensor(z), dt.complex128), NUMPY_SCALAR)


def _checked(result: Tensor, *operands: Tensor, overflows: bool) -> Tensor:
    """As in `cmath`, a result may be NaN or infinite only if an operand is."""
    finite = functools.reduce(operator.and_, map(isfinite, operands))
    error, problem = (OverflowError, "range") if overflows else (ValueError, "domain")
    check(isfinite(result) | ~finite, error, f"math {problem} error")
    has_nan = functools.reduce(operator.or_, map(isnan, operands))
    check(~isnan(result) | has_nan, ValueError, "math domain error")
    return as_python(result)


def _function(function: Callable[..., Tensor], z: Any) -> Tensor:
    z = _as_complex(z)
    return _checked(function(z), z, overflows=function in _OVERFLOWING)


def _test(function: Callable[..., Tensor], z: Any) -> Tensor:
    return as_python(function(_as_complex(z)))


def _phase(z: Any) -> Tensor:
    z = _as_complex(z)
    return as_python(atan2(z.imag, z.real))


def _polar(z: Any) -> tuple[Tensor, Tensor]:
    return _checked(abs(z := _as_complex(z)), z, overflows=True), _phase(z)


def _rect(length: Any, angle: Any) -> Tensor:
    length, angle = as_real(length), as_real(angle)
    result = asarray(_as_complex(length * cos(angle)))
    result.imag = length * sin(angle)
    return _checked(result, length, angle, overflows=False)


_OVERFLOWING = exp, sin, cos, sinh, cosh
_OTHERS = sqrt, log, log10, tan, tanh, asin, acos, atan, asinh, acosh, atanh
_OF_ONE_NUMBER: dict[str, Callable[..., Any]] = {
    **{f.__name__: partial(_function, f) for f in (*_OVERFLOWING, *_OTHERS)},
    **{f.__name__: partial(_test, f) for f in (isnan, isinf, isfinite)},
    "phase": _phase,
    "polar": _polar,
}
COMPLEX_MATH: dict[Any, Callable[..., Any]] = {
    **{
        getattr(cmath, name): overload(getattr(cmath, name), traced, kinds="biufcV", most=1)
        for name, traced in _OF_ONE_NUMBER.items()
    },
    cmath.rect: overload(cmath.rect, _rect),
}
