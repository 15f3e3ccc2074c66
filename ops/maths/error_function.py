"""`erf`. NumPy has none, so the kernel and the formula share their polynomials."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, select
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import float_function, widening
from minigraph.ops.maths.exp_formulas import reduce_exp
from minigraph.ops.maths.exponential import exp
from minigraph.ops.maths.float_bits import power_of_two

# In z = x**2, on |x| <= 1: erf(x)/x - 1.
ERF_CENTRE = {
    dt.float32: (
        *(7.875875e-05, -0.00080168643, 0.0051890872, -0.026854211, 0.11283594),
        *(-0.37612626, 0.12837917),
    ),
    dt.float64: (
        *(-7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07),
        *(1.6447424703317362e-06, -1.492473690741966e-05, 0.00012055294904839707),
        *(-0.0008548325975389692, 0.0052239776071164225, -0.02686617064323777),
        *(0.11283791670945006, -0.37612638903183543, 0.12837916709551256),
    ),
}
# From these sizes on, erf rounds to 1.
_LIMIT = {dt.float32: 4.0, dt.float64: 6.0}
# In t = x - 1, from x = 1 to the limit: log(erfc(x)). An error counts in proportion to erfc(x), so
# these are least-squares fits with that weight, by mpmath at 200 Chebyshev nodes and 60 digits.
_TAIL = {
    dt.float32: (
        *(0.00018655171, -0.0018296357, 0.009895253, -0.041503053, -0.8431178),
        *(-2.6389668, -1.8496056),
    ),
    dt.float64: (
        *(-4.7841387941070134e-12, 1.1756291244225365e-10, -1.3019201033622317e-09),
        *(8.419664887250823e-09, -3.3013941449174867e-08, 5.7010203325599016e-08),
        *(2.0671940943277644e-07, -2.134585285128484e-06, 9.67405896444351e-06),
        *(-2.720095113932413e-05, 2.6297375124214334e-05, 0.00023731604488850123),
        *(-0.001977901117529822, 0.010033825163216803, -0.04156109802356125),
        *(-0.8431072563594868, -2.6389675142347744, -1.8496055099332482),
    ),
}


def horner(x: Any, coefficients: Sequence[float]) -> Any:
    total = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    return total + coefficients[-1]


def _kernel(x: dt.Array) -> Any:
    size = np.minimum(np.abs(x), _LIMIT[x.dtype])
    centre = x + x * horner(size * size, ERF_CENTRE[x.dtype])
    tail = 1 - np.exp(horner(size - 1, _TAIL[x.dtype]))
    return np.where(size > 1, np.copysign(tail, x), centre)


def _formula(x: Expr) -> Expr:
    size = sc.at_most(abs(x), _LIMIT[x.dtype])
    centre = fma(x, sc.polynomial(x * x, ERF_CENTRE[x.dtype]), x)
    exponent, p = reduce_exp(sc.polynomial(size - 1, _TAIL[x.dtype]))
    step = power_of_two(exponent, x.dtype)
    return select(size > 1, sc.copysign(1 - fma(p, step, step), x), centre)


def erf_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # The slope is 0 from here on, and an infinite factor would make the next derivative NaN.
    x = where(abs(x) > 30, 30, x)
    return g * (2 / math.sqrt(math.pi) * exp(-x * x))


erf = float_function(
    "erf",
    "The error function.",
    widening(_kernel),
    _formula,
    dtypes=dt.ORDERED,
    cost=8,
    grad=erf_rule,
)
