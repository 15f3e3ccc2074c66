"""`digamma` and its derivatives, which are the derivatives of `lgamma`."""

import functools
import math
from fractions import Fraction
from typing import Any

from minigraph.core.base.errors import AttrError
from minigraph.core.graph import attrs
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import samples_of
from minigraph.ops.maths.sinc_derivatives import sinc_series
from minigraph.ops.special.definition import Maths, special_function

_HIGHEST_ORDER = 30
_ROOT = (1.4616321449683622, 9.549995429965697e-17)  # of digamma, in two pieces
# In u = x - 1.625, on 0.7 <= x <= 2.5: digamma(x) * x / (x - root).
_CENTRE = (
    *(6.021539404821238e-10, -1.2499481418537788e-09, 6.86930651445705e-10),
    *(-3.1333094534214833e-09, 1.3081857593346492e-08, -3.211693600159101e-08),
    *(7.937248915288092e-08, -2.1121379564567545e-07, 5.603195500000433e-07),
    *(-1.4788397069856007e-06, 3.914988470218204e-06, -1.0406340840803979e-05),
    *(2.7805130344231975e-05, -7.486135422996025e-05, 0.00020384275410637216),
    *(-0.0005646118966490079, 0.0016060488905038609, -0.00477039505651328),
    *(0.015275022536759771, -0.056604761980031844, 0.3007081985849232),
    1.4650878382208505,
)
# In z = 1 / x**2, on x >= 4.5: (log(x) - 1 / (2 * x) - digamma(x)) / z.
_TAIL = (
    *(0.7177540633664344, -0.29463355317986567, 0.07715989620162847),
    *(-0.02093068808895558, 0.007573153285046557, -0.004166642610082685),
    *(0.003968253855235451, -0.008333333333126589, 0.08333333333333327),
)
# B(2), B(4) and so on.
_BERNOULLI = "1/6 -1/30 1/42 -1/30 5/66 -691/2730 7/6 -3617/510 43867/798 -174611/330"
_TERMS = 10  # that are added before the asymptotic series takes over


def _digamma(m: Maths, x: Any) -> Any:
    """For x >= 0. `digamma(x + 1) = digamma(x) + 1 / x` leads to the polynomial's interval."""
    is_small = x < 0.7
    steps = m.select(x > 3.5, x - 2, m.select(x > 2.5, x - 1, x))
    y = m.select(is_small, x + 1, steps)
    gap = m.select(is_small, x - (_ROOT[0] - 1), y - _ROOT[0]) - _ROOT[1]
    centre = gap * m.polynomial(y - 1.625, _CENTRE) / y
    centre = centre + m.select(x > 3.5, 1 / y, 0)
    inverse = 1 / m.select(is_small | (x > 4.5), x, x - 1)
    centre = m.select(is_small, centre - inverse, m.select(x > 2.5, centre + inverse, centre))
    tail = m.log(x) - inverse * (0.5 + inverse * m.polynomial(inverse * inverse, _TAIL))
    return m.select(x > 4.5, tail, centre)


def _power(x: Any, exponent: int) -> Any:
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _higher(m: Maths, x: Any, order: int) -> Any:
    """For x >= 0: the sum of `order! / (x + k)**(order + 1)`, ended by Euler and Maclaurin."""
    series = [
        float(Fraction(number) * math.perm(2 * j + order - 1, order - 1) / math.factorial(order))
        for j, number in enumerate(_BERNOULLI.split(), 1)
    ]
    inverse = 1 / (x + _TERMS)
    corrections = 0.5 + inverse * m.polynomial(inverse * inverse, series[::-1])
    total = _power(inverse, order) * (1 / order + inverse * corrections)
    for k in reversed(range(_TERMS)):
        total = total + 1 / _power(x + k, order + 1)
    return total * float((-1) ** (order + 1) * math.factorial(order))


@functools.cache
def _cotangent_derivative(order: int) -> list[float]:
    """A derivative of c = π cot(πx), as a polynomial in c, from `c' = -(π**2 + c**2)`."""
    if order == 0:
        return [1.0, 0.0]
    lower = _cotangent_derivative(order - 1)
    slope = [each * (order - i) for i, each in enumerate(lower[:-1])]
    return [-(a + math.pi**2 * b) for a, b in zip([*slope, 0, 0], [0, 0, *slope], strict=True)]


def _definition(m: Maths, x: Any, *, order: int) -> Any:
    y = m.select(x < 0, 1 - x, x)
    usual = _higher(m, y, order) if order else _digamma(m, y)

    def reflected() -> Any:
        r = x - m.rint(x)
        rest = 0.5 - abs(r)
        cotangent = math.pi * rest * sinc_series(rest, 0, 0.5) / sinc_series(r, 0, 0.5) / r
        pole = (math.inf if order % 2 else -math.inf) if order else math.nan
        derivative = m.polynomial(cotangent, _cotangent_derivative(order))
        return m.select(x == m.rint(x), pole, (-usual if order % 2 else usual) - derivative)

    return m.seldom(x < 0, reflected, usual)


def _check_order(name: str, value: Any, x: Spec) -> int:
    if not 0 <= (order := attrs.integer(name, value)) <= _HIGHEST_ORDER:
        raise AttrError(f"{name} must be from 0 to {_HIGHEST_ORDER}, but is {order}")
    return order


POLYGAMMA = special_function(
    "polygamma",
    "A derivative of digamma; order 0 is digamma itself. Near its zeros, which but for one are "
    "negative, the error is that of its neighbours.",
    _definition,
    attrs={"order": Attr(_check_order, 0)},
    grad=lambda g, y, x, order: g * polygamma(x, order + 1),
    ulps=None,
    samples=[
        *samples_of(1, (0.3, 9)),
        Sample((37,), domain=(0.5, 9), order=1),
        Sample((5,), domain=(-2.8, -2.2), order=2),
    ],
)


def polygamma(x: Any, order: int) -> Tensor:
    return apply(POLYGAMMA, x, order=order)


def digamma(x: Any) -> Tensor:
    return polygamma(x, 0)
