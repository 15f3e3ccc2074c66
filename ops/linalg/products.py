"""Products of vectors and tensors, diagonals and traces."""

from collections.abc import Hashable
from typing import Any

from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement import windows
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.joining import stack
from minigraph.ops.linalg.contraction import Term, contract
from minigraph.ops.linalg.matmul import matmul
from minigraph.ops.linalg.operands import conformed, in_common_dtype, matrix_sizes, unify
from minigraph.ops.reductions.totals import sum
from minigraph.ops.views import moveaxis


def _paired_axes(axes: Any, a: Tensor, b: Tensor) -> list[tuple[int, int]]:
    if len(given := attrs.sequence(axes)) == 2:
        first, second = given
    elif (count := attrs.integer("axes, unless it is a pair,", axes)) < 0:
        raise AttrError(f"axes must not be negative, but is {count}")
    else:
        first, second = range(-count, 0), range(count)
    first = attrs.axes_within("axes", first, a.ndim)
    second = attrs.axes_within("axes", second, b.ndim)
    if len(first) != len(second):
        raise AttrError(f"axes names {len(first)} axes of x1, but {len(second)} of x2")
    return list(zip(first, second, strict=True))


@composite
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Tensor:
    """Sums of products over the last `axes` axes of `x1` and the first of `x2`, or over pairs."""
    a, b = as_tensor(x1), as_tensor(x2)
    sizes: dict[Hashable, Dim] = dict(enumerate(a.shape + b.shape))
    output, b_labels = list(sizes), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in _paired_axes(axes, a, b):
        problem = f"axis {i} of x1 has size {{}}, but axis {j} of x2 has {{}}; expected the same"
        sizes[i], b_labels[j] = unify(a.shape[i], b.shape[j], problem), i
        output.remove(i)
        output.remove(a.ndim + j)
    return contract([Term(a, range(a.ndim)), Term(b, b_labels)], output, sizes)


@composite
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along `axis`, with those of `x1` conjugated."""
    a, b = (moveaxis(x, attrs.integer("axis", axis), -1) for x in in_common_dtype(x1, x2))
    unify(a.shape[-1], b.shape[-1], "the vectors have lengths {} and {}; expected the same")
    return matmul(conjugate(a)[..., None, :], b[..., None])[..., 0, 0][()]


@composite
def outer(x1: Any, x2: Any, /) -> Tensor:
    """The matrix of all products of an element of one vector and one of another."""
    a, b = as_tensor(x1), as_tensor(x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ShapeError("expected two vectors, with 1 axis each")
    return a[:, None] * b


def _components(x: Tensor, axis: int) -> list[Tensor]:
    x = moveaxis(x, axis, -1)
    unify(x.shape[-1], 3, "the vectors have {} components; expected {}")
    x = conformed(x, (*x.shape[:-1], 3))
    return [x[..., i] for i in range(3)]


@composite
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Tensor:
    """The cross products of the vectors of 3 components along `axis`."""
    axis, operands = attrs.integer("axis", axis), in_common_dtype(x1, x2)
    if operands[0].dtype == dt.bool_:
        raise DTypeError(f"both have dtype bool, but expected one of {', '.join(dt.NUMERIC)}")
    a, b = (_components(x, axis) for x in operands)
    return stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=axis)


@composite
def diagonal(x: Any, /, *, offset: int = 0) -> Tensor:
    """A read-only view of each matrix's diagonal, or of the one that is `offset` above it."""
    matrix_sizes(x := as_tensor(x))
    return windows.diagonal(x, offset, -2, -1)


@composite
def matrix_trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    """The sum of each matrix's diagonal, with the dtypes of `sum`."""
    return sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)
