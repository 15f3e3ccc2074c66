"""NumPy's functions that select elements or slices, and that find and convert indices."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.compat.calls import write_out
from minigraph.compat.reduction_options import along
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, differ, product, same
from minigraph.core.tensors.dispatch import apply, as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import ARRAY, Tensor, with_form
from minigraph.ops import arithmetic, comparison
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.positions import IN_RANGE
from minigraph.ops.creation import arange
from minigraph.ops.indexing import taking
from minigraph.ops.indexing.flat import flattened
from minigraph.ops.indexing.masks import nonzero_rows
from minigraph.ops.joining import stack
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import broadcast_arrays, broadcast_to, matrix_transpose, moveaxis


def as_mask(condition: Any) -> Tensor:
    return astype(condition, dt.bool_, copy=False)


def as_integers(given: Any) -> Tensor:
    tensor = taking.as_indices(given)
    if not dt.within(tensor.dtype, dt.BOOL + dt.INTEGER):
        raise DTypeError(f"indices must be integers, not {tensor.dtype}")
    return astype(tensor, dt.int64, copy=False)


def on_axis(given: Any, size: Dim, mode: Any) -> Tensor:
    """Indices after NumPy's `mode`. With "raise", whatever uses them checks them."""
    indices = as_integers(given)
    if mode == "wrap":
        return indices % size
    if mode == "clip":
        return arithmetic.minimum(arithmetic.maximum(indices, 0), size - 1)
    if mode not in ("raise", None):
        raise AttrError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return indices


def from_zero(given: Any, size: Dim, mode: Any = "raise") -> Tensor:
    """As `on_axis`, for the functions in which no index counts from the end."""
    indices = on_axis(given, size, mode)
    return indices if mode in ("wrap", "clip") else apply(IN_RANGE, indices, size=size)


def with_axis(a: Any, axis: Any) -> tuple[Tensor, int]:
    """An array and one of its axes. None means the only axis of the flattened array."""
    a = as_tensor(a)
    a = flattened(a) if axis is None or not a.ndim else a
    return a, 0 if axis is None else attrs.axis_within("axis", axis, a.ndim)


def cast_under(values: Any, dtype: dt.DType, casting: Any) -> Tensor:
    kind = kind_of(values := as_operand(values))
    source = dt.common(kind, dtype) if isinstance(kind, type) else kind
    if source != dtype and not (
        dt.same_kind(source, dtype)
        if casting == "same_kind"
        else np.can_cast(source, dtype, casting)
    ):
        raise DTypeError(f"cannot cast {source} to {dtype} under the rule {casting!r}")
    return asarray(values, dtype=dtype)


@covers("take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    a, axis = with_axis(a, axis)
    result = taking.take(a, on_axis(indices, a.shape[axis], mode), axis=axis)
    return result if out is None else write_out(out, result)


@covers("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Tensor:
    arr, axis = with_axis(arr, axis)
    return taking.take_along_axis(arr, indices, axis=axis)


@covers("apply_along_axis")
def apply_along_axis(
    func1d: Callable[..., Any], axis: Any, arr: Any, *args: Any, **kwargs: Any
) -> Tensor:
    """Calls `func1d` on each 1-d slice along `axis`. A trace records every call."""
    x, axis = along(arr, axis)
    lines = moveaxis(x, axis, -1)
    outer = lines.shape[:-1]
    # Copies, since the function may hand back the same buffer each time.
    results = [
        asarray(func1d(lines[index], *args, **kwargs), copy=True)
        for index in itertools.product(*map(range, outer))
    ]
    if not results:
        raise ShapeError(f"there is no line to call the function on in shape {x.shape}")
    shape, dtype = results[0].shape, results[0].dtype
    joined = stack([broadcast_to(asarray(each, dtype=dtype), shape) for each in results])
    joined = reshape(joined, (*outer, *shape))
    return moveaxis(joined, range(len(outer), joined.ndim), range(axis, axis + len(shape)))


@covers("nonzero")
def nonzero(a: Any) -> tuple[Tensor, ...]:
    return taking.nonzero(a)


@covers("flatnonzero")
def flatnonzero(a: Any) -> Tensor:
    a = as_tensor(a)
    return nonzero_rows(a if a.ndim < 2 else flattened(a))[0]


@covers("argwhere")
def argwhere(a: Any) -> Tensor:
    a = as_tensor(a)
    return matrix_transpose(nonzero_rows(a)[: a.ndim])


@covers("compress")
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    if (condition := as_tensor(condition)).ndim != 1:
        raise ShapeError(f"the condition must have 1 axis, not {condition.ndim}")
    return take(a, flatnonzero(condition), axis, out)


@covers("extract")
def extract(condition: Any, arr: Any) -> Any:
    return take(arr, flatnonzero(condition))


@covers("where")
def where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return nonzero(condition)
    if len(choices) != 2:
        raise AttrError(f"expected both of x and y or neither, but got {len(choices)}")
    return with_form(comparison.where(as_mask(condition), *choices), ARRAY)


def _in_common_dtype(choices: Any) -> list[Tensor]:
    operands = [as_operand(choice) for choice in choices]
    dtype = dt.common(*map(kind_of, operands))
    return [asarray(operand, dtype=dtype) for operand in operands]


@covers("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise AttrError(
            "expected at least one condition, and a choice for each, but got "
            f"{len(condlist)} and {len(choicelist)}"
        )
    *choices, result = _in_common_dtype([*choicelist, default])
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = comparison.where(cast_under(condition, dt.bool_, "no"), choice, result)
    return with_form(result, ARRAY)


@covers("choose")
def choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    if not isinstance(choices, Tensor | np.ndarray):
        if not len(choices):
            raise AttrError("expected at least one choice")
        choices = stack(broadcast_arrays(*_in_common_dtype(choices)))
    count, *shape = (choices := as_tensor(choices)).shape
    index, *places = broadcast_arrays(from_zero(a, count, mode), *ix_(*map(arange, shape)))
    result = choices[(index, *places)]
    return result if out is None else write_out(out, result)


def _fastest_first(axes: list[Any], order: Any) -> list[Any]:
    if order not in ("C", "F"):
        raise AttrError(f"order must be 'C' or 'F', not {order!r}")
    return axes[::-1] if order == "C" else axes


@covers("unravel_index")
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> tuple[Tensor, ...]:
    sizes = [attrs.dim("each size in shape", size) for size in attrs.sequence(shape)]
    rest, positions = from_zero(indices, product(sizes)), []
    for size in _fastest_first(sizes, order):
        positions.append(rest % size)
        rest = rest // size
    return tuple(_fastest_first(positions, order))


@covers("ravel_multi_index")
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Tensor:
    sizes = [attrs.dim("each size in dims", size) for size in attrs.sequence(dims)]
    modes = mode if isinstance(mode, tuple | list) else [mode] * len(sizes)
    if not len(multi_index) == len(modes) == len(sizes):
        raise AttrError(f"expected an index and a mode for each of the {len(sizes)} axes")
    if isinstance(total := product(sizes), int) and not 0 < total < 2**63:
        raise NotCovered(f"an array of {total} elements")
    flat = as_tensor(np.int64(0))
    axes = list(zip(multi_index, sizes, modes, strict=True))
    for index, size, each in reversed(_fastest_first(axes, order)):
        flat = flat * size + from_zero(index, size, each)
    return flat


@covers("ix_")
def ix_(*args: Any) -> tuple[Tensor, ...]:
    meshed = []
    for axis, given in enumerate(map(taking.as_indices, args)):
        if given.ndim != 1:
            raise ShapeError(f"each argument must have 1 axis, not {given.ndim}")
        line = flatnonzero(given) if given.dtype == dt.bool_ else given
        meshed.append(line[(*[None] * axis, slice(None), *[None] * (len(args) - axis - 1))])
    return tuple(meshed)


@covers("diag_indices_from")
def diag_indices_from(arr: Any) -> tuple[Tensor, ...]:
    shape = as_tensor(arr).shape
    if len(shape) < 2 or any(differ(size, shape[0]) for size in shape):
        raise ShapeError(f"expected at least 2 axes, all of one size, but the shape is {shape}")
    positions = arange(shape[0])
    for size in shape[1:]:
        if not same(size, shape[0]):  # the reshape checks that they are equal, once they are known
            positions = reshape(positions, (size,))
    return (positions,) * len(shape)


def _diagonal_numbers(arr: Any) -> Tensor:
    if len(shape := as_tensor(arr).shape) != 2:
        raise ShapeError(f"expected 2 axes, not {len(shape)}")
    rows, columns = ix_(*map(arange, shape))
    return columns - rows


@covers("triu_indices_from")
def triu_indices_from(arr: Any, k: Any = 0) -> tuple[Tensor, ...]:
    return nonzero(_diagonal_numbers(arr) >= k)


@covers("tril_indices_from")
def tril_indices_from(arr: Any, k: Any = 0) -> tuple[Tensor, ...]:
    return nonzero(_diagonal_numbers(arr) <= k)
