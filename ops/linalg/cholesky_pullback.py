"""The backward step of `cholesky`, as one op: by blocks, it takes a sixth of its formula's work."""

from typing import Any

import numpy as np

from minigraph.core.graph import splits
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import bounds
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.triangles import tril
from minigraph.ops.comparison import where
from minigraph.ops.elementwise import widening
from minigraph.ops.linalg.cotangents import adjoint, on_diagonal
from minigraph.ops.linalg.operands import square_shape, to_floating
from minigraph.ops.linalg.triangular import solve_triangular
from minigraph.ops.shapes import broadcast, first_dtype

_BLOCK = 48  # columns


def _lower_half(x: Tensor) -> Tensor:
    return where(on_diagonal(x), x / 2, tril(x))


def _hermitian_part(x: Tensor) -> Tensor:
    return (x + adjoint(x)) / 2


def by_formula(factor: Tensor, g: Tensor) -> Tensor:
    upper = adjoint(tril(factor))
    inner = _lower_half(upper @ tril(g))
    return _hermitian_part(solve_triangular(upper, adjoint(solve_triangular(upper, inner))))


def _adjoint(x: Array) -> Array:
    return (x.conj() if x.dtype.kind == "c" else x).mT


def _by_blocks(factor: Array, g: Array) -> Array:
    """Undo the factorisation from its last columns to its first."""
    factor, g = np.broadcast_arrays(factor, g)
    result = np.empty(g.shape, g.dtype)
    for start in reversed(range(0, g.shape[-1], _BLOCK)):
        own, rest = slice(start, start + _BLOCK), slice(start + _BLOCK, None)
        corner, below = _adjoint(np.tril(factor[..., own, own])), factor[..., rest, own]
        inverse = np.linalg.inv(corner)
        of_below = (g[..., rest, own] / 2 - result[..., rest, rest] @ below) @ _adjoint(inverse)
        result[..., rest, own], result[..., own, rest] = of_below, _adjoint(of_below)

        of_corner = np.tril(g[..., own, own] - 2 * (_adjoint(of_below) @ below))
        inner = corner @ of_corner
        whole = inverse @ (np.tril(inner) + np.tril(inner, -1)) @ _adjoint(inverse)
        result[..., own, own] = (whole + _adjoint(whole)) / 4
    return result


def _gradients(cotangent: Tensor, y: Tensor, factor: Tensor, g: Tensor) -> Any:
    left = solve_triangular(factor, _hermitian_part(cotangent), lower=True)
    inner = _lower_half(solve_triangular(factor, adjoint(left), lower=True))
    return (
        lambda: tril(tril(g) @ adjoint(inner) - 2 * y @ adjoint(left)),
        lambda: tril(factor) @ inner,
    )


_FACTOR = np.array([[2.0, 9, 9], [0.5, 1.5, 9], [-1, 0.25, 1]])

CHOLESKY_PULLBACK = register(
    Op(
        name="cholesky_pullback",
        doc="The Hermitian cotangent of a matrix, from its lower Cholesky factor and the cotangent "
        "of that. It reads their lower triangles. As accurate as NumPy's LAPACK.",
        operands=("factor", "cotangent"),
        promote=to_floating,
        infer_shape=lambda factor, g: broadcast(square_shape(factor), square_shape(g)),
        infer_dtype=first_dtype,
        kernel=widening(_by_blocks),
        can_fail=lambda: True,
        uses_all_cores=True,
        split=splits.matrices,
        grad=_gradients,
        ulps=None,
        samples=[Sample(_FACTOR, (2, 3, 3)), Sample((0, 0), (0, 0))],
    )
)


def cholesky_pullback(factor: Tensor, g: Tensor) -> Tensor:
    """A small matrix gains nothing from blocks, and the ops of the formula have native code."""
    is_small = bounds(factor.shape[-1])[1] <= _BLOCK
    return by_formula(factor, g) if is_small else apply(CHOLESKY_PULLBACK, factor, g)
