"""The basic indexing ops, which are defined in `ops/indexing/slicing.py`."""

from minigraph.ops.indexing.slicing import SLICE, UPDATE_SLICE

__all__ = ["SLICE", "UPDATE_SLICE"]
