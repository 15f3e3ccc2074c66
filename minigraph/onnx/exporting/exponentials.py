"""Exponentials, logarithms, hyperbolic functions and `erf`.

ONNX Runtime has several of ONNX's functions for float32 alone. For float64 they are written out.
"""

import math

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import direct, double, exports, in_float32_or, raw, to

exports("exp")(direct("Exp"))
exports("tanh")(direct("Tanh"))
exports("exp2")(lambda x: raw("Pow", to(2, x.dtype), x))


@exports("expm1", via=double)
def _expm1(x: Tensor) -> Tensor:
    # Kahan's trick: the rounding error of exp(x) is in both terms of the quotient, and cancels.
    power = mg.exp(x)
    near = mg.where(power == 1, x, (power - 1) * (x / mg.log(power)))
    return mg.where(abs(x) < 1, near, power - 1)


@exports("sigmoid")
def _sigmoid(x: Tensor) -> Tensor:
    """ONNX Runtime's own loses the digits of small results."""
    small = mg.exp(-abs(x))
    return mg.maximum(small, x >= 0) / (1 + small)


@exports("sech_squared")
def _sech_squared(x: Tensor) -> Tensor:
    root = mg.exp(-abs(x))
    return mg.square(2 * root / (1 + root * root))


def _log1p(x: Tensor) -> Tensor:
    whole = 1 + x
    lost = (x - (whole - 1)) / whole
    return mg.where(whole == 1, x, mg.log(whole) + mg.where(mg.isfinite(lost), lost, 0))


@exports("log", via=None)
def _log(x: Tensor, *, base: float | None, scale: float, shift: float, dtype: None) -> Tensor:
    snaps = base in (2, 10) and x.dtype == dt.float64
    plain = dt.within(x.dtype, dt.FLOAT) and base is None and scale == 1 and shift in (0, 1)
    x = to(x, dt.widened(x.dtype) if plain else dt.float64)
    x = x if scale == 1 else x * scale
    argument = x + shift if shift else x
    result = _log1p(x) if shift == 1 else raw("Log", argument)
    result = result if base is None else result / math.log(base)
    if not snaps:
        return result
    whole = mg.round(result)
    exact = (base**whole == argument) & (abs(result - whole) < 1e-12) & (whole != 0)
    return mg.where(exact, whole, result)


@exports("logaddexp", via=double)
def _logaddexp(a: Tensor, b: Tensor) -> Tensor:
    gap = mg.where(a == b, 0, abs(a - b))  # equal infinities have no difference
    return mg.maximum(a, b) + mg.log1p(mg.exp(-gap))


def _unless_large(size: Tensor, usual: Tensor) -> Tensor:
    """Far from 0, sinh and cosh are half of exp, which overflows before they do."""
    root = mg.exp(size / 2)
    return mg.where(size > 700, root / 2 * root, usual)


@in_float32_or("sinh")
def _sinh(x: Tensor) -> Tensor:
    excess = mg.expm1(abs(x))
    return mg.copysign(_unless_large(abs(x), (excess + excess / (excess + 1)) / 2), x)


@in_float32_or("cosh")
def _cosh(x: Tensor) -> Tensor:
    power = mg.exp(abs(x))
    return _unless_large(abs(x), (power + 1 / power) / 2)


def _log_of_root_sum(size: Tensor, excess: Tensor) -> Tensor:
    return mg.where(size > 2.0**60, mg.log(size) + math.log(2), mg.log1p(excess))


@in_float32_or("asinh")
def _asinh(x: Tensor) -> Tensor:
    return mg.copysign(_log_of_root_sum(abs(x), abs(x) + x * x / (1 + mg.sqrt(x * x + 1))), x)


@in_float32_or("acosh")
def _acosh(x: Tensor) -> Tensor:
    return _log_of_root_sum(x, x - 1 + mg.sqrt(x - 1) * mg.sqrt(x + 1))


@in_float32_or("atanh")
def _atanh(x: Tensor) -> Tensor:
    return mg.copysign(mg.log1p(2 * abs(x) / (1 - abs(x))) / 2, x)


# Its kernel is NumPy code on polynomials, which traces as any other does.
in_float32_or("erf")(mg.get_op("erf").kernel)
