"""`reciprocal` and `fmod`."""

from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.scalar import Expr, make_complex, select
from minigraph.ops.complex_formulas import inverse
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.division import truncated_remainder
from minigraph.ops.elementwise import binary, to_number, unary, widening
from minigraph.ops.maths.rounding import round
from minigraph.ops.numpy_releases import reciprocal_of_complex_zero_is_infinite


def _reciprocal_kernel(x: dt.Array) -> Any:
    return x * (np.abs(x) == 1) if x.dtype.kind in "iu" else np.reciprocal(x)


def reciprocal_formula(x: Expr) -> Expr:
    if x.dtype.kind == "c":
        real, imag = inverse(x.real, x.imag)
        if reciprocal_of_complex_zero_is_infinite():
            real = select((x.real == 0) & (x.imag == 0), np.inf, real)
        return make_complex(real, imag)
    return 1 / x if x.is_float else select(abs(x) == 1, x, 0)


def _fmod_formula(a: Expr, b: Expr) -> Expr:
    if a.is_float:
        return truncated_remainder(a, b)
    # 0 and -1 could trap, and leave 0, as 1 does.
    return a % select((b == 0) | (abs(b) == 1), 1, b)


reciprocal = unary(
    "reciprocal",
    "`1 / x`. As in NumPy, integers stay integers: all but 1 and -1 give 0.",
    widening(_reciprocal_kernel),
    reciprocal_formula,
    promote=to_number,
    domain=(0.5, 4),
    grad=lambda g, y, x: -g * conjugate(y) * conjugate(y),
)
fmod = binary(
    "fmod",
    "The remainder, with the dividend's sign. An integer divided by 0 leaves 0.",
    widening(np.fmod),
    _fmod_formula,
    promote=to_number,
    dtypes=dt.ORDERED,
    cost=8,
    grad=lambda g, y, a, b: (g, lambda: -g * round((a - y) / b)),
)
