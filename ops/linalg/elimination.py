"""Systems, `det` and `cholesky` in native code, for matrices too small to be worth a LAPACK call.

Like NumPy, these compute in double precision.
"""

from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.inference import checking
from minigraph.core.graph.sizes import Dim, Shape, bounds, product
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting, counting_over
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.checks.positions import as_size
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, imag, real
from minigraph.ops.creation import ones, unfilled, zeros
from minigraph.ops.linalg.operands import MatrixError, solution_shape
from minigraph.ops.views import broadcast_to

_MOST_ROWS = 8
_MOST_COLUMNS = 16
_FEWEST_MATRICES = 1 << 12  # outside a loop, fewer are not worth compiling for


def _is_tiny(stack: Shape, rows: Dim, repeated: bool) -> bool:
    many = repeated or bounds(product(stack))[0] >= _FEWEST_MATRICES
    return many and isinstance(rows, int) and 0 < rows <= _MOST_ROWS


def _double_dtype(x: Tensor) -> dt.DType:
    return dt.complex128 if x.dtype.kind == "c" else dt.float64


def _refuse(*, problem: str) -> None:
    raise MatrixError(problem)


def _size(x: Tensor) -> Tensor:
    """LAPACK's measure of a pivot."""
    return abs(real(x)) + abs(imag(x)) if x.dtype.kind == "c" else abs(x)


def _eliminate(work: Tensor, k: Dim) -> Dim:
    """Swap the best pivot into row `k`, clear the rows below, and say where it came from."""
    rows, columns = work.shape
    best, largest = asarray(k, dtype=dt.int64), _size(work[k, k, ...])
    with counting(k + 1, rows) as i:
        size = _size(work[i, k])
        best[...] = where(size > largest, i, best)
        largest[...] = where(size > largest, size, largest)
    source = as_size(best, rows - 1)
    with counting(k, columns) as j:
        work[k, j], work[source, j] = work[source, j], work[k, j]
    with counting(k + 1, rows) as i:
        factor = work[i, k] / where(largest == 0, 1, work[k, k])
        with counting(k + 1, columns) as j:
            work[i, j] = work[i, j] - factor * work[k, j]
    return source


def solve_natively(a: Tensor, b: Tensor, *, repeated: bool) -> Any:
    """Gaussian elimination with partial pivoting."""
    with checking():
        shape = solution_shape(a, b)
    stack, (n, m) = shape[:-2], shape[-2:]
    if not _is_tiny(stack, n, repeated) or bounds(m)[1] > _MOST_COLUMNS:
        return NotImplemented
    a, b, result = broadcast_to(a, (*stack, n, n)), broadcast_to(b, shape), unfilled(shape, a.dtype)
    with counting_over(stack) as at:
        work = unfilled((n, n + m), _double_dtype(a))
        work[:, :n], work[:, n:] = a[at], b[at]
        with counting(0, n) as k:
            _eliminate(work, k)
            guard(work[k, k] != 0, _refuse, problem="Singular matrix")
        with counting(n - 1, -1, -1) as k, counting(n, n + m) as j:
            rest = asarray(work[k, j, ...], copy=True)
            with counting(k + 1, n) as i:
                rest[...] = rest - work[k, i] * work[i, j]
            work[k, j] = rest / work[k, k]
        result[at] = work[:, n:]
    return result


def substitute_natively(
    a: Tensor, b: Tensor, *, lower: bool, unit_diagonal: bool, repeated: bool
) -> Any:
    """Forward substitution, or for an upper triangle, backward."""
    with checking():
        shape = solution_shape(a, b)
    stack, (n, m) = shape[:-2], shape[-2:]
    if not _is_tiny(stack, n, repeated) or bounds(m)[1] > _MOST_COLUMNS:
        return NotImplemented
    a, b, result = broadcast_to(a, (*stack, n, n)), broadcast_to(b, shape), unfilled(shape, a.dtype)
    with counting_over(stack) as at:
        work = astype(b[at], _double_dtype(a))
        with counting(0, n) if lower else counting(n - 1, -1, -1) as k, counting(0, m) as j:
            rest = asarray(work[k, j, ...], copy=True)
            with counting(0, k) if lower else counting(k + 1, n) as i:
                rest[...] = rest - a[(*at, k, i)] * work[i, j]
            if not unit_diagonal:
                guard(a[(*at, k, k)] != 0, _refuse, problem="Singular matrix")
                rest[...] = rest / a[(*at, k, k)]
            work[k, j] = rest
        result[at] = work
    return result


def det_natively(x: Tensor, *, repeated: bool) -> Any:
    stack, n = x.shape[:-2], x.shape[-1]
    if not _is_tiny(stack, n, repeated):
        return NotImplemented
    result = unfilled(stack, x.dtype)
    with counting_over(stack) as at:
        work, total = astype(x[at], _double_dtype(x)), ones((), dtype=_double_dtype(x))
        with counting(0, n) as k:
            swapped = asarray(_eliminate(work, k)) != k
            total[...] = where(swapped, -total, total) * work[k, k]
        result[at] = where(total == 0, 0, total)
    return result


def cholesky_natively(x: Tensor, *, upper: bool, repeated: bool) -> Any:
    stack, n = x.shape[:-2], x.shape[-1]
    if not _is_tiny(stack, n, repeated):
        return NotImplemented
    x, result = x.mT if upper else x, unfilled(x.shape, x.dtype)
    with counting_over(stack) as at:
        lower = zeros((n, n), dtype=_double_dtype(x))

        def rest_of(i: Dim, j: Dim) -> Tensor:
            rest = astype(x[(*at, i, j, ...)], lower.dtype)
            with counting(0, j) as k:
                rest[...] = rest - lower[i, k] * conjugate(lower[j, k])
            return rest

        with counting(0, n) as j:
            square = real(rest_of(j, j))
            guard(~(square <= 0), _refuse, problem="Matrix is not positive definite")
            lower[j, j] = root = sqrt(square)
            with counting(j + 1, n) as i:
                lower[i, j] = rest_of(i, j) / root
        result[at] = lower.mT if upper else lower
    return result
