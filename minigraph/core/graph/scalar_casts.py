"""Casts between any two dtypes, as scalar expressions.

Half types are converted with integer operations: LLVM's own conversions may call a helper that the
process does not have, or flush subnormals.
"""

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import STICKY_BITS
from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.scalar import Expr, at_least, literal, make_complex, select

_UINT16 = np.dtype("uint16")
_EXPONENT_GAP = (127 - 15) << 23  # between the biases of float32 and float16


def convert(x: Expr, dtype: DType) -> Expr:
    """What `arrays.cast` computes."""
    if x.dtype == dtype:
        return x
    x = widen(x)
    if x.dtype.kind == "c":
        if dtype == dt.bool_:
            return (x.real != 0) | (x.imag != 0)
        return make_complex(x.real.to(dt.real_part(dtype)), x.imag.to(dt.real_part(dtype)))
    if dtype.kind == "c":
        return make_complex(x.to(dt.real_part(dtype)), 0)
    if dt.within(dtype, dt.HALF):
        exact = x.dtype == dt.float32 or x.dtype.itemsize < 4
        x = x.to(dt.float32) if exact else _round_to_odd(x.to(dt.float64))
        return _to_float16(x) if dtype == dt.float16 else _to_bfloat16(x).view(dtype)
    return _saturate(x, dtype) if x.is_float and dtype.kind in "iu" else x.to(dtype)


def widen(x: Expr) -> Expr:
    """A half as a float32; anything else as it is."""
    if not dt.within(x.dtype, dt.HALF):
        return x
    bits = x.bits.to(dt.uint32)
    if x.dtype != dt.float16:
        return (bits << 16).view(dt.float32)
    magnitude = (bits & 0x7FFF).view(dt.int32)
    gap = select(magnitude >= 0x7C00, literal(2 * _EXPONENT_GAP, dt.int32), _EXPONENT_GAP)
    normal = ((magnitude << 13) + gap).view(dt.float32)
    unsigned = select(magnitude < 0x400, magnitude.to(dt.float32) * 2.0**-24, normal)
    return (unsigned.bits | ((bits & 0x8000) << 16)).view(dt.float32)


def _to_float16(x: Expr) -> Expr:
    size = abs(x)
    bits = size.bits
    normal = (bits - _EXPONENT_GAP + 0xFFF + ((bits >> 13) & 1)) >> 13
    # Beside 0.5, a float32 has the spacing of float16's subnormals, so the addition rounds.
    subnormal = (size + 0.5).bits - literal(0.5, dt.float32).bits
    finite = select(size < 2.0**-14, subnormal, normal)
    unsigned = select(x != x, 0x7E00, select(size >= 65520.0, 0x7C00, finite))
    return (unsigned | ((x.bits >> 16) & 0x8000)).to(_UINT16).view(dt.float16)


def _to_bfloat16(x: Expr) -> Expr:
    rounded = (x.bits + 0x7FFF + ((x.bits >> 16) & 1)) >> 16
    return select(x != x, (x.bits >> 16) | 0x40, rounded).to(_UINT16)


def _round_to_odd(x: Expr) -> Expr:
    """A float64 as a float32 that rounds to a half as the float64 itself would."""
    carried = x.bits | ((x.bits & STICKY_BITS) + STICKY_BITS)
    return (carried & ~np.uint64(STICKY_BITS)).view(dt.float64).to(dt.float32)


def _saturate(x: Expr, dtype: DType) -> Expr:
    limits = np.iinfo(dtype)
    too_high = x >= float(limits.max + 1)
    safe = select(too_high | (x != x), 0, at_least(x, float(limits.min)))
    return select(too_high, limits.max, safe.to(dtype))
