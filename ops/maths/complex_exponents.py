"""`w * log(z)` for complex128 powers, in two floats for each part, as `exp` magnifies its error.

It is written once for arrays and for expressions, without fused multiply-adds, so that every mode
gets the same bits even where a huge exponent leaves few of them right.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.ops.maths import log_formulas
from minigraph.ops.maths.float_bits import LN2, PI, pieces, two_product, two_sum

Long = tuple[Any, Any]  # a float64, and what rounding took from it

_SERIES_TERMS = 11  # after the first two, for 66 bits at 3 - 2*sqrt(2)
_LARGEST_LOW = 2.0**-20  # of an exponent, for which `1 + low` stands in for `exp(low)`
# From which tangent on each pivot is the nearest. A product with a pivot is exact.
_PIVOTS = (0.125, 0.25), (0.37, 0.5), (0.72, 1.0)


class Primitives(NamedTuple):
    select: Callable[[Any, Any, Any], Any]
    copysign: Callable[[Any, Any], Any]
    split: Callable[[Any], tuple[Any, Any]]  # as `log_formulas.split`


def _split_array(x: dt.Array) -> tuple[dt.Array, dt.Array]:
    fraction, exponent = np.frexp(x)
    is_low = fraction < math.sqrt(0.5)
    return (exponent - is_low).astype(x.dtype), fraction * (1 + is_low) - 1


ON_ARRAYS = Primitives(np.where, np.copysign, _split_array)
ON_EXPRESSIONS = Primitives(sc.select, sc.copysign, log_formulas.split)


def _constant(number: Fraction) -> Long:
    high, low = pieces(number, dt.float64)
    return high, low


def _arctangent_of(pivot: float) -> Long:
    x = Fraction(pivot)
    series = (x * (-x * x) ** n / (2 * n + 1) for n in range(56))
    return _constant(PI / 4 if pivot == 1 else sum(series, Fraction()))


def _sum(a: Long, b: Long) -> Long:
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + a[1] + b[1])


def _product(a: Long, b: Long) -> Long:
    high, low = two_product(a[0], b[0])
    return high, low + a[0] * b[1] + a[1] * b[0]


def _quotient(a: Long, b: Long) -> Long:
    high = a[0] / b[0]
    back, lost = two_product(high, b[0])
    return high, (a[0] - back - lost + a[1] - high * b[1]) / b[0]


def _times(a: Long, exact: Any) -> Long:
    return a[0] * exact, a[1] * exact


def _odd_series(s: Long, sign: int) -> Long:
    """`atanh(s)` for a sign of 1, and `atan(s)` for -1."""
    z = _times(_product(s, s), sign)
    tail = 0
    for n in reversed(range(_SERIES_TERMS)):
        tail = (tail + 1 / (2 * n + 5)) * z[0]
    return _sum(s, _product(_product(s, z), _sum(_constant(Fraction(1, 3)), (tail, 0))))


def _log_of_size(m: Primitives, large: Any, small: Any, doublings: Any) -> Long:
    square, lost = _sum(two_product(large, large), two_product(small, small))
    k, f = m.split(square)
    excess = two_sum(f, lost * ((1 + f) / square))
    series = _odd_series(_quotient(excess, _sum(excess, (2, 0))), 1)
    return _sum(_product((doublings + 0.5 * k, 0), _constant(LN2)), series)


def _angle(m: Primitives, large: Any, small: Any, x: Any, y: Any) -> Long:
    def chosen(condition: Any, if_true: Long, if_false: Long) -> Long:
        high, low = (m.select(condition, *each) for each in zip(if_true, if_false, strict=True))
        return high, low

    pivot = zero = 0 * large
    angle = zero, zero
    for start, each in _PIVOTS:
        pivot = m.select(is_past := small > start * large, each, pivot)
        angle = chosen(is_past, _arctangent_of(each), angle)
    rest = _quotient(two_sum(small, -pivot * large), two_sum(large, pivot * small))
    angle = _sum(angle, _odd_series(rest, -1))
    for is_mirrored, whole in (abs(x) < abs(y), PI / 2), (x < 0, PI):
        angle = chosen(is_mirrored, _sum(_times(angle, -1), _constant(whole)), angle)
    return _times(angle, m.copysign(zero + 1, y))


def long_exponent(m: Primitives, x: Any, y: Any, c: Any, d: Any) -> tuple[Any, Long, Long]:
    """Where it applies, and the parts of `(c + di) * log(x + yi)`."""
    is_steep = abs(x) < abs(y)
    large, small = m.select(is_steep, abs(y), abs(x)), m.select(is_steep, abs(x), abs(y))
    k, f = m.split(large)
    scaled = 2 + 2 * f
    small = small / (large / scaled)
    size, angle = _log_of_size(m, scaled, small, k - 1), _angle(m, scaled, small, x, y)
    real = _sum(_product(size, (c, 0)), _product(angle, (-d, 0)))
    imag = _sum(_product(angle, (c, 0)), _product(size, (d, 0)))
    is_finite = (large < math.inf) & (small < math.inf) & (abs(real[0]) + abs(imag[0]) < math.inf)
    # A phase of zero has a sign, which these sums do not keep.
    imag = m.select(imag[0] == 0, c * angle[0] + d * size[0], imag[0]), imag[1]
    return is_finite, real, imag


def corrected(m: Primitives, x: Any, y: Any, real_low: Any, imag_low: Any) -> tuple[Any, Any]:
    """`x + yi`, the exponential of the high parts, times that of the low ones."""
    growth, turn = (m.select(abs(low) < _LARGEST_LOW, low, 0) for low in (real_low, imag_low))
    real, imag = (
        m.select((abs(change) < math.inf) & (change != 0), part + change, part)
        for part, change in ((x, x * growth - y * turn), (y, y * growth + x * turn))
    )
    return real, imag
