"""The SVD, and the pseudo-inverse and least squares built on it, through NumPy's LAPACK."""

from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.sizes import Shape, minimum, never_negative
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.data_types import finfo
from minigraph.ops.comparison import where
from minigraph.ops.creation import zeros
from minigraph.ops.gradient_markers import stop_gradient
from minigraph.ops.joining import concat
from minigraph.ops.linalg import cotangents
from minigraph.ops.linalg.cotangents import Cotangents, adjoint, leading_columns, on_diagonal
from minigraph.ops.linalg.gaps import Gaps
from minigraph.ops.linalg.lapack import routine
from minigraph.ops.linalg.operands import MatrixShapeError, matrix_sizes, to_floating
from minigraph.ops.reductions import products
from minigraph.ops.reductions.totals import sum
from minigraph.ops.shapes import broadcast


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def svd_gradient(g: Any, y: Any, x: Tensor, *, full_matrices: bool, vectors: bool) -> Tensor:
    of_u, of_values, of_vh = g if vectors else (None, g, None)
    u, values, vh = y if vectors else svd(x, full_matrices=False)
    count, (rows, columns) = values.shape[-1], x.shape[-2:]
    u, vh = u[..., :count], vh[..., :count, :]
    if of_u is None and of_vh is None:
        return (u * of_values[..., None, :]) @ vh
    v = adjoint(vh)
    extra = "singular vectors past the first min(rows, columns); use full_matrices=False"
    of_u, of_v = (
        zeros(factor.shape, dtype=x.dtype) if each is None else leading_columns(each, count, extra)
        for factor, each in ((u, of_u), (v, None if of_vh is None else adjoint(of_vh)))
    )
    gaps = Gaps(values, of_values, [of_u, of_v])
    within_u, within_v = adjoint(u) @ of_u, adjoint(v) @ of_v
    turn_u, turn_v = within_u - adjoint(within_u), within_v - adjoint(within_v)
    # A real vector has no phase to rotate, so its own value may be 0.
    apart = gaps.over_sums(turn_u - turn_v, on_diagonal(turn_u) & (x.dtype.kind != "c"))
    inner = (gaps.over_differences(turn_u + turn_v, within_u + within_v) + apart) / 2
    result = u @ cotangents.add_diagonal(inner, of_values) @ vh
    # On the longer side, the vectors can also leave the space that they span.
    if not never_negative(columns - rows):
        outward = gaps.over_values(of_u - u @ within_u, rows <= columns)
        result = result + outward @ vh
    if not never_negative(rows - columns):
        outward = gaps.over_values(of_v - v @ within_v, columns <= rows)
        result = result + u @ adjoint(outward)
    return result


def _cutoff_gradient(g: Tensor, x: Tensor, rtol: Tensor) -> Tensor:
    """What singular values add to the gradient of `pinv` if they are cut off without being 0."""
    values = svdvals(x)
    largest = sum(values[..., :1], axis=-1)  # 0 if there are none
    kept = values > (largest * rtol)[..., None]
    # If none is cut off, this adds nothing, and values that repeat must not spoil its derivative.
    is_whole = products.all(kept, axis=-1)[..., None, None]
    u, values, vh = svd(where(is_whole, stop_gradient(x), x), full_matrices=False)
    pairs = kept[..., None] & ~kept[..., None, :]
    large = where(pairs, values[..., None], 1)
    ratio = where(pairs, values[..., None, :], 0) / large
    weight = ratio / (1 - ratio * ratio) / large / large
    rotated, mirrored = vh @ g @ u, weight * ratio
    return u @ ((weight + weight.mT) * rotated + (mirrored + mirrored.mT) * adjoint(rotated)) @ vh


def _pinv_gradient(g: Tensor, inverse: Tensor, x: Tensor, rtol: Tensor) -> Tensor:
    """Written in the inverse, not in singular vectors, so that values may repeat."""
    back = adjoint(inverse)
    if never_negative(x.shape[-1] - x.shape[-2] - 1):
        return adjoint(_pinv_gradient(adjoint(g), back, adjoint(x), rtol))  # smaller squares
    left, right = adjoint(g) @ (inverse @ back), back @ (inverse @ adjoint(g))
    outside = left - x @ (inverse @ left) + right - right @ (inverse @ x)
    return outside - back @ (g @ back) + _cutoff_gradient(g, x, rtol)


def pinv_gradients(g: Tensor, y: Tensor, x: Tensor, rtol: Tensor, **_: Any) -> Any:
    return lambda: _pinv_gradient(g, y, x, rtol), None


def lstsq_gradients(g: Cotangents, y: Any, a: Tensor, b: Tensor, rcond: Tensor) -> Any:
    of_fit, of_residuals, _, of_values = g
    fit, targets = (y[0][:, None], b[:, None]) if b.ndim == 1 else (y[0], b)
    of_a, of_b = zeros(a.shape, dtype=a.dtype), zeros(targets.shape, dtype=b.dtype)
    if of_fit is not None:
        of_fit = of_fit[:, None] if b.ndim == 1 else of_fit
        # LAPACK takes a cutoff that is out of range to mean its own rounding unit.
        rtol = where((rcond > 0) & (rcond < 1), rcond, finfo(dt.float64).eps / 2)
        inverse = apply(PINV, a, rtol)
        of_a = _pinv_gradient(of_fit @ adjoint(targets), inverse, a, rtol)
        of_b = adjoint(inverse) @ of_fit
    if of_residuals is not None:
        count = targets.shape[1]  # there are that many residuals, or none
        weights = concat([of_residuals, zeros(count, dtype=of_residuals.dtype)])[:count]
        pull = 2 * weights * (targets - a @ fit)
        of_a, of_b = of_a - pull @ adjoint(fit), of_b + pull
    if of_values is not None:
        of_a = of_a + svd_gradient(of_values, y[3], a, full_matrices=False, vectors=False)
    return of_a, of_b[:, 0] if b.ndim == 1 else of_b, None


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
    grad=svd_gradient,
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


def _pinv_shape(x: Spec, rtol: Spec, *, hermitian: bool) -> list[Shape]:
    if hermitian:
        require_equal(*matrix_sizes(x)[1:], "x has {} rows and {} columns", MatrixShapeError)
    stack, rows, columns = matrix_sizes(x)
    return [(*broadcast(stack, rtol.shape), columns, rows)]


def _pinv(x: Array, rtol: Array, *, hermitian: bool) -> Any:
    if hermitian and x.size:
        _require_finite(x)
        return np.linalg.pinv(x, rtol, hermitian=True)
    u, values, vh = _svd(x, full_matrices=False, vectors=True)
    kept = values > values[..., :1] * rtol[..., None]
    return vh.conj().mT @ ((kept / np.where(kept, values, 1))[..., None] * u.conj().mT)


def _pinv_split(y: Spec, x: Spec, rtol: Spec, **_: Any) -> splits.Split:
    stack = range(y.ndim - 2)
    return splits.Split([stack[y.ndim - x.ndim :], stack[len(stack) - rtol.ndim :]], stack)


PINV = routine(
    "pinv",
    "The Moore-Penrose inverse. Singular values up to `rtol` times the largest count as 0. "
    "A matrix that is known to be `hermitian` is inverted by its eigenvalues.",
    _pinv,
    _pinv_shape,
    operands=("x", "rtol"),
    attrs={"hermitian": Attr(attrs.flag, False)},
    promote=lambda x, rtol: [*to_floating(x), dt.float64],
    split=_pinv_split,
    grad=pinv_gradients,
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
    grad=lstsq_gradients,
    samples=[Sample((5, 3), (5, 2), np.array(1e-9)), Sample((2, 3), (2,), np.array(1e-9))],
)
