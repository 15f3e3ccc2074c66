"""`exp` and `tanh`."""

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core import scalar as sc
from minigraph.core.scalar import Expr, fma
from minigraph.ops.arithmetic import real_only
from minigraph.ops.elementwise import to_inexact, unary
from minigraph.ops.maths.float_bits import (
    LN2,
    flip_sign,
    fraction_bits,
    nearest_multiple,
    power_of_two,
    subtract_multiple,
)

# (exp(r) - 1 - r) / r**2 on |r| <= 1.001 * ln(2) / 2.
_EXP = {
    dt.float32: (0.0001989108, 0.0013933731, 0.0083333105, 0.041666463, 0.16666667, 0.5),
    dt.float64: (
        *(2.09147553258932e-09, 2.5105312729622103e-08, 2.755727347871858e-07),
        *(2.755725517000089e-06, 2.480158732567746e-05, 0.0001984126987500228),
        *(0.0013888888888883711, 0.008333333333326084, 0.04166666666666667),
        *(0.1666666666666667, 0.5),
    ),
}
# Beyond these sizes, exp is 0 or infinite, and tanh rounds to 1.
_EXP_LIMIT = {dt.float32: 105.0, dt.float64: 746.0}
_TANH_LIMIT = {dt.float32: 10.0, dt.float64: 20.0}


def reduce_exp(x: Expr, low: Expr | None = None) -> tuple[Expr, Expr]:
    """The integer k, as low bits, and the float p, with `exp(x + low) = 2**k * (1 + p)`."""
    count, bits = nearest_multiple(x, float(1 / LN2))
    r = subtract_multiple(x, count, LN2, 2)
    if low is not None:
        r += low
    return bits, fma(r * r, sc.polynomial(r, _EXP[x.dtype]), r)


def exp_formula(x: Expr, low: Expr | None = None) -> Expr:
    limit = _EXP_LIMIT[x.dtype]
    exponent, p = reduce_exp(sc.at_least(sc.at_most(x, limit), -limit), low)
    # 2**k may be out of range where the result is not, so it is applied in two halves.
    half = exponent >> 1
    first = power_of_two(half, x.dtype)
    return fma(p, first, first) * power_of_two(exponent - half, x.dtype)


def _tanh(x: Expr) -> Expr:
    """(e - 1) / (e + 1), for e = exp(2|x|) = 2**k * (1 + 2p). The 2s are folded into constants."""
    size = sc.at_most(abs(x), _TANH_LIMIT[x.dtype])
    count, exponent = nearest_multiple(size, float(2 / LN2))
    # One float of ln 2 is enough: its error grows with k, but matters ever less to the result.
    r = subtract_multiple(size, count, LN2 / 2, 1)
    series = [c * 2 ** (power + 1) for power, c in enumerate(reversed(_EXP[x.dtype]))][::-1]
    p = fma(r * r, sc.polynomial(r, series), r)
    half_step = (sc.literal(0.5, x.dtype).bits - (exponent << fraction_bits(x.dtype))).view(x.dtype)
    return flip_sign((p + (0.5 - half_step)) / (p + (0.5 + half_step)), x.bits)


exp = unary(
    "exp", "e to the power x.", np.exp, real_only(exp_formula), promote=to_inexact, ulps=4, cost=1.5
)
tanh = unary(
    "tanh", "The hyperbolic tangent.", np.tanh, real_only(_tanh), promote=to_inexact, ulps=4, cost=3
)
