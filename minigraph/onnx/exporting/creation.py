"""Ranges, and the ops that read their operand at positions that ranges give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Shape, Size, maximum, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import along, exports, raw, take, to


def counting(count: Tensor, size: Dim | None) -> Tensor:
    """`arange(count)`, of length `size`. If that is None, the length is a new symbol."""
    return raw("Range", to(0, dt.int64), count, to(1, dt.int64), shape=(size,))


@exports("arange", shaped=True, on="all")
def _arange(*, start: Any, stop: Any, step: Any, dtype: dt.DType, out: Shape) -> Tensor:
    steps = counting(to(out[0], dt.int64), out[0])
    if dtype.kind in "iu":
        first, second = (n if isinstance(n, Size) else int(n) for n in (start, start + step))
        spacing, first = (
            n if isinstance(n, Size) else (n + 2**63) % 2**64 - 2**63
            for n in (second - first, first)
        )
        steps = steps if same(spacing, 1) else steps * spacing
        return steps if same(first, 0) else steps + first
    real = dt.real_part(dtype)
    a, b = (to(to(to(n, dt.float64), real), dt.widened(real)) for n in (start, start + step))
    return mg.where(steps == 1, b, to(steps, a.dtype) * (b - a) + a)


@exports("linspace", on="all")
def linspace(start: Tensor, stop: Tensor, *, num: Dim, endpoint: bool) -> Tensor:
    whole, count = stop - start, maximum(num - int(endpoint), 1)
    steps = along(mg.arange(num), 0, whole.ndim + 1)
    done, step = to(steps, whole.dtype), whole / count
    values = mg.where(mg.any(step == 0), done / count * whole, done * step) + start
    return mg.where(steps == count, stop, values)


@exports("eye", on="all")
def _eye(*, shape: Shape, k: Dim, dtype: dt.DType) -> Tensor:
    return mg.arange(shape[1]) - mg.arange(shape[0])[:, None] == k


def _source(position: Tensor, size: Dim, mode: str) -> Tensor:
    if mode == "edge":
        return mg.minimum(mg.maximum(position, 0), size - 1)
    period = maximum({"wrap": size, "reflect": 2 * size - 2, "symmetric": 2 * size}[mode], 1)
    phase = position % period
    return phase if mode == "wrap" else mg.minimum(phase, period - (mode == "symmetric") - phase)


@exports("pad", via=None, on="all")
def _pad(x: Tensor, *, pad_width: Sequence[Shape], mode: str) -> Tensor:
    for axis, (size, (before, after)) in enumerate(zip(x.shape, pad_width, strict=True)):
        if not same(before + after, 0):
            x = take(x, _source(mg.arange(before + size + after) - before, size, mode), axis)
    return x


@exports("roll", via=None, on="all")
def _roll(x: Tensor, shift: Tensor, *, axis: int) -> Tensor:
    size, wide = x.shape[axis], dt.uint64 if shift.dtype.kind == "u" else dt.int64
    # A negative position counts from the end.
    return take(x, mg.arange(size) - to(to(shift, wide) % to(size, wide), dt.int64), axis)


@exports("repeat", via=None, on="all")
def _repeat(x: Tensor, repeats: Tensor, *, axis: int, total: Dim | None) -> Tensor:
    counts = mg.broadcast_to(to(repeats, dt.int64), x.shape[axis])
    places = counting(mg.sum(counts), None) if total is None else mg.arange(total)
    return take(x, mg.searchsorted(mg.cumulative_sum(counts), places, side="right"), axis)


@exports("sliding_window", via=None, shaped=True, on="all")
def _sliding_window(x: Tensor, *, size: Dim, axis: int, out: Shape) -> Tensor:
    windows = take(x, mg.arange(out[axis])[:, None] + mg.arange(size), axis)
    return mg.moveaxis(windows, axis + 1, -1)


@exports("diagonal", via=None, shaped=True, on="all")
def _diagonal(x: Tensor, *, offset: Dim, axis1: int, axis2: int, out: Shape) -> Tensor:
    rows, columns = x.shape[axis1], x.shape[axis2]
    flat = mg.reshape(mg.moveaxis(x, (axis1, axis2), (-2, -1)), (*out[:-1], rows * columns))
    first = maximum(-offset, 0) * columns + maximum(offset, 0)
    return take(flat, mg.arange(out[-1]) * (columns + 1) + first, -1)
