"""`x[key]` and `x[key] = value`, for every key that NumPy takes."""

from typing import Any

from minigraph.core.base.errors import WriteError
from minigraph.core.base.explain import explain
from minigraph.core.base.mode import current_mode, in_mode, is_tracing, quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.inference import infer
from minigraph.core.graph.sizes import same, same_shape
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import apply, as_operand, as_tensor, kind_of
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.layouts import is_same_view, note_memory_order
from minigraph.core.tensors.tensor import ARRAY, NUMPY_SCALAR, Tensor, data_of, with_form
from minigraph.core.tensors.writes import assign
from minigraph.ops.casts import asarray, astype
from minigraph.ops.comparison import where
from minigraph.ops.indexing import keys
from minigraph.ops.indexing.gather import GATHER, SCATTER, scatter_into
from minigraph.ops.indexing.keys import Selection
from minigraph.ops.indexing.slicing import SLICE
from minigraph.ops.numpy_releases import at_narrows_python_numbers
from minigraph.ops.views import broadcast_to


@public
def getitem(x: Tensor, key: Any, /) -> Tensor:
    selection, items = keys.select(x, key, as_view=True), keys.items_of(key)
    result = selection.view
    if selection.arrays:
        indices, attrs = selection.indices()
        result = apply(GATHER, result, *indices, **attrs)
        if selection.axis and result.ndim > 1:
            note_memory_order(result, is_c=False)  # NumPy puts the indexed axes first in memory
    is_scalar = not result.ndim and not any(item is Ellipsis for item in items)
    if not selection.arrays and (is_scalar or any(map(keys.is_0d_array, items))):
        result = astype(result, result.dtype)
    return with_form(result, NUMPY_SCALAR if is_scalar else ARRAY)


@public
def setitem(x: Tensor, key: Any, value: Any, /) -> None:
    selection = keys.select_by_traced_step(x, key) or keys.select(x, key)
    value = _without_spare_axes(asarray(value, dtype=x.dtype), selection.ndim)
    with in_mode(profile=None):
        if not selection.arrays:
            if not is_same_view(selection.view, value):
                assign(selection.view, value)
        elif (chosen := _as_choice(selection, value)) is not None:
            assign(selection.view, chosen)
        else:
            _write(selection, value, "set")


@public
def scatter(x: Tensor, key: Any, value: Any, /, *, mode: str = "set") -> None:
    """Write `value` into `x[key]`, in place.

    With the mode "add", "subtract", "multiply", "maximum" or "minimum" this is that ufunc's `at`:
    an element that `key` names several times is combined with each of its values.
    """
    if mode == "set":
        return setitem(x, key, value)
    kind = kind_of(value := as_operand(value))
    if isinstance(kind, type) and at_narrows_python_numbers():
        value = asarray(value, dtype=dt.common(x.dtype, kind))
    selection, value = keys.select(x, key), as_tensor(value)
    if not selection.arrays:
        selection = Selection(apply(SLICE, selection.view, key=None), [as_tensor(0)], 0)
    # Integers wrap to the same result in the target's own dtype, for which NumPy has a fast loop.
    wraps = {x.dtype.kind, value.dtype.kind} <= set("iu") and mode not in ("maximum", "minimum")
    dtype = x.dtype if wraps else dt.common(x.dtype, value.dtype)
    with in_mode(profile=None):
        _write(selection, astype(value, dtype, copy=False), mode)


def _without_spare_axes(value: Tensor, ndim: int) -> Tensor:
    """`value` without the leading 1s that NumPy lets a write drop."""
    while value.ndim > ndim and same(value.shape[0], 1):
        value = apply(SLICE, value, key=0)
    return value


def _as_choice(selection: Selection, value: Tensor) -> Tensor | None:
    """Under a trace, a write of one value wherever a mask holds is a `where`, which fuses."""
    view, [mask, *others], axis = selection
    if not is_tracing() or others or not keys.is_mask(mask):
        return None
    end = axis + (mask.ndim or 1)
    inner = view.shape[end:]
    value = _without_spare_axes(value, len(inner))
    if value.ndim > len(inner) or not same_shape(mask.shape or (1,), view.shape[axis:end]):
        return None
    if inner:
        mask, value = (
            apply(SLICE, mask, key=(..., *[None] * len(inner))),
            broadcast_to(value, inner),
        )
    return where(mask, value, view)


def _write(selection: Selection, value: Tensor, mode: str) -> None:
    indices, attrs = selection.indices()
    operands, attrs = [selection.view, value, *indices], attrs | {"mode": mode}
    taped = current_mode().gradients and any(map(tape.is_tracked, operands))
    if taped or not current_mode().is_plain:
        assign(selection.view, apply(SCATTER, *operands, **attrs))
        return
    # In place, so that the write costs the selection and not the array.
    arrays = [data_of(operand, "a write") for operand in operands]
    try:
        call = infer(SCATTER, [a.shape for a in arrays], [a.dtype for a in arrays], attrs)
        if not arrays[0].flags.writeable:
            raise WriteError("the target is read-only")
        tape.before_write(selection.view)
        quietly(lambda: scatter_into(*arrays, **call.attrs))
    except Exception as error:
        explain(error, SCATTER.name, zip(SCATTER.roles(len(operands)), operands, strict=True))
        raise
