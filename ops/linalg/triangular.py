"""Triangular systems, for which NumPy has no routine: blocked substitution on matrix products."""

from typing import Any

import numpy as np

from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.triangles import tril, triu
from minigraph.ops.linalg.cotangents import adjoint
from minigraph.ops.linalg.elimination import substitute_natively
from minigraph.ops.linalg.matmul import row_products
from minigraph.ops.linalg.operands import MatrixError, solution_shape, to_floating
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import moveaxis

_BLOCK = 32  # rows that are left to LAPACK


def _solve_block(a: Array, x: Array, lower: bool, unit_diagonal: bool) -> None:
    """LU swaps no rows of an upper triangle, so NumPy's `solve` of one is back substitution."""
    if lower:
        a, x = a[..., ::-1, ::-1], x[..., ::-1, :]
    a = np.triu(a, 1) + np.eye(a.shape[-1]) if unit_diagonal else np.triu(a)
    x[...] = np.linalg.solve(a, x)


def _substitute(a: Array, x: Array, lower: bool, unit_diagonal: bool) -> None:
    """Overwrite `x` with the solution: solve one half, take it from the other, and solve that."""
    if (size := a.shape[-1]) <= _BLOCK:
        _solve_block(a, x, lower, unit_diagonal)
        return
    top, bottom = slice(size // 2), slice(size // 2, size)
    first, second = (top, bottom) if lower else (bottom, top)
    _substitute(a[..., first, first], x[..., first, :], lower, unit_diagonal)
    x[..., second, :] -= a[..., second, first] @ x[..., first, :]
    _substitute(a[..., second, second], x[..., second, :], lower, unit_diagonal)


def _kernel(a: Array, b: Array, *, lower: bool, unit_diagonal: bool) -> Array:
    stack, wide = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), dt.widened(a.dtype)
    x = np.array(np.broadcast_to(b, (*stack, *b.shape[-2:])), wide, order="C")
    if x.size:
        if not unit_diagonal and (a.diagonal(0, -2, -1) == 0).any():
            raise MatrixError("Singular matrix")
        _substitute(a.astype(wide, copy=False), x, lower, unit_diagonal)
    return x.astype(a.dtype, copy=False)


def _gradients(
    g: Tensor, y: Tensor, a: Tensor, b: Tensor, *, lower: bool, unit_diagonal: bool
) -> Any:
    of_b = solve_triangular(adjoint(a), g, lower=not lower, unit_diagonal=unit_diagonal)

    def of_a() -> Tensor:
        whole = -row_products(of_b.mT, adjoint(y), a)
        return tril(whole, k=-int(unit_diagonal)) if lower else triu(whole, k=int(unit_diagonal))

    return of_a, of_b


def batch_solve(call: batching.BatchedCall) -> batching.Outcome:
    """A shared matrix is factorised once, with the columns of all examples side by side."""
    a, b = call.operands
    if a.is_batched or (a.ndim, b.ndim) != (2, 2):
        return batching.matrices(call)
    rows, columns = b.shape
    [x] = call.run(a.tensor, reshape(moveaxis(b.tensor, 0, 1), (rows, call.size * columns)))
    return [moveaxis(reshape(x, (rows, call.size, columns)), 1, 0)]


_MATRIX = np.array([[4.0, 1, 0.5], [-1, 3, -1], [2, 1.5, 2]])

SOLVE_TRIANGULAR = register(
    Op(
        name="solve_triangular",
        doc="The matrix X with `x1 @ X = x2`, reading one triangle of `x1`. A zero on its diagonal "
        "is a `LinAlgError`. As accurate as substitution. bool and integers count as float64.",
        operands=("x1", "x2"),
        attrs={"lower": Attr(attrs.flag, False), "unit_diagonal": Attr(attrs.flag, False)},
        promote=to_floating,
        infer_shape=lambda a, b, **_: solution_shape(a, b),
        infer_dtype=lambda a, b, **_: a.dtype,
        can_fail=lambda unit_diagonal, **_: not unit_diagonal,
        kernel=_kernel,
        uses_all_cores=True,
        native_form=substitute_natively,
        split=splits.matrices,
        grad=_gradients,
        batch=batch_solve,
        ulps=None,
        samples=[
            Sample(_MATRIX.astype(np.float16), (2, 3, 4), lower=True),
            Sample(np.stack([_MATRIX, -_MATRIX]), (3, 1)),
            Sample((3, 3), (3, 2), domain=(-1, 1), lower=True, unit_diagonal=True),
            Sample((0, 0), (0, 2)),
        ],
    )
)


def solve_triangular(
    a: Any, b: Any, *, lower: bool = False, transposed: bool = False, unit_diagonal: bool = False
) -> Tensor:
    """The solution of `a @ X = b`, or of `a.mT @ X = b`, where `b` is one vector or matrices.

    It reads the lower or else the upper triangle of `a`; with `unit_diagonal`, not the diagonal.
    """
    a, b = as_tensor(a), as_tensor(b)
    if transposed:
        a, lower = a.mT, not lower
    columns = b[:, None] if b.ndim == 1 else b
    x = apply(SOLVE_TRIANGULAR, a, columns, lower=lower, unit_diagonal=unit_diagonal)
    return x[..., 0] if b.ndim == 1 else x
