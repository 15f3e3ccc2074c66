"""The arguments that NumPy's reductions share: `axis`, `where`, and `out` given by position."""

from typing import Any

from minigraph.compat.calls import write_out
from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import DTypeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of
from minigraph.ops.casts import asarray
from minigraph.ops.comparison import where
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import broadcast_to


def as_result(result: Tensor, out: Any = None) -> Any:
    """A result as NumPy returns it: in `out` if there is one, and as a scalar if it is 0-d."""
    if out is not None:
        return write_out(out, result)
    return result[()] if result.ndim == 0 and form_of(result) == ARRAY else result


def axes_of(x: Tensor, axis: Any) -> tuple[int, ...]:
    """The axes to reduce. NumPy lets 0 and -1 pass for a 0-d operand."""
    if axis is None or (x.ndim == 0 and isinstance(axis, int) and axis in (0, -1)):
        return tuple(range(x.ndim))
    return attrs.axes_within("axis", axis, x.ndim)


def flat(x: Any) -> Tensor:
    x = as_tensor(x)
    return reshape(x, (x.size,))


def along(x: Any, axis: Any) -> tuple[Tensor, int]:
    """An operand and one of its axes. None stands for the only axis of the flattened operand."""
    x = flat(x) if axis is None else as_tensor(x)
    return x, attrs.axis_within("axis", 0 if axis is None else axis, x.ndim)


def ordered(x: Any) -> Tensor:
    """An operand whose values are to be compared by size."""
    x = as_tensor(x)
    if dt.within(x.dtype, dt.COMPLEX):
        raise NotCovered("complex values")
    return x


def mask_of(x: Tensor, chosen: Any) -> Tensor | None:
    """NumPy's `where=` in the shape of `x`, or None if it leaves nothing out."""
    if chosen is True:
        return None
    mask = as_tensor(chosen) if hasattr(chosen, "dtype") else asarray(chosen, dtype=dt.bool_)
    if mask.dtype != dt.bool_:
        raise DTypeError(f"where must have dtype bool, not {mask.dtype}")
    return broadcast_to(mask, x.shape)


def filled(x: Tensor, mask: Tensor | None, value: Any) -> Tensor:
    """`x`, with `value` in each place that the mask leaves out."""
    return x if mask is None else where(mask, x, asarray(value, dtype=x.dtype))
