"""Reverse-mode differentiation: one backward pass, over the eager tape or over a graph's nodes."""
