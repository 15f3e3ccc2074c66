"""Indexing: by integers, slices, integer arrays and masks, to read and to write."""

from minigraph.ops.indexing import flat as flat
from minigraph.ops.indexing.access import scatter as scatter
from minigraph.ops.indexing.taking import nonzero, take, take_along_axis

__all__ = ["nonzero", "take", "take_along_axis"]
