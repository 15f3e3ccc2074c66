"""How `gather` and `scatter` split over chunks.

An indexed axis is needed whole, unless its index is `arange`, as in `x[arange(n), labels]`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import same
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Counting, Labels, Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.reductions import totals


class _Axes:
    """The split labels of each operand's axes. They number the axes of the gathered result."""

    def __init__(self, x: Spec, indices: Sequence[Spec], axis: int, mask_sizes: Any) -> None:
        end = axis + max(index.ndim for index in indices)
        after = range(end, end + x.ndim - axis - len(indices))
        self.gathered, self.indexed = range(after.stop), range(axis, end)
        self.indices = [range(end - index.ndim, end) for index in indices]
        self.followed: list[int | None] = [None] * len(indices)
        masked = any(size is not None for size in mask_sizes)
        for i, index in enumerate(indices):
            if isinstance(index, Counting) and same(index.size, x.shape[axis + i]) and not masked:
                label = self.indices[i][index.shape.index(index.size)]
                self.followed[i] = None if label in self.followed else label
        self.x: Labels = [*range(axis), *self.followed, *after]

    def within(self, chunk: Chunk, indices: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(indices, self.followed, strict=True)
        return [index if n is None else index - chunk.starts[n] for index, n in pairs]


def gather_split(op: Op, y: Spec, x: Spec, *indices: Spec, **place: Any) -> Split:
    axes, axis = _Axes(x, indices, **place), place["axis"]

    def gather(chunk: Chunk, part: Tensor, *parts: Tensor) -> Tensor:
        return apply(op, part, *axes.within(chunk, parts), **place)

    def move(array: Any, index: Any, *others: Any) -> Any:
        """Known indices fetch just their slices. One out of range is left to the kernel's error."""
        size = x.shape[axis]
        if (
            others
            or type(index) is not np.ndarray
            or not -size <= index.min() <= index.max() < size
        ):
            return NotImplemented
        return array[(*[slice(None)] * axis, index.reshape(-1) % size)].reshape(y.shape)

    follows = any(label is not None for label in axes.followed)
    split = Split([axes.x, *axes.indices], axes.gathered, move=move)
    return split._replace(chunk=gather) if follows else split


def scatter_split(
    op: Op, y: Spec, x: Spec, value: Spec, *indices: Spec, mode: str, **place: Any
) -> Split:
    axes = _Axes(x, indices, **place)
    others = [label for label in axes.indexed if label not in axes.followed]
    operands = [axes.x, axes.gathered[len(axes.gathered) - value.ndim :], *axes.indices]

    def scatter(chunk: Chunk, part: Tensor, new: Tensor, *parts: Tensor) -> Tensor:
        return apply(op, part, new, *axes.within(chunk, parts), mode=mode, **place)

    def add(chunk: Chunk, part: Tensor, *rest: Tensor) -> Tensor:
        """Only the first chunk of the indices adds to the old values."""
        is_first = sum(chunk.starts[label] for label in others) == 0
        return scatter(chunk, where(is_first, part, 0), *rest)

    def merge(parts: Tensor) -> Tensor:
        return totals.sum(parts, axis=0, dtype=x.dtype)

    follows = len(others) < len(axes.indexed)
    sums = mode == "add" and x.dtype == value.dtype and not dt.within(x.dtype, dt.BOOL + dt.HALF)
    if sums and not follows:
        return Split(operands, axes.x, chunk=add, merge=merge)
    whole = [[None if label in others else label for label in labels] for labels in operands]
    return Split(whole, axes.x, chunk=scatter if follows else None)
