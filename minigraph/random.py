"""Seeded random draws: the same in every mode, and fresh on each run of a graph."""

from minigraph.ops.random.draws import integers, normal, permutation, seed, uniform

__all__ = ["integers", "normal", "permutation", "seed", "uniform"]
