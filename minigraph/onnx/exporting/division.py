"""Floor division and remainders, with NumPy's signs, and with no divisor that could trap."""

import minigraph as mg
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.onnx.exporting.rules import exports, raw
from minigraph.ops.maths.quotients import fmod


def _safe(divisor: Tensor) -> Tensor:
    """0 and -1 become 1, which leaves the same remainder, 0."""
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
