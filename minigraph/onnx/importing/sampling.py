"""Operators of vision models that read an image at computed coordinates, or choose among boxes."""

import itertools
import math
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing.indexing import nonzero
from minigraph.onnx.importing.resizing import cubic
from minigraph.onnx.importing.rules import cast, on_axis, operator, require, scalar, size_of, wide
from minigraph.ops.indexing.gather import GATHER

# Where the elements that a mode blends lie, from the one before the place.
_OFFSETS = {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}
_MOST_SPATIAL_AXES = 4


def _taps(grid: Tensor, size: Tensor, mode: str, padding: str, corners: int) -> list[Any]:
    """The indices and weights of the elements to blend, along one axis."""
    low, high = (0, size - 1) if corners else (-0.5, size - 0.5)

    def inside(place: Tensor) -> Tensor:
        if padding == "reflection":
            period = 2 * mg.maximum(high - low, 1)
            folded = (place - low) % period
            place = low + mg.minimum(folded, period - folded)
        return mg.clip(place, 0, size - 1)

    place = (grid + 1) / 2 * (high - low) + low
    place = place if padding == "zeros" or mode == "cubic" else inside(place)
    taps = []
    for offset in _OFFSETS[mode]:
        tap = (mg.round if mode == "nearest" else mg.floor)(place) + offset
        distance = mg.abs(place - tap)
        weight = {"nearest": 1, "linear": 1 - distance, "cubic": cubic(distance, -0.75)}[mode]
        if padding == "zeros":
            weight = mg.where((tap >= 0) & (tap < size), weight, 0)
        taps.append((cast(inside(tap), dt.int64), weight))
    return taps


@operator("GridSample")
def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int
) -> Any:
    mode = choice("mode", mode.removeprefix("bi"), (*_OFFSETS,))
    choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    fits = 0 < x.ndim - 2 <= _MOST_SPATIAL_AXES and grid.ndim == x.ndim
    require(fits, f"X and grid must have one rank, from 3 to {_MOST_SPATIAL_AXES + 2}")
    grid, channels_last = wide(grid), mg.moveaxis(x, 1, -1)
    axes = [
        _taps(grid[..., -1 - axis], cast(size, grid.dtype), mode, padding_mode, align_corners)
        for axis, size in enumerate(x.shape[2:])
    ]
    batches, total = on_axis(mg.arange(x.shape[0]), 0, x.ndim - 1), cast(0, grid.dtype)
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        weight = cast(math.prod(weights), grid.dtype)[..., None]
        total = total + apply(GATHER, channels_last, batches, *indices) * weight
    return cast(mg.moveaxis(total, -1, 1), x.dtype)


@operator("NonMaxSuppression")
def suppress(
    boxes: Tensor,
    scores: Tensor,
    most: Any = None,
    overlap: Any = None,
    lowest: Any = None,
    *,
    center_point_box: int,
) -> Tensor:
    require(boxes.ndim == scores.ndim == 3, "boxes and scores must have 3 axes")
    a, b = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    low, high = (a - b / 2, a + b / 2) if center_point_box else (mg.minimum(a, b), mg.maximum(a, b))
    areas, numbers = mg.prod(high - low, axis=-1), mg.arange(scores.shape[2])
    left = mg.ones(scores.shape, dtype=dt.bool_) if lowest is None else scores > scalar(lowest)

    def take_best(left: Tensor, _: None) -> Any:
        """For every class of every image at once. -1 stands for none."""
        best = mg.argmax(mg.where(left, scores, -math.inf), axis=-1, keepdims=True)
        own_low, own_high = (mg.take_along_axis(x, best[..., None], axis=2) for x in (low, high))
        sides = mg.maximum(mg.minimum(high, own_high) - mg.maximum(low, own_low), 0)
        shared, own = mg.prod(sides, axis=-1), mg.take_along_axis(areas, best)
        covered = shared / (areas + own - shared) > (0 if overlap is None else scalar(overlap))
        remaining = left & ~covered & (numbers != best)
        return remaining, mg.where(mg.any(left, axis=-1), best[..., 0], -1)

    candidates = mg.max(mg.sum(left, axis=-1))
    rounds = 0 if most is None else size_of(mg.clip(scalar(most), 0, candidates))
    chosen = mg.moveaxis(mg.scan(take_best, left, length=rounds)[1], 0, -1)
    places = nonzero(chosen >= 0)
    return mg.stack([places[0], places[1], chosen[places[0], places[1], places[2]]], axis=1)
