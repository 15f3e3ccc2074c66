"""Reductions, scans, sorting, searches and sets."""

from minigraph.ops.statistics.sorting import argsort, sort, sort_with_indices

__all__ = ["argsort", "sort", "sort_with_indices"]
