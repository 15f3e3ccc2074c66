"""`logaddexp`.

It is the larger operand plus `log1p(exp(-distance))`. Where the exponentials add up to about 1,
those two terms cancel. There it is `log1p(expm1(larger) + exp(smaller))`, with the sum formed in
pairs of float64, which hold about 104 bits.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, fma, select
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import binary, each_to_inexact, widening
from minigraph.ops.maths import float_bits
from minigraph.ops.maths.exp_formulas import exp_formula, expm1_formula
from minigraph.ops.maths.exponential import sigmoid
from minigraph.ops.maths.float_bits import LN2, pieces, two_product, two_sum
from minigraph.ops.maths.log_formulas import logarithm

# Two arrays or two expressions, whose exact sum is the number meant.
Pair = tuple[Any, Any]

# Taylor's series of expm1(r) / r, to 2**-106 on |r| <= ln(2) / 2. Only the last terms need pairs.
_SERIES = [pieces(Fraction(1, math.factorial(n)), dt.float64) for n in range(22, 0, -1)]
_PLAIN_TERMS = 9
_LN2 = pieces(LN2, dt.float64, 3)
# Pairs are scaled by this power of two, which keeps them clear of the subnormals.
_LIFT = 200
# Beyond this distance, the smaller operand adds nothing.
_FAR = 746.0
# float64 has the digits for a float32 result, until the terms cancel to this share of their size.
_BEYOND_FLOAT64 = 2.0**-26


class _Arithmetic(NamedTuple):
    """What arrays and expressions do in different ways."""

    exact_product: Callable[[Any, Any], Pair]
    rint: Callable[[Any], Any]
    exp2: Callable[[Any], Any]


_ON_ARRAYS = _Arithmetic(two_product, np.rint, lambda k: np.ldexp(1.0, k.astype(np.int32)))
_ON_EXPRESSIONS = _Arithmetic(
    lambda a, b: (a * b, fma(a, b, -(a * b))),
    sc.rint,
    lambda k: float_bits.power_of_two(float_bits.nearest_multiple(k, 1)[1], k.dtype),
)


def _long_exp(x: Any, on: _Arithmetic) -> tuple[Any, Any, Any]:
    """A power of two, and the pair that makes it up to `exp(x) * 2**_LIFT`."""
    count = on.rint(x * float(1 / LN2))
    first, first_low = on.exact_product(count, _LN2[0])
    second, second_low = on.exact_product(count, _LN2[1])
    middle, middle_low = two_sum(first_low, second)
    r, r_low = two_sum(x - first, -middle)
    r_low -= middle_low + second_low + count * _LN2[2]

    high: Any = _SERIES[0][0]
    for coefficient, _ in _SERIES[1:_PLAIN_TERMS]:
        high = high * r + coefficient
    high, low = on.exact_product(high, r)
    for coefficient, coefficient_low in _SERIES[_PLAIN_TERMS:]:
        total = coefficient + high
        low = (coefficient - total + high + coefficient_low + low) * r
        high, lost = on.exact_product(total, r)
        low += lost
    step = on.exp2(count + _LIFT)
    return step, step * high, step * (low + r_low * (1 + high))


def _excess_over_one(larger: Any, smaller: Any, on: _Arithmetic) -> Any:
    """`exp(larger) + exp(smaller) - 1`."""
    step, *terms = _long_exp(larger, on)
    total, low = step - 2.0**_LIFT, 0.0
    other_step, *others = _long_exp(smaller, on)
    for term in (other_step, terms[0], others[0], terms[1], others[1]):
        total, lost = two_sum(total, term)
        low += lost
    return (total + low) * 2.0**-_LIFT


def _kernel(x1: dt.Array, x2: dt.Array) -> Any:
    larger, smaller = (np.asarray(pick(x1, x2), np.float64) for pick in (np.maximum, np.minimum))
    gap, low = two_sum(smaller, -larger)
    share = np.exp(gap)
    gain = np.log1p(share + share * low)
    result = np.where(gap > -_FAR, larger + gain, larger + 0.0)
    cancels = np.abs(result) < gain * (1 if x1.dtype == dt.float64 else _BEYOND_FLOAT64)
    cancels &= larger < 0
    if cancels.any():
        result[cancels] = np.log1p(_excess_over_one(larger[cancels], smaller[cancels], _ON_ARRAYS))
    return result.astype(x1.dtype, copy=False)


def _cancelling_formula(larger: Expr, smaller: Expr) -> Expr:
    a, b = larger.to(dt.float64), smaller.to(dt.float64)
    excess = _excess_over_one(a, b, _ON_EXPRESSIONS)
    if larger.dtype == dt.float32:
        share = exp_formula(b)
        quick = expm1_formula(a) + share
        excess = sc.seldom(abs(quick) < share * _BEYOND_FLOAT64, excess, quick)
    return logarithm(excess.to(larger.dtype), larger.dtype, plus_one=True)


def _formula(a: Expr, b: Expr) -> Expr:
    first = (a > b) | (a != a)
    larger, smaller = select(first, a, b), select(first, b, a)
    gap, low = two_sum(smaller, -larger)
    near = gap > -_FAR  # not so for NaN, which equal infinities give too
    share = select(near, exp_formula(gap, low), 0)
    gain = logarithm(share, a.dtype, plus_one=True)
    usual = larger + gain
    cancels = (abs(usual) < gain) & (larger < 0)
    return sc.seldom(cancels, _cancelling_formula(larger, smaller), usual)


def _rule(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    tie = (a == b) & (abs(a) == math.inf)  # equal infinities have no difference, and get half each
    gap = where(tie, 0, a) - where(tie, 0, b)
    return lambda: g * sigmoid(gap), lambda: g * sigmoid(-gap)


logaddexp = binary(
    "logaddexp",
    "`log(exp(x1) + exp(x2))`, without overflow or underflow on the way. A float64 result next to "
    "0 may also be off by 2**-103 of the larger operand.",
    widening(_kernel),
    _formula,
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    ulps=4,
    cost=20,
    grad=_rule,
)
