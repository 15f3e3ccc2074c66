"""float64 sines, cosines and tangents of huge angles that are almost multiples of pi/2.

glibc reduces a huge angle to within about 2**-93, so a result as small as 1e-18 can be off by
100,000 ULP. Such a result is, but for its sign, the angle's distance from the multiple, and a
tangent next to a pole is one over that. The distance is worked out again here, with all the bits
of pi that it takes.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, literal, select
from minigraph.core.runtime.kernels import ufunc_on
from minigraph.ops.maths.float_bits import pieces

_HUGE = 2.0**26
_SUSPECT = 2.0**-32  # a larger result has all its digits
_BITS = 1280
_CHUNK_BITS = 50


@cache
def _quarter_turn() -> Fraction:
    """pi/2, from the series 1 + 1/3 + (1*2)/(3*5) + ..."""
    total, term, n = 0, 1 << _BITS, 0
    while term:
        total, n = total + term, n + 1
        term = term * n // (2 * n + 1)
    return Fraction(total, 1 << _BITS)


def corrected_kernel(function: np.ufunc) -> Callable[[dt.Array], Any]:
    def kernel(x: dt.Array) -> Any:
        result = np.asarray(function(x))
        if x.dtype == dt.float64 and (huge := np.abs(x) > _HUGE).any():
            size = np.abs(result)
            for i in np.flatnonzero(huge & ((size < _SUSPECT) | (size > 1 / _SUSPECT))):
                turns = Fraction(x.flat[i]) / _quarter_turn()
                distance = (turns - round(turns)) * _quarter_turn()
                corrected = distance if size.flat[i] < 1 else 1 / distance
                result.flat[i] = math.copysign(corrected, result.flat[i])
        return result

    return ufunc_on(("float32",), function, kernel)


def corrected_formula(size: Expr, result: Expr) -> Expr:
    """`result`, the C library's answer for an angle of this size, with all its digits."""
    if size.dtype != dt.float64:
        return result
    pole = abs(result) > 1 / _SUSPECT
    suspect = (size > _HUGE) & ((abs(result) < _SUSPECT) | pole)
    distance = _distance(size)
    return sc.seldom(suspect, sc.copysign(select(pole, 1 / distance, distance), result), result)


def _distance(size: Expr) -> Expr:
    """`size` less the nearest multiple of pi/2, if that is tiny (Payne and Hanek's reduction)."""
    digits = int((1 << _BITS) / _quarter_turn())
    chunks = [
        literal((digits >> shift) % (1 << _CHUNK_BITS), dt.float64)
        for shift in range(_BITS - _CHUNK_BITS, 0, -_CHUNK_BITS)
    ]
    # Leading chunks whose products with the angle are integers add nothing, and are skipped.
    for step in (16, 8, 4, 2, 1):
        skip = size >= 2.0 ** (52 + step * _CHUNK_BITS)
        size = select(skip, size * 2.0 ** (-step * _CHUNK_BITS), size)
        moved = [select(skip, far, near) for near, far in zip(chunks, chunks[step:], strict=False)]
        chunks = moved + chunks[len(moved) :]
    # Each term cancels the sum so far, which therefore stays short enough to be exact.
    total = literal(0, dt.float64)
    for chunk in chunks[:3]:
        size *= 2.0**-_CHUNK_BITS
        high = size * chunk
        total = high - sc.rint(high + total) + total + fma(size, chunk, -high)
        total -= sc.rint(total)
    # Two more products count, both far below 1. The last is too small to be worth a rounding.
    size *= 2.0**-_CHUNK_BITS
    total = fma(size, chunks[3], total)
    last = size * 2.0**-_CHUNK_BITS * chunks[4]
    turn, turn_low = pieces(_quarter_turn(), dt.float64)
    return fma(total, turn, fma(total, turn_low, last * turn))
