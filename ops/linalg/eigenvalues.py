"""Eigenvalues and eigenvectors, through NumPy's LAPACK.

A vector has a free sign or phase. The gradients are those of a loss that does not depend on it.
"""

from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.sizes import Shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, real
from minigraph.ops.creation import zeros
from minigraph.ops.indexing.taking import take_along_axis
from minigraph.ops.linalg import cotangents
from minigraph.ops.linalg.cotangents import adjoint
from minigraph.ops.linalg.gaps import Gaps, with_nan
from minigraph.ops.linalg.lapack import SQUARES, inv, routine, solve
from minigraph.ops.linalg.operands import square_sizes
from minigraph.ops.reductions import products
from minigraph.ops.reductions.totals import sum
from minigraph.ops.sorting.sorts import argsort


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def eigh_gradient(g: Any, y: Any, x: Tensor, *, vectors: bool, upper: bool) -> Tensor:
    of_values, of_v = g if vectors else (g, None)
    values, v = y if vectors else eigh(adjoint(x) if upper else x)
    if of_v is None:
        left = v * of_values[..., None, :]
    else:
        within = adjoint(v) @ of_v
        inner = Gaps(values, of_values, [of_v]).over_differences(within - adjoint(within), within)
        left = v @ cotangents.add_diagonal(inner / 2, of_values)
    lower = cotangents.onto_lower(left @ adjoint(v))
    return adjoint(lower) if upper else lower


def _reordered(g: Tensor, old: Tensor, new: Tensor) -> Any:
    """The cotangent of the values `old`, for the same values as they stand in `new`."""
    distances = abs(new[..., None] - old[..., None, :])
    own = abs(new - old)[..., None]
    moved = products.any(distances < own, axis=-1)
    nearest = sum(argsort(distances, axis=-1)[..., :1], axis=-1)  # none if empty
    return where(moved, take_along_axis(g, nearest, axis=-1), g)


def eig_gradient(g: Any, y: Any, x: Tensor, *, vectors: bool) -> Any:
    of_values, of_v = g if vectors else (g, None)
    values, v = y if vectors else eig(x)
    if not vectors:  # for a large matrix, LAPACK finds the values alone in another order
        of_values = _reordered(g, y, values)
    vh = adjoint(v)
    left = inv(vh)  # its columns are the left eigenvectors
    condition = sum(abs(left) * abs(v), axis=-2, keepdims=True)
    gaps = Gaps(conjugate(values), of_values, [] if of_v is None else [of_v], condition)
    if of_v is None:
        turn = zeros(v.shape, dtype=v.dtype)
    else:
        # Each vector keeps length 1, so the part of its cotangent that would stretch it is dropped.
        turn = vh @ (of_v - v * real(sum(conjugate(v) * of_v, axis=-2, keepdims=True)))
    inner = cotangents.add_diagonal(gaps.over_differences(turn), of_values)
    result = solve(vh, inner @ vh)
    return with_nan(result, gaps.is_spoilt(result, inner, left, vh))


def _eigen_shapes(x: Spec, *, vectors: bool, **_: Any) -> list[Shape]:
    stack, size = square_sizes(x)
    return [(*stack, size), (*stack, size, size)][: 1 + vectors]


EIGH = routine(
    "eigh",
    "The rising eigenvalues of a Hermitian matrix, read from one triangle, and its eigenvectors.",
    lambda x, vectors, upper: (
        np.linalg.eigh(x, "U" if upper else "L")
        if vectors
        else np.linalg.eigvalsh(x, "U" if upper else "L")
    ),
    _eigen_shapes,
    lambda x, vectors, upper: [dt.real_part(x.dtype), x.dtype][: 1 + vectors],
    attrs={"vectors": Attr(attrs.flag, True), "upper": Attr(attrs.flag, False)},
    grad=eigh_gradient,
    samples=[*SQUARES, Sample((4, 4), vectors=False, upper=True)],
)
EIG = routine(
    "eig",
    "The eigenvalues and eigenvectors of a square matrix, always complex.",
    lambda x, vectors: np.linalg.eig(x) if vectors else np.linalg.eigvals(x),
    _eigen_shapes,
    lambda x, vectors: [dt.common(x.dtype, dt.complex64)] * (1 + vectors),
    attrs={"vectors": Attr(attrs.flag, True)},
    grad=eig_gradient,
    samples=[*SQUARES, Sample((4, 4), vectors=False)],
)


@public
def eigh(x: Any, /) -> EighResult:
    """The rising eigenvalues of a Hermitian matrix, and its eigenvectors as columns."""
    return EighResult(*dispatch(EIGH, [x], {}))


@composite
def eigvalsh(x: Any, /) -> Tensor:
    """The rising eigenvalues of a Hermitian matrix."""
    return apply(EIGH, x, vectors=False)


@public
def eig(x: Any, /) -> EigResult:
    """The complex eigenvalues of a square matrix, and its eigenvectors as columns."""
    return EigResult(*dispatch(EIG, [x], {}))


@composite
def eigvals(x: Any, /) -> Tensor:
    """The complex eigenvalues of a square matrix."""
    return apply(EIG, x, vectors=False)
