"""Exponentials as scalar expressions."""

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, select
from minigraph.ops.maths.float_bits import LN2, nearest_multiple, power_of_two, subtract_multiple

# (exp(r) - 1 - r) / r**2 on |r| <= 1.001 * ln(2) / 2.
EXP_SERIES = {
    dt.float32: (0.0001989108, 0.0013933731, 0.0083333105, 0.041666463, 0.16666667, 0.5),
    dt.float64: (
        *(2.09147553258932e-09, 2.5105312729622103e-08, 2.755727347871858e-07),
        *(2.755725517000089e-06, 2.480158732567746e-05, 0.0001984126987500228),
        *(0.0013888888888883711, 0.008333333333326084, 0.04166666666666667),
        *(0.1666666666666667, 0.5),
    ),
}
# Beyond these sizes, exp is 0 or infinite.
_EXP_LIMIT = {dt.float32: 105.0, dt.float64: 746.0}
# Below these, expm1 rounds to -1, and above, it overflows.
_EXPM1_RANGE = {dt.float32: (-20.0, 89.0), dt.float64: (-40.0, 710.0)}


def _small_expm1(r: Expr) -> Expr:
    return fma(r * r, sc.polynomial(r, EXP_SERIES[r.dtype]), r)


def reduce_exp(x: Expr, low: Expr | None = None) -> tuple[Expr, Expr]:
    """The integer k, as low bits, and the float p, with `exp(x + low) = 2**k * (1 + p)`."""
    count, bits = nearest_multiple(x, float(1 / LN2))
    r = subtract_multiple(x, count, LN2, 2)
    return bits, _small_expm1(r if low is None else r + low)


def assemble(exponent: Expr, p: Expr) -> Expr:
    """`2**k * (1 + p)`. 2**k may be out of range where that is not, so it comes in two halves."""
    half = exponent >> 1
    first = power_of_two(half, p.dtype)
    return fma(p, first, first) * power_of_two(exponent - half, p.dtype)


def within_exp_limits(x: Expr) -> Expr:
    return sc.at_least(sc.at_most(x, _EXP_LIMIT[x.dtype]), -_EXP_LIMIT[x.dtype])


def exp_formula(x: Expr, low: Expr | None = None) -> Expr:
    return assemble(*reduce_exp(within_exp_limits(x), low))


def exp2_formula(x: Expr) -> Expr:
    limit = _EXP_LIMIT[x.dtype] / float(LN2)
    x = sc.at_least(sc.at_most(x, limit), -limit)
    count, exponent = nearest_multiple(x, 1)
    return assemble(exponent, _small_expm1((x - count) * float(LN2)))


def expm1_formula(x: Expr) -> Expr:
    low, high = _EXPM1_RANGE[x.dtype]
    exponent, p = reduce_exp(sc.at_least(sc.at_most(x, high), low))
    # Half the result is formed, since 2**k may overflow. That would cost a tiny x its last bit.
    half = power_of_two(exponent - 1, x.dtype)
    return select(abs(x) < 2.0**-60, x, 2 * fma(p, half, half - 0.5))
