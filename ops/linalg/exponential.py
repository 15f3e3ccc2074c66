"""The matrix exponential, by scaling and squaring a Padé approximant (Al-Mohy and Higham, 2009)."""

import math
from typing import Any

import numpy as np

from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Sample
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.creation import zeros_like
from minigraph.ops.gradient_markers import stop_gradient
from minigraph.ops.joining import concat
from minigraph.ops.linalg.cotangents import adjoint
from minigraph.ops.linalg.lapack import routine
from minigraph.ops.linalg.operands import square_shape
from minigraph.ops.reductions.extremes import largest_size

_DEGREE = 13
_PADE = [math.comb(_DEGREE, k) / math.perm(2 * _DEGREE, k) for k in range(_DEGREE + 1)]
_REACH = 4.25  # the size of matrix up to which the approximant is exact to rounding


def _norm(a: Array) -> Array:
    return np.abs(a).sum(axis=-2, keepdims=True).max(axis=-1, keepdims=True, initial=0)


def _halvings(a: Array) -> Array:
    """By the norms of powers, which for a lopsided matrix are far below the powers of its norm."""
    norm = _norm(a)
    unit = a / np.where(norm == 0, 1, norm)
    square = unit @ unit
    fourth = square @ square
    shrinks = np.maximum(_norm(fourth) ** (1 / 4), _norm(fourth @ square) ** (1 / 6))
    size = norm * np.maximum(shrinks, 2.0**-100)  # below which the powers may have underflowed
    return np.maximum(np.frexp(size / _REACH)[1], 0)


def _approximant(a: Array) -> Array:
    square = a @ a
    fourth = square @ square
    sixth = fourth @ square

    def in_squares(c: list[float]) -> Any:
        high = sixth @ (c[6] * sixth + c[5] * fourth + c[4] * square)
        return high + c[3] * sixth + c[2] * fourth + c[1] * square + c[0] * np.eye(a.shape[-1])

    even, odd = in_squares(_PADE[::2]), a @ in_squares(_PADE[1::2])
    return np.linalg.solve(even - odd, even + odd)


def _kernel(x: Array) -> Array:
    a = x.astype(np.result_type(x, np.float64))
    is_finite = np.isfinite(_norm(a))
    a = np.where(is_finite, a, 0)
    left = _halvings(a)
    result = _approximant(a * 0.5**left)
    # The diagonal of a triangular matrix is known exactly, which stops its errors from doubling.
    is_triangular: Any = ~(np.tril(a, -1).any((-2, -1)) & np.triu(a, 1).any((-2, -1)))
    is_known = is_triangular[..., None, None] & np.eye(a.shape[-1], dtype=bool)
    while True:
        np.exp(a * 0.5**left, out=result, where=is_known)
        if not left.any():
            return np.where(is_finite, result, np.nan)
        result, left = np.where(left > 0, result @ result, result), np.maximum(left - 1, 0)


def _gradient(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """A corner of the exponential of `[[xᴴ, g], [0, xᴴ]]`, with g too small to add squarings."""
    size = largest_size(abs(stop_gradient(g)), (-2, -1), keepdims=True)
    size = where(size == 0, 1, size)
    x, rows = adjoint(x), x.shape[-1]
    upper, lower = concat([x, g / size], axis=-1), concat([zeros_like(x), x], axis=-1)
    return expm(concat([upper, lower], axis=-2))[..., :rows, rows:] * size


EXPM = routine(
    "expm",
    "The exponential of each matrix, or NaN if it is not finite.",
    _kernel,
    lambda x: [square_shape(x)],
    grad=_gradient,
    samples=[Sample((2, 3, 3), domain=(-1, 1)), Sample((0, 0)), Sample((0, 2, 2)), Sample((2, 2))],
)


def expm(x: Any) -> Tensor:
    return apply(EXPM, x)
