"""The lower and upper triangles of matrices."""

from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, zeros


def _diagonal_numbers(x: Tensor) -> Tensor:
    """Which diagonal each element is on. As in NumPy, a vector is every row of a square."""
    if not x.ndim:
        raise ShapeError("expected a matrix, or a stack of them, but x is 0-d")
    return arange(x.shape[-1]) - arange(x.shape[-2:][0])[:, None]


def _offset(k: Any) -> Any:
    is_integer = isinstance(k, Tensor) and not k.ndim and dt.within(k.dtype, dt.INTEGER)
    return k if is_integer else attrs.dim("k", k)


@composite
def tril(x: Any, /, *, k: Any = 0) -> Tensor:
    """A copy with zeros above the `k`th diagonal of its last two axes."""
    x = as_tensor(x)
    return where(_diagonal_numbers(x) <= _offset(k), x, zeros((), dtype=x.dtype))


@composite
def triu(x: Any, /, *, k: Any = 0) -> Tensor:
    """A copy with zeros below the `k`th diagonal of its last two axes."""
    x = as_tensor(x)
    return where(_diagonal_numbers(x) >= _offset(k), x, zeros((), dtype=x.dtype))
