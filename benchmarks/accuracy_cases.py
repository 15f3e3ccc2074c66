"""The functions whose accuracy is measured and tested. A new function is one row of `CASES`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath
import numpy as np

import minigraph as mg
from benchmarks.accuracy_points import Array, Draw, Points, as_complex, line, plane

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


CASES = [
    Case("exp", mg.exp, np.exp, mpmath.exp, line(_exp_points)),
    Case("tanh", mg.tanh, np.tanh, mpmath.tanh, line(_tanh_points)),
    Case("sin", mg.sin, np.sin, mpmath.sin, line(_turn_points)),
    Case("cos", mg.cos, np.cos, mpmath.cos, line(_turn_points)),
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
]
