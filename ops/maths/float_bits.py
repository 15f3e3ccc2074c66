"""Bit manipulation and extended-precision arithmetic that the maths formulas share.

Polynomials are listed highest power first. Each is `mpmath.chebyfit` of the function and interval
named beside it, at 60 digits, rounded to its dtype.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.scalar import Expr, fma, literal

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068001")


def pieces(number: Fraction, dtype: DType, count: int = 2) -> list[float]:
    """Floats of `dtype` whose sum is ever closer to `number`."""
    parts = []
    for _ in range(count):
        parts.append(float(dtype.type(float(number))))
        number -= Fraction(parts[-1])
    return parts


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its rounding error (Knuth's two-sum), of arrays or expressions."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits each, whose sum is `x`, and whose products are exact."""
    high = (spread := x * (2.0**27 + 1)) - (spread - x)
    return high, x - high


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded float64 product and its error, without a fused multiply-add (Dekker's method)."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def fraction_bits(dtype: DType) -> int:
    return int(np.finfo(dtype).nmant)


def exponent_bias(dtype: DType) -> int:
    return int(np.finfo(dtype).maxexp) - 1


def _rounder(dtype: DType) -> float:
    """Added to a small float, this rounds it and leaves the integer in the sum's lowest bits."""
    return 1.5 * 2.0 ** fraction_bits(dtype)


def nearest_multiple(x: Expr, per_unit: float) -> tuple[Expr, Expr]:
    """`rint(x * per_unit)` as a float, and as bits of which the lowest hold it as an integer."""
    shifted = fma(x, per_unit, _rounder(x.dtype))
    return shifted - _rounder(x.dtype), shifted.bits


def small_integer_as_float(bits: Expr, dtype: DType, offset: int = 0) -> Expr:
    """`bits - offset`, without the conversion from 64 bits that AVX2 lacks."""
    base = 2.0 ** fraction_bits(dtype)
    return (bits | literal(base, dtype).bits).view(dtype) - (base + offset)


def power_of_two(exponent: Expr, dtype: DType) -> Expr:
    """2 to the integer in the lowest bits of `exponent`, which must give a normal number."""
    return ((exponent + exponent_bias(dtype)) << fraction_bits(dtype)).view(dtype)


def subtract_multiple(x: Expr, count: Expr, unit: Fraction, terms: int) -> Expr:
    """`x - count * unit`, with the unit carried to `terms` floats (Cody and Waite's reduction)."""
    for part in pieces(unit, x.dtype, terms):
        x = fma(count, -part, x)
    return x


def flip_sign(x: Expr, bits: Expr) -> Expr:
    """`x`, negated where the highest of `bits` is set."""
    return (x.bits ^ (bits & (1 << (8 * x.dtype.itemsize - 1)))).view(x.dtype)


def lowest_to_sign(bits: Expr, position: int = 0) -> Expr:
    """Move a low bit to where `flip_sign` reads it."""
    return bits << (8 * bits.dtype.itemsize - 1 - position)
