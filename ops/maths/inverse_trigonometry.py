"""`asin`, `acos`, `atan`, `atan2` and `angle`."""

import math
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, literal, select
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, imag, real
from minigraph.ops.elementwise import binary, each_to_inexact, float_function, unary, widening
from minigraph.ops.maths.float_bits import PI, flip_sign, pieces
from minigraph.ops.maths.roots import direction, hypot

# In z = s**2, on 0 <= s <= 1/2: (asin(s)/s - 1) / z.
_ASIN = {
    dt.float32: (0.038085025, 0.026554542, 0.04500138, 0.07498855, 0.16666673),
    dt.float64: (
        *(0.028757851367421566, -0.014851887071247204, 0.01740087944269402),
        *(0.005457506718640358, 0.01032281435018578, 0.011479177415184906),
        *(0.013971212973552933, 0.017352392720869973, 0.02237217294214989),
        *(0.030381944138531247, 0.04464285714635543),
        *(0.07499999999998433, 0.16666666666666669),
    ),
}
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


def _add_quarters(quarters: Expr, angle: Expr) -> Expr:
    """`quarters * pi/2 + angle`."""
    high, low = pieces(PI / 2, angle.dtype)
    return fma(quarters, high, fma(quarters, low, angle))


def _reduced_asin(size: Expr) -> tuple[Expr, Expr]:
    """Whether the size is above 1/2; and there its `acos`, elsewhere its `asin`."""
    steep = size > 0.5
    z = select(steep, fma(size, -0.5, 0.5), size * size)
    s = select(steep, 2 * sc.sqrt(z), size)
    return steep, fma(s * z, sc.polynomial(z, _ASIN[size.dtype]), s)


def _asin(x: Expr) -> Expr:
    steep, angle = _reduced_asin(abs(x))
    return flip_sign(select(steep, _add_quarters(literal(1, x.dtype), -angle), angle), x.bits)


def _acos(x: Expr) -> Expr:
    steep, angle = _reduced_asin(abs(x))
    quarters = select(steep, 1 - sc.copysign(1, x), 1)
    return _add_quarters(quarters, flip_sign(select(steep, angle, -angle), x.bits))


def _small_atan(t: Expr) -> Expr:
    z = t * t
    return fma(t * z, sc.polynomial(z, _ATAN[t.dtype]), t)


def _atan(x: Expr) -> Expr:
    size = abs(x)
    steep = size > 1
    angle = _small_atan(select(steep, -1 / size, size))
    return flip_sign(select(steep, _add_quarters(literal(1, x.dtype), angle), angle), x.bits)


def atan2_formula(y: Expr, x: Expr) -> Expr:
    across, up = abs(x), abs(y)
    steep, left = up > across, sc.signbit(x)
    small, large = select(steep, across, up), select(steep, up, across)
    # Equal sizes cover 0/0 and inf/inf.
    t = select(up == across, (up > 0).to(x.dtype), small / large)
    octant = _small_atan(t)
    quarters = select(steep, 1, select(left, literal(2, x.dtype), 0))
    return sc.copysign(_add_quarters(quarters, select(steep ^ left, -octant, octant)), y)


def _one_minus_square(x: Tensor) -> Tensor:
    """The product keeps its digits next to ±1, but its derivative loses them next to 0."""
    return where(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x))


def over_one_minus_square(g: Tensor, x: Tensor) -> Tensor:
    return g / (1 - x) / (1 + x) if x.dtype.kind == "c" else g / _one_minus_square(x)


def root_of_one_minus_square(x: Tensor) -> Tensor:
    return sqrt(1 - x) * sqrt(1 + x) if x.dtype.kind == "c" else sqrt(_one_minus_square(x))


def _atan_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return over_one_minus_square(g, conjugate(x * 1j))
    length = hypot(x, 1)
    return g / length / length


def atan2_rule(g: Tensor, y: Tensor, up: Tensor, across: Tensor) -> tuple[Tensor, Tensor]:
    """No square is formed, which could overflow or underflow. The origin gives 0."""
    length = hypot(up, across)
    sine, cosine = direction(up, across, length)
    length = where(length == 0, math.inf, length)
    return g * cosine / length, -g * sine / length


asin = float_function(
    "asin",
    "The inverse sine, from -π/2 to π/2.",
    np.arcsin,
    _asin,
    cost=8,
    domain=(-1, 1),
    grad=lambda g, y, x: g / conjugate(root_of_one_minus_square(x)),
)
acos = float_function(
    "acos",
    "The inverse cosine, from 0 to π.",
    np.arccos,
    _acos,
    cost=8,
    domain=(-1, 1),
    grad=lambda g, y, x: -g / conjugate(root_of_one_minus_square(x)),
)
atan = float_function(
    "atan", "The inverse tangent, from -π/2 to π/2.", np.arctan, _atan, cost=8, grad=_atan_rule
)
atan2 = binary(
    "atan2",
    "The angle of the point with the coordinates x = `x2` and y = `x1`, from -π to π.",
    np.arctan2,
    atan2_formula,
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    ulps=4,
    cost=15,
    grad=atan2_rule,
)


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


def _angle_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor | None:
    if x.dtype.kind != "c":
        return None
    up, across = atan2_rule(g, y, imag(x), real(x))
    return across + up * 1j


angle = unary(
    "angle",
    "The phase in radians. A real gives π below 0, NaN for NaN, and otherwise 0, even for -0.0. "
    "bool and integers give float64.",
    widening(_angle_kernel),
    _angle_formula,
    infer_dtype=_angle_dtype,
    ulps=4,
    cost=3,
    grad=_angle_rule,
)
method(angle)
