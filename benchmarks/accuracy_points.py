"""Operands at which a maths function is measured: its whole range, and where it is hard."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import ml_dtypes
import mpmath
import numpy as np

Array = np.ndarray[Any, Any]


class Draw:
    """Seeded values for one dtype. Each method gives about `count` of them, as float64."""

    def __init__(self, dtype: np.dtype[Any], count: int) -> None:
        self.dtype, self.count, self.rng = dtype, count, np.random.default_rng(0)
        info = ml_dtypes.finfo(dtype)
        self.digits, self.top_exponent = int(info.nmant) + 1, int(info.maxexp)
        self.least, self.normal = float(info.smallest_subnormal), float(info.tiny)
        self.largest = float(info.max)

    def rounded(self, values: Any) -> Array:
        return np.asarray(values, np.float64).astype(self.dtype).astype(np.float64)

    def everywhere(self) -> Array:
        """Random bit patterns: each binade is as likely as any other."""
        return np.frombuffer(self.rng.bytes(self.count * self.dtype.itemsize), self.dtype).astype(
            np.float64
        )

    def between(self, low: float, high: float) -> Array:
        return self.rounded(self.rng.uniform(low, high, self.count))

    def signs(self) -> Array:
        return self.rng.choice([-1.0, 1.0], self.count)

    def binades(self, low: float, high: float) -> Array:
        """Both signs, with sizes from 2**low to 2**high."""
        return self.rounded(self.signs() * np.exp2(self.rng.uniform(low, high, self.count)))

    def near(self, centres: Any) -> Array:
        """At relative distances from one unit in the last place up to a half."""
        distances = self.signs() * np.exp2(self.rng.uniform(-self.digits, -1, self.count))
        return self.rounded(self.rng.choice(np.ravel(centres), self.count) * (1 + distances))

    def exp_limits(self) -> list[float]:
        """Where exp reaches 0, the subnormals and infinity."""
        return [math.log(size) for size in (self.least, self.normal, self.largest)]

    def specials(self) -> Array:
        sizes = [0, self.least, self.normal, 0.5, 1, 2, 3, 2.0**self.digits - 1, 2.0**self.digits]
        sizes += [self.largest, math.inf, math.nan]
        return np.array(sizes + [-float(size) for size in sizes])

    def quarter_turns(self) -> Array:
        """In every binade, the floats that come closest to a multiple of π/2."""
        return np.array(_closest_to_quarter_turns(self.digits, self.top_exponent))


@cache
def _closest_to_quarter_turns(digits: int, top_exponent: int) -> list[float]:
    bits = top_exponent + 3 * digits
    with mpmath.workprec(bits + 10):
        turns_per_unit = Fraction(int(mpmath.ldexp(2 / mpmath.pi, bits)), 2**bits)
    return [
        math.ldexp(significand, exponent)
        for exponent in range(1 - digits, top_exponent - digits + 1)
        for significand in list(_denominators(turns_per_unit * Fraction(2) ** exponent, digits))[
            -3:
        ]
    ]


def _denominators(number: Fraction, digits: int) -> Iterator[int]:
    """Those of the continued fraction's convergents, which bring `number` nearest an integer."""
    top, bottom = number.as_integer_ratio()
    top, before, current = top % bottom, 0, 1
    while top and current < 2**digits:
        yield current
        term, rest = divmod(bottom, top)
        top, bottom, before, current = rest, top, current, term * current + before


Points = Callable[[Draw], tuple[Array, ...]]


def line(hard: Callable[[Draw], list[Array]] = lambda _: []) -> Points:
    """One operand: the whole range and the `hard` points. For a half type, every value."""

    def points(draw: Draw) -> tuple[Array, ...]:
        if draw.dtype.itemsize == 2:
            return (np.arange(1 << 16, dtype=np.uint16).view(draw.dtype),)
        usual = [draw.everywhere(), draw.between(-4, 4), draw.binades(-30, 30)]
        ends = [draw.specials(), draw.near([draw.normal, draw.normal / 1024, draw.largest])]
        return (np.concatenate(usual + ends + hard(draw)).astype(draw.dtype),)

    return points


def plane(hard: Callable[[Draw], list[tuple[Array, Array]]] = lambda _: []) -> Points:
    """Two operands: the whole range, every pair of special values, and the `hard` pairs."""

    def points(draw: Draw) -> tuple[Array, ...]:
        pairs = [
            tuple(grid.ravel() for grid in np.meshgrid(draw.specials(), draw.specials())),
            (draw.everywhere(), draw.everywhere()),
            (draw.between(-4, 4), draw.between(-4, 4)),
            *hard(draw),
        ]
        return tuple(np.concatenate(each).astype(draw.dtype) for each in zip(*pairs, strict=True))

    return points


def as_complex(parts: Points) -> Points:
    """The two operands of `parts` as the real and imaginary parts of one."""

    def points(draw: Draw) -> tuple[Array, ...]:
        return (np.stack(parts(draw), axis=1).view(f"c{2 * draw.dtype.itemsize}").ravel(),)

    return points
