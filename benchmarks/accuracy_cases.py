"""The functions whose accuracy is measured and tested. A new function is one row of `CASES`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath
import numpy as np

import minigraph as mg
from benchmarks.accuracy_points import Array, Draw, Points, as_complex, line, plane
from minigraph.ops.maths.exponential import exp2
from minigraph.ops.maths.roots import cbrt

DTYPES = ("float16", "bfloat16", "float32", "float64")


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    # The function on wider NumPy arrays. It finds the worst points, and decides special values.
    screen: Callable[..., Array]
    # The function on mpmath numbers.
    exact: Callable[..., Any]
    points: Points = line()
    native_bound: float = 4
    numpy_bound: float = 4
    # From the operands, in double precision, to the arguments of `screen` and `exact`.
    arguments: Callable[..., tuple[Array, ...]] = lambda *operands: operands
    dtypes: tuple[str, ...] = DTYPES
    # From the arguments: the size below which a result's error is in ULP of that size instead.
    least_size: Callable[..., Any] = lambda *arguments: 0.0
    # The share of the points that it gets, if its screen is slow.
    share: float = 1

    def bound(self, dtype: str, backend: str) -> float:
        bound = self.native_bound if backend == "native" else self.numpy_bound
        return min(bound, 1) if dtype in ("float16", "bfloat16") else bound


def _exp_points(draw: Draw) -> list[Array]:
    low, _, high = limits = draw.exp_limits()
    seams = np.arange(-40.5, 40) * math.log(2)
    return [draw.between(low - 2, high + 2), draw.near(limits), draw.near(seams)]


def _tanh_points(draw: Draw) -> list[Array]:
    return [draw.between(-22, 22), draw.between(0, 0.6), draw.binades(-8, -1)]


def _turn_points(draw: Draw) -> list[Array]:
    multiples = np.rint(draw.binades(0, 50)) * (np.pi / 2)
    eighths = np.arange(1, 64) * (np.pi / 4)
    return [draw.quarter_turns(), multiples, draw.near(eighths), draw.binades(10, 50)]


def _sinc_points(draw: Draw) -> list[Array]:
    halves = np.rint(draw.binades(0, draw.digits + 1)) / 2
    return [draw.between(-100, 100), halves, draw.near(halves), draw.near(np.arange(1, 20) / 2)]


def _sinc(x: Array) -> Array:
    pi, nearest = 4 * np.arctan(x.dtype.type(1)), np.rint(x)
    value = np.sin(pi * (x - nearest)) / (pi * x) * (1 - 4 * (nearest / 2 - np.floor(nearest / 2)))
    return np.where(x == 0, 1, np.where(x == nearest, 0, value))


def _log(label: str, base: float | None = None, scale: float = 1, shift: float = 0) -> Case:
    plus_one = shift == 1

    def screen(x: Array) -> Array:
        natural = np.log1p(x) if plus_one else np.log(x)
        return natural / np.log(x.dtype.type(base)) if base else natural

    def exact(x: Any) -> Any:
        return (mpmath.log1p(x) if plus_one else mpmath.log(x)) / (mpmath.log(base) if base else 1)

    def hard(draw: Draw) -> list[Array]:
        seams = np.sqrt(2) ** np.array([-3, -1, 1, 3])
        wholes = [draw.between(0.5, 2), draw.near(1), draw.near(seams), draw.near(base or math.e)]
        return [*((whole - shift) / scale for whole in wholes), draw.near(-shift / scale)]

    return Case(
        f"log({label})" if label else "log",
        lambda x: mg.log(x, base=base, scale=scale, shift=shift),
        screen,
        exact,
        line(hard),
        native_bound=3,
        arguments=lambda x: (scale * x if plus_one else shift + scale * x,),
    )


def _angle_points(draw: Draw) -> list[tuple[Array, Array]]:
    x, tiny = draw.everywhere(), [draw.normal, -draw.normal / 64]
    slopes = [draw.between(-2, 2), draw.near([-1, 1]), draw.binades(-12, 12)]
    return [*((x, x * slope) for slope in slopes), (draw.near(tiny), draw.near(tiny))]


def _pow_points(draw: Draw) -> list[tuple[Array, Array]]:
    low, _, high = limits = draw.exp_limits()
    bases = [abs(draw.everywhere()), draw.near(1), draw.between(0.5, 2), draw.near(math.sqrt(2))]
    logs = [draw.between(low, high), draw.near(limits)]
    whole = (draw.between(-4, 4), np.rint(draw.binades(0, 8)))
    return [whole, *((x, log / np.log(x)) for x in bases for log in logs)]


def _pow_by(exponent: float) -> Case:
    """A constant exponent, for which the compiler has a shorter formula."""
    return Case(
        f"pow(x, {exponent})",
        lambda x: mg.pow(x, exponent),
        lambda x: np.power(x, exponent),
        lambda x: x**exponent,
    )


def _expm1_points(draw: Draw) -> list[Array]:
    return [*_exp_points(draw), draw.between(-1.1, 1.1), draw.binades(-70, -50)]


def _exp2_points(draw: Draw) -> list[Array]:
    return [x / math.log(2) for x in _exp_points(draw)]


def _sinh_points(draw: Draw) -> list[Array]:
    overflow = draw.exp_limits()[2] + math.log(2)
    return [*_expm1_points(draw), draw.between(overflow - 5, overflow + 1)]


def _unit_points(draw: Draw) -> list[Array]:
    return [draw.between(-1, 1), draw.near([-1, 1]), draw.near([-0.5, 0.5]), draw.binades(-8, 0)]


def _log1p_points(draw: Draw) -> list[Array]:
    return [*_unit_points(draw), draw.between(1, 1.2), draw.near([2.0**60, -(2.0**60)])]


def _hypot_points(draw: Draw) -> list[tuple[Array, Array]]:
    edges = [math.sqrt(draw.normal), math.sqrt(draw.largest), draw.largest / 1.5]
    return [*_angle_points(draw), *((draw.near(edge), draw.near(edge)) for edge in edges)]


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _erf(x: Array) -> Array:
    """By the series 2/sqrt(pi) * exp(-x**2) * (x + 2x**3/3 + 4x**5/15 + ...), all of one sign."""
    x = np.clip(x, -6.5, 6.5)
    series, square = np.ones_like(x), x * x
    for n in range(130, 0, -1):
        series = 1 + series * square / (n + 0.5)
    return x * series * np.exp(-square) / np.sqrt(np.arctan(x.dtype.type(1)))


def _logaddexp_points(draw: Draw) -> list[tuple[Array, Array]]:
    low = draw.exp_limits()[0]
    pairs = [(draw.binades(-60, 0), draw.between(-45, 0)), (draw.near(0), draw.between(low, 0))]
    # Exponentials whose sum is ever nearer to 1.
    for x in (draw.between(-3, 0), draw.between(low, 0)):
        distances = np.exp2(draw.rng.uniform(-min(draw.digits, 40), 0, draw.count)) * draw.signs()
        pairs.append((x, np.log1p(-np.exp(x)) * (1 + distances)))
    return pairs


def _exact_logaddexp(a: Any, b: Any) -> Any:
    return max(a, b) + mpmath.log1p(mpmath.exp(-min(abs(a - b), 10**4)))


def _logaddexp(a: Array, b: Array) -> Array:
    """Where the terms cancel, a wider dtype is not wide enough, and mpmath takes over."""
    result = np.logaddexp(a, b)
    with mpmath.workprec(200):
        for i in np.flatnonzero(abs(result) < -np.maximum(a, b) / 64):
            exact = _exact_logaddexp(mpmath.mpf(float(a[i])), mpmath.mpf(float(b[i])))
            fraction, exponent = mpmath.frexp(exact)
            result[i] = np.ldexp(a.dtype.type(mpmath.nstr(fraction, 25)), exponent)
    return result


CASES = [
    Case("exp", mg.exp, np.exp, mpmath.exp, line(_exp_points)),
    Case("exp2", exp2, np.exp2, lambda x: 2**x, line(_exp2_points)),
    Case("expm1", mg.expm1, np.expm1, mpmath.expm1, line(_expm1_points)),
    Case("sigmoid", mg.sigmoid, _sigmoid, mpmath.sigmoid, line(_exp_points)),
    Case("erf", mg.erf, _erf, mpmath.erf, line(lambda draw: [draw.near(1), draw.between(0, 7)])),
    Case("sinh", mg.sinh, np.sinh, mpmath.sinh, line(_sinh_points)),
    Case("cosh", mg.cosh, np.cosh, mpmath.cosh, line(_sinh_points)),
    Case("tanh", mg.tanh, np.tanh, mpmath.tanh, line(_tanh_points)),
    Case("asinh", mg.asinh, np.arcsinh, mpmath.asinh, line(_log1p_points)),
    Case("acosh", mg.acosh, np.arccosh, mpmath.acosh, line(_log1p_points)),
    Case("atanh", mg.atanh, np.arctanh, mpmath.atanh, line(_unit_points)),
    Case("sin", mg.sin, np.sin, mpmath.sin, line(_turn_points)),
    Case("cos", mg.cos, np.cos, mpmath.cos, line(_turn_points)),
    Case("tan", mg.tan, np.tan, mpmath.tan, line(_turn_points)),
    Case("asin", mg.asin, np.arcsin, mpmath.asin, line(_unit_points)),
    Case("acos", mg.acos, np.arccos, mpmath.acos, line(_unit_points)),
    Case("atan", mg.atan, np.arctan, mpmath.atan, line(_unit_points)),
    Case("atan2", mg.atan2, np.arctan2, mpmath.atan2, plane(_angle_points)),
    Case("sinc", mg.sinc, _sinc, mpmath.sincpi, line(_sinc_points), native_bound=3),
    _log(""),
    _log("base=2", base=2),
    _log("base=10", base=10),
    _log("base=3", base=3),
    _log("base=0.6", base=0.6),
    _log("base=1.000001", base=1.000001),
    _log("shift=1", shift=1),
    _log("base=10, shift=1", base=10, shift=1),
    _log("scale=-0.3, shift=1", scale=-0.3, shift=1),
    _log("scale=2.5, shift=0.25", scale=2.5, shift=0.25),
    _log("base=7, scale=1e30, shift=-3", base=7, scale=1e30, shift=-3),
    Case("log1p", mg.log1p, np.log1p, mpmath.log1p, line(_log1p_points)),
    Case("logaddexp", mg.logaddexp, _logaddexp, _exact_logaddexp, plane(_logaddexp_points)),
    Case(
        "angle",
        mg.angle,
        np.arctan2,
        mpmath.atan2,
        as_complex(plane(_angle_points)),
        native_bound=3,
        arguments=lambda z: (z.imag, z.real),
        dtypes=("float32", "float64"),
    ),
    Case("pow", mg.pow, np.power, mpmath.power, plane(_pow_points)),
    *map(_pow_by, (-1, 2, 3, 4)),
    Case("sqrt", mg.sqrt, np.sqrt, mpmath.sqrt, native_bound=0.5, numpy_bound=0.5),
    Case("cbrt", cbrt, np.cbrt, lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x))),
    Case("hypot", mg.hypot, np.hypot, mpmath.hypot, plane(_hypot_points)),
]
