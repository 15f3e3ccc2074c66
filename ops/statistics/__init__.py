"""Reductions, scans, sorting, searches and sets."""

from minigraph.ops.statistics.reducing import all, any, argmax, argmin, count_nonzero, prod
from minigraph.ops.statistics.sorting import argsort, sort, sort_with_indices

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "count_nonzero",
    "prod",
    "sort",
    "sort_with_indices",
]
