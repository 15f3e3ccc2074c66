"""Eigenvalues, singular values, and least squares, through NumPy's LAPACK."""

from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.sizes import Shape, minimum
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.algebra import spectral_gradients
from minigraph.ops.algebra.lapack import SQUARES, routine
from minigraph.ops.algebra.operands import MatrixShapeError, matrix_sizes, square_sizes, to_floating
from minigraph.ops.shapes import broadcast


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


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
    grad=spectral_gradients.eigh_gradient,
    samples=[*SQUARES, Sample((4, 4), vectors=False, upper=True)],
)
EIG = routine(
    "eig",
    "The eigenvalues and eigenvectors of a square matrix, always complex.",
    lambda x, vectors: np.linalg.eig(x) if vectors else np.linalg.eigvals(x),
    _eigen_shapes,
    lambda x, vectors: [dt.common(x.dtype, dt.complex64)] * (1 + vectors),
    attrs={"vectors": Attr(attrs.flag, True)},
    grad=spectral_gradients.eig_gradient,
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


def _svd_shapes(x: Spec, *, full_matrices: bool, vectors: bool) -> list[Shape]:
    stack, rows, columns = matrix_sizes(x)
    count = minimum(rows, columns)
    left, right = (rows, columns) if full_matrices else (count, count)
    shapes = [(*stack, rows, left), (*stack, count), (*stack, right, columns)]
    return shapes if vectors else shapes[1:2]


def _svd_dtypes(x: Spec, *, full_matrices: bool, vectors: bool) -> list[dt.DType]:
    real = dt.real_part(x.dtype)
    return [x.dtype, real, x.dtype] if vectors else [real]


def _require_finite(x: Array) -> None:
    if not np.isfinite(x).all():
        raise np.linalg.LinAlgError("SVD did not converge: the matrix holds an infinity or a NaN")


def _svd(x: Array, *, full_matrices: bool, vectors: bool) -> Any:
    if not vectors:
        return np.linalg.svdvals(x)
    _require_finite(x)  # on an infinity, LAPACK may iterate for ever
    return np.linalg.svd(x, full_matrices)


SVD = routine(
    "svd",
    "The singular value decomposition; without `vectors`, the falling singular values alone.",
    _svd,
    _svd_shapes,
    _svd_dtypes,
    attrs={"full_matrices": Attr(attrs.flag, True), "vectors": Attr(attrs.flag, True)},
    grad=spectral_gradients.svd_gradient,
    samples=[
        Sample((2, 5, 3)),
        Sample((3, 5), full_matrices=False),
        Sample((3, 5), vectors=False),
        Sample((3, 0)),
    ],
)


@public
def svd(x: Any, /, *, full_matrices: bool = True) -> SVDResult:
    """`x` as `U @ diag(S) @ Vh`, with orthonormal U and Vh, and falling singular values S."""
    return SVDResult(*dispatch(SVD, [x], {"full_matrices": full_matrices}))


@composite
def svdvals(x: Any, /) -> Tensor:
    """The falling singular values."""
    return apply(SVD, x, vectors=False)


def _pinv_shape(x: Spec, rtol: Spec) -> list[Shape]:
    stack, rows, columns = matrix_sizes(x)
    return [(*broadcast(stack, rtol.shape), columns, rows)]


def _pinv(x: Array, rtol: Array) -> Any:
    u, values, vh = _svd(x, full_matrices=False, vectors=True)
    kept = values > values[..., :1] * rtol[..., None]
    return vh.conj().mT @ ((kept / np.where(kept, values, 1))[..., None] * u.conj().mT)


def _pinv_split(y: Spec, x: Spec, rtol: Spec) -> splits.Split:
    stack = range(y.ndim - 2)
    return splits.Split([stack[y.ndim - x.ndim :], stack[len(stack) - rtol.ndim :]], stack)


PINV = routine(
    "pinv",
    "The Moore-Penrose inverse. Singular values up to `rtol` times the largest count as 0.",
    _pinv,
    _pinv_shape,
    operands=("x", "rtol"),
    promote=lambda x, rtol: [*to_floating(x), dt.float64],
    split=_pinv_split,
    grad=spectral_gradients.pinv_gradients,
    samples=[
        Sample((2, 5, 3), np.array(1e-9)),
        Sample((3, 4), np.array([1e-9, 0.7])),
        Sample((3, 0), np.array(1e-9)),
    ],
)


def _fit_shapes(a: Spec, b: Spec, rcond: Spec) -> list[Any]:
    if a.ndim != 2 or b.ndim not in (1, 2) or rcond.ndim:
        raise MatrixShapeError("expected a matrix, a vector or a matrix, and one number")
    problem = "a has {} rows, but b has {}; expected the same"
    require_equal(a.shape[0], b.shape[0], problem, MatrixShapeError)
    return [(a.shape[1], *b.shape[1:]), (None,), (), (minimum(*a.shape),)]


def _fit(a: Array, b: Array, rcond: Array) -> Any:
    _require_finite(a)  # LAPACK would print a complaint of its own
    return np.linalg.lstsq(a, b, float(rcond))


LSTSQ = routine(
    "lstsq",
    "The least-squares solution of `a @ x = b`, its squared residuals (none unless `a` is tall and "
    "of full rank), the rank of `a`, and its singular values.",
    _fit,
    _fit_shapes,
    lambda a, *_: [a.dtype, dt.real_part(a.dtype), dt.int32, dt.real_part(a.dtype)],
    operands=("a", "b", "rcond"),
    promote=lambda a, b, rcond: [*to_floating(a, b), dt.float64],
    split=None,
    grad=spectral_gradients.lstsq_gradients,
    samples=[Sample((5, 3), (5, 2), np.array(1e-9)), Sample((2, 3), (2,), np.array(1e-9))],
)
