"""`sin`, `cos`, `tan` and `sinc`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, select
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import minimum
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import chain_rule
from minigraph.ops.elementwise import Unary, float_function, in_place, unary
from minigraph.ops.maths import float_bits, rounding
from minigraph.ops.maths.float_bits import PI, flip_sign, fraction_bits, lowest_to_sign
from minigraph.ops.maths.floating_point import isinf
from minigraph.ops.maths.huge_angles import corrected_formula, corrected_kernel
from minigraph.ops.maths.sinc_derivatives import sinc_rule

# In z = r**2, on |r| <= 1.02 * pi/4: (sin(r)/r - 1) / z, and (cos(r) - 1) / z.
SIN_SERIES = {
    dt.float32: (-0.00019577722, 0.0083327005, -0.16666664),
    dt.float64: (
        *(1.5912461499839467e-10, -2.505105158684691e-08, 2.7557315709635293e-06),
        *(-0.00019841269835985584, 0.008333333333330428, -0.16666666666666663),
    ),
}
COS_SERIES = {
    dt.float32: (2.4450232e-05, -0.0013887483, 0.04166665, -0.5),
    dt.float64: (
        *(-1.136386615384583e-11, 2.0875815217557377e-09, -2.755731510594113e-07),
        *(2.4801587292340917e-05, -0.0013888888888879001, 0.04166666666666663, -0.5),
    ),
}
# On the same interval: (tan(r)/r - 1) / z.
_TAN = {
    dt.float32: (
        *(0.004015879, 0.00088832324, 0.010151837, 0.02156593, 0.05400162),
        *(0.13333197, 0.33333334),
    ),
    dt.float64: (
        *(9.321459061345765e-06, -2.1867039260660775e-05, 4.322574783647049e-05),
        *(-1.8464991894435624e-05, 6.0989459080911776e-05, 8.730168878444274e-05),
        *(0.0002421596976467821, 0.0005893475055497837, 0.0014559414789794116),
        *(0.0035921165283077676, 0.008863236333859608, 0.021869488502444422),
        *(0.05396825396899211, 0.13333333333332698, 0.3333333333333333),
    ),
}
# In z = r**2, on |r| <= 1/2: (sinc(r) - 1) / z.
_SINC = {
    dt.float32: (-0.0022550628, 0.02612806, -0.19075006, 0.81174237, -1.644934),
    dt.float64: (
        *(2.459180384815939e-07, -6.972960555564221e-06, 0.00014842817816693618),
        *(-0.0023460809634923995, 0.026147847813078808, -0.19075182412194128),
        *(0.8117424252833519, -1.6449340668482264),
    ),
}
# Up to here, three floats of pi/2 reduce the argument well. Beyond, it takes up to 1,100 bits of
# pi, and the C library has them.
REDUCTION_LIMIT = {dt.float32: 2.0**17, dt.float64: 2.0**44}


def quarter_turns(size: Expr) -> tuple[Expr, Expr, Expr]:
    """For `size = k * pi/2 + r`: the integer k as low bits, sin(r) and cos(r)."""
    count, bits = float_bits.nearest_multiple(size, float(2 / PI))
    r = float_bits.subtract_multiple(size, count, PI / 2, 3)
    z = r * r
    sine = fma(r * z, sc.polynomial(z, SIN_SERIES[size.dtype]), r)
    return bits, sine, fma(z, sc.polynomial(z, COS_SERIES[size.dtype]), 1)


def _unless_huge(function: str, x: Expr, usual: Expr) -> Expr:
    huge = abs(x) > REDUCTION_LIMIT[x.dtype]
    from_library = Expr("libm", x.dtype, [huge, x], function)
    return sc.seldom(huge, corrected_formula(abs(x), from_library), usual)


def _sin(x: Expr) -> Expr:
    size = abs(x)
    turns, sine, cosine = quarter_turns(size)
    unsigned = select((turns & 1) == 0, sine, cosine)
    usual = flip_sign(unsigned, lowest_to_sign(turns, 1) ^ x.bits)
    return _unless_huge("sin", x, usual)


def _cos(x: Expr) -> Expr:
    size = abs(x)
    turns, sine, cosine = quarter_turns(size)
    usual = flip_sign(select((turns & 1) == 0, cosine, sine), lowest_to_sign(turns + 1, 1))
    return _unless_huge("cos", x, usual)


def _tan(x: Expr) -> Expr:
    size = abs(x)
    count, turns = float_bits.nearest_multiple(size, float(2 / PI))
    r = float_bits.subtract_multiple(size, count, PI / 2, 3)
    z = r * r
    tangent = fma(r * z, sc.polynomial(z, _TAN[x.dtype]), r)
    usual = flip_sign(select((turns & 1) == 0, tangent, -1 / tangent), x.bits)
    return _unless_huge("tan", x, usual)


def _sinc_formula(x: Expr) -> Expr:
    # From here on every float is an integer, and gives 0 as infinity does.
    whole = 2.0 ** fraction_bits(x.dtype)
    size = sc.at_most(abs(x), whole)
    shifted = size + whole
    r = size - (shifted - whole)
    z = r * r
    share = flip_sign(r / size, lowest_to_sign(shifted.bits))
    # Adding 0.0 clears the sign that the zeros at odd integers would have.
    return select(size == 0, 1, fma(share * z, sc.polynomial(z, _SINC[x.dtype]), share) + 0.0)


def _sinc_kernel(x: dt.Array) -> dt.Array:
    if x.dtype == dt.float32:
        return _sinc_by_polynomial(x) if x.ndim else _sinc_by_polynomial(x[None]).reshape(())
    size = np.minimum(np.abs(x.astype(np.float64)), 2.0**52)
    nearest = np.rint(size)
    half = nearest * 0.5
    sign = 1 - 4 * (half - np.floor(half))
    result = np.sin((size - nearest) * sign * np.pi) / (size * np.pi) + 0.0
    return np.where(size == 0, 1.0, result).astype(x.dtype)


def _sinc_by_polynomial(x: dt.Array) -> dt.Array:
    """The formula's method in float32, in place in three arrays, which stay in the cache."""
    whole = 2.0 ** fraction_bits(x.dtype)
    size = np.abs(x)
    size.clip(2.0**-30, whole, out=size)  # anything smaller gives 1 too
    shifted = size + whole
    r = shifted - whole
    np.subtract(size, r, out=r)
    share = np.divide(r, size, out=size)
    odd, bits = shifted.view(np.uint32), share.view(np.uint32)
    odd <<= 31
    bits ^= odd
    z = np.square(r, out=r)
    highest, *lower = _SINC[x.dtype]
    result: dt.Array = np.multiply(z, highest, out=shifted)
    for coefficient in lower:
        result += coefficient
        result *= z
    # At an integer the two terms are zeros of opposite signs, whose sum is 0.0.
    result *= share
    result += share
    return result


sin = float_function(
    "sin", "The sine.", corrected_kernel(np.sin), _sin, cost=2, grad=chain_rule(lambda x, y: cos(x))
)
cos: Unary = float_function(
    "cos",
    "The cosine.",
    corrected_kernel(np.cos),
    _cos,
    cost=2,
    grad=chain_rule(lambda x, y: -sin(x)),
)
tan = float_function(
    "tan",
    "The tangent.",
    corrected_kernel(np.tan),
    _tan,
    cost=9,
    grad=chain_rule(lambda x, y: 1 + y * y),
)


def _numpy_sinc(x: Any) -> Tensor:
    """NumPy's also takes integers and complex numbers, and gives NaN at infinity."""
    x = as_tensor(x)
    x = astype(x, dt.common(x.dtype, float), copy=False)
    if x.dtype.kind == "c":
        return where(x == 0, 1, sin(math.pi * x) / (math.pi * x))
    return where(isinf(x), math.nan, sinc(x))


def _sinc_in_onnx(node: Callable[..., Tensor], x: Tensor) -> Tensor:
    size = minimum(abs(astype(x, dt.float64, copy=False)), 2.0**52)  # from here, all are integers
    count = rounding.round(size)
    sine = node("Sin", (size - count) * math.pi) * (1 - 2 * (count - 2 * rounding.floor(count / 2)))
    return where(size < 2.0**-30, 1, where(size == count, 0, sine / (size * math.pi)))


sinc: Unary = unary(
    "sinc",
    "sin(πx) / (πx). It is 1 at 0, and exactly 0 at other integers and at ±inf.",
    _sinc_kernel,
    _sinc_formula,
    dtypes=dt.FLOAT,
    ulps=4,
    cost=15,
    grad=sinc_rule,
    numpy=("sinc",),
    numpy_function=_numpy_sinc,
    onnx=_sinc_in_onnx,
)
method(sinc)
sinc_ = method(in_place(sinc))
