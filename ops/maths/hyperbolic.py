"""The hyperbolic functions and their inverses."""

import math
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.scalar import Expr, fma, select
from minigraph.core.runtime.kernels import ufunc_on
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.complex_parts import chain_rule, conjugate
from minigraph.ops.elementwise import Unary, elementwise, float_function, real_only, widening
from minigraph.ops.maths import exp_formulas, float_bits
from minigraph.ops.maths.exp_formulas import EXP_SERIES, exp_formula, reduce_exp
from minigraph.ops.maths.float_bits import LN2, flip_sign, fraction_bits, power_of_two
from minigraph.ops.maths.inverse_trigonometry import over_one_minus_square, root_of_one_minus_square
from minigraph.ops.maths.log_formulas import logarithm
from minigraph.ops.maths.roots import hypot

# Beyond these sizes, tanh rounds to 1.
_TANH_LIMIT = {dt.float32: 10.0, dt.float64: 20.0}
# Up to these, half of exp(x) and of exp(-x) are normal numbers.
_NORMAL_LIMIT = {dt.float32: 86.0, dt.float64: 707.0}
# Up to here, a square does not overflow. Beyond, asinh and acosh are both log(2x).
_SQUARE_LIMIT = 2.0**60


def _sinh_and_cosh(size: Expr) -> tuple[Expr, Expr]:
    """From the addition theorems, for `size = k * ln 2 + r`. That takes no division."""
    dtype, series = size.dtype, EXP_SERIES[size.dtype]
    count, exponent = float_bits.nearest_multiple(size, float(1 / LN2))
    r = float_bits.subtract_multiple(size, count, LN2, 2)
    z = r * r
    # The odd and the even terms of exp(r) - 1.
    odd = fma(r * z, sc.polynomial(z, series[-2::-2][::-1]), r)
    even = z * sc.polynomial(z, series[::-2][::-1])
    up, down = power_of_two(exponent - 1, dtype), power_of_two(~exponent, dtype)
    sinh_k, cosh_k = up - down, up + down

    large = size > _NORMAL_LIMIT[dtype]
    large_exponent, p = reduce_exp(exp_formulas.within_exp_limits(size))
    half_exp = exp_formulas.assemble(large_exponent - 1, p)
    return (
        sc.seldom(large, half_exp, fma(sinh_k, even, fma(cosh_k, odd, sinh_k))),
        sc.seldom(large, half_exp, fma(sinh_k, odd, cosh_k * even) + cosh_k),
    )


def _sinh(x: Expr) -> Expr:
    return flip_sign(_sinh_and_cosh(abs(x))[0], x.bits)


def _cosh(x: Expr) -> Expr:
    return _sinh_and_cosh(abs(x))[1]


def _tanh(x: Expr) -> Expr:
    """(e - 1) / (e + 1), for e = exp(2|x|) = 2**k * (1 + 2p). The 2s are folded into constants."""
    size = sc.at_most(abs(x), _TANH_LIMIT[x.dtype])
    count, exponent = float_bits.nearest_multiple(size, float(2 / LN2))
    # One float of ln 2 is enough: its error grows with k, but matters ever less to the result.
    r = float_bits.subtract_multiple(size, count, LN2 / 2, 1)
    series = [c * 2 ** (power + 1) for power, c in enumerate(reversed(EXP_SERIES[x.dtype]))][::-1]
    p = fma(r * r, sc.polynomial(r, series), r)
    half_step = (sc.literal(0.5, x.dtype).bits - (exponent << fraction_bits(x.dtype))).view(x.dtype)
    return flip_sign((p + (0.5 - half_step)) / (p + (0.5 + half_step)), x.bits)


def _tanh_kernel(x: dt.Array) -> Any:
    result = np.asarray(np.tanh(x))
    if x.dtype.kind == "c":
        # At a real part of ±inf, the Array API keeps the imaginary part's sign, and C99 does not.
        np.copysign(0, x.imag, out=result.imag, where=np.isinf(x.real))
    return result


def _log_of_root_sum(size: Expr, excess: Expr) -> Expr:
    """`log(1 + excess)`, where `1 + excess` is `size + sqrt(size**2 ± 1)`."""
    usual = logarithm(excess, size.dtype, plus_one=True)
    return sc.seldom(size > _SQUARE_LIMIT, logarithm(size, size.dtype) + float(LN2), usual)


def _asinh(x: Expr) -> Expr:
    size = abs(x)
    excess = fma(size, size / (1 + sc.sqrt(fma(size, size, 1))), size)
    return flip_sign(_log_of_root_sum(size, excess), x.bits)


def _acosh(x: Expr) -> Expr:
    above = select(x < 1, math.nan, x - 1)
    return _log_of_root_sum(x, above + sc.sqrt(fma(above, above, above + above)))


def _atanh(x: Expr) -> Expr:
    size = abs(x)
    return flip_sign(0.5 * logarithm((size + size) / (1 - size), x.dtype, plus_one=True), x.bits)


def _sech_squared_kernel(x: dt.Array) -> Any:
    if x.dtype.kind != "c":
        return np.square(1 / np.cosh(x))
    return np.where(np.isinf(size := np.cosh(x)), 0, np.square(1 / size))


def _sech_squared_formula(x: Expr) -> Expr:
    small = exp_formula(-2 * abs(x))
    return 4 * small / fma(small, small + 2, 1)


SECH_SQUARED = elementwise(
    "sech_squared",
    doc="The derivative of `tanh`. Unlike `1 - tanh(x)**2`, it keeps its digits far from 0.",
    dtypes=dt.INEXACT,
    kernel=widening(_sech_squared_kernel),
    lowering=AsFormula(real_only(_sech_squared_formula)),
    grad=chain_rule(lambda x, y: -2 * y * tanh(x)),
    ulps=8,
    cost=8,
)


def sech_squared(x: Tensor) -> Tensor:
    return apply(SECH_SQUARED, x)


def _asinh_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g / conjugate(root_of_one_minus_square(x * 1j) if x.dtype.kind == "c" else hypot(x, 1))


sinh = float_function(
    "sinh", "The hyperbolic sine.", np.sinh, _sinh, cost=10, grad=chain_rule(lambda x, y: cosh(x))
)
cosh: Unary = float_function(
    "cosh", "The hyperbolic cosine.", np.cosh, _cosh, cost=8, grad=chain_rule(lambda x, y: sinh(x))
)
tanh: Unary = float_function(
    "tanh",
    "The hyperbolic tangent.",
    ufunc_on(dt.FLOAT, np.tanh, _tanh_kernel),
    _tanh,
    cost=3,
    grad=chain_rule(lambda x, y: sech_squared(x)),
)
asinh = float_function(
    "asinh", "The inverse of `sinh`.", np.arcsinh, _asinh, cost=12, grad=_asinh_rule
)
acosh = float_function(
    "acosh",
    "The inverse of `cosh`.",
    np.arccosh,
    _acosh,
    cost=12,
    domain=(1, 9),
    grad=lambda g, y, x: g / conjugate(sqrt(x - 1)) / conjugate(sqrt(x + 1)),
)
atanh = float_function(
    "atanh",
    "The inverse of `tanh`.",
    np.arctanh,
    _atanh,
    cost=12,
    domain=(-1, 1),
    grad=lambda g, y, x: over_one_minus_square(g, conjugate(x)),
)
