"""The tails of the normal distribution, which are all `exp(-z**2)` times a slow function."""

import math
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.maths.error_function import ERF_CENTRE, erf_rule, horner
from minigraph.ops.maths.exponential import exp
from minigraph.ops.maths.float_bits import two_product, two_sum
from minigraph.ops.special.definition import Maths, special_function

_ROOT_HALF = (0.7071067811865476, -4.833646656726457e-17)  # in two pieces
_ROOT_TAU = math.sqrt(math.tau)
_FAR = 40.0  # from here on, each tail is 0

# In t = (z - 4) / (z + 4), on z >= 0: (1 + 2 * z) * exp(z**2) * erfc(z) - 1.
_SCALED = (
    *(-2.764120233734578e-10, 9.297625263709659e-10, 3.2323973445082033e-09),
    *(-1.2338731403798444e-08, -2.0725802488181963e-08, 1.0631817593818149e-07),
    *(7.771943241086912e-08, -8.210647933297337e-07, 2.9173425573089733e-07),
    *(5.70657829924074e-06, -1.1221135665965907e-05, -2.4397731143023292e-05),
    *(0.00015062142608651945, -0.0001992571524726518, -0.0007577732435942576),
    *(0.005031970069102256, -0.01619773406293477, 0.037167515526338006),
    *(-0.06633036581186058, 0.09373283499911264, -0.10103906603631811),
    *(0.06809705425466839, 0.015379652102619974, -0.13962111684056228),
    0.2329951186255525,
)
# In 1 / x**2, the asymptotic series of -x * (x + pdf(x) / cdf(x)) for x far below 0.
_EXCESS = (-8162.0, 706.0, -74.0, 10.0, -2.0, 1.0)


def _scaled_erfc(m: Maths, z: Any, correction: Any = 0.0) -> Any:
    """`exp(z**2) * erfc(z) * (1 - correction)`, for a finite z >= 0 and a tiny correction."""
    excess = horner((z - 4) / (z + 4), _SCALED)  # unfused, so that only `exp` parts the modes
    divisor, lost = two_sum(z, 0.5)
    return (0.5 + 0.5 * (excess - (1 + excess) * (correction + lost / divisor))) / divisor


def _tail(m: Maths, z: Any, low: Any = 0.0) -> Any:
    """`erfc(z + low)` for z >= 0. Rounding the square would cost `z**2` ULP, so that is mended."""
    square, lost = two_product(z, z)
    correction = lost + low * (2 * z + 1 / (z + 0.9))  # about the slope of -log(erfc(z))
    centre = (1 - z) - (z * m.polynomial(square, ERF_CENTRE[dt.float64]) + low)
    return m.select(z < 0.75, centre, m.exp(-square) * _scaled_erfc(m, z, correction))


def _size(m: Maths, x: Any, most: float = _FAR) -> Any:
    return m.select(abs(x) > most, most, abs(x))


def _erfc(m: Maths, x: Any) -> Any:
    tail = _tail(m, _size(m, x))
    return m.select(x < 0, 2 - tail, tail)


def _smaller_side(m: Maths, x: Any) -> Any:
    """`ndtr(-abs(x))`."""
    size = _size(m, x)
    z, low = two_product(size, _ROOT_HALF[0])
    return 0.5 * _tail(m, z, low + size * _ROOT_HALF[1])


def _ndtr(m: Maths, x: Any) -> Any:
    side = _smaller_side(m, x)
    return m.select(x > 0, 1 - side, side)


def _lower_ratio(m: Maths, x: Any) -> Any:
    """`ndtr(x) * exp(x**2 / 2)`, for x <= 0."""
    return 0.5 * _scaled_erfc(m, _size(m, x, 1e300) * _ROOT_HALF[0])


def _log_ndtr(m: Maths, x: Any) -> Any:
    side = _smaller_side(m, x)
    lower = m.log(m.select(x < -1, _lower_ratio(m, x), side)) - m.select(x < -1, 0.5 * x * x, 0)
    return m.select(x < 0, lower, m.log1p(-side))


def _log_ndtr_slope(m: Maths, x: Any) -> Any:
    ratio = _lower_ratio(m, x)
    square, lost = two_product(size := _size(m, x), size)
    bell = m.exp(-0.5 * square) * (1 - 0.5 * lost)
    slope = m.select(x < 0, 1, bell) / (_ROOT_TAU * m.select(x < 0, ratio, 1 - bell * ratio))
    return m.select(x < -1e9, -x, slope)


def _ndtr_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    x = where(abs(x) > _FAR, _FAR, x)  # an infinite factor would make the next derivative NaN
    return g * (exp(-0.5 * x * x) / _ROOT_TAU)


def _log_ndtr_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """In double precision, since the next derivative cancels."""
    slope = apply(LOG_NDTR_SLOPE, astype(x, dt.float64, copy=False))
    return g * astype(slope, x.dtype, copy=False)


def _slope_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """The derivative is `-y * (x + y)`, but far below 0 that sum has no digits left."""
    is_far = x < -_FAR
    inverse = 1 / where(is_far, x, -_FAR)
    series = horner(inverse * inverse, _EXCESS)
    far = series * (1 + inverse * inverse * series)
    return -g * where(is_far, far, where(is_far, 0, y) * (where(abs(x) > _FAR, 0, x) + y))


ERFC = special_function(
    "erfc",
    "`1 - erf(x)`, with all its digits where that is small.",
    _erfc,
    grad=lambda g, y, x: -erf_rule(g, y, x),
)
NDTR = special_function(
    "ndtr", "The distribution function of the standard normal.", _ndtr, grad=_ndtr_rule
)
LOG_NDTR = special_function(
    "log_ndtr", "`log(ndtr(x))`, also where that underflows.", _log_ndtr, grad=_log_ndtr_rule
)
LOG_NDTR_SLOPE = special_function(
    "log_ndtr_slope", "The derivative of `log_ndtr`.", _log_ndtr_slope, grad=_slope_rule, ulps=8
)


def erfc(x: Any) -> Tensor:
    return apply(ERFC, x)


def ndtr(x: Any) -> Tensor:
    return apply(NDTR, x)


def log_ndtr(x: Any) -> Tensor:
    return apply(LOG_NDTR, x)
