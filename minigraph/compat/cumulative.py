"""Running totals, and the differences that undo them."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.reduction_options import along, delivered, filled, flat, in_dtype, mask_of
from minigraph.compat.reductions import without_nan
from minigraph.compat.table import covers
from minigraph.core import attrs
from minigraph.core import dtypes as dt
from minigraph.core.dispatch import as_tensor
from minigraph.core.errors import AttrError, DTypeError, ShapeError
from minigraph.core.functions import FUNCTIONS
from minigraph.core.tensor import Tensor
from minigraph.ops.joining import concat
from minigraph.ops.views import broadcast_to

Function = Callable[..., Any]


def _at_least_1d(x: Any) -> Tensor:
    x = as_tensor(x)
    return x if x.ndim else flat(x)


def _standard(name: str) -> Function:
    def function(
        x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: Any = False
    ) -> Any:
        scan = FUNCTIONS[name]
        return scan(_at_least_1d(x), axis=axis, dtype=dtype, include_initial=bool(include_initial))

    return function


def _classic(name: str, for_nan: int | None = None) -> Function:
    def function(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        x, axis = along(_at_least_1d(a), axis)
        if for_nan is not None:
            x = filled(x, mask_of(x, without_nan(x, True)), for_nan)
        return delivered(FUNCTIONS[name](x, axis=axis, dtype=dtype), out)

    return function


covers("cumulative_sum")(_standard("cumulative_sum"))
covers("cumulative_prod")(_standard("cumulative_prod"))
cumsum = covers("cumsum")(_classic("cumulative_sum"))
cumprod = covers("cumprod")(_classic("cumulative_prod"))
covers("nancumsum")(_classic("cumulative_sum", for_nan=0))
covers("nancumprod")(_classic("cumulative_prod", for_nan=1))


def neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the last, and all but the first, along an axis."""
    before = (slice(None),) * attrs.axis_within("axis", axis, x.ndim)
    return x[(*before, slice(None, -1))], x[(*before, slice(1, None))]


@covers("diff")
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    if (n := attrs.integer("n", n)) == 0:
        return a
    if n < 0:
        raise AttrError(f"n must not be negative, but is {n}")
    x = as_tensor(a)
    if x.ndim == 0:
        raise ShapeError("expected at least one axis")
    axis = attrs.axis_within("axis", axis, x.ndim)
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [as_tensor(part) for part in (prepend, x, append) if part is not None]
        x = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis=axis)
    for _ in range(n):
        earlier, later = neighbours(x, axis)
        x = later != earlier if x.dtype == dt.bool_ else later - earlier
    return x


@covers("ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Tensor:
    earlier, later = neighbours(flat(ary), 0)
    parts = [flat(part) for part in (to_begin, later - earlier, to_end) if part is not None]
    for part in parts:
        if not dt.same_kind(part.dtype, later.dtype):
            raise DTypeError(f"an end of dtype {part.dtype} cannot be cast to {later.dtype}")
    return concat([in_dtype(part, later.dtype) for part in parts])
