"""`clip`."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op, register
from minigraph.core.tensors.dispatch import Operand, apply, as_operand, as_tensor, kind_of
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import maximum, minimum
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import BARE_OPS, Binary


def _bounding(name: str, extreme: Binary, within: Callable[[Any, Any], Any]) -> Op:
    def rule(g: Tensor, y: Tensor, x: Tensor, bound: Tensor) -> Any:
        return lambda: where(within(x, bound), g, 0), lambda: where(within(x, bound), 0, g)

    doc = f"`{extreme.__name__}`, but at a tie the whole gradient goes to `x`."
    return register(
        replace(BARE_OPS[extreme], name=name, numpy=(), doc=doc, operands=("x", "bound"), grad=rule)
    )


CLIP_BELOW = _bounding("clip_below", maximum, operator.ge)
CLIP_ABOVE = _bounding("clip_above", minimum, operator.le)


@composite
def clip(x: Any, /, min: Any = None, max: Any = None) -> Tensor:
    """`x`, raised to `min` and then lowered to `max`. NaN in any of them gives NaN.

    The result has the dtype of `x`, unless a bound is of a higher kind, as a float is to integers.
    """
    x = as_tensor(x)
    if min is None and max is None:
        return maximum(x, x)
    result = x if min is None else apply(CLIP_BELOW, x, _as_bound(min, x.dtype, is_lower=True))
    return (
        result
        if max is None
        else apply(CLIP_ABOVE, result, _as_bound(max, x.dtype, is_lower=False))
    )


def _as_bound(given: Any, dtype: dt.DType, *, is_lower: bool) -> Operand:
    """The nearest value that `dtype` has, if the bound is not of a higher kind."""
    bound = as_operand(given)
    if dtype.kind in "iu" and dt.common(kind_of(bound)).kind in "iu":
        return _saturated(bound, dtype, is_lower)
    if isinstance(bound, Tensor) and dt.within(dtype, dt.FLOAT) and bound.dtype.kind != "c":
        return astype(bound, dtype, copy=False)
    return bound


def _saturated(bound: Any, dtype: dt.DType, is_lower: bool) -> Operand:
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if not isinstance(bound, Tensor):
        # As in NumPy, a number that no value of the dtype could satisfy is left to overflow.
        return int(max(bound, low) if is_lower else min(bound, high))
    own = np.iinfo(bound.dtype)
    if own.min < low:
        bound = maximum(bound, low)
    if own.max > high:
        bound = minimum(bound, high)
    return astype(bound, dtype, copy=False)
