"""NumPy's products of arrays, its diagonals and its traces."""

import string
from typing import Any

import numpy as np

from minigraph.compat.calls import write_out
from minigraph.compat.reduction_options import flat
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops import views
from minigraph.ops.arrangement import windows
from minigraph.ops.casts import astype
from minigraph.ops.creation import zeros_like
from minigraph.ops.joining import stack
from minigraph.ops.linalg import einsum as einstein
from minigraph.ops.linalg import products
from minigraph.ops.linalg.operands import in_common_dtype
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape

# What the numbers of einsum's lists stand for, in the order that an implicit output takes.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


@covers("dot")
def dot(a: Any, b: Any, out: Any = None) -> Tensor:
    a, b = in_common_dtype(a, b)
    if not a.ndim or not b.ndim:
        result = a * b
    elif a.ndim <= 2 and b.ndim <= 2:
        result = a @ b
    else:
        result = products.tensordot(a, b, axes=(-1, max(b.ndim - 2, 0)))
    return result if out is None else write_out(out, result)


@covers("vdot")
def vdot(a: Any, b: Any, /) -> Tensor:
    return products.vecdot(flat(a), flat(b))


@covers("inner")
def inner(a: Any, b: Any, /) -> Tensor:
    a, b = in_common_dtype(a, b)
    return products.tensordot(a, b, axes=(-1, -1)) if a.ndim and b.ndim else a * b


@covers("outer")
def outer(a: Any, b: Any, out: Any = None) -> Tensor:
    result = products.outer(flat(a), flat(b))
    return result if out is None else write_out(out, result)


@covers("tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    return products.tensordot(a, b, axes=axes)


@covers("kron")
def kron(a: Any, b: Any) -> Tensor:
    a, b = in_common_dtype(a, b)
    if not (rank := max(a.ndim, b.ndim)):
        return a * b
    blocks, cells = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = reshape(a, [size for n in blocks for size in (n, 1)])
    b = reshape(b, [size for n in cells for size in (1, n)])
    return reshape(a * b, [m * n for m, n in zip(blocks, cells, strict=True)])


@covers("cross")
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Tensor:
    """A vector of 2 components lies in a plane. Two of those give the third component alone."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = in_common_dtype(a, b)
    a, b = views.moveaxis(a, axisa, -1), views.moveaxis(b, axisb, -1)
    if same(a.shape[-1], 2) and same(b.shape[-1], 2):
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return views.moveaxis(products.cross(_as_3d(a), _as_3d(b)), -1, axisc)


def _as_3d(x: Tensor) -> Tensor:
    if not same(x.shape[-1], 2):
        return x
    return stack([x[..., 0], x[..., 1], zeros_like(x[..., 0])], axis=-1)


@covers("diagonal")
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return windows.diagonal(a, offset, axis1, axis2)


@covers("trace")
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
    return sum(diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype)


def _term(labels: Any) -> str:
    def letter(label: Any) -> str:
        if not 0 <= (number := attrs.integer("a label", label)) < len(_LETTERS):
            raise AttrError(f"a label must be in [0, {len(_LETTERS)}), not {number}")
        return _LETTERS[number]

    return "".join("..." if label is Ellipsis else letter(label) for label in labels)


@covers("einsum")
def einsum(
    *arguments: Any,
    optimize: Any = False,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "safe",
) -> Tensor:
    """The order of the products is always chosen, whatever `optimize` says."""
    if order != "K":
        raise NotCovered(f"order={order!r}")
    if arguments and isinstance(arguments[0], str):
        subscripts, *operands = arguments
    else:
        operands = list(arguments[:-1:2])
        subscripts = ",".join(map(_term, arguments[1::2]))
        subscripts += f"->{_term(arguments[-1])}" if len(arguments) % 2 else ""
    if dtype is not None:
        dtype = dt.as_dtype(dtype)
        for x in map(as_tensor, operands):
            if not np.can_cast(x.dtype, dtype, casting):
                raise DTypeError(f"casting={casting!r} forbids a cast from {x.dtype} to {dtype}")
        operands = [astype(x, dtype, copy=False) for x in operands]
    return einstein.einsum(subscripts, *operands)
