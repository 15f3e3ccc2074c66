"""Reductions, scans, sorting, searches and sets."""

from minigraph.ops.statistics.exponential_sums import log_softmax, logsumexp, softmax
from minigraph.ops.statistics.reducing import all, any, argmax, argmin, count_nonzero, prod
from minigraph.ops.statistics.running import cumulative_prod, cumulative_sum, diff
from minigraph.ops.statistics.searching import searchsorted, top_k
from minigraph.ops.statistics.sets import (
    isin,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from minigraph.ops.statistics.sorting import argsort, sort, sort_with_indices
from minigraph.ops.statistics.spread import std, var

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "isin",
    "log_softmax",
    "logsumexp",
    "prod",
    "searchsorted",
    "softmax",
    "sort",
    "sort_with_indices",
    "std",
    "top_k",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "var",
]
