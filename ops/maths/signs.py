"""`sign`, `signbit` and `copysign`."""

import math
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, select
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import real_only
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import binary, bool_dtype, conjugate, to_inexact, unary, widening
from minigraph.ops.maths.promotion import each_to_inexact


def _sign_kernel(x: dt.Array) -> Any:
    if x.dtype.kind != "c":
        return np.sign(x)
    # Scaled by a power of two, so that the modulus neither overflows nor is subnormal.
    exponent = -np.frexp(np.maximum(np.abs(x.real), np.abs(x.imag)))[1]
    scaled = np.empty_like(x)
    scaled.real, scaled.imag = np.ldexp(x.real, exponent), np.ldexp(x.imag, exponent)
    return np.where(np.isnan(x), complex(math.nan, math.nan), np.sign(scaled))


def _sign_formula(x: Expr) -> Expr:
    if x.is_float:
        return select(x == x, (x > 0).to(x.dtype) - (x < 0).to(x.dtype), x)
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def _sign_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor | None:
    if x.dtype.kind != "c":
        return None
    # Only the part of the cotangent along the unit circle counts.
    along = FUNCTIONS["imag"](g * conjugate(y))
    return along / where(x == 0, math.inf, abs(x)) * (y * 1j)


sign = unary(
    "sign",
    "-1, 0 or 1, and NaN for NaN. A complex number gives `x / abs(x)`, or 0.",
    widening(_sign_kernel),
    real_only(_sign_formula),
    dtypes=dt.NUMERIC,
    grad=_sign_rule,
)
signbit = unary(
    "signbit",
    "Whether the sign bit is set, as it is in -0.0.",
    np.signbit,
    sc.signbit,
    promote=to_inexact,
    dtypes=dt.ORDERED,
    infer_dtype=bool_dtype,
)
copysign = binary(
    "copysign",
    "The size of `x1` with the sign of `x2`.",
    np.copysign,
    sc.copysign,
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    grad=lambda g, y, a, b: (g * (sign(a) * sign(y)), None),
)
