"""The density of `scipy.stats.multivariate_normal`, by the Cholesky factor of its covariance."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.compat.reduction_options import as_result
from minigraph.compat.scipy.linalg import require_finite
from minigraph.compat.scipy.table import as_double, covers
from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import ShapeError, TraceError
from minigraph.core.graph.sizes import Dim, product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.creation import eye, zeros
from minigraph.ops.gradient_markers import stop_gradient
from minigraph.ops.linalg.eigenvalues import eigvalsh
from minigraph.ops.linalg.lapack import cholesky
from minigraph.ops.linalg.operands import conformed, unify
from minigraph.ops.linalg.products import diagonal
from minigraph.ops.linalg.triangular import solve_triangular
from minigraph.ops.maths.exponential import exp
from minigraph.ops.maths.logarithm import log
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.special.log_gamma import LOG_ROOT_TAU

_NEGLIGIBLE = 1e6 * np.finfo(np.float64).eps  # SciPy drops eigenvalues below this share of the most
_SINGULAR = "multivariate_normal is not covered on traced tensors where cov is singular"


def _matrix(cov: Tensor, size: Dim) -> Tensor:
    """A number or a vector stands for a diagonal."""
    if cov.ndim > 2:
        raise ShapeError(f"cov must have at most 2 axes, but has {cov.ndim}")
    shape = [unify(each, size, "cov has an axis of size {}, but mean has {}") for each in cov.shape]
    cov = conformed(cov, shape)
    return cov if cov.ndim == 2 else where(eye(size, dtype=bool), cov, 0)


def _require_full_rank(cov: Tensor, allow_singular: bool) -> None:
    """By SciPy's rule, which refuses some matrices that have a Cholesky factor."""
    values = eigvalsh(stop_gradient(cov))
    least, limit = values[0], _NEGLIGIBLE * largest_size(abs(values), (0,))
    check(least >= -limit, ValueError, "cov must be symmetric positive semidefinite")
    if allow_singular:
        check(least > limit, TraceError, _SINGULAR)
    else:
        problem = "when allow_singular is False, cov must be symmetric positive definite"
        check(least > limit, np.linalg.LinAlgError, problem)


def _log_density(
    x: Any, mean: Tensor, whiten: Callable[[Tensor], Tensor], log_determinant: Any
) -> Any:
    """`whiten` takes a matrix with a point in each row."""
    x, size = as_double(x), mean.size
    gaps = (x[:, None] if x.ndim == 1 and same(size, 1) else x) - reshape(mean, (size,))
    points = gaps.shape[:-1]
    white = whiten(reshape(gaps, (product(points), gaps.shape[-1])))
    result = -0.5 * (sum(white * white, axis=1) + log_determinant) - as_double(size) * LOG_ROOT_TAU
    return as_result(reshape(result, [each for each in points if not same(each, 1)]), None)


@covers("stats.multivariate_normal.logpdf")
def _logpdf(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    if hasattr(cov, "whiten"):
        raise NotCovered("a Covariance object")
    cov = as_double(1 if cov is None else cov)
    mean = zeros(cov.shape[:1] if cov.ndim > 1 else ()) if mean is None else as_double(mean)
    if mean.ndim != 1 and not same(mean.size, 1):
        raise ShapeError(f"mean must be a vector, but has shape {mean.shape}")
    require_finite(cov := _matrix(cov, mean.size))
    _require_full_rank(cov, allow_singular)
    factor = cholesky(cov)

    def whiten(rows: Tensor) -> Tensor:
        return solve_triangular(factor, rows.mT, lower=True).mT

    return _log_density(x, mean, whiten, 2 * sum(log(diagonal(factor))))


@covers("stats.multivariate_normal.pdf")
def _pdf(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    return exp(_logpdf(x, mean, cov, allow_singular))


def of_frozen(frozen: Any, method: str, /, x: Any) -> Any:
    """By the factors that SciPy made on freezing it: its `cov` may have been written to since."""
    mean, covariance = as_double(frozen.mean), frozen.cov_object
    check(as_double(covariance.rank) == mean.size, TraceError, _SINGULAR)
    whitening = as_double(covariance.whiten(np.eye(operator.index(mean.size))))
    result = _log_density(x, mean, lambda rows: rows @ whitening, as_double(covariance.log_pdet))
    return exp(result) if method == "pdf" else result
