"""Gradient rules for the ufuncs, and their methods, that have no op of their own."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minigraph.core.base.errors import GradientError
from minigraph.core.graph.registry import get_op
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import no_gradient

Rule = Callable[..., Any]

# Their result is one of their operands.
_CHOOSING = (np.maximum, np.minimum, np.fmax, np.fmin)


def _by_ufunc(rules: Mapping[np.ufunc, Rule], method: str = "") -> Rule:
    def rule(g: Any, y: Any, *operands: Tensor, ufunc: np.ufunc, **attrs: Any) -> Any:
        if ufunc not in rules:
            raise GradientError(
                f"{ufunc.__name__}{method} has no gradient rule. Keep gradients away from it with "
                "mg.stop_gradient, or wrap it with mg.register_op and give that a grad= rule"
            )
        return rules[ufunc](g, y, *operands, **attrs)

    return rule


def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    return apply(get_op("ufunc"), x, exponent, ufunc=np.ldexp)


def _choice(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    return where(y == a, g, 0), where(y == a, 0, g)


def _reduction(slope: Callable[[Tensor, Tensor, tuple[int, ...]], Tensor]) -> Rule:
    def rule(g: Tensor, y: Tensor, x: Tensor, *, axis: tuple[int, ...]) -> Tensor:
        g, y = (FUNCTIONS["expand_dims"](each, axis) for each in (g, y))
        return g * slope(x, y, axis)

    return rule


def _even_shares(x: Tensor, y: Tensor, axis: tuple[int, ...]) -> Any:
    chosen = astype(x == y, x.dtype)
    count = FUNCTIONS["sum"](chosen, axis=axis, keepdims=True)
    return chosen / where(count == 0, 1, count)


def _running_choice(g: Tensor, y: Tensor, x: Tensor, *, axis: int) -> Any:
    """Each cotangent goes to the latest element that equalled the result."""
    places = FUNCTIONS["meshgrid"](*map(FUNCTIONS["arange"], x.shape), indexing="ij")
    latest = apply(
        get_op("ufunc_accumulate"), where(x == y, places[axis], 0), ufunc=np.maximum, axis=axis
    )
    key = (*places[:axis], latest, *places[axis + 1 :])
    return apply(get_op("scatter"), FUNCTIONS["zeros_like"](g), g, *key, mode="add")


call_rule = _by_ufunc(
    {
        **dict.fromkeys(_CHOOSING, _choice),
        np.ldexp: lambda g, y, x, exponent: (_ldexp(g, exponent), None),
        np.frexp: lambda g, y, x: _ldexp(g[0], -y[1]),
        np.spacing: no_gradient,
    }
)
reduce_rule = _by_ufunc(
    {
        **dict.fromkeys(_CHOOSING, _reduction(_even_shares)),
        np.logaddexp: _reduction(
            lambda x, y, axis: FUNCTIONS["exp"](x - where(y == -math.inf, 0, y))
        ),
        np.hypot: _reduction(lambda x, y, axis: x / where(y == 0, math.inf, y)),
    },
    ".reduce",
)
accumulate_rule = _by_ufunc(dict.fromkeys(_CHOOSING, _running_choice), ".accumulate")
