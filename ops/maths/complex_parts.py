"""The parts of complex numbers: `real`, `imag`, `conj` and `angle`."""

import math
from typing import Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core import scalar as sc
from minigraph.core.scalar import Expr, fma, literal, select
from minigraph.core.spec import Spec
from minigraph.core.tensor import method
from minigraph.ops.elementwise import real_dtype, unary, widening
from minigraph.ops.maths.float_bits import PI, pieces

# In z = t**2, on 0 <= t <= 1: (atan(t)/t - 1) / z.
_ATAN = {
    dt.float32: (
        *(-0.0023869972, 0.013507771, -0.03587154, 0.06250169, -0.0865688),
        *(0.110337645, -0.14278568, 0.1999974, -0.3333333),
    ),
    dt.float64: (
        *(-1.1832505417555692e-05, 0.0001368724853148122, -0.0007518472526973822),
        *(0.002622977891906089, -0.006575683344151699, 0.012756172907694298),
        *(-0.020238706986393514, 0.027567942297344678, -0.033750132001619734),
        *(0.03872640214042632, -0.04308119655330471, 0.04752086773576656),
        *(-0.05261265735709454, 0.05882074956371294, -0.06666636435777692),
        *(0.07692305354678655, -0.09090908969557403, 0.11111111107234799),
        *(-0.14285714285648404, 0.19999999999999554, -0.3333333333333333),
    ),
}


def atan2_formula(y: Expr, x: Expr) -> Expr:
    across, up = abs(x), abs(y)
    steep, left = up > across, sc.signbit(x)
    small, large = select(steep, across, up), select(steep, up, across)
    # Equal sizes cover 0/0 and inf/inf.
    t = select(up == across, (up > 0).to(x.dtype), small / large)
    z = t * t
    octant = fma(t * z, sc.polynomial(z, _ATAN[x.dtype]), t)
    quarters = select(steep, 1, select(left, literal(2, x.dtype), 0))
    high, low = pieces(PI / 2, x.dtype)
    turned = fma(quarters, high, fma(quarters, low, select(steep ^ left, -octant, octant)))
    return sc.copysign(turned, y)


def _angle_dtype(x: Spec) -> dt.DType:
    return dt.real_part(x.dtype) if dt.within(x.dtype, dt.INEXACT) else dt.float64


def _angle_formula(x: Expr) -> Expr:
    if x.dtype.kind == "c":
        return atan2_formula(x.imag, x.real)
    x = x if x.is_float else x.to(dt.float64)
    return select(x < 0, math.pi, select(x == x, 0, x))


def _angle_kernel(x: dt.Array) -> Any:
    if x.dtype.kind == "c":
        return np.arctan2(x.imag, x.real)
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    return np.where(x != x, x, (x < 0) * x.dtype.type(np.pi))


angle = unary(
    "angle",
    "The phase in radians. A real gives π below 0, NaN for NaN, and otherwise 0, even for -0.0. "
    "bool and integers give float64.",
    widening(_angle_kernel),
    _angle_formula,
    infer_dtype=_angle_dtype,
    ulps=4,
    cost=3,
)
method(angle)

real = unary(
    "real",
    "The real part, as a new array.",
    lambda x: x.real.copy("K"),
    lambda x: x.real if x.dtype.kind == "c" else x,
    infer_dtype=real_dtype,
)
imag = unary(
    "imag",
    "The imaginary part, as a new array. That of a real is 0.",
    lambda x: x.imag.copy("K") if x.dtype.kind == "c" else np.zeros_like(x),
    lambda x: x.imag if x.dtype.kind == "c" else literal(0, x.dtype),
    infer_dtype=real_dtype,
)
conj = unary(
    "conj",
    "The complex conjugate.",
    lambda x: np.conj(x) if x.dtype.kind == "c" else x.copy("K"),
    lambda x: sc.make_complex(x.real, -x.imag) if x.dtype.kind == "c" else x,
)
method(conj)
