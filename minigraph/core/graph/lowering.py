"""Indices: where a loop is in a value. Each axis has an affine `Size` in the loop's variables."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from minigraph.core.graph.sizes import Dim, Shape, same

Index: TypeAlias = tuple[Dim, ...]
# (flat position, sizes) -> a position along each size, or None if those would not be affine.
Unravel: TypeAlias = Callable[[Dim, Shape], Sequence[Dim] | None]


def broadcast_index(index: Index, shape: Shape) -> Index:
    """Where an operand of `shape` is read, for the result at `index`."""
    trailing = index[len(index) - len(shape) :]
    return tuple([0 if same(n, 1) else i for i, n in zip(trailing, shape, strict=True)])
