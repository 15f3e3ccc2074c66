"""Logical and bitwise operations."""

import operator

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.scalar import Expr, select
from minigraph.ops.elementwise import binary, to_number, unary

_BITS = dt.BOOL + dt.INTEGER


def _to_truth(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.bool_] * len(kinds)


logical_and = binary("logical_and", "Both.", np.logical_and, operator.and_, promote=_to_truth)
logical_or = binary("logical_or", "Either.", np.logical_or, operator.or_, promote=_to_truth)
logical_xor = binary("logical_xor", "Just one.", np.logical_xor, operator.xor, promote=_to_truth)
logical_not = unary("logical_not", "Not.", np.logical_not, operator.invert, promote=_to_truth)

bitwise_and = binary("bitwise_and", "`x1 & x2`.", np.bitwise_and, operator.and_, dtypes=_BITS)
bitwise_or = binary("bitwise_or", "`x1 | x2`.", np.bitwise_or, operator.or_, dtypes=_BITS)
bitwise_xor = binary("bitwise_xor", "`x1 ^ x2`.", np.bitwise_xor, operator.xor, dtypes=_BITS)
bitwise_invert = unary("bitwise_invert", "`~x`.", np.invert, operator.invert, dtypes=_BITS)


def _shift(x: Expr, count: Expr, *, left: bool) -> Expr:
    """LLVM leaves a shift by the width or more undefined. NumPy shifts every bit out."""
    last = 8 * x.dtype.itemsize - 1
    too_far = count.bits > last
    count = select(too_far, last, count)
    shifted: Expr = x << count if left else x >> count
    return shifted if x.dtype.kind == "i" and not left else select(too_far, 0, shifted)


bitwise_left_shift = binary(
    "bitwise_left_shift",
    "`x1 << x2`. A count that is negative, or the width or more, gives 0.",
    np.left_shift,
    lambda x, count: _shift(x, count, left=True),
    promote=to_number,
    dtypes=_BITS,
)
bitwise_right_shift = binary(
    "bitwise_right_shift",
    "`x1 >> x2`. A count that is negative, or the width or more, gives 0, or -1 if `x1 < 0`.",
    np.right_shift,
    lambda x, count: _shift(x, count, left=False),
    promote=to_number,
    dtypes=_BITS,
)
