"""`scipy.linalg`. The `overwrite` arguments only permit a write, and none is made."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.compat.operands import converted
from minigraph.compat.scipy.table import covers
from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import AttrError
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.triangles import tril, triu
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import full, ones
from minigraph.ops.linalg import lapack
from minigraph.ops.linalg.cotangents import adjoint, hermitian_from_lower
from minigraph.ops.linalg.determinants import det
from minigraph.ops.linalg.exponential import expm
from minigraph.ops.linalg.operands import as_square, floating
from minigraph.ops.linalg.triangular import solve_triangular
from minigraph.ops.maths.floating_point import isfinite
from minigraph.ops.reshaping import reshape


def require_finite(x: Tensor) -> None:
    check(isfinite(x), ValueError, "array must not contain infs or NaNs")


def _operands(*given: Any, check_finite: bool, small_as_single: bool = False) -> list[Tensor]:
    """A matrix and what goes with it, in one of LAPACK's dtypes.

    Only some of SciPy's functions take integers of up to 16 bits as float32.
    """
    a, *others = map(as_tensor, given)
    tensors = [a if a.ndim >= 2 else reshape(a, (1, a.size)), *others]
    dtype = dt.common(*(x.dtype for x in tensors))
    dtype = dt.common(dtype if small_as_single else floating(dtype), dt.float32)
    for x in tensors if check_finite else ():
        require_finite(x)
    return [converted(x if x.ndim else x[None], dtype) for x in tensors]


def _solve_factored(factor: Tensor, b: Tensor, lower: bool) -> Tensor:
    factor = factor if lower else adjoint(factor)
    columns = b[:, None] if b.ndim == 1 else b
    x = solve_triangular(adjoint(factor), solve_triangular(factor, columns, lower=True))
    return x[..., 0] if b.ndim == 1 else x


def _solve_definite(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return _solve_factored(lapack.cholesky(a, upper=not lower), b, lower)


def _solve_symmetric(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    a = a if lower else a.mT
    return lapack.solve(tril(a) + tril(a, k=-1).mT, b)


def _solve_hermitian(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    return lapack.solve(hermitian_from_lower(a if lower else adjoint(a)), b)


# By `assume_a`. Each reads only the elements that SciPy does.
_SOLVERS: dict[str | None, Callable[[Tensor, Tensor, bool], Tensor]] = {
    **dict.fromkeys((None, "gen", "general", "banded"), lambda a, b, _: lapack.solve(a, b)),
    **dict.fromkeys(("pos", "positive definite"), _solve_definite),
    **dict.fromkeys(("sym", "symmetric"), _solve_symmetric),
    **dict.fromkeys(("her", "hermitian"), _solve_hermitian),
    "diagonal": lambda a, b, _: solve_triangular(tril(a), b),
    "tridiagonal": lambda a, b, _: lapack.solve(tril(triu(a, k=-1), k=1), b),
    "lower triangular": lambda a, b, _: solve_triangular(a, b, lower=True),
    "upper triangular": lambda a, b, _: solve_triangular(a, b),
}
_MIRRORED = {"lower triangular": "upper triangular", "upper triangular": "lower triangular"}


@covers("linalg.solve")
def _solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Any = None,
    transposed: bool = False,
) -> Tensor:
    if assume_a not in _SOLVERS:
        raise AttrError(f"{assume_a} is not a recognized matrix structure")
    a, b = _operands(a, b, check_finite=check_finite)
    if transposed:
        if a.dtype.kind == "c":
            raise NotCovered("a complex matrix that is transposed")
        a, lower, assume_a = a.mT, not lower, _MIRRORED.get(assume_a, assume_a)
    return _SOLVERS[assume_a](as_square(a), b, bool(lower))


@covers("linalg.solve_triangular")
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise AttrError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    a, b = _operands(as_square(a), b, check_finite=check_finite, small_as_single=True)
    a = conjugate(a) if trans in (2, "C") else a
    form = {"lower": bool(lower), "unit_diagonal": bool(unit_diagonal)}
    return solve_triangular(a, b, transposed=trans not in (0, "N"), **form)


@covers("linalg.cholesky")
def _cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    [a] = _operands(a, check_finite=check_finite, small_as_single=True)
    return lapack.cholesky(a, upper=not lower)


@covers("linalg.cho_factor")
def _cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, Any]:
    """As in SciPy, the other triangle is left as it was, and each matrix of a stack has a flag."""
    [a] = _operands(a, check_finite=check_finite, small_as_single=True)
    factor = lapack.cholesky(a, upper=not lower)
    is_factor = (tril if lower else triu)(ones(factor.shape[-2:], dtype=bool))
    return where(is_factor, factor, a), full(a.shape[:-2], lower) if a.ndim > 2 else lower


@covers("linalg.cho_solve")
def _cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Tensor:
    factor, lower = c_and_lower
    factor, b = _operands(as_square(factor), b, check_finite=check_finite, small_as_single=True)
    if not np.ndim(lower):
        return _solve_factored(factor, b, bool(lower))
    is_lower = converted(lower, np.dtype(bool))[..., None, None]
    return _solve_factored(where(is_lower, factor, adjoint(factor)), b, True)


@covers("linalg.inv")
def _inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return lapack.inv(*_operands(as_square(a), check_finite=check_finite, small_as_single=True))


@covers("linalg.det")
def _det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    [a] = _operands(as_square(a), check_finite=check_finite)
    return det(converted(a, dt.common(a.dtype, dt.float64)))


@covers("linalg.expm")
def _expm(A: Any) -> Tensor:
    return expm(*_operands(A, check_finite=False))
