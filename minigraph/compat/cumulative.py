"""Cumulative sums and products, and differences."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.nan_reductions import nan_replaced
from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.reduction_options import along, as_result, flat
from minigraph.compat.table import covers
from minigraph.core.base.errors import DTypeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.joining import concat
from minigraph.ops.reductions import cumulative

Function = Callable[..., Any]


def _cumulative(scan: Function, for_nan: int | None = None) -> Function:
    def function(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        x = as_tensor(a)
        x, axis = along(x if x.ndim else flat(x), axis)
        if for_nan is not None:
            x = nan_replaced(x, for_nan)
        if dtype is not None:
            x = converted(x, dtype := covered_dtype(dtype))
        return as_result(scan(x, axis=axis, dtype=dtype), out)

    return function


covers("cumulative_sum")(cumulative.cumulative_sum)
covers("cumulative_prod")(cumulative.cumulative_prod)
covers("cumsum")(_cumulative(cumulative.cumulative_sum))
covers("cumprod")(_cumulative(cumulative.cumulative_prod))
covers("nancumsum")(_cumulative(cumulative.cumulative_sum, for_nan=0))
covers("nancumprod")(_cumulative(cumulative.cumulative_prod, for_nan=1))


def neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the last, and all but the first, along an axis."""
    before = (slice(None),) * attrs.axis_within("axis", axis, x.ndim)
    return x[(*before, slice(None, -1))], x[(*before, slice(1, None))]


@covers("diff")
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    return cumulative.diff(a, n=n, axis=axis, prepend=prepend, append=append)


@covers("ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Tensor:
    earlier, later = neighbours(flat(ary), 0)
    parts = [flat(part) for part in (to_begin, later - earlier, to_end) if part is not None]
    for part in parts:
        if not dt.same_kind(part.dtype, later.dtype):
            raise DTypeError(f"an end of dtype {part.dtype} cannot be cast to {later.dtype}")
    return concat([converted(part, later.dtype) for part in parts])
