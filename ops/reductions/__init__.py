"""Reductions and cumulative sums and products."""
