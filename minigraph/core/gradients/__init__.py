"""Reverse-mode differentiation: one walk, over the eager tape or over a graph's nodes."""
