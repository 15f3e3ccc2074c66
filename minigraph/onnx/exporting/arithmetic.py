"""Sums, products, quotients, signs, rounding and powers of real numbers, with NumPy's signs."""

import math
from collections.abc import Callable
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.onnx.exporting import rules
from minigraph.onnx.exporting.rules import direct, double, exports, raw, to
from minigraph.ops.maths.quotients import fmod


def _mistaken_for(neutral: float, x: Tensor) -> bool:
    """ONNX Runtime drops `a + x` and `a * x` if `x` is a constant that is 0 or 1 in float32.

    With both signs flipped, the result is the same, and the node stays.
    """
    known = constant_data(x)
    if known is None or known.size != 1 or x.dtype.kind != "f":
        return False
    return bool(known.astype(dt.float32) == neutral) and not (neutral and known == neutral)


@exports("add")
def _add(a: Tensor, b: Tensor) -> Tensor:
    a, b = (b, a) if _mistaken_for(0, b) else (a, b)
    if _mistaken_for(0, a):
        return raw("Sub", a, -b)
    return raw("Or" if a.dtype == dt.bool_ else "Add", a, b)


@exports("subtract")
def _subtract(a: Tensor, b: Tensor) -> Tensor:
    return raw("Sub", -b, -a) if _mistaken_for(0, b) else raw("Sub", a, b)


@exports("multiply")
def _multiply(a: Tensor, b: Tensor) -> Tensor:
    if _mistaken_for(1, a) or _mistaken_for(1, b):
        a, b = -a, -b
    return raw("And" if a.dtype == dt.bool_ else "Mul", a, b)


@exports("divide")
def _divide(a: Tensor, b: Tensor) -> Tensor:
    # ONNX Runtime would turn 1 / b * c into c / b, which rounds differently.
    if (known := constant_data(a)) is not None and (known == 1).all():
        return raw("Reciprocal", b)
    return raw("Div", -a, -b) if _mistaken_for(1, b) else raw("Div", a, b)


exports("sqrt")(direct("Sqrt"))
exports("square", on="all")(lambda x: x * x)
exports("positive", via=None, on="all")(lambda x: x)
exports("conj", via=None)(lambda x: x)
exports("imag", via=None)(lambda x: 0)
exports("negative")(lambda x: 0 - x if x.dtype.kind == "u" else raw("Neg", x))
exports("abs")(lambda x: x if x.dtype.kind in "bu" else raw("Abs", x))


@exports("reciprocal")
def _reciprocal(x: Tensor) -> Tensor:
    return raw("Reciprocal", x) if x.dtype.kind == "f" else mg.where(abs(x) == 1, x, 0)


def _extreme(operator: str) -> Callable[..., Tensor]:
    return lambda a, b: rules.unordered(raw(operator, rules.ordered(a), rules.ordered(b)), a.dtype)


exports("maximum", "clip_below")(_extreme("Max"))
exports("minimum", "clip_above")(_extreme("Min"))


@exports("sign")
def _sign(x: Tensor) -> Tensor:
    signs = to(x > 0, rules.portable(x.dtype)) - (x < 0)
    return mg.where(mg.isnan(x), math.nan, signs) if x.dtype.kind == "f" else signs


@exports("signbit")
def _signbit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0)


@exports("copysign")
def _copysign(size: Tensor, sign: Tensor) -> Tensor:
    return abs(size) * mg.where(mg.signbit(sign), to(-1, size.dtype), 1)


def _rounding(name: str, rule: Callable[[Tensor], Tensor]) -> None:
    exports(name)(lambda x: rule(x) if x.dtype.kind == "f" else x)


_rounding("floor", direct("Floor"))
_rounding("ceil", direct("Ceil"))
_rounding("round", direct("Round"))
_rounding("trunc", lambda x: raw("Where", x > 0, mg.floor(x), mg.ceil(x), dtype=x.dtype))


def by_squaring(x: Tensor, exponent: int) -> Tensor:
    result = None
    for bit in f"{exponent:b}" if exponent else "":
        result = x if result is None else result * result * x if bit == "1" else result * result
    return to(1, x.dtype) if result is None else result


def _integer_power(x: Tensor, y: Tensor) -> Tensor:
    """`Pow` goes through floats, which lose digits and do not wrap round."""

    def step(carry: Any) -> Any:
        result, base, bits = carry
        return mg.where(bits & 1, result * base, result), base * base, bits >> 1

    start = mg.ones(mg.broadcast_shapes(x.shape, y.shape), dtype=x.dtype), x, to(y, dt.uint64)
    return mg.while_loop(lambda carry: mg.any(carry[2]), step, start)[0]


@exports("pow")
def _pow(x: Tensor, y: Tensor) -> Tensor:
    known = None if y.ndim else constant_data(y)
    if x.dtype.kind != "f":
        return _integer_power(x, y) if known is None or known < 0 else by_squaring(x, int(known))
    if known is None:
        return raw("Pow", x, y) if y.ndim else mg.where(y == 0.5, mg.sqrt(x), raw("Pow", x, y))
    return mg.sqrt(x) if known == 0.5 else x * x if known == 2 else raw("Pow", x, y)


@exports("hypot", via=double)
def _hypot(a: Tensor, b: Tensor) -> Tensor:
    # A power of two keeps the squares in range, and loses nothing.
    size = abs(a) + abs(b)
    scale = mg.where(size > 2.0**500, 2.0**-600, mg.where(size < 2.0**-500, 2.0**600, 1.0))
    length = mg.sqrt(mg.square(a * scale) + mg.square(b * scale)) / scale
    return mg.where(mg.isinf(a) | mg.isinf(b), math.inf, length)


@exports("cbrt", via=double)
def _cbrt(x: Tensor) -> Tensor:
    rough = mg.copysign(abs(x) ** (1 / 3), x)
    excess = (rough - x / (rough * rough)) / 3  # one Newton step
    return rough - mg.where(mg.isnan(excess), 0, excess)


def _safe(divisor: Tensor) -> Tensor:
    """A divisor that cannot trap: 0 and -1 become 1, which leaves the same remainder, 0."""
    traps = (divisor == 0) | (divisor == -1) if divisor.dtype.kind == "i" else divisor == 0
    known = constant_data(traps)
    return divisor if known is not None and not known.any() else mg.where(traps, 1, divisor)


def _wraps(rest: Tensor, divisor: Tensor) -> Tensor:
    """Whether a quotient that was rounded towards zero is one too large."""
    return (rest != 0) & ((rest < 0) ^ (divisor < 0))


@exports("fmod")
def _fmod(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind == "f":
        return raw("Mod", a, b, fmod=1)
    return a - raw("Div", a, _safe(b)) * _safe(b)  # Mod would go through floats


@exports("remainder")
def _remainder(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind != "f":
        return raw("Mod", a, _safe(b))
    rest = fmod(a, b)
    return mg.copysign(mg.where(_wraps(rest, b), rest + b, rest), b)


@exports("floor_divide")
def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    rest = fmod(a, b)
    if a.dtype.kind == "f":
        nearly = (a - rest) / b - _wraps(rest, b)
        whole = mg.floor(nearly)
        return mg.where(b == 0, a / b, mg.copysign(whole + (nearly - whole > 0.5), a / b))
    quotient = raw("Div", a, divisor := _safe(b))
    if a.dtype.kind == "i":
        quotient = quotient - _wraps(rest, b)
    return quotient if divisor is b else mg.where(b == divisor, quotient, a * b)
