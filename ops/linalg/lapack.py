"""The factory for ops that call NumPy's LAPACK, and `cholesky`, `solve`, `inv` and `qr`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, minimum, never_negative
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.dispatch import apply, as_tensor, dispatch
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.creation import eye, zeros
from minigraph.ops.joining import concat
from minigraph.ops.linalg import cotangents, elimination, operands
from minigraph.ops.linalg.cholesky_pullback import cholesky_pullback
from minigraph.ops.linalg.cotangents import adjoint, leading_columns
from minigraph.ops.linalg.matmul import row_products
from minigraph.ops.linalg.operands import MatrixError, matrix_sizes, square_shape
from minigraph.ops.linalg.triangular import SOLVE_TRIANGULAR, batch_solve
from minigraph.ops.shapes import one_of

_FEWEST_SUBSTITUTED = 160  # rows, below which LU is as quick as substitution


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


def routine(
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
            promote=fields.pop("promote", operands.to_floating),
            infer_shape=shapes,
            infer_dtype=dtypes,
            kernel=kernel,
            uses_all_cores=True,
            split=fields.pop("split", splits.matrices),
            ulps=None,
            **fields,
        )
    )


def solve_gradients(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    of_b = solve(adjoint(a), g)
    return lambda: -row_products(of_b.mT, adjoint(y), a), of_b


def cholesky_gradient(g: Tensor, y: Tensor, x: Tensor, *, upper: bool) -> Tensor:
    if upper:
        return adjoint(cholesky_gradient(adjoint(g), adjoint(y), x, upper=False))
    return cotangents.onto_lower(cholesky_pullback(y, g))


def _tall_qr_gradient(of_q: Tensor, of_r: Tensor, q: Tensor, r: Tensor) -> Tensor:
    inner = cotangents.hermitian_from_lower(r @ adjoint(of_r) - adjoint(of_q) @ q)
    return adjoint(solve(r, adjoint(of_q + q @ inner)))


def qr_gradient(g: Any, y: Any, x: Tensor, *, mode: str, vectors: bool) -> Tensor:
    (of_q, of_r), (q, r) = (g, y) if vectors else ((None, g), qr(x))
    rows, columns = x.shape[-2:]
    count = minimum(rows, columns)
    q, r = q[..., :count], r[..., :count, :]
    extra = "columns of Q past the first min(rows, columns); use mode='reduced'"
    of_q = zeros(q.shape, dtype=q.dtype) if of_q is None else leading_columns(of_q, count, extra)
    of_r = zeros(r.shape, dtype=r.dtype) if of_r is None else of_r[..., :count, :]
    if never_negative(rows - columns):
        return _tall_qr_gradient(of_q, of_r, q, r)
    # The leading square decides Q, and the rest of R is Qᴴ times the rest of x.
    of_rest = of_r[..., count:]
    of_q = of_q + x[..., count:] @ adjoint(of_rest)
    of_square = _tall_qr_gradient(of_q, of_r[..., :count], q, r[..., :count])
    return concat([of_square, q @ of_rest], axis=-1)


_DEFINITE = np.array([[4.0, 1, 0], [1, 3, -1], [0, -1, 2]])
SQUARES = (Sample((2, 3, 3)), Sample((0, 0)), Sample((0, 2, 2)))

CHOLESKY: Op = routine(
    "cholesky",
    "The triangular factor of a positive definite matrix, of which it reads the same triangle.",
    lambda x, upper: np.linalg.cholesky(x, upper=upper),
    lambda x, upper: [square_shape(x)],
    attrs={"upper": Attr(attrs.flag, False)},
    native_form=lambda x, **how: elimination.cholesky_natively(CHOLESKY, x, **how),
    can_fail=lambda **_: True,
    grad=cholesky_gradient,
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


def _is_lower_triangular(a: Array) -> bool:
    """It looks at a band of rows at a time, so that a full matrix is seen to be one at once."""
    height = _FEWEST_SUBSTITUTED
    for top in range(0, a.shape[-1], height):
        band = a[..., top : top + height, top:]
        if band[..., height:].any() or np.triu(band[..., :height], 1).any():
            return False
    return True


def _solve(a: Array, b: Array) -> Array:
    """A large triangle, such as a Cholesky factor, needs no LU. Like NumPy's, this is in double."""
    if a.shape[-1] >= _FEWEST_SUBSTITUTED and a.diagonal(0, -2, -1).all():
        lower = _is_lower_triangular(a)
        if lower or _is_lower_triangular(a.mT):
            double = (x.astype(dt.common(x.dtype, dt.float64), copy=False) for x in (a, b))
            solution: Any = SOLVE_TRIANGULAR.kernel(*double, lower=lower, unit_diagonal=False)
            if np.isfinite(solution).all():  # LU spreads a NaN further
                return np.asarray(solution)
    return np.linalg.solve(a, b)


SOLVE: Op = routine(
    "solve",
    "The matrix X with `x1 @ X = x2`. A singular `x1` is a `LinAlgError`.",
    _solve,
    lambda a, b: [operands.solution_shape(a, b)],
    operands=("x1", "x2"),
    native_form=lambda a, b, **how: elimination.solve_natively(SOLVE, a, b, **how),
    can_fail=lambda **_: True,
    grad=solve_gradients,
    batch=batch_solve,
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


@composite
def inv(x: Any, /) -> Tensor:
    """The inverse of each matrix. A singular one is a `LinAlgError`."""
    x = operands.as_square(x)
    return solve(x, eye(x.shape[-1], dtype=x.dtype))


def _qr_shapes(x: Spec, *, mode: str, vectors: bool) -> list[Shape]:
    stack, rows, columns = matrix_sizes(x)
    inner = rows if mode == "complete" and vectors else minimum(rows, columns)
    return [(*stack, rows, inner), (*stack, inner, columns)][1 - vectors :]


_QR_MODE = Attr(one_of("reduced", "complete"), "reduced")
QR = routine(
    "qr",
    "An orthonormal Q and an upper triangular R; without `vectors`, the reduced R alone.",
    lambda x, mode, vectors: np.linalg.qr(x, mode if vectors else "r"),
    _qr_shapes,
    lambda x, mode, vectors: [x.dtype] * (1 + vectors),
    attrs={"mode": _QR_MODE, "vectors": Attr(attrs.flag, True)},
    grad=qr_gradient,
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
