"""Covariance and correlation matrices."""

from typing import Any

from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.reduction_options import as_result
from minigraph.compat.reductions import average
from minigraph.compat.table import covers
from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import maximum, sqrt
from minigraph.ops.checks.assertions import checked
from minigraph.ops.complex_parts import conjugate, imag, real
from minigraph.ops.creation import arange
from minigraph.ops.joining import concat
from minigraph.ops.maths.clipping import clip
from minigraph.ops.maths.rounding import round
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape


def _variables(role: str, x: Tensor, in_rows: bool) -> Tensor:
    """A row for each variable."""
    if x.ndim > 2:
        raise ShapeError(f"{role} must have at most 2 axes, but has {x.ndim}")
    if x.ndim < 2:
        return reshape(x, (1, x.size))
    return x if in_rows else x.mT


def _weights(role: str, given: Any) -> Tensor:
    weights = converted(given, dt.float64)
    if weights.ndim != 1:
        raise ShapeError(f"{role} must have 1 axis, but has {weights.ndim}")
    return checked(weights, ~(weights < 0), f"{role} must not be negative")


@covers("cov")
def cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Tensor:
    if isinstance(ddof, float) and not ddof.is_integer():
        raise AttrError(f"ddof must be a whole number, not {ddof}")
    ddof = (0 if bias else 1) if ddof is None else ddof
    x = _variables("m", as_tensor(m), rowvar)
    if y is not None:
        y = as_tensor(y)
        x = concat([x, _variables("y", y, rowvar or (y.ndim == 2 and same(y.shape[0], 1)))])
    x = converted(x, covered_dtype(dtype, dt.common(x.dtype, dt.float64)))

    weights, lost = None, ddof
    if fweights is not None:
        weights = _weights("fweights", fweights)
        weights = checked(weights, weights == round(weights), "fweights must be whole numbers")
    if aweights is not None:
        aweights = _weights("aweights", aweights)
        weights = aweights if weights is None else weights * aweights
        lost = ddof * sum(weights * aweights) / sum(weights)
    count = x.shape[1] if weights is None else sum(weights)

    x = x - converted(average(x, 1, weights, keepdims=True), x.dtype)
    products = x @ conjugate(x if weights is None else x * weights).mT
    result = converted(products / maximum(count - lost, 0), products.dtype)
    return reshape(result, ()) if same(result.shape[0], 1) else result


@covers("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Tensor:
    matrix = cov(x, y, rowvar, dtype=dtype)
    if matrix.ndim == 0:
        return as_result(matrix / matrix)
    each = arange(matrix.shape[0])
    spread = sqrt(real(matrix[each, each]))
    matrix = matrix / spread[:, None] / spread
    if dt.within(matrix.dtype, dt.COMPLEX):
        return clip(real(matrix), -1, 1) + 1j * clip(imag(matrix), -1, 1)
    return clip(matrix, -1, 1)
