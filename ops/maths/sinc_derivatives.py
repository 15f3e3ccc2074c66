"""The derivatives of `sinc`, of any order.

The quotient rule cancels near 0, so there they come from Taylor's series. Elsewhere they come from
differentiating `x * sinc(x) = sin(πx) / π` repeatedly, which is stable once πx passes the order.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.scalar import Expr
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import elementwise, samples_of
from minigraph.ops.maths.float_bits import fraction_bits

_HIGHEST_ORDER = 50  # beyond it, the series needs a factorial that no float holds


def _check_order(name: str, value: Any, x: Spec) -> int:
    if not 1 <= (order := attrs.integer(name, value)) <= _HIGHEST_ORDER:
        raise AttrError(f"{name} must be from 1 to {_HIGHEST_ORDER}, but is {order}")
    return order


def sinc_series(x: Any, order: int, reach: float) -> Any:
    """Taylor's series of a derivative, with the terms that count up to `reach`. Order 0 is sinc."""
    coefficients, power = [], order % 2
    while (math.pi * reach) ** power / math.factorial(power) > 2.0 ** -(fraction_bits(x.dtype) + 3):
        degree = order + power
        sign = -1 if degree % 4 else 1
        coefficients.append(sign * math.pi**degree / ((degree + 1) * math.factorial(power)))
        power += 2
    z, total = x * x, coefficients.pop()
    for coefficient in reversed(coefficients):
        total = total * z + coefficient
    return total * x if order % 2 else total


def _derivative(x: Any, order: int, select: Callable[..., Any], rint: Callable[..., Any]) -> Any:
    """For an array or an expression."""
    r = select(abs(x) == math.inf, 0, x - rint(x))
    even = rint(rint(x) * 0.5) * 2 == rint(x)
    # sin(πx) / π and cos(πx) / π, each with all its digits next to its zeros.
    sine, cosine = (select(even, t, -t) * sinc_series(t, 0, 0.5) for t in (r, 0.5 - abs(r)))
    result = sine / x
    for n in range(1, order + 1):
        sine, cosine = cosine * math.pi, sine * -math.pi
        result = (sine - n * result) / x
    reach = max(0.5, order / math.pi)
    return select(abs(x) <= reach, sinc_series(x, order, reach), result)


def _kernel(x: dt.Array, *, order: int) -> Any:
    return _derivative(x.astype(np.float64), order, np.where, np.rint).astype(x.dtype)


def _formula(x: Expr, *, order: int) -> Any:
    return _derivative(x.to(dt.float64) if order > 2 else x, order, sc.select, sc.rint).to(x.dtype)


def sinc_rule(g: Tensor, y: Tensor, x: Tensor, *, order: int = 0) -> Tensor:
    return g * apply(SINC_DERIVATIVE, x, order=order + 1)


SINC_DERIVATIVE = elementwise(
    "sinc_derivative",
    doc="A derivative of `sinc`. Next to its zeros but 0, the error is that of its neighbours.",
    attrs={"order": Attr(_check_order)},
    dtypes=dt.FLOAT,
    kernel=_kernel,
    lowering=AsFormula(_formula),
    grad=sinc_rule,
    onnx=lambda _, x, order: _kernel(x, order=order),  # NumPy code, which traces as any does
    ulps=None,
    cost=40,
    samples=[*samples_of(1, order=1), Sample((37,), order=2), Sample((37,), order=5)],
)
