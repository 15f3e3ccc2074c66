"""`hypot` and `cbrt`."""

import math

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, literal, select
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import sign
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import binary, each_to_inexact, float_function
from minigraph.ops.maths.float_bits import exponent_bias, flip_sign, fraction_bits

# Either way, these bring a number whose square is out of range to where it is normal.
_RESCALE = {dt.float32: 2.0**100, dt.float64: 2.0**600}
# Below this size, the residual of a cube root may be subnormal.
_SMALL = 2.0**-90


def _hypot(a: Expr, b: Expr) -> Expr:
    square, factor = fma(a, a, b * b), _RESCALE[a.dtype]
    scale = select(square < 1, literal(factor, a.dtype), 1 / factor)
    x, y = a * scale, b * scale
    infinite = (abs(a) == math.inf) | (abs(b) == math.inf)  # even beside NaN
    careful = select(infinite, math.inf, sc.sqrt(fma(x, x, y * y)) / scale)
    normal = (square >= float(np.finfo(a.dtype).tiny)) & (square < math.inf)
    return sc.seldom(~normal, careful, sc.sqrt(square))


def _rough_inverse_cbrt(size: Expr) -> Expr:
    """Within 4%. A float's bits grow as its logarithm does, so their top 32 are divided by -3."""
    dtype, dropped = size.dtype, 8 * size.dtype.itemsize - 32
    # The 0.05 centres the error of taking the fraction for its logarithm.
    one = (exponent_bias(dtype) - 0.05) * 2.0 ** (fraction_bits(dtype) - dropped)
    top = (size.bits >> dropped).to(dt.int32).to(dt.float32)
    return (fma(top, -1 / 3, one * 4 / 3).to(dt.int32).to(size.bits.dtype) << dropped).view(dtype)


def _normal_cbrt(size: Expr) -> Expr:
    inverse = _rough_inverse_cbrt(size)
    for _ in range(1 if size.dtype == dt.float32 else 2):
        # The series of (1 - miss)**(-1/3) gives four times as many digits.
        miss = fma(-size * inverse, inverse * inverse, 1)
        inverse = fma(inverse * miss, sc.polynomial(miss, (14 / 81, 2 / 9, 1 / 3)), inverse)
    square = inverse * inverse
    root = size * square
    # A last step of Newton's makes the roots of exact cubes exact.
    return fma(fma(-root * root, root, size), square * (1 / 3), root)


def _cbrt(x: Expr) -> Expr:
    size = abs(x)
    small = size < _SMALL
    careful = select(small & (size > 0), _normal_cbrt(size * 2.0**120) * 2.0**-40, size)
    return flip_sign(sc.seldom(small | (size == math.inf), careful, _normal_cbrt(size)), x.bits)


def direction(a: Tensor, b: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """`(a, b) / length`: 0 at the origin, and right where the length is infinite or overflowed."""
    origin, huge = length == 0, length == math.inf
    infinite = (abs(a) == math.inf) | (abs(b) == math.inf)

    def in_range(x: Tensor) -> Tensor:
        limit = where(abs(x) == math.inf, sign(x), 0)
        return where(origin, 1, where(infinite, limit, where(huge, x * 0.5, x)))

    a, b = in_range(a), in_range(b)
    length = hypot(a, b)
    return where(origin, 0, a / length), where(origin, 0, b / length)


hypot = binary(
    "hypot",
    "`sqrt(x1**2 + x2**2)`, without overflow or underflow on the way.",
    np.hypot,
    _hypot,
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    ulps=4,
    cost=4,
    grad=lambda g, y, a, b: [g * each for each in direction(a, b, y)],
)
cbrt = float_function(
    "cbrt",
    "The real cube root.",
    np.cbrt,
    _cbrt,
    dtypes=dt.ORDERED,
    cost=12,
    grad=lambda g, y, x: g / (3 * y * y),
)
