"""`clip`."""

from typing import Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.dispatch import Operand, as_operand, as_tensor, kind_of
from minigraph.core.functions import composite
from minigraph.core.tensor import Tensor
from minigraph.ops.arithmetic import maximum, minimum
from minigraph.ops.casts import astype


@composite
def clip(x: Any, /, min: Any = None, max: Any = None) -> Tensor:
    """`x`, raised to `min` and then lowered to `max`. NaN in any of them gives NaN.

    The result has the dtype of `x`, unless a bound is of a higher kind, as a float is to integers.
    """
    x = as_tensor(x)
    if min is None and max is None:
        return maximum(x, x)
    result = x if min is None else maximum(x, _as_bound(min, x.dtype, is_lower=True))
    return result if max is None else minimum(result, _as_bound(max, x.dtype, is_lower=False))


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
