"""Logarithms as scalar expressions."""

import decimal
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, literal, select
from minigraph.ops.maths.float_bits import LN2, fraction_bits, pieces, small_integer_as_float

# (log1p(f) - f) / f**2 on [sqrt(1/2) - 1, sqrt(2) - 1].
_LOG_FLOAT32 = (
    *(-0.07673641, 0.12722673, -0.13127555, 0.14204855, -0.16626646),
    *(0.20001234, -0.2500078, 0.3333333, -0.49999997),
)
# In z = s**2, on |s| <= 3 - 2*sqrt(2): (2*atanh(s)/s - 2) / z.
_LOG_FLOAT64 = (
    *(0.14616449685043406, 0.15331721600556042, 0.18182889125261723, 0.2222221113479508),
    *(0.28571428625975487, 0.39999999999899505, 0.666666666666667),
)


class Split(NamedTuple):
    """A positive number as `2**k * (1 + f)`, with `1 + f` between sqrt(1/2) and sqrt(2)."""

    k: Expr
    f: Expr


def _split_normal(x: Expr) -> Split:
    dtype, digits = x.dtype, fraction_bits(x.dtype)
    # Less the bits of sqrt(1/2), the exponent field steps where k should.
    moved = x.bits - literal(math.sqrt(0.5), dtype).bits
    if dtype == dt.float32:
        k = (moved.view(dt.int32) >> digits).to(dtype)
    else:
        k = small_integer_as_float((moved + (1 << 63)) >> digits, dtype, 1 << 11)
    return Split(k, (x.bits - (moved >> digits << digits)).view(dtype) - 1)


def split(x: Expr) -> Split:
    subnormal, digits = x < float(np.finfo(x.dtype).tiny), fraction_bits(x.dtype)
    k, f = _split_normal(select(subnormal, x * 2.0**digits, x))
    return Split(select(subnormal, k - digits, k), f)


def _tail(f: Expr) -> Expr:
    """`log1p(f) - f`."""
    if f.dtype == dt.float32:
        return f * f * sc.polynomial(f, _LOG_FLOAT32)
    s, half_square = f / (f + 2), 0.5 * f * f
    z = s * s
    return fma(s, fma(z, sc.polynomial(z, _LOG_FLOAT64), half_square), -half_square)


def _in_base(k: Expr, f: Expr, tail: Expr, base: float | None) -> Expr:
    """`(k * ln 2 + f + tail) / |ln(base)|`, close enough to be exact at exact powers."""
    if base is None:
        high, low = pieces(LN2, k.dtype)
        return fma(k, high, f + fma(k, low, tail))
    factor = 1 / abs(Fraction(decimal.Decimal(base).ln(decimal.Context(prec=50))))
    high_factor, low_factor = (sc.argument(part, k.dtype) for part in pieces(factor, k.dtype))
    fraction = fma(f, high_factor, fma(tail, high_factor, f * low_factor))
    if base == 2:
        return k + fraction
    high_step, low_step = (sc.argument(part, k.dtype) for part in pieces(factor * LN2, k.dtype))
    return fma(k, high_step, fma(k, low_step, fraction))


def log_of_split(k: Expr, f: Expr, lost: Expr, base: float | None) -> Expr:
    """As `_in_base`, for a number that is larger than its split by the small share `lost`."""
    return _in_base(k, f, _tail(f) + lost, base)


def logarithm(
    x: Expr, dtype: dt.DType, base: float | None = None, *, plus_one: bool = False
) -> Expr:
    """The logarithm of `x`, or of `1 + x`, in `dtype`, which may be narrower than that of `x`."""
    whole = x + 1 if plus_one else x

    def from_parts(k: Expr, f: Expr) -> Expr:
        if not plus_one and base is None and dtype == dt.float32:
            # The commonest case, in the fewest steps. A float32 holds ln 2 to 28 bits by luck.
            f = f.to(dtype)
            series = fma(f * f, sc.paired_polynomial(f, _LOG_FLOAT32), f)
            return fma(k.to(dtype), float(LN2), series)
        if not plus_one:
            return _in_base(k.to(dtype), f := f.to(dtype), _tail(f), base)
        # Unless the sum was halved or doubled, f is x itself. Else add back what rounding lost.
        f = select(k == 0, x, f).to(dtype)
        lost = select(k == 0, 0, (x - (whole - 1)) / whole).to(dtype)
        # A result of zero, exact or by underflow, keeps the sign of x.
        return sc.copysign(log_of_split(k.to(dtype), f, lost, base), x.to(dtype))

    edge = select(whole == 0, -math.inf, select(whole > 0, literal(math.inf, dtype), math.nan))
    careful = select((whole > 0) & (whole < math.inf), from_parts(*split(whole)), edge)
    normal = (whole >= float(np.finfo(x.dtype).tiny)) & (whole < math.inf)
    result = sc.seldom(~normal, careful, from_parts(*_split_normal(whole)))
    return -result if base is not None and base < 1 else result
