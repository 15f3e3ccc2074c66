"""The NumPy kernels of convolutions: matrix products with a block of patches at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigraph.core.graph.dtypes import Array
from minigraph.ops.convolution.sweeps import Sweep, array_windows, last_axes, sweeps_of

# A block has enough patches for an efficient product, within these numbers of elements.
_PATCHES, _SMALLEST_BLOCK, _LARGEST_BLOCK = 256, 1 << 18, 1 << 22

Box = tuple[slice, ...]


def _boxes(shape: Sequence[int], depth: int) -> Iterator[Box]:
    """Cuts `(batch, *places)` into blocks, given the elements in one patch."""
    room = min(max(_PATCHES * depth, _SMALLEST_BLOCK), _LARGEST_BLOCK) // max(depth, 1)
    cuts = []
    for size in reversed(shape):
        step = max(room, 1)
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
        room //= max(size, 1)
    return itertools.product(*reversed(cuts))


def _matrices(block: Array, groups: int, columns: int) -> Array:
    """A matrix for each group, whose columns are the last `columns` axes of `block`."""
    rows = math.prod(block.shape[:-columns]) // groups
    return np.ascontiguousarray(block).reshape(groups, rows, math.prod(block.shape[-columns:]))


def _patch_blocks(x: Array, sweeps: list[Sweep], groups: int) -> Iterator[tuple[Box, Array]]:
    """Where each block lies in `(channels, batch, *places)`, and its patches as columns."""
    rank = len(sweeps)
    patches = np.moveaxis(
        array_windows(x, sweeps).swapaxes(0, 1), range(-rank, 0), range(1, rank + 1)
    )
    for box in _boxes(patches.shape[rank + 1 :], math.prod(patches.shape[: rank + 1])):
        yield (slice(None), *box), _matrices(patches[last_axes(box)], groups, rank + 1)


def convolve(x: Array, weight: Array, *, groups: int, **how: Any) -> Array:
    sweeps = sweeps_of(weight.shape[2:], **how)
    result = np.empty((len(x), len(weight), *map(Sweep.places, sweeps, x.shape[2:])), x.dtype)
    filters = _matrices(weight, groups, weight.ndim - 1)
    for box, columns in _patch_blocks(x, sweeps, groups):
        part = result.swapaxes(0, 1)[box]
        part[...] = (filters @ columns).reshape(part.shape)
    return result


def weight_gradient(x: Array, g: Array, *, kernel: Any, groups: int, **how: Any) -> Array:
    result = np.zeros((g.shape[1], x.shape[1] // groups, *kernel), x.dtype)
    for box, columns in _patch_blocks(x, sweeps_of(kernel, **how), groups):
        rows = _matrices(g.swapaxes(0, 1)[box], groups, g.ndim - 1)
        result += (rows @ columns.swapaxes(1, 2)).reshape(result.shape)
    return result


def _with_zeros_around(x: Array, sweeps: list[Sweep]) -> tuple[Array, list[Sweep]]:
    margins = [(s.span - min(s.after, 0)) // s.stride + 1 for s in sweeps]
    longer = [
        s._replace(before=s.before + n * s.stride, after=s.after + n * s.stride)
        for s, n in zip(sweeps, margins, strict=True)
    ]
    return np.pad(x, [(n, n) for n in (0, 0, *margins)]), longer


def convolve_transposed(x: Array, weight: Array, *, groups: int, **how: Any) -> Array:
    """Each element of `x` adds a patch to the result, whose pads are then cut off."""
    kernel, channels = weight.shape[2:], weight.shape[1] * groups
    sweeps = sweeps_of(kernel, **how)
    if not np.isfinite(weight).all():  # only then do the zeros past the edges of `x` count
        x, sweeps = _with_zeros_around(x, sweeps)
    pairs = list(zip(sweeps, x.shape[2:], strict=True))
    lengths = [s.before + s.reach(n) - min(s.after, 0) for s, n in pairs]
    whole = np.zeros((channels, len(x), *lengths), x.dtype)
    filters = _matrices(weight, groups, weight.ndim - 1).swapaxes(1, 2)
    for box in _boxes((len(x), *x.shape[2:]), channels * math.prod(kernel)):
        block = x.swapaxes(0, 1)[(slice(None), *box)]
        patches = filters @ _matrices(block, groups, x.ndim - 1)
        patches = patches.reshape(channels, math.prod(kernel), *block.shape[1:])
        for number, tap in enumerate(np.ndindex(kernel)):
            key = (
                slice(cut.start * s.stride + k * s.dilation, None, s.stride)
                for cut, s, k in zip(box[1:], sweeps, tap, strict=True)
            )
            part = patches[:, number]
            whole[(slice(None), box[0], *key)][tuple(map(slice, part.shape))] += part
    kept = (slice(s.before, s.before + s.reach(n) - s.after) for s, n in pairs)
    return np.ascontiguousarray(whole.swapaxes(0, 1)[last_axes(kept)])
