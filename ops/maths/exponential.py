"""`exp`, `exp2`, `expm1` and `sigmoid`."""

import math
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.scalar import Expr, make_complex, select
from minigraph.ops.complex_formulas import in_double
from minigraph.ops.complex_parts import chain_rule
from minigraph.ops.elementwise import float_function, to_inexact, unary, widening
from minigraph.ops.maths.complex_functions import exponential
from minigraph.ops.maths.exp_formulas import exp2_formula, exp_formula, expm1_formula
from minigraph.ops.maths.hyperbolic import sech_squared


def _expm1_kernel(x: dt.Array) -> Any:
    if x.dtype.kind != "c":
        return np.expm1(x)
    # NumPy's own formula multiplies infinity by 0, and overflows early. Far from the imaginary
    # axis, subtracting 1 loses nothing. Adding 0.0 clears the sign of a real part of -0.0.
    near = (np.abs(x.real) < 40) & np.isfinite(x.imag)
    result = np.where(near, np.expm1(x), np.exp(x) - 1)
    result.real += 0.0
    return result


def _sigmoid_kernel(x: dt.Array) -> Any:
    # NumPy's float32 exp alone would use up most of the tolerance.
    small = np.exp(-np.abs(x), dtype=np.float64)
    return (np.maximum(small, x >= 0) / (1 + small)).astype(x.dtype, copy=False)


def _sigmoid_formula(x: Expr) -> Expr:
    small = exp_formula(-abs(x))
    return select(x >= 0, 1, small) / (1 + small)


exp = unary(
    "exp",
    "e to the power x.",
    np.exp,
    lambda x: exp_formula(x) if x.is_float else make_complex(*in_double(exponential, x)),
    promote=to_inexact,
    ulps=4,
    cost=1.5,
    grad=chain_rule(lambda x, y: y),
)


def _exp2(x: dt.Array) -> Any:
    """With AVX-512, NumPy's float32 routine misses 2 ** 127."""
    return np.exp2(x, dtype=np.float64).astype(x.dtype) if x.dtype == dt.float32 else np.exp2(x)


exp2 = float_function(
    "exp2",
    "2 to the power x. It is exact at whole numbers.",
    _exp2,
    exp2_formula,
    cost=3,
    grad=chain_rule(lambda x, y: y * math.log(2)),
)
expm1 = float_function(
    "expm1",
    "`exp(x) - 1`, with all its digits near 0.",
    _expm1_kernel,
    expm1_formula,
    cost=8,
    grad=chain_rule(lambda x, y: exp(x)),
)
sigmoid = float_function(
    "sigmoid",
    "The logistic function, `1 / (1 + exp(-x))`.",
    widening(_sigmoid_kernel),
    _sigmoid_formula,
    dtypes=dt.ORDERED,
    cost=8,
    grad=chain_rule(lambda x, y: sech_squared(x * 0.5) * 0.25),
)
