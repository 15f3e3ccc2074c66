"""Preparing the operands of linear algebra: their dtypes, and sizes that must agree."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import Error, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.inference import checking
from minigraph.core.graph.sizes import Dim, Shape, same_shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.shapes import broadcast
from minigraph.ops.views import broadcast_to


class MatrixError(Error, np.linalg.LinAlgError):
    """A matrix is singular or not positive definite, or an iteration on it does not converge."""


class MatrixShapeError(MatrixError, ShapeError):
    """An operand is no matrix, or is not square."""


def floating(kind: dt.Kind) -> dt.DType:
    """Linear algebra takes bool and integers of every width as float64."""
    dtype = dt.common(kind)
    return dtype if dt.within(dtype, dt.INEXACT) else dt.float64


def to_floating(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.common(*map(floating, kinds))] * len(kinds)


def for_computing(x: Any) -> tuple[Tensor, dt.DType]:
    """`x` in at least single precision, and the dtype that a result is rounded to."""
    dtype = floating((x := as_tensor(x)).dtype)
    return astype(x, dt.widened(dtype), copy=False), dtype


def in_common_dtype(*arrays: Any) -> list[Tensor]:
    """As in NumPy's products, a Python number counts as an array of its default dtype."""
    tensors = [as_tensor(x) for x in arrays]
    dtype = dt.common(*(x.dtype for x in tensors))
    return [astype(x, dtype, copy=False) for x in tensors]


def matrix_sizes(x: Spec | Tensor) -> tuple[Shape, Dim, Dim]:
    """The shape of a stack of matrices, their rows and their columns."""
    if x.ndim < 2:
        raise MatrixShapeError("expected a matrix or a stack of them, with at least 2 axes")
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def square_sizes(x: Spec | Tensor) -> tuple[Shape, Dim]:
    stack, rows, columns = matrix_sizes(x)
    problem = "expected a square matrix, but it has {} rows and {} columns"
    return stack, require_equal(rows, columns, problem, MatrixShapeError)


def square_shape(x: Spec | Tensor) -> Shape:
    stack, size = square_sizes(x)
    return (*stack, size, size)


def solution_shape(a: Spec | Tensor, b: Spec | Tensor) -> Shape:
    """The shape of X in `a @ X = b`."""
    stack, size = square_sizes(a)
    other_stack, rows, columns = matrix_sizes(b)
    size = require_equal(size, rows, "x1 has {} rows, but x2 has {}; expected the same")
    # Padded to full rank, so that an error names the operands' own axis.
    return (*broadcast((*stack, 1, 1), (*other_stack, 1, 1))[:-2], size, columns)


def unify(a: Dim, b: Dim, problem: str) -> Dim:
    """Unify two sizes. If they may still differ, `conformed` adds the run-time check."""
    with checking():
        return require_equal(a, b, problem)


def conformed(x: Tensor, shape: Any) -> Tensor:
    """`x` with sizes from `unify`, so that the graph checks them when it runs."""
    return x if same_shape(x.shape, tuple(shape)) else broadcast_to(x, shape)


def as_square(x: Any) -> Tensor:
    x = as_tensor(x)
    with checking():
        shape = square_shape(x)
    return conformed(x, shape)
