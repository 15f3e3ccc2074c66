"""Indexing: by integers, slices, integer arrays and masks, to read and to write."""

from minigraph.core.tensor import Tensor
from minigraph.ops.indexing.access import getitem, setitem
from minigraph.ops.indexing.access import scatter as scatter
from minigraph.ops.indexing.taking import nonzero, take, take_along_axis

Tensor.__getitem__, Tensor.__setitem__ = getitem, setitem  # type: ignore[method-assign,assignment]

__all__ = ["nonzero", "take", "take_along_axis"]
