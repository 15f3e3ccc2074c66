"""Systems, `det` and `cholesky` in native code, for matrices too small to be worth a LAPACK call.

Like NumPy, these compute in double precision. Rounding decides whether LAPACK raises an error for
a pivot near 0, so a matrix that has one is handed to LAPACK after all.
"""

from functools import partial
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.inference import checking
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import Dim, Shape, bounds, product
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting, counting_over
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.checks.positions import as_size
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, imag, real
from minigraph.ops.control.branches import cond, without_native_form
from minigraph.ops.creation import ones, unfilled, zeros
from minigraph.ops.linalg.operands import MatrixError, solution_shape
from minigraph.ops.views import broadcast_to

_MOST_ROWS = 8
_MOST_COLUMNS = 16
# In a loop, LAPACK costs a call to Python in each round, and wins only beyond these sizes.
_MOST_ROWS_IN_LOOPS, _MOST_COLUMNS_IN_LOOPS = 64, 256
_FEWEST_MATRICES = 1 << 12  # outside a loop, fewer are not worth compiling for
# A pivot so far below the terms that it came from may be nothing but rounding error.
_NOISE = 2.0**-32


def _is_tiny(stack: Shape, rows: Dim, repeated: bool) -> bool:
    many = repeated or bounds(product(stack))[0] >= _FEWEST_MATRICES
    return many and isinstance(rows, int) and 0 < rows <= _MOST_ROWS


def _is_small_system(stack: Shape, rows: Dim, columns: Dim, repeated: bool) -> bool:
    if repeated and isinstance(rows, int):
        return 0 < rows <= _MOST_ROWS_IN_LOOPS and bounds(columns)[1] <= _MOST_COLUMNS_IN_LOOPS
    return _is_tiny(stack, rows, repeated) and bounds(columns)[1] <= _MOST_COLUMNS


def _double_dtype(x: Tensor) -> dt.DType:
    return dt.complex128 if x.dtype.kind == "c" else dt.float64


def _refuse() -> None:
    raise MatrixError("Singular matrix")


def _size(x: Tensor) -> Tensor:
    """LAPACK's measure of a pivot."""
    return abs(real(x)) + abs(imag(x)) if x.dtype.kind == "c" else abs(x)


def _eliminate(work: Tensor, k: Dim) -> Dim:
    """A step of LU in the first square: swap the best pivot into row `k`, and say from where."""
    rows, columns = work.shape
    best, largest = asarray(k, dtype=dt.int64), _size(work[k, k, ...])
    with counting(k + 1, rows) as i:
        size = _size(work[i, k])
        best[...] = where(size > largest, i, best)
        largest[...] = where(size > largest, size, largest)
    source = as_size(best, rows - 1)
    with counting(0, columns) as j:
        work[k, j], work[source, j] = work[source, j], work[k, j]
    with counting(k + 1, rows) as i:
        work[i, k] = factor = work[i, k] / where(largest == 0, 1, work[k, k])
        work[i, k + 1 : rows] = work[i, k + 1 : rows] - factor * work[k, k + 1 : rows]
    return source


def _substitute(a: Tensor, x: Tensor, *, lower: bool, unit_diagonal: bool) -> None:
    """Overwrite `x` with the solution: forward, or for an upper triangle, backward."""
    n = a.shape[0]
    with counting(0, n) if lower else counting(n - 1, -1, -1) as k:
        known = slice(0, k) if lower else slice(k + 1, n)
        rest = x[k] - a[k, known] @ x[known]
        x[k] = rest if unit_diagonal else rest / a[k, k]


def solve_natively(op: Op, a: Tensor, b: Tensor, *, repeated: bool) -> Any:
    """LU with partial pivoting."""
    with checking():
        shape = solution_shape(a, b)
    stack, (n, m) = shape[:-2], shape[-2:]
    if not _is_small_system(stack, n, m, repeated):
        return NotImplemented
    by_lapack = partial(apply, without_native_form(op), a, b)
    a, b, result = broadcast_to(a, (*stack, n, n)), broadcast_to(b, shape), unfilled(shape, a.dtype)
    is_regular = ones(stack, dtype=dt.bool_)
    with counting_over(stack) as at:
        work = unfilled((n, n + m), _double_dtype(a))
        work[:, :n], work[:, n:] = a[at], b[at]
        with counting(0, n) as k:
            _eliminate(work, k)
            with counting(0, k + 1) as i:
                is_regular[at] = is_regular[at] & (_size(work[k, k]) > _NOISE * _size(work[i, k]))
        _substitute(work[:, :n], work[:, n:], lower=True, unit_diagonal=True)
        _substitute(work[:, :n], work[:, n:], lower=False, unit_diagonal=False)
        result[at] = work[:, n:]
    return cond(is_regular.all(), lambda: result, by_lapack)


def substitute_natively(
    a: Tensor, b: Tensor, *, lower: bool, unit_diagonal: bool, repeated: bool
) -> Any:
    with checking():
        shape = solution_shape(a, b)
    stack, (n, m) = shape[:-2], shape[-2:]
    if not _is_small_system(stack, n, m, repeated):
        return NotImplemented
    a, b, result = broadcast_to(a, (*stack, n, n)), broadcast_to(b, shape), unfilled(shape, a.dtype)
    with counting_over(stack) as at:
        triangle, work = (astype(x[at], _double_dtype(a)) for x in (a, b))
        if not unit_diagonal:
            guard(triangle.reshape(-1)[:: n + 1] != 0, _refuse)
        _substitute(triangle, work, lower=lower, unit_diagonal=unit_diagonal)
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


def cholesky_natively(op: Op, x: Tensor, *, upper: bool, repeated: bool) -> Any:
    stack, n = x.shape[:-2], x.shape[-1]
    if not _is_tiny(stack, n, repeated):
        return NotImplemented
    by_lapack = partial(apply, without_native_form(op), x, upper=upper)
    x, result = x.mT if upper else x, unfilled(x.shape, x.dtype)
    is_definite = ones(stack, dtype=dt.bool_)
    with counting_over(stack) as at:
        lower = zeros((n, n), dtype=_double_dtype(x))

        def rest_of(i: Dim, j: Dim) -> Tensor:
            rest = astype(x[(*at, i, j, ...)], lower.dtype)
            with counting(0, j) as k:
                rest[...] = rest - lower[i, k] * conjugate(lower[j, k])
            return rest

        with counting(0, n) as j:
            square = real(rest_of(j, j))
            is_definite[at] = is_definite[at] & (square > _NOISE * abs(real(x[(*at, j, j)])))
            lower[j, j] = root = sqrt(square)
            with counting(j + 1, n) as i:
                lower[i, j] = rest_of(i, j) / root
        result[at] = lower.mT if upper else lower
    return cond(is_definite.all(), lambda: result, by_lapack)
