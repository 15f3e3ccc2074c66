"""The logarithms of the gamma and beta functions."""

import math
from typing import Any

from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.maths.float_bits import two_sum
from minigraph.ops.maths.sinc_derivatives import sinc_series
from minigraph.ops.special.definition import Maths, special_function
from minigraph.ops.special.polygamma import digamma

LOG_ROOT_TAU = 0.9189385332046728  # log(sqrt(2π))
_LARGE = 8  # from here on, Stirling's series is used
_MOST_UNRAISED = 3  # up to this, the terms of `betaln` are too small to cancel much

# In u = x - 1.625, on 0.7 <= x <= 2.5: lgamma(x) / ((x - 1) * (x - 2)).
_CENTRE = (
    *(1.621616460717044e-07, -1.448438426087651e-07, -7.288854075830047e-07),
    *(4.884231417888232e-07, 1.8149098851073773e-06, -1.1366434249965989e-06),
    *(-2.361899618907745e-06, 1.012158558025755e-06, 2.916255225937443e-06),
    *(-1.888401108171292e-06, -3.121734750049537e-07, -1.6498050581422831e-06),
    *(4.742617977556159e-06, -6.992617965293581e-06, 1.1209870753063646e-05),
    *(-1.967624392580973e-05, 3.416008261941245e-05, -5.903388358089027e-05),
    *(0.00010261286205144332, -0.000179387888354836, 0.0003154960665248548),
    *(-0.0005589499302556038, 0.0009992726193767583, -0.0018070640036656892),
    *(0.0033172708660763363, -0.006215450414345555, 0.011991915956832949),
    *(-0.024194436430686115, 0.052579426220435516, -0.131578991286834),
    0.46580963736232694,
)
# In z = 1 / x**2, on x >= 8: x times what Stirling's formula leaves of lgamma(x).
_STIRLING = (
    *(0.005065905360156132, -0.001890382993887715, 0.0008414700852503147),
    *(-0.0005952365845057049, 0.0007936507897524059, -0.002777777777773988),
    0.08333333333333333,
)


def _stirling_remainder(m: Maths, x: Any) -> Any:
    inverse = 1 / x
    return inverse * m.polynomial(inverse * inverse, _STIRLING)


def _unreflected(m: Maths, x: Any) -> Any:
    """For x >= -0.3. `gamma(x + 1) = x * gamma(x)` leads to the polynomial's interval."""
    y, product = x, 1
    for _ in range(_LARGE - 2):
        steps = y > 2.5
        y = m.select(steps, y - 1, y)
        product = m.select(steps, product * y, product)
    is_small, is_large = x < 0.7, x >= _LARGE
    logarithm = m.log(m.select(is_small | is_large, abs(x), product))
    past_one = m.select(is_small, x, y - 1)
    past_two = m.select(is_small, x - 1, y - 2)
    centre = past_one * past_two * m.polynomial(past_one - 0.625, _CENTRE)
    centre = centre + m.select(is_small, -logarithm, logarithm)
    tail = (x - 0.5) * (logarithm - 1) + (_stirling_remainder(m, x) + (LOG_ROOT_TAU - 0.5))
    return m.select(is_large, tail, centre)


def _sine_over_pi(m: Maths, x: Any, lost: Any = None) -> Any:
    """`sin(pi * x) / pi`, but for its sign. `lost` is what rounding took from `x`."""
    r = x - m.rint(x)
    r = r if lost is None else m.select(r == 0, r, r + lost)
    return r * sinc_series(r, 0, 0.5)


def _lgamma(m: Maths, x: Any) -> Any:
    is_reflected = x < -0.3
    usual = _unreflected(m, m.select(is_reflected, -x, x))

    def reflected() -> Any:
        result = -m.log(abs(x * _sine_over_pi(m, x))) - usual
        return m.select(x == m.rint(x), math.inf, result)

    return m.seldom(is_reflected, reflected, usual)


def _is_pole(m: Maths, x: Any) -> Any:
    return (x <= 0) & (x == m.rint(x))


def _in_order(m: Maths, a: Any, b: Any) -> tuple[Any, Any]:
    return m.select(a < b, a, b), m.select(a < b, b, a)


def _betaln_of_positives(m: Maths, a: Any, b: Any) -> Any:
    p, q = _in_order(m, a, b)
    of_p = _lgamma(m, p)

    def by_stirling() -> Any:
        """The large terms of the three logarithms cancel, so they are taken out beforehand."""
        raised, excess = q, 0
        for _ in range(_LARGE - _MOST_UNRAISED):  # beta(p, q) = beta(p, q + 1) * (1 + p / q)
            steps = raised < _LARGE
            excess = m.select(steps, excess + p / raised * (1 + excess), excess)
            raised = m.select(steps, raised + 1, raised)
        ratio, log_q, total = p / raised, m.log(raised), p + raised
        growth = m.log1p(ratio)
        rest = _stirling_remainder(m, raised) - _stirling_remainder(m, total)
        one_large = of_p - p * log_q + (p - (total - 0.5) * growth + rest) + m.log1p(excess)
        rest = rest + _stirling_remainder(m, p) + LOG_ROOT_TAU - 0.5 * log_q
        both_large = (p - 0.5) * (m.log(ratio) - growth) - q * growth + rest
        finite = m.select(p < _LARGE, one_large, both_large)
        return m.select((q == math.inf) & (p < q), -q, finite)

    is_large = q > _MOST_UNRAISED
    result = m.seldom(is_large, by_stirling, of_p)
    return m.seldom(~is_large, lambda: of_p + (_lgamma(m, q) - _lgamma(m, p + q)), result)


def _betaln(m: Maths, a: Any, b: Any) -> Any:
    """Each negative one of `p`, `q` and their sum is reflected, which leaves another beta."""
    p, q = _in_order(m, a, b)
    total, lost = two_sum(p, q)
    first = m.select(p > 0, p, m.select((q > 0) & (total <= 0), 1 - total, 1 - p))
    second = m.select(q <= 0, 1 - q, m.select((p > 0) | (total <= 0), q, total))
    usual = _betaln_of_positives(m, first, second)

    def reflected() -> Any:
        of_p, of_q, of_total = (abs(_sine_over_pi(m, *x)) for x in ([p], [q], [total, lost]))
        inverted = m.select(q > 0, 1 / q, of_total / (1 - total))
        inverted = m.log(inverted) - m.log(of_p) - m.log(m.select(q > 0, 1, of_q)) - usual
        result = m.select((q > 0) & (total <= 0), usual + (m.log(of_total) - m.log(of_p)), inverted)
        # At a pole of `p`, the limit is finite if `q` is whole, and the sum is a pole.
        has_limit = _is_pole(m, p) & (q > 0) & _is_pole(m, total) & (q == m.rint(q))
        has_limit = has_limit & (p >= -(2.0**31))  # as in SciPy
        is_infinite = _is_pole(m, p) | _is_pole(m, q) | ((q == math.inf) & (p < q))
        return m.select(has_limit, usual, m.select(is_infinite, math.inf, result))

    return m.seldom((a <= 0) | (b <= 0), reflected, usual)


def _betaln_rule(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    of_sum = digamma(a + b)
    return lambda: g * (digamma(a) - of_sum), lambda: g * (digamma(b) - of_sum)


LGAMMA = special_function(
    "lgamma",
    "`log(abs(gamma(x)))`. Within 4 ULP above -2; near the zeros below that, the error is that of "
    "their neighbours.",
    _lgamma,
    grad=lambda g, y, x: g * digamma(x),
    ulps=None,
    domain=(0.2, 12),
)
BETALN = special_function(
    "betaln",
    "`log(abs(beta(a, b)))`. Near its zeros, the error is that of their neighbours.",
    _betaln,
    ("a", "b"),
    grad=_betaln_rule,
    ulps=None,
    domain=(2, 14),
)


def lgamma(x: Any) -> Tensor:
    return apply(LGAMMA, x)


def betaln(a: Any, b: Any) -> Tensor:
    return apply(BETALN, a, b)
