"""`numpy.linalg`."""

import math
from collections.abc import Callable, Hashable
from typing import Any

from minigraph import linalg
from minigraph.compat.products import dot
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, same
from minigraph.core.tensors.dispatch import apply, as_tensor, dispatch
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import eye
from minigraph.ops.indexing.taking import take_along_axis
from minigraph.ops.linalg import cotangents, inverses, lapack, operands, singular_values
from minigraph.ops.linalg.contraction import Term, contract
from minigraph.ops.linalg.eigenvalues import EIGH, EighResult, EigResult
from minigraph.ops.linalg.norms import static_order
from minigraph.ops.linalg.operands import MatrixShapeError
from minigraph.ops.reductions.products import any, count_nonzero
from minigraph.ops.reshaping import expand_dims
from minigraph.ops.sorting.sorts import argsort, sort
from minigraph.ops.views import moveaxis

# NumPy took these over from the Array API as they are.
for _name in (
    *("cross", "diagonal", "matmul", "matrix_transpose", "outer", "tensordot", "trace"),
    *("vecdot", "vector_norm"),
):
    covers(f"linalg.{_name}")(getattr(linalg, _name))


def _for_lapack(a: Any) -> Tensor:
    a = as_tensor(a)
    if dt.within(a.dtype, dt.HALF):
        raise DTypeError(
            f"numpy.linalg does not take {a.dtype}; cast to float32, or use minigraph.linalg"
        )
    return a


def _cover_plain(function: Callable[..., Any]) -> None:
    @covers(f"linalg.{function.__name__}")
    def of_matrix(a: Any) -> Any:
        return function(_for_lapack(a))


for _name in ("det", "inv", "slogdet", "svdvals"):
    _cover_plain(getattr(linalg, _name))


@covers("linalg.cholesky")
def cholesky(a: Any, /, *, upper: bool = False) -> Tensor:
    return linalg.cholesky(_for_lapack(a), upper=bool(upper))


@covers("linalg.solve")
def solve(a: Any, b: Any) -> Tensor:
    return linalg.solve(_for_lapack(a), _for_lapack(b))


@covers("linalg.matrix_power")
def matrix_power(a: Any, n: int) -> Tensor:
    n = attrs.integer("n", n)
    return linalg.matrix_power(_for_lapack(a) if n < 0 else a, n)


def _for_eig(a: Any) -> Tensor:
    """NumPy's results are real if every eigenvalue is. A graph cannot know, and gives complex."""
    a = _for_lapack(a)
    if a.dtype.kind != "c" and constant_data(a) is not None and not a.requires_grad:
        raise NotCovered("a dtype that depends on the values")
    return a


@covers("linalg.eig")
def eig(a: Any) -> EigResult:
    return linalg.eig(_for_eig(a))


@covers("linalg.eigvals")
def eigvals(a: Any) -> Tensor:
    return linalg.eigvals(_for_eig(a))


def _hermitian(a: Any, triangle: str, *, vectors: bool) -> list[Tensor]:
    if triangle not in ("L", "U", "l", "u"):
        raise AttrError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    return dispatch(EIGH, [_for_lapack(a)], {"upper": triangle in "Uu", "vectors": vectors})


@covers("linalg.eigh")
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    return EighResult(*_hermitian(a, UPLO, vectors=True))


@covers("linalg.eigvalsh")
def eigvalsh(a: Any, UPLO: str = "L") -> Tensor:
    return _hermitian(a, UPLO, vectors=False)[0]


@covers("linalg.qr")
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode in ("raw", "full", "f", "economic", "e"):
        raise NotCovered(f"mode={mode!r}")
    if mode == "r":
        return apply(lapack.QR, _for_lapack(a), vectors=False)
    return linalg.qr(_for_lapack(a), mode=mode)


@covers("linalg.svd")
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    a = _for_lapack(a)
    if not hermitian:
        return linalg.svd(a, full_matrices=bool(full_matrices)) if compute_uv else linalg.svdvals(a)
    if not compute_uv:
        return sort(abs(linalg.eigvalsh(a)), descending=True)
    values, vectors = linalg.eigh(a)
    order = argsort(abs(values))[..., ::-1]
    values = take_along_axis(values, order)
    u = take_along_axis(vectors, order[..., None, :])
    return singular_values.SVDResult(
        u, abs(values), conjugate(where(values[..., None, :] < 0, -u, u)).mT
    )


@covers("linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: Any = False, *, rtol: Any = ...) -> Tensor:
    a = _for_lapack(a)
    if rcond is not None and rtol is not ...:
        raise AttrError("expected rcond or rtol, not both")
    if rtol is None:
        rtol = inverses.default_rtol(a, operands.floating(a.dtype))
    elif rtol is ...:
        rtol = 1e-15 if rcond is None else rcond
    if hermitian:
        a = cotangents.hermitian_from_lower(operands.as_square(a))
    return apply(singular_values.PINV, a, rtol, hermitian=bool(hermitian))


@covers("linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None, hermitian: Any = False, *, rtol: Any = None) -> Tensor:
    if tol is not None and rtol is not None:
        raise AttrError("expected tol or rtol, not both")
    if (a := as_tensor(A)).ndim < 2:
        return astype(any(a != 0), dt.int64)
    values = svd(a, False, False, hermitian)
    if tol is not None:
        return count_nonzero(values > as_tensor(tol)[..., None], axis=-1)
    rtol = inverses.default_rtol(a, values.dtype) if rtol is None else rtol
    return count_nonzero(inverses.significant(values, rtol), axis=-1)


@covers("linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Tensor, ...]:
    a, b = _for_lapack(a), _for_lapack(b)
    # NumPy solves in double precision, whatever the dtype.
    rcond = inverses.default_rtol(a, dt.float64) if rcond is None else rcond
    return tuple(dispatch(singular_values.LSTSQ, [a, b, rcond], {}))


@covers("linalg.matrix_norm")
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Tensor:
    return norm(x, ord, (-2, -1), keepdims)


@covers("linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Tensor:
    x, ord, keepdims = as_tensor(x), static_order(ord), bool(keepdims)
    if axis is None and ord is None:
        return linalg.vector_norm(x, keepdims=keepdims)
    axes = attrs.axes_within("axis", range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) == 1:
        return linalg.vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ShapeError(f"a norm is over 1 axis or 2, not {len(axes)}")
    matrices = moveaxis(_for_lapack(x) if ord in (2, -2, "nuc") else x, axes, (-2, -1))
    result = linalg.matrix_norm(matrices, ord="fro" if ord == "f" else ord)
    return expand_dims(result, axes) if keepdims else result


@covers("linalg.cond")
def cond(x: Any, p: Any = None) -> Tensor:
    """Infinite for a singular matrix, and NaN only for one that holds a NaN."""
    _, rows, columns = operands.matrix_sizes(x := _for_lapack(x))
    if same(rows * columns, 0):
        raise MatrixShapeError("an empty matrix has no condition number")
    if (p := static_order(p)) in (None, 2, -2):
        values = linalg.svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        x = operands.as_square(x)
        singular = linalg.slogdet(x).sign == 0
        inverse = linalg.inv(where(singular[..., None, None], eye(rows, dtype=x.dtype), x))
        ratio = where(singular, math.nan, matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p))
    return where((ratio != ratio) & ~any(x != x, axis=(-2, -1)), math.inf, ratio)


@covers("linalg.multi_dot")
def multi_dot(arrays: Any) -> Tensor:
    factors = [as_tensor(x) for x in arrays]
    if len(factors) < 2:
        raise ShapeError("expected at least two arrays")
    if len(factors) == 2:
        return dot(*factors)
    sizes: dict[Hashable, Dim] = {}
    terms = []
    for i, x in enumerate(factors):
        if x.ndim != 2 and not (x.ndim == 1 and i in (0, len(factors) - 1)):
            raise MatrixShapeError(f"array {i} has {x.ndim} axes; expected 2, or 1 at either end")
        terms.append(Term(x, [i, i + 1] if x.ndim == 2 else [max(i, 1)]))
        for label, size in zip(terms[-1].labels, x.shape, strict=True):
            problem = f"array {i - 1} has {{}} columns, but array {i} has {{}} rows"
            sizes[label] = operands.unify(sizes.get(label, size), size, problem)
    return contract(terms, [end for end in (0, len(factors)) if end in sizes], sizes)
