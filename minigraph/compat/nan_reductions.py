"""The reductions that leave NaN out. Where NumPy warns that nothing is left, they do not."""

import math
from collections.abc import Callable
from typing import Any

from minigraph.compat import reductions
from minigraph.compat.reduction_options import as_result, filled, mask_of, ordered
from minigraph.compat.reductions import count_of, variance_function, without_nan
from minigraph.compat.table import covers
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.checks.assertions import checked

Function = Callable[..., Any]


def nan_replaced(a: Any, value: Any) -> Tensor:
    x = as_tensor(a)
    return filled(x, mask_of(x, without_nan(x, True)), value)


def _total(reduce: Function, neutral: int) -> Function:
    return lambda a, *args, **options: reduce(nan_replaced(a, neutral), *args, **options)


@covers("nanmean")
def nanmean(a: Any, *args: Any, where: Any = True, **options: Any) -> Any:
    return reductions.mean(a, *args, where=without_nan(as_tensor(a), where), **options)


def _extreme(reduce: Function, loser: float) -> Function:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = ordered(a)
        if not dt.within(x.dtype, dt.FLOAT):
            return reduce(x, axis, out, keepdims, initial, where)
        numbers = without_nan(x, True)
        result = reduce(filled(x, numbers, loser), axis, None, keepdims, initial, where)
        if initial is None:
            result = filled(result, count_of(x, axis, keepdims, numbers) > 0, math.nan)
        return as_result(result, out)

    return extreme


def _position(find: Function, loser: float) -> Function:
    def position(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        x = ordered(a)
        numbers = without_nan(x, True)
        found = find(nan_replaced(x, loser), axis, keepdims=keepdims)
        if numbers is not True:
            found = checked(found, count_of(x, axis, False, numbers) > 0, "a slice is all NaN")
        return as_result(found, out)

    return position


covers("nansum")(_total(reductions.sum, 0))
covers("nanprod")(_total(reductions.prod, 1))
covers("nanvar")(variance_function(root=False, skips_nan=True))
covers("nanstd")(variance_function(root=True, skips_nan=True))
covers("nanmax")(_extreme(reductions.max, -math.inf))
covers("nanmin")(_extreme(reductions.min, math.inf))
covers("nanargmax")(_position(reductions.argmax, -math.inf))
covers("nanargmin")(_position(reductions.argmin, math.inf))
