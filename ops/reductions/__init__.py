"""Reductions, and cumulative sums and products."""

from minigraph.ops.reductions.totals import max, mean, min, sum

__all__ = ["max", "mean", "min", "sum"]  # pickles of earlier releases look for them here
