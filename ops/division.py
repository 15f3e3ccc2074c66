"""Floor division and its remainder, with Python's signs and without the processor's traps."""

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, select
from minigraph.ops.elementwise import binary, no_gradient, to_number, widening


def truncated_remainder(a: Expr, b: Expr) -> Expr:
    """C's `fmod`, which is exact."""
    size, divisor = abs(a), abs(b)
    whole = sc.trunc(size / divisor)
    # While the quotient is an exact integer, it is right or one too large.
    rest = sc.fma(-whole, divisor, size)
    rest = select(rest < 0, rest + divisor, rest)
    usual = (whole < 2.0 ** np.finfo(a.dtype).nmant) & (divisor < np.inf)
    return sc.rarely(~usual, "fmod", [a, b], sc.copysign(rest, a))


def _float_divmod(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    rest = truncated_remainder(a, b)
    wraps = (rest != 0) & ((rest < 0) ^ (b < 0))
    nearly = (a - rest) / b
    nearly = select(wraps, nearly - 1, nearly)
    whole = sc.floor(nearly)
    whole = select(nearly - whole > 0.5, whole + 1, whole)
    quotient = select(b == 0, a / b, select(nearly == 0, sc.copysign(0, a / b), whole))
    return quotient, select(rest == 0, sc.copysign(0, b), select(wraps, rest + b, rest))


def _integer_divmod(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    signed = a.dtype.kind == "i"
    divisor = select((b == 0) | (b == -1) if signed else b == 0, 1, b)
    if a.dtype.itemsize < 8:
        # Vector units divide floats but not integers, and this quotient truncates rightly.
        exact = dt.float32 if a.dtype.itemsize < 4 else dt.float64
        quotient = (a.to(exact) / divisor.to(exact)).to(a.dtype)
    else:
        quotient = a / divisor
    rest = a - quotient * divisor
    if signed:
        wraps = (rest != 0) & ((rest ^ b) < 0)
        quotient = select(b == -1, -a, select(wraps, quotient - 1, quotient))
        rest = select(wraps, rest + b, rest)
    return select(b == 0, 0, quotient), rest


def _divmod(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    return _float_divmod(a, b) if a.is_float else _integer_divmod(a, b)


floor_divide = binary(
    "floor_divide",
    "The quotient, rounded down. An integer divided by 0 gives 0.",
    widening(np.floor_divide),
    lambda a, b: _divmod(a, b)[0],
    promote=to_number,
    dtypes=dt.ORDERED,
    cost=8,
    grad=no_gradient,
)
remainder = binary(
    "remainder",
    "The remainder, with the divisor's sign. An integer divided by 0 leaves 0.",
    widening(np.remainder),
    lambda a, b: _divmod(a, b)[1],
    promote=to_number,
    dtypes=dt.ORDERED,
    cost=8,
    grad=lambda g, y, a, b: (g, lambda: -g * floor_divide(a, b)),
)
