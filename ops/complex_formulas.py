"""Complex quotients and roots as scalar expressions, with NumPy's special values."""

import math
from collections.abc import Callable

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, literal, select

Parts = tuple[Expr, Expr]

RESCALE_BITS = 600


def in_double(formula: Callable[..., Parts], *operands: Expr) -> Parts:
    """`formula` of the operands' parts in float64, rounded to their dtype."""
    parts = [part.to(dt.float64) for z in operands for part in (z.real, z.imag)]
    real, imag = (part.to(dt.real_part(operands[0].dtype)) for part in formula(*parts))
    return real, imag


def chosen(condition: Expr, if_true: Parts, if_false: Parts) -> Parts:
    return select(condition, if_true[0], if_false[0]), select(condition, if_true[1], if_false[1])


def quotient(a: Expr, b: Expr, c: Expr, d: Expr) -> Parts:
    """(a + bi) / (c + di) by Smith's method, rounded where NumPy rounds."""
    flat = abs(c) >= abs(d)
    large, small = chosen(flat, (c, d), (d, c))
    ratio = small / large
    scale = 1 / (large + small * ratio)
    real, imag = chosen(flat, (a + b * ratio, b - a * ratio), (a * ratio + b, b * ratio - a))
    return chosen((c == 0) & (d == 0), (a * math.inf, b * math.inf), (real * scale, imag * scale))


def inverse(x: Expr, y: Expr) -> Parts:
    flat = abs(x) >= abs(y)
    large, small = chosen(flat, (x, y), (y, x))
    ratio = small / large
    divisor = large + small * ratio
    return select(flat, 1, ratio) / divisor, -select(flat, ratio, 1) / divisor


def squarable(x: Expr, y: Expr) -> tuple[Expr, Expr, Expr]:
    """A scale that brings squares into range, and the larger and the smaller size times that."""
    large, small = chosen(abs(x) < abs(y), (abs(y), abs(x)), (abs(x), abs(y)))
    up = select(large < 2.0**-450, literal(2.0**RESCALE_BITS, dt.float64), 1)
    scale = select(large > 2.0**450, 2.0**-RESCALE_BITS, up)
    return scale, large * scale, small * scale


def square_root(x: Expr, y: Expr) -> Parts:
    scale, large, small = squarable(x, y)
    length = sc.sqrt(fma(large, large, small * small))
    square = length * length
    miss = fma(small, small, fma(large, large, -square)) - fma(length, length, -square)
    scaled = sc.sqrt(0.5 * (length + (abs(x) * scale + miss / (length + length))))
    back = select(scale < 1, literal(2.0 ** (RESCALE_BITS // 2), dt.float64), 1)
    major = scaled * select(scale > 1, 2.0 ** -(RESCALE_BITS // 2), back)
    major = select(abs(x) == math.inf, math.inf, select((x == 0) & (y == 0), 0, major))
    minor = select(x == 0, major, abs(y) / (major + major))
    real, imag = chosen(x < 0, (minor, major), (major, minor))
    steep = abs(y) == math.inf
    return select(steep, math.inf, real), sc.copysign(select(steep, math.inf, imag), y)
