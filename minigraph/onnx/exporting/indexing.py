"""Gathers, scatters, and data-dependent indices."""

import math
from collections.abc import Sequence
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Shape, product
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting import rules
from minigraph.onnx.exporting.complex_numbers import by_parts
from minigraph.onnx.exporting.rules import along, exports, raw, take, to, with_size

_REDUCTIONS = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}


def _flattened(x: Tensor, indices: Sequence[Tensor], axis: int) -> tuple[Tensor, Tensor]:
    """`x` with its indexed axes as one, and the positions on that, counted from the start."""
    sizes = x.shape[axis : axis + len(indices)]
    flat = None
    for index, size in zip(indices, sizes, strict=True):
        index = mg.where(index < 0, index + size, index)
        flat = index if flat is None else flat * size + index
    assert flat is not None
    return mg.reshape(x, (*x.shape[:axis], product(sizes), *x.shape[axis + len(indices) :])), flat


@exports("gather", via=None, shaped=True)
def _gather(x: Tensor, *indices: Tensor, axis: int, mask_sizes: Any, out: Shape) -> Tensor:
    x, index = (x, *indices) if len(indices) == 1 else _flattened(x, indices, axis)
    return raw("Gather", x, index, shape=out, axis=axis)


def put(x: Tensor, index: Tensor, value: Tensor, axis: int = 0, how: str = "none") -> Tensor:
    """`x` with the slices of `value` at a vector of positions. Repeats need a `how`.

    This is not `ScatterND`, in which ONNX Runtime's threads race for a repeated position.
    """
    places = mg.broadcast_to(along(index, axis, x.ndim), value.shape)
    return raw("ScatterElements", x, places, value, shape=x.shape, axis=axis, reduction=how)


def _scatter_in_rounds(x: Tensor, index: Tensor, value: Tensor, axis: int, mode: str) -> Tensor:
    """In rounds, each of which makes the earliest write that is left for each element."""
    count, numbers = index.size, mg.arange(index.size)

    def one_round(carry: Any) -> Any:
        old, left = carry
        first = put(mg.full(x.shape[axis], count), index, mg.where(left, numbers, count), how="min")
        new = getattr(mg, mode)(old, take(value, mg.minimum(first, count - 1), axis))
        new = mg.where(along(first < count, axis, x.ndim), to(new, x.dtype), old)
        return new, left & (take(first, index) != numbers)

    start = x, mg.ones(count, dtype=dt.bool_)
    return mg.while_loop(lambda carry: mg.any(carry[1]), one_round, start)[0]


def _combined(x: Tensor, index: Tensor, value: Tensor, axis: int, mode: str) -> Tensor:
    """A scatter with a reduction: one `ScatterElements`, in a lossless dtype, where that works."""
    if x.dtype.kind == "c" and mode in ("maximum", "minimum"):
        raise rules.Inexpressible(f"ONNX has no {mode} of complex values")
    promotes = dt.common(x.dtype, value.dtype) != dt.widened(x.dtype)
    if promotes or dt.within(x.dtype, dt.HALF + dt.COMPLEX):
        return _scatter_in_rounds(x, index, value, axis, mode)
    dtype, value = x.dtype, to(value, x.dtype)
    if mode == "subtract":
        mode, value = "add", -value
    if mode in ("add", "multiply"):
        wide = rules.portable(dtype)
        return put(to(x, wide), index, to(value, wide), axis, _REDUCTIONS[mode])
    result = put(rules.ordered(x), index, rules.ordered(value), axis, _REDUCTIONS[mode])
    if dtype.kind != "f":
        return rules.unordered(result, dtype)
    return mg.where(_combined(mg.isnan(x), index, mg.isnan(value), axis, "add"), math.nan, result)


@exports("scatter", via=None, on="all")
def _scatter(
    x: Tensor, value: Tensor, *indices: Tensor, axis: int, mask_sizes: Any, mode: str
) -> Tensor:
    separable = mode == "set" or (mode in ("add", "subtract") and value.dtype == x.dtype)
    if x.dtype.kind == "c" and separable:
        attrs = {"axis": axis, "mask_sizes": mask_sizes, "mode": mode}
        return by_parts("scatter")(x, to(value, x.dtype), *indices, **attrs)
    flat, places = _flattened(x, indices, axis)
    value = mg.broadcast_to(value, with_size(flat.shape, axis, *places.shape))
    value = mg.reshape(value, with_size(flat.shape, axis, places.size))
    index = mg.reshape(places, places.size)
    if mode != "set":
        return mg.reshape(_combined(flat, index, value, axis, mode), x.shape)
    if places.ndim and sum(size is not None for size in mask_sizes) < len(indices):
        # ONNX does not say which write to an element wins, so each gets the value of the last.
        table = mg.zeros(flat.shape[axis], dtype=dt.int64)
        value = take(value, take(put(table, index, mg.arange(index.size), how="max"), index), axis)
    return mg.reshape(put(flat, index, to(value, x.dtype), axis), x.shape)


@exports("nonzero", via=None, on="all")
def _nonzero(x: Tensor) -> Tensor:
    truth = to(x if x.ndim else x[None], dt.bool_)
    return raw("NonZero", truth, shape=(truth.ndim, None), dtype=dt.int64)


@exports("position")
def _position(index: Tensor, *, size: Dim, step: int | None) -> Tensor:
    index = to(mg.minimum(index, 2**62) if index.dtype == dt.uint64 else index, dt.int64)
    index = -1 - index if step == -1 else index
    index = mg.where(index < 0, index + size, index)
    return index if step is None else mg.where(index < 0, 0, mg.where(index > size, size, index))
