"""A constant sparse matrix times a tensor, as a gather and a scatter of its stored entries."""

from typing import Any

from minigraph.compat.operands import converted
from minigraph.compat.scipy.table import member
from minigraph.core.base.errors import Error, ShapeError
from minigraph.core.base.explain import explain
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.creation import zeros
from minigraph.ops.indexing.access import scatter
from minigraph.ops.linalg.operands import conformed, unify

_SIZES = "the array has an axis of size {}, where the sparse matrix has {}"


def is_sparse(value: Any) -> bool:
    return bool((issparse := member("sparse", "issparse")) and issparse(value))


def is_product(operator: str, matrix: Any, x: Any) -> bool:
    """Whether an operator multiplies as matrices. `*` does for the `spmatrix` classes."""
    if not (isinstance(x, Tensor) and x.ndim and is_sparse(matrix) and matrix.ndim == 2):
        return False
    is_star = operator == "mul" and isinstance(matrix, member("sparse", "spmatrix"))
    return is_star or operator in ("matmul", "dot")


def product(matrix: Any, x: Tensor, *, on_left: bool) -> Tensor:
    """`matrix @ x`, or else `x @ matrix`."""
    entries = matrix.tocoo(copy=False)
    places = as_tensor(entries.row), as_tensor(entries.col)
    try:
        if x.ndim > 2:
            raise ShapeError(f"the array must have 1 or 2 axes, but has {x.ndim}")
        if on_left:
            return _product(matrix.shape, places, as_tensor(entries.data), x)
        return _product(matrix.shape[::-1], places[::-1], as_tensor(entries.data), x.T).T
    except Error as error:
        explain(error, "sparse product", [("matrix", matrix), ("array", x)])
        raise


def _product(shape: Any, places: tuple[Tensor, ...], values: Tensor, x: Tensor) -> Tensor:
    (rows, columns), others = places, x.shape[1:]
    x = conformed(x, (unify(x.shape[0], shape[1], _SIZES), *others))
    dtype = dt.widened(dt.common(values.dtype, x.dtype))
    terms = converted(values[:, None] if others else values, dtype) * x[columns]
    result = zeros((shape[0], *others), dtype=dtype)
    scatter(result, rows, terms, mode="add")
    return result
