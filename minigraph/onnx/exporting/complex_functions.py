"""The elementary functions of complex values, in float64, with C99's branch cuts."""

import functools
import math
from collections.abc import Callable

import minigraph as mg
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.onnx.exporting.arithmetic import by_squaring
from minigraph.onnx.exporting.rules import double, exports, pair, parts
from minigraph.ops.maths.exponential import exp2

_in_double = functools.partial(exports, via=double, on="complex")


def _times(size: Tensor, factor: Tensor) -> Tensor:
    """`size * factor`, but 0 for a zero factor even if `size` has overflowed."""
    return mg.where(mg.isinf(size) & (factor == 0), mg.sign(size), size) * factor


@_in_double("exp")
def _exp(z: Tensor) -> Tensor:
    x, y = parts(z)
    return pair(mg.exp(x) * mg.cos(y), _times(mg.exp(x), mg.sin(y)))


@_in_double("exp2")
def _exp2(z: Tensor) -> Tensor:
    x, y = parts(z)
    return pair(*(_times(exp2(x), f(y * math.log(2))) for f in (mg.cos, mg.sin)))


@_in_double("expm1")
def _expm1(z: Tensor) -> Tensor:
    x, y = parts(z)
    return pair(mg.expm1(x) * mg.cos(y) - 2 * mg.square(mg.sin(y / 2)), mg.imag(mg.exp(z)))


@_in_double("log")
def _log(z: Tensor, *, base: float | None, scale: float, shift: float, dtype: None) -> Tensor:
    scaled, y = (part * scale for part in parts(z))
    x = scaled + shift if shift else scaled
    size, unit = mg.hypot(x, y), math.log(base or math.e)
    # Next to the unit circle, the square of the size is known better by its distance from 1.
    larger, smaller = mg.maximum(abs(x), abs(y)), mg.minimum(abs(x), abs(y))
    excess = (larger - 1) * (larger + 1) + smaller * smaller
    if shift == 1:
        excess = mg.where(mg.hypot(scaled, y) < 0.5, scaled * (2 + scaled) + y * y, excess)
    near = (size > 0.5) & (size < 2)
    real = mg.where(near, mg.log1p(excess) / (2 * unit), mg.log(size, base=base))
    return pair(real, mg.atan2(y, x) / unit)


@_in_double("sqrt")
def _sqrt(z: Tensor) -> Tensor:
    x, y = parts(z)
    larger = mg.sqrt(abs(x) / 2 + abs(z) / 2)
    smaller = mg.where(y == 0, 0, abs(y) / (2 * larger))
    return pair(mg.where(x < 0, smaller, larger), mg.copysign(mg.where(x < 0, larger, smaller), y))


@_in_double("pow")
def _pow(z: Tensor, w: Tensor) -> Tensor:
    known = None if w.ndim else constant_data(w)
    if known == 0.5:
        return mg.sqrt(z)
    if known is not None and known in range(-99, 100):
        power = by_squaring(z, abs(int(known.real)))
        return 1 / power if known.real < 0 else power
    at_zero = mg.where(mg.real(w) > 0, 0, complex(math.nan, math.nan))
    return mg.where(w == 0, 1, mg.where(z == 0, at_zero, mg.exp(w * mg.log(z))))


@_in_double("sinh")
def _sinh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return pair(mg.sinh(x) * mg.cos(y), _times(mg.cosh(x), mg.sin(y)))


@_in_double("cosh")
def _cosh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return pair(mg.cosh(x) * mg.cos(y), _times(mg.sinh(x), mg.sin(y)))


@_in_double("tanh")
def _tanh(z: Tensor) -> Tensor:
    x, y = parts(z)
    flatness, steepness, level = apply(mg.get_op("sech_squared"), x), mg.tanh(x), mg.cos(y)
    size = steepness * steepness + level * level * flatness
    return pair(steepness / size, mg.sin(y) * level * flatness / size)


@_in_double("sech_squared")
def _sech_squared(z: Tensor) -> Tensor:
    size = mg.cosh(z)
    return mg.where(mg.isinf(size), 0, mg.square(1 / size))


def _roots(z: Tensor) -> tuple[Tensor, ...]:
    """The parts of sqrt(1 - z) and of sqrt(1 + z), in which Kahan writes the inverse functions."""
    x, y = parts(z)
    return *parts(mg.sqrt(pair(1 - x, -y))), *parts(mg.sqrt(pair(1 + x, y)))


@_in_double("asin")
def _asin(z: Tensor) -> Tensor:
    a, b, c, d = _roots(z)
    return pair(mg.atan2(mg.real(z), a * c - b * d), mg.asinh(a * d - b * c))


@_in_double("acos")
def _acos(z: Tensor) -> Tensor:
    a, b, c, d = _roots(z)
    return pair(2 * mg.atan2(a, c), mg.asinh(b * c - a * d))


@_in_double("acosh")
def _acosh(z: Tensor) -> Tensor:
    angle, depth = parts(mg.acos(z))
    return pair(abs(depth), mg.copysign(angle, mg.imag(z)))


@_in_double("atanh")
def _atanh(z: Tensor) -> Tensor:
    x, y = parts(z)
    real = mg.log1p(4 * abs(x) / (mg.square(1 - abs(x)) + y * y)) / 4
    return pair(mg.copysign(real, x), mg.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def _mirrored(odd: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """`-1j * odd(1j * z)`, which is `odd` with the parts swapped before and after."""
    return lambda z: pair(*parts(odd(pair(*parts(z)[::-1])))[::-1])


_in_double("sin")(_mirrored(mg.sinh))
_in_double("tan")(_mirrored(mg.tanh))
_in_double("asinh")(_mirrored(mg.asin))
_in_double("atan")(_mirrored(mg.atanh))
_in_double("cos")(lambda z: mg.cosh(pair(-mg.imag(z), mg.real(z))))
