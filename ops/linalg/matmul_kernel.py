"""The NumPy kernel of a matrix product."""

import math

import numpy as np

from minigraph.core.graph.dtypes import Array
from minigraph.ops.reductions.pairwise import pairwise_sum

LONGEST_WHOLE, PIECE = 1024, 128  # terms of one sum
LARGEST_SMALL = 1024  # elements of a result


def multiply(a: Array, b: Array) -> Array:
    a, b = _for_blas(a), _for_blas(b)
    if a.shape[-1] > LONGEST_WHOLE and a.dtype.kind in "fc":
        left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
        if _sums_in_sequence(left, right) and _pieces_fit(left, right):
            return _in_pieces(left, right).squeeze((-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1))
    return np.matmul(a, b)


def _sums_in_sequence(left: Array, right: Array) -> bool:
    """Whether BLAS may add the terms one by one, so that its error grows with their number.

    It cuts up a large product itself, and with a vector it adds adjacent terms in many lanes.
    """
    rows, columns = left.shape[-2], right.shape[-1]
    if 1 in (rows, columns):
        return not left.strides[-1] == right.strides[-2] == left.itemsize
    return rows * columns <= LARGEST_SMALL


def _pieces_fit(left: Array, right: Array) -> bool:
    """Stacks that broadcast against each other can have far more partial sums than elements."""
    matrices = math.prod(np.broadcast_shapes(left.shape[:-2], right.shape[:-2]))
    terms = matrices * math.prod(left.shape[-2:]) * right.shape[-1]
    return terms // PIECE <= left.size + right.size


def _for_blas(x: Array) -> Array:
    """NumPy has a slow loop, which sums less accurately, for strides that BLAS cannot take."""
    if x.flags.aligned and (x.flags.c_contiguous or x.flags.f_contiguous):
        return x
    last = x.strides[-2:]
    usable = x.flags.aligned and min(last) == x.itemsize and len(set(last)) == len(last)
    return x if usable else x.copy()


def _in_pieces(left: Array, right: Array) -> Array:
    count = left.shape[-1] // PIECE
    whole = count * PIECE
    lefts = left[..., :whole].reshape(*left.shape[:-1], count, PIECE).swapaxes(-2, -3)
    rights = right[..., :whole, :].reshape(*right.shape[:-2], count, PIECE, right.shape[-1])
    parts = np.matmul(lefts, rights)
    total = pairwise_sum(parts, (parts.ndim - 3,)).squeeze(-3)
    return total + np.matmul(left[..., whole:], right[..., whole:, :])
