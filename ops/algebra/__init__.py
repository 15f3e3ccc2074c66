"""Linear algebra and Fourier transforms. `minigraph.linalg` and `minigraph.fft` publish most."""

from minigraph.ops.algebra.einstein import einsum
from minigraph.ops.algebra.products import tensordot, vecdot

__all__ = ["einsum", "tensordot", "vecdot"]
