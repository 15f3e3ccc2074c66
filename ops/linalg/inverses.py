"""Pseudo-inverses, powers and ranks of matrices."""

from typing import Any

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, maximum
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.data_types import finfo
from minigraph.ops.casts import asarray, astype
from minigraph.ops.creation import eye, full
from minigraph.ops.linalg.lapack import inv
from minigraph.ops.linalg.operands import as_square, for_computing, matrix_sizes
from minigraph.ops.linalg.singular_values import PINV, svdvals
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reductions.totals import sum


@composite
def matrix_power(x: Any, n: int, /) -> Tensor:
    """Each matrix to an integer power, by repeated squaring. A negative power inverts it first."""
    x, n = as_square(x), attrs.integer("n", n)
    if n == 0:
        return full(x.shape, eye(x.shape[-1], dtype=x.dtype))
    if n == 1:
        return asarray(x, copy=True)
    result = base = inv(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return result


def default_rtol(x: Tensor, dtype: dt.DType) -> Any:
    """The part of the largest singular value that rounding in `dtype` may account for."""
    _, rows, columns = matrix_sizes(x)
    longest: Dim = maximum(rows, columns)
    return longest * finfo(dtype).eps


def significant(values: Tensor, rtol: Any) -> Tensor:
    """Which singular values exceed `rtol` times the largest of their matrix."""
    return values > (largest_size(values, (-1,)) * as_tensor(rtol))[..., None]


@composite
def pinv(x: Any, /, *, rtol: Any = None) -> Tensor:
    """The Moore-Penrose inverse. Singular values up to `rtol` times the largest count as 0."""
    x, dtype = for_computing(x)
    rtol = default_rtol(x, dtype) if rtol is None else rtol
    return astype(apply(PINV, x, rtol), dtype, copy=False)


@composite
def matrix_rank(x: Any, /, *, rtol: Any = None) -> Tensor:
    """The number of singular values above `rtol` times the largest."""
    x, dtype = for_computing(x)
    return sum(significant(svdvals(x), default_rtol(x, dtype) if rtol is None else rtol), axis=-1)
