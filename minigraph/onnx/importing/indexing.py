"""Operators that pick or replace elements."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Size, maximum, never_negative, same
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing import folding, rules
from minigraph.onnx.importing.rules import along, axis_of, cast, flat, on_axis, operator, require
from minigraph.ops.checks.positions import symbolic_position
from minigraph.ops.indexing.gather import GATHER, SCATTER
from minigraph.ops.indexing.masks import NONZERO, nonzero_rows

# Exporters write the largest integer for "to the end".
_ENDLESS = 2**31 - 1
_MODES = {"none": "set", "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}


def _bound(given: Any, position: int, size: Dim, step: int) -> Dim:
    """A start or an end of a slice."""
    if (bound := rules.partly_known(given)[position]) is None:
        return symbolic_position(flat(given)[position], size, step)
    if isinstance(size, Size) and isinstance(bound, int) and abs(bound) >= _ENDLESS:
        return size if bound > 0 else -size - 1
    return bound


@operator("Slice")
def sliced(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    count = len(rules.partly_known(starts))
    axes = range(count) if axes is None else rules.integers(axes, "axes")
    steps = [1] * count if steps is None else rules.integers(steps, "steps")
    lengths = {count, len(rules.partly_known(ends)), len(axes), len(steps)}
    require(len(lengths) == 1, "starts, ends, axes and steps must have one length")
    key = [slice(None)] * x.ndim
    for position, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        size = x.shape[axis_of(x, axis)]
        start, end = (_bound(given, position, size, step) for given in (starts, ends))
        if step < 0 and not never_negative(start):
            start = maximum(start, -size)  # ONNX starts at the first element, not before it
        key[axis] = slice(start, end, step)
    return x[tuple(key)]


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    if not indices.ndim and (index := rules.partly_known(indices)[0]) is not None:
        size = x.shape[axis_of(x, axis)]
        # One that is out of range must fail only if it runs.
        if not never_negative(maximum(index, -index - 1) - size):
            return along(x, axis, index)
    return mg.take(x, indices, axis=axis)


def _key(x: Tensor, indices: Tensor, axis: int) -> list[Tensor]:
    """The indices along one axis. On the others they may cover only the first part of `x`."""
    require(indices.ndim == x.ndim, f"indices must have {x.ndim} axes, not {indices.ndim}")
    key = [on_axis(mg.arange(size), each, x.ndim) for each, size in enumerate(indices.shape)]
    key[axis_of(x, axis)] = indices
    return key


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return apply(GATHER, x, *_key(x, indices, axis))


def _coordinates(x: Tensor, indices: Tensor, batch_dims: int = 0) -> list[Tensor]:
    depth = indices.shape[-1] if 0 <= batch_dims < indices.ndim else None
    fits = isinstance(depth, int) and depth + batch_dims <= x.ndim
    require(fits, f"the last size of indices must be a number up to {x.ndim - batch_dims}")
    batches = [on_axis(mg.arange(x.shape[a]), a, indices.ndim - 1) for a in range(batch_dims)]
    return batches + [indices[..., each] for each in range(indices.shape[-1])]


@operator("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    key = _coordinates(x, indices, batch_dims)
    if same(indices.shape[-1], 0):
        lined_up = along(x[None], batch_dims + 1, *[None] * (indices.ndim - 1 - batch_dims))[0]
        return rules.with_shape(lined_up, (*indices.shape[:-1], *x.shape[batch_dims:]))
    return apply(GATHER, x, *key)


def _scatter(x: Tensor, updates: Tensor, key: list[Tensor], reduction: str) -> Tensor:
    if choice("reduction", reduction, (*_MODES, "mean")) != "mean":
        return apply(SCATTER, x, updates, *key, mode=_MODES[reduction])
    require(dt.within(x.dtype, (*dt.INTEGER, *dt.FLOAT)), f"there is no mean of {x.dtype}")
    is_float = dt.within(x.dtype, dt.FLOAT)
    dtype = dt.float64 if is_float else dt.int64 if x.dtype.kind == "i" else dt.uint64

    def total(start: Tensor, terms: Tensor) -> Tensor:
        return _scatter(cast(start, dtype), cast(terms, dtype), key, "add")

    count = total(mg.ones_like(x), mg.ones_like(updates))
    sums = total(x, updates)
    return cast(sums / count if is_float else sums // count, x.dtype)


@operator("ScatterElements", "Scatter")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    return _scatter(x, updates, _key(x, indices, axis), reduction)


@operator("ScatterND")
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    # With no coordinates at all, each update is for the whole of `x`.
    key = _coordinates(x, indices) or [mg.zeros(indices.shape[:-1], dtype=dt.int64)]
    whole = same(indices.shape[-1], 0)
    result = _scatter(x[None] if whole else x, updates, key, reduction)
    return result[0] if whole else result


@operator("TensorScatter")
def write_cache(cache: Tensor, update: Tensor, starts: Any = None, *, axis: int, mode: str) -> Any:
    axis = axis_of(cache, axis)
    places = on_axis(mg.arange(update.shape[axis]), axis, cache.ndim)
    places = places if starts is None else places + on_axis(starts, 0, cache.ndim)
    if choice("mode", mode, ("linear", "circular")) == "circular":
        places = places % cache.shape[axis]
    return scatter_elements(cache, mg.broadcast_to(places, update.shape), update, axis=axis)


@operator("NonZero")
def nonzero(x: Tensor) -> Tensor:
    # `nonzero_rows` would compute a constant of any size at once.
    data = folding.data(x)
    rows = apply(NONZERO, x) if data is None else nonzero_rows(folding.constant(data))
    return rows if x.ndim else rows[:0]


@operator("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    x, axis = (flat(x), 0) if axis is None else (x, axis_of(x, axis))
    return mg.take(x, nonzero(flat(condition)[: x.shape[axis]])[0], axis=axis)


@operator("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    count = rules.one_size(cast(depth, dt.int64), "depth")
    chosen = mg.expand_dims(cast(indices, dt.int64), axis)
    places = on_axis(mg.arange(count), axis, chosen.ndim)
    return mg.where((chosen == places) | (chosen == places - count), values[1], values[0])


@operator("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    require({batch_axis, time_axis} == {0, 1}, "batch_axis and time_axis must be 0 and 1")
    times = on_axis(mg.arange(x.shape[time_axis]), time_axis, 2)
    batches, lengths = mg.arange(x.shape[batch_axis]), on_axis(lengths, batch_axis, 2)
    key = [mg.where(times < lengths, lengths - 1 - times, times), on_axis(batches, batch_axis, 2)]
    return apply(GATHER, x, *(key[::-1] if time_axis else key))


@operator("Unique")
def unique(x: Tensor, *, sorted: int, axis: int | None = None) -> Any:
    x, axis = (flat(x), 0) if axis is None else (x, axis)
    keys = x if x.ndim == 1 else apply(mg.get_op("slice_ranks"), x, axis=axis)
    _, first, inverse, counts = mg.unique_all(keys)
    if not sorted:
        order = mg.argsort(first)
        first, inverse, counts = first[order], mg.argsort(order)[inverse], counts[order]
    return mg.take(x, first, axis=axis), first, inverse, counts
