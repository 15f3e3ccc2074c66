"""`pow`."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.scalar import Expr, fma, literal, select
from minigraph.core.tensors import tape
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.ops.arithmetic import product_formula, root_formula
from minigraph.ops.casts import asarray
from minigraph.ops.checks.assertions import guard
from minigraph.ops.comparison import where
from minigraph.ops.complex_formulas import chosen
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.control.while_loops import while_loop
from minigraph.ops.creation import ones_like
from minigraph.ops.elementwise import binary, to_number, widening
from minigraph.ops.maths.complex_exponents import ON_ARRAYS, corrected, long_exponent
from minigraph.ops.maths.complex_functions import MOST_FACTORS, power, whole_power
from minigraph.ops.maths.exp_formulas import exp_formula
from minigraph.ops.maths.float_bits import LN2, pieces
from minigraph.ops.maths.floating_point import isfinite
from minigraph.ops.maths.log_formulas import logarithm, split
from minigraph.ops.maths.logarithm import log

_MOST_MAGNIFIED = 2
# In z = s**2, on |s| <= 3 - 2*sqrt(2): (2*atanh(s) - 2*s - 2/3 * s**3) / s**5.
_ATANH_TAIL = (
    *(0.11723051028097753, 0.11706248540922386, 0.13334804238225345, 0.15384594970895457),
    *(0.18181818335314404, 0.22222222221656232, 0.28571428571429364, 0.4),
)


def _add_smaller(large: Expr, small: Expr) -> tuple[Expr, Expr]:
    """The rounded sum, and what rounding lost."""
    total = large + small
    return total, small - (total - large)


def _long_log(x: Expr) -> tuple[Expr, Expr]:
    """ln(x) as two float64s, good to 2**-64: `exp` magnifies its error up to 745 times."""
    k, f = split(x)
    below, below_low = _add_smaller(literal(2, dt.float64), f)
    s = f / below
    s_low = fma(-s, below_low, fma(-s, below, f)) / below
    z = s * s
    cube = z * s
    cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube))
    two_thirds, two_thirds_low = pieces(Fraction(2, 3), dt.float64)
    third = cube * two_thirds
    third_low = fma(cube, two_thirds_low, fma(cube_low, two_thirds, fma(cube, two_thirds, -third)))
    rest = fma(cube * z, sc.polynomial(z, _ATANH_TAIL), fma(2 * s_low, fma(z, z, z + 1), third_low))

    series, series_low = _add_smaller(s + s, third)
    ln2, ln2_low = pieces(LN2, dt.float64)
    steps = k * ln2
    total, total_low = _add_smaller(steps, series)
    return _add_smaller(total, fma(k, ln2_low, fma(k, ln2, -steps)) + total_low + series_low + rest)


def _positive_power(x: Expr, y: Expr) -> Expr:
    if x.dtype == dt.float32:
        exponent = y.to(dt.float64) * logarithm(x.to(dt.float64), dt.float64)
        return exp_formula(exponent).to(dt.float32)
    high, low = _long_log(x)
    high = select(x == 0, -math.inf, select(x < math.inf, high, x))
    exponent = y * high
    lost = fma(y, low, fma(y, high, -exponent))
    return exp_formula(exponent, select(abs(exponent) < 746, lost, 0))


def _float_power(x: Expr, y: Expr) -> Expr:
    """C's `pow`, with all its special cases."""
    size = abs(x)
    result = select((size == 1) & (y == y), 1, _positive_power(size, y))
    whole = sc.trunc(y) == y
    odd = whole & (sc.trunc(y * 0.5) != y * 0.5)
    result = select(odd, sc.copysign(result, x), result)
    result = select((x < 0) & (size < math.inf) & ~whole, math.nan, result)
    return select((y == 0) | (x == 1), 1, result)


def _by_squaring(x: Expr, exponent: int) -> Expr:
    if exponent < 2:
        return x if exponent else literal(1, x.dtype)
    root = _by_squaring(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def _is_single(y: Expr) -> bool:
    """Whether `y` is 0-d. A half type reaches a formula behind the instructions that widen it."""
    return y.is_single if y.name == "operand" else all(map(_is_single, y.args))


def _complex_power(z: Expr, w: Expr) -> Expr:
    if (known := w.known) == 2:
        return product_formula(z, z)
    if known == 0.5:
        return root_formula(z)
    if known is not None and known in range(-MOST_FACTORS, MOST_FACTORS + 1):
        return sc.make_complex(*whole_power(z.real, z.imag, int(known.real)))
    result = power(z, w)
    if known is None and w.is_single:
        for exponent, special in ((2, product_formula(z, z)), (0.5, root_formula(z))):
            applies = (w.real == exponent) & (w.imag == 0)
            result = chosen(applies, (special.real, special.imag), result)
    return sc.make_complex(*result)


def _formula(x: Expr, y: Expr) -> Any:
    if x.dtype.kind == "c":
        return _complex_power(x, y)
    if not x.is_float:
        if y.known is None or y.known < 0:
            return "an integer exponent that may be negative must be able to raise an error"
        return _by_squaring(x, int(y.known))
    if y.known in (0, 1, 2, 3, 4):
        return _by_squaring(x, int(y.known))
    if y.known == -1:
        return 1 / x
    if y.known == 0.5:
        return sc.sqrt(x)
    result = _float_power(x, y)
    return select(y == 0.5, sc.sqrt(x), result) if _is_single(y) and y.known is None else result


def _complex_kernel(z: dt.Array, w: dt.Array) -> dt.Array:
    """NumPy's power, recomputed wherever `exp` magnifies the rounding of `w * log(z)`."""
    result = np.asarray(np.power(z, w, dtype=np.complex128))
    is_multiplied_out = (w.imag == 0) & (abs(w.real) <= MOST_FACTORS) & (w.real % 1 == 0)
    if z.dtype == dt.complex64 or is_multiplied_out.all():
        return result.astype(z.dtype, copy=False)
    if (is_magnified := (abs(w * np.log(z)) > _MOST_MAGNIFIED) & ~is_multiplied_out).any():
        z, w = (np.broadcast_to(each, result.shape)[is_magnified] for each in (z, w))
        applies, real, imag = long_exponent(ON_ARRAYS, z.real, z.imag, w.real, w.imag)
        power = np.exp(np.stack([real[0], imag[0]], -1).view(z.dtype)[:, 0])
        power.real, power.imag = corrected(ON_ARRAYS, power.real, power.imag, real[1], imag[1])
        result[is_magnified] = np.where(applies, power, result[is_magnified])
    return result


def _kernel(x: dt.Array, y: dt.Array) -> Any:
    if y.ndim == 0 and y == 0.5:
        return np.sqrt(x)
    if y.ndim == 0 and x.dtype.kind in "fc" and y == 2:
        return np.square(x)
    if x.dtype.kind == "c":
        return _complex_kernel(x, y)
    result = np.power(x, y)
    if y.ndim and x.dtype.kind == "f" and (y == 0.5).any():
        # NumPy takes the square root for some layouts of y, which differs at -0.0 and -inf.
        return np.where((y == 0.5) & ((x == 0) | (x == -np.inf)), np.abs(x), result)
    return result


def _of_integers_in_a_loop(x: Tensor, y: Tensor, *, repeated: bool) -> Any:
    """By squaring, for an exponent known only at run time."""

    if not repeated or x.dtype.kind not in "iu" or y.ndim or constant_data(y) is not None:
        return NotImplemented
    guard(asarray(x.size == 0) | (y >= 0), np.power, x, y)

    def squared(carry: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        result, square, rest = carry
        return where(rest & 1 == 1, result * square, result), square * square, rest >> 1

    return while_loop(lambda carry: carry[2] > 0, squared, (ones_like(x), x, y))[0]


def _known(exponent: Tensor) -> float | None:
    """The value of a real 0-d exponent that neither changes nor is differentiated."""
    if exponent.ndim or tape.is_tracked(exponent) or (data := constant_data(exponent)) is None:
        return None
    return float(data.real) if data.imag == 0 else None


def _base_cotangent(g: Tensor, y: Tensor, base: Tensor, exponent: Tensor) -> Tensor | None:
    known = _known(exponent)
    if known is None:
        # The slope of x**0 is 0, even where 1/x is not finite.
        base = where((exponent == 0) & ~isfinite(1 / base), 1, base)
        return g * conjugate(exponent * pow(base, exponent - 1))
    if known in (0, 1):
        return g if known else None
    if known == 0.5:
        return g / conjugate(y + y)
    if known == -1:
        return -g * conjugate(y) * conjugate(y)
    return g * conjugate(known * (base if known == 2 else pow(base, known - 1)))


def _rule(g: Tensor, y: Tensor, base: Tensor, exponent: Tensor) -> Any:
    def exponent_cotangent() -> Tensor:
        # A power goes to 0 faster than the logarithm grows. 0**0 counts as flat too.
        flat = (y == 0) | ((base == 0) & (exponent == 0))
        return g * conjugate(y * log(where(flat, 1, base)))

    return lambda: _base_cotangent(g, y, base, exponent), exponent_cotangent


pow = binary(
    "pow",
    "`x1 ** x2`. A 0-d exponent of 0.5 is `sqrt`; an integer to a negative power is a ValueError.",
    widening(_kernel),
    AsFormula(_formula, specialises_on=1),
    promote=to_number,
    numpy=("power", "float_power"),
    native_form=_of_integers_in_a_loop,
    ulps=4,
    cost=5,
    domain=(0.5, 3),
    grad=_rule,
)
