"""Complex exponentials, logarithms and powers as scalar expressions, on parts in float64.

Special values are those of C, which NumPy has too.
"""

import functools
import math

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, literal, select
from minigraph.ops import complex_formulas
from minigraph.ops.complex_formulas import Parts, chosen, in_double, quotient
from minigraph.ops.maths import float_bits
from minigraph.ops.maths.complex_exponents import ON_EXPRESSIONS, corrected, long_exponent
from minigraph.ops.maths.exp_formulas import reduce_exp
from minigraph.ops.maths.float_bits import PI, flip_sign, lowest_to_sign, power_of_two, two_sum
from minigraph.ops.maths.log_formulas import log_of_split, split
from minigraph.ops.maths.trigonometry import COS_SERIES, REDUCTION_LIMIT, SIN_SERIES

_EXP_LIMIT = 1500.0  # beyond this, exp(x) * sin(y) is 0 or infinite for any y
_HEADROOM = 64  # bits by which a sine is raised, so that a subnormal one loses no digits
MOST_FACTORS = 99  # NumPy multiplies out a whole power up to this


def _long_turns(size: Expr) -> tuple[Expr, Parts, Parts]:
    """As `quarter_turns`, with the sine and the cosine each as a sum of two floats."""
    count, turns = float_bits.nearest_multiple(size, float(2 / PI))
    first, second, third = float_bits.pieces(PI / 2, dt.float64, 3)
    step = count * -second
    r, low = two_sum(fma(count, -first, size), step)
    r, low = two_sum(r, fma(count, -third, low + fma(count, -second, -step)))
    z = r * r
    sine = fma(r * z, sc.polynomial(z, SIN_SERIES[dt.float64]), low)
    cosine = fma(z, sc.polynomial(z, COS_SERIES[dt.float64]), -r * low)
    return turns, (r, sine), (literal(1, dt.float64), cosine)


def exponential(x: Expr, y: Expr) -> Parts:
    exponent, p = reduce_exp(sc.at_least(sc.at_most(x, _EXP_LIMIT), -_EXP_LIMIT))
    exponent -= _HEADROOM
    # The power of two comes in four factors, as it may be far out of range where a part is not.
    quarter = exponent >> 2
    factor, rest = (power_of_two(each, dt.float64) for each in (quarter, exponent - 3 * quarter))
    turns, sine, cosine = _long_turns(abs(y))
    even, huge = (turns & 1) == 0, abs(y) > REDUCTION_LIMIT[dt.float64]

    def part(name: str, wave: Parts, sign: Expr) -> Expr:
        high = sc.rarely(huge, name, [abs(y)], wave[0]) * 2.0**_HEADROOM
        low = select(huge, 0, wave[1]) * 2.0**_HEADROOM
        size = (high + fma(p, high + low, low)) * factor * factor * factor * rest
        return flip_sign(size, select(huge, 0, lowest_to_sign(sign, 1)))

    real = part("cos", chosen(even, cosine, sine), turns + 1)
    imag = flip_sign(part("sin", chosen(even, sine, cosine), turns), y.bits)
    aimless = ~(abs(y) < math.inf) & (abs(x) == math.inf)
    imag = select((y == 0) | (aimless & (x < 0)), sc.copysign(0, y), imag)
    return select(aimless, sc.at_least(x, 0), real), imag


def _log_of_size(x: Expr, y: Expr, base: float | None) -> Expr:
    scale, large, small = complex_formulas.squarable(x, y)
    first, second = large * large, small * small
    square, carry = two_sum(first, second)
    low, lowest = two_sum(fma(large, large, -first), fma(small, small, -second))
    k, f = split(square)
    # Next to the unit circle the square less 1 cancels, so every lost bit counts.
    near, near_low = two_sum(f, carry)
    near, nearer_low = two_sum(near, low)
    f, lost = chosen(k == 0, (near, near_low + nearer_low + lowest), (f, carry + low))
    k += select(scale == 1, 0, sc.copysign(2 * complex_formulas.RESCALE_BITS, 1 - scale))
    result = 0.5 * log_of_split(k, f, lost / square, base)
    result = select(square == 0, -math.inf, result)
    return select((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, result)


def logarithm(x: Expr, y: Expr, base: float | None = None) -> Parts:
    real, imag = _log_of_size(x, y, base), sc.library("atan2", y, x)
    if base is None:
        return real, imag
    return -real if base < 1 else real, imag / sc.argument(math.log(base), dt.float64)


def _product(u: Parts, v: Parts) -> Parts:
    return u[0] * v[0] - u[1] * v[1], u[0] * v[1] + u[1] * v[0]


def _product_with_infinities(u: Parts, v: Parts) -> Parts:
    """As in C, an infinite factor keeps its direction where both parts would be NaN."""

    def direction(z: Parts) -> tuple[Expr, Parts]:
        far = [abs(part) == math.inf for part in z]
        real, imag = (
            select(far[0] | far[1] | (part != part), sc.copysign(each.to(part.dtype), part), part)
            for part, each in zip(z, far, strict=True)
        )
        return far[0] | far[1], (real, imag)

    (u_far, u_way), (v_far, v_way), (real, imag) = direction(u), direction(v), _product(u, v)
    x, y = _product(u_way, v_way)
    lost = (real != real) & (imag != imag) & (u_far | v_far)
    return chosen(lost, (x * math.inf, y * math.inf), (real, imag))


def _one(dtype: dt.DType) -> Parts:
    return literal(1, dtype), literal(0, dtype)


def _at_zero(x: Expr, y: Expr, positive: Expr, elsewhere: Parts) -> Parts:
    value = select(positive, literal(0, x.dtype), math.nan)
    return chosen((x == 0) & (y == 0), (value, value), elsewhere)


def whole_power(x: Expr, y: Expr, n: int) -> Parts:
    """By squaring, in NumPy's order, which decides the rounding and the special values."""
    one, square = _one(x.dtype), (x, y)
    factors = [] if 0 < n < 4 else [one]
    for position in range(abs(n).bit_length()):
        factors += [square] * (abs(n) >> position & 1)
        square = _product(square, square)
    result = functools.reduce(_product, factors)
    if n < 0:
        result = quotient(*one, *result)
    return _at_zero(x, y, literal(n > 0, dt.bool_), result) if n else one


def _varying_whole_power(x: Expr, y: Expr, n: Expr) -> Parts:
    one, square, count = _one(x.dtype), (x, y), abs(n).to(dt.int32)
    few = (n > 0) & (n < 4)
    result = chosen((count & 1) == 0, one, chosen(few, square, _product(one, square)))
    for position in range(1, MOST_FACTORS.bit_length()):
        square = _product(square, square)
        result = chosen((count & (1 << position)) == 0, result, _product(result, square))
    result = chosen(n == 2, _product((x, y), (x, y)), result)
    return chosen(n < 0, quotient(*one, *result), result)


def _power_by_logarithm(x: Expr, y: Expr, c: Expr, d: Expr) -> Parts:
    return exponential(*_product_with_infinities((c, d), logarithm(x, y)))


def _power_by_long_logarithm(x: Expr, y: Expr, c: Expr, d: Expr) -> Parts:
    applies, real, imag = long_exponent(ON_EXPRESSIONS, x, y, c, d)
    special = _product_with_infinities((c, d), logarithm(x, y))
    high = (sc.seldom(~applies, *each) for each in zip(special, (real[0], imag[0]), strict=True))
    lows = chosen(applies, (real[1], imag[1]), (literal(0, x.dtype), literal(0, x.dtype)))
    return corrected(ON_EXPRESSIONS, *exponential(*high), *lows)


def power(z: Expr, w: Expr) -> Parts:
    x, y, c, d = z.real, z.imag, w.real, w.imag
    whole = (d == 0) & (abs(c) <= MOST_FACTORS) & (sc.trunc(c) == c)
    multiplied = _varying_whole_power(x, y, select(whole, c, 0))
    general = _power_by_long_logarithm if x.dtype == dt.float64 else _power_by_logarithm
    result = chosen(whole, multiplied, in_double(general, z, w))
    return chosen((c == 0) & (d == 0), _one(x.dtype), _at_zero(x, y, c > 0, result))
