"""Factorisations and linear systems, through NumPy's LAPACK."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigraph.core import attrs, splits
from minigraph.core import dtypes as dt
from minigraph.core.attrs import Attr
from minigraph.core.conditions import require_equal
from minigraph.core.dispatch import apply, as_tensor, dispatch
from minigraph.core.dtypes import Array
from minigraph.core.errors import AttrError
from minigraph.core.functions import composite, public
from minigraph.core.registry import Op, Sample, register
from minigraph.core.sizes import Shape, minimum
from minigraph.core.spec import Spec, spec_of
from minigraph.core.tensor import Tensor
from minigraph.ops.algebra import spectral_gradients as spectral
from minigraph.ops.algebra import triangular_gradients as triangular
from minigraph.ops.algebra.cofactors import det_gradient
from minigraph.ops.algebra.operands import (
    MatrixError,
    MatrixShapeError,
    matrix_sizes,
    square_sizes,
    to_floating,
)
from minigraph.ops.shapes import broadcast


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def _routine(
    name: str,
    doc: str,
    compute: Callable[..., Any],
    shapes: Callable[..., list[Any]],
    dtypes: Callable[..., list[dt.DType]] = lambda x, *_, **__: [x.dtype],
    **fields: Any,
) -> Op:
    """Register an op around a function of `numpy.linalg`, which knows no half types."""

    def kernel(*arrays: Array, **options: Any) -> tuple[Array, ...]:
        wide = [x.astype(dt.widened(x.dtype), copy=False) for x in arrays]
        try:
            results = compute(*wide, **options)
        except np.linalg.LinAlgError as error:
            raise MatrixError(str(error)) from None
        promised = dtypes(*(spec_of(x.shape, x.dtype) for x in arrays), **options)
        pairs = zip(results if len(promised) > 1 else [results], promised, strict=True)
        return tuple(np.asarray(result, dtype) for result, dtype in pairs)

    return register(
        Op(
            name=name,
            doc=f"{doc} As accurate as NumPy's LAPACK. bool and integers count as float64.",
            promote=fields.pop("promote", to_floating),
            infer_shape=shapes,
            infer_dtype=dtypes,
            kernel=kernel,
            uses_all_cores=True,
            split=fields.pop("split", splits.matrices),
            ulps=None,
            **fields,
        )
    )


def _square_shape(x: Spec, **_: Any) -> list[Shape]:
    stack, size = square_sizes(x)
    return [(*stack, size, size)]


_DEFINITE = np.array([[4.0, 1, 0], [1, 3, -1], [0, -1, 2]])
_SQUARES = (Sample((2, 3, 3)), Sample((0, 0)), Sample((0, 2, 2)))

CHOLESKY = _routine(
    "cholesky",
    "The triangular factor of a positive definite matrix, of which it reads the same triangle.",
    lambda x, upper: np.linalg.cholesky(x, upper=upper),
    _square_shape,
    attrs={"upper": Attr(attrs.flag, False)},
    grad=triangular.cholesky_gradient,
    samples=[
        Sample(_DEFINITE),
        Sample(np.stack([_DEFINITE, 2 * _DEFINITE]).astype(np.complex64), upper=True),
        Sample(_DEFINITE.astype(np.float16)),
        Sample((0, 0)),
    ],
)


@public
def cholesky(x: Any, /, *, upper: bool = False) -> Tensor:
    """The lower triangular L with `x = L @ Lᴴ`, or with `upper` its conjugate transpose."""
    return apply(CHOLESKY, x, upper=upper)


def _solution_shape(a: Spec, b: Spec) -> list[Shape]:
    stack, size = square_sizes(a)
    other_stack, rows, columns = matrix_sizes(b)
    size = require_equal(size, rows, "x1 has {} rows, but x2 has {}; expected the same")
    # Padded to full rank, so that an error names the operands' own axis.
    return [(*broadcast((*stack, 1, 1), (*other_stack, 1, 1))[:-2], size, columns)]


SOLVE = _routine(
    "solve",
    "The matrix X with `x1 @ X = x2`. A singular `x1` is a `LinAlgError`.",
    np.linalg.solve,
    _solution_shape,
    operands=("x1", "x2"),
    grad=triangular.solve_gradients,
    samples=[
        Sample(_DEFINITE.astype(np.float16), (2, 3, 4)),
        Sample(np.stack([_DEFINITE, -_DEFINITE]), (3, 1)),
        Sample((0, 0), (0, 2)),
    ],
)


@public
def solve(x1: Any, x2: Any, /) -> Tensor:
    """The solution of `x1 @ X = x2`, where `x2` is one vector, or else matrices."""
    x2 = as_tensor(x2)
    return apply(SOLVE, x1, x2[:, None])[..., 0] if x2.ndim == 1 else apply(SOLVE, x1, x2)


DET = _routine(
    "det",
    "The determinant.",
    np.linalg.det,
    lambda x: [square_sizes(x)[0]],
    grad=det_gradient,
    samples=_SQUARES,
)
SLOGDET = _routine(
    "slogdet",
    "The sign of the determinant, and the logarithm of its absolute value.",
    np.linalg.slogdet,
    lambda x: [square_sizes(x)[0]] * 2,
    lambda x: [x.dtype, dt.real_part(x.dtype)],
    grad=triangular.slogdet_gradient,
    samples=_SQUARES,
)


@public
def det(x: Any, /) -> Tensor:
    """The determinant of each matrix."""
    return apply(DET, x)


@public
def slogdet(x: Any, /) -> SlogdetResult:
    """The determinant as a sign and a logarithm, which does not overflow."""
    return SlogdetResult(*dispatch(SLOGDET, [x], {}))


def _eigen_shapes(x: Spec, *, vectors: bool, **_: Any) -> list[Shape]:
    stack, size = square_sizes(x)
    return [(*stack, size), (*stack, size, size)][: 1 + vectors]


EIGH = _routine(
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
    grad=spectral.eigh_gradient,
    samples=[*_SQUARES, Sample((4, 4), vectors=False, upper=True)],
)
EIG = _routine(
    "eig",
    "The eigenvalues and eigenvectors of a square matrix, always complex.",
    lambda x, vectors: np.linalg.eig(x) if vectors else np.linalg.eigvals(x),
    _eigen_shapes,
    lambda x, vectors: [dt.common(x.dtype, dt.complex64)] * (1 + vectors),
    attrs={"vectors": Attr(attrs.flag, True)},
    grad=spectral.eig_gradient,
    samples=[*_SQUARES, Sample((4, 4), vectors=False)],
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


def _qr_mode(name: str, value: Any, *_: Spec) -> str:
    if not isinstance(value, str) or value not in ("reduced", "complete"):
        raise AttrError(f"{name} must be 'reduced' or 'complete', not {value!r}")
    return value


def _qr_shapes(x: Spec, *, mode: str, vectors: bool) -> list[Shape]:
    stack, rows, columns = matrix_sizes(x)
    inner = rows if mode == "complete" and vectors else minimum(rows, columns)
    return [(*stack, rows, inner), (*stack, inner, columns)][1 - vectors :]


QR = _routine(
    "qr",
    "An orthonormal Q and an upper triangular R; without `vectors`, the reduced R alone.",
    lambda x, mode, vectors: np.linalg.qr(x, mode if vectors else "r"),
    _qr_shapes,
    lambda x, mode, vectors: [x.dtype] * (1 + vectors),
    attrs={"mode": Attr(_qr_mode, "reduced"), "vectors": Attr(attrs.flag, True)},
    grad=triangular.qr_gradient,
    samples=[
        Sample((2, 5, 3)),
        Sample((5, 3), mode="complete"),
        Sample((3, 5), vectors=False),
        Sample((3, 0), mode="complete"),
    ],
)


@public
def qr(x: Any, /, *, mode: str = "reduced") -> QRResult:
    """`x` as `Q @ R`, with orthonormal columns in Q and an upper triangular R."""
    return QRResult(*dispatch(QR, [x], {"mode": mode}))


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


SVD = _routine(
    "svd",
    "The singular value decomposition; without `vectors`, the falling singular values alone.",
    _svd,
    _svd_shapes,
    _svd_dtypes,
    attrs={"full_matrices": Attr(attrs.flag, True), "vectors": Attr(attrs.flag, True)},
    grad=spectral.svd_gradient,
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


PINV = _routine(
    "pinv",
    "The Moore-Penrose inverse. Singular values up to `rtol` times the largest count as 0.",
    _pinv,
    _pinv_shape,
    operands=("x", "rtol"),
    promote=lambda x, rtol: [*to_floating(x), dt.float64],
    split=_pinv_split,
    grad=spectral.pinv_gradients,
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


LSTSQ = _routine(
    "lstsq",
    "The least-squares solution of `a @ x = b`, its squared residuals (none unless `a` is tall and "
    "of full rank), the rank of `a`, and its singular values.",
    _fit,
    _fit_shapes,
    lambda a, *_: [a.dtype, dt.real_part(a.dtype), dt.int32, dt.real_part(a.dtype)],
    operands=("a", "b", "rcond"),
    promote=lambda a, b, rcond: [*to_floating(a, b), dt.float64],
    split=None,
    grad=spectral.lstsq_gradients,
    samples=[Sample((5, 3), (5, 2), np.array(1e-9)), Sample((2, 3), (2,), np.array(1e-9))],
)
