"""The native lowering of `gather`: a bounds check, then indirect loads, which fuse.

Only lowerings use the op, so it is not registered.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from minigraph.core.base.errors import BoundsError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsIndirectLoad, Index, broadcast_index
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import Shape, product
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.checks.assertions import guard
from minigraph.ops.shapes import first_dtype

_FEWEST_ELEMENTS = 1 << 13  # for fewer, NumPy's kernel is quick, and spares the compiler


def _refuse(*indices: dt.Array, axis: int, sizes: tuple[int, ...]) -> None:
    for each, (index, size) in enumerate(zip(indices, sizes, strict=True), axis):
        if (wrong := index[(index < -size) | (index >= size)]).size:
            raise BoundsError(f"index {wrong[0]} is out of bounds for axis {each} with size {size}")


def check_indices(indices: Sequence[Tensor], axis: int, sizes: Shape) -> None:
    """As in NumPy, indices that broadcast to nothing are not looked at."""
    pairs = zip(indices, sizes, strict=True)
    within = functools.reduce(operator.and_, ((i >= -size) & (i < size) for i, size in pairs))
    guard(within, _refuse, *indices, axis=axis, sizes=sizes)


def _load_indices(index: Index, x: Spec, *indices: Spec, axis: int, shape: Shape) -> list[Any]:
    end = axis + max(each.ndim for each in indices)
    within = (*index[:axis], *[None] * len(indices), *index[end:])
    return [within, *(broadcast_index(index[axis:end], each.shape) for each in indices)]


_INDIRECT_LOAD = Op(
    name="pick",
    operands=("x", "*indices"),
    attrs={"axis": Attr(), "shape": Attr(attrs.shape)},
    infer_shape=lambda *_, axis, shape: shape,
    infer_dtype=first_dtype,
    kernel=lambda x, *indices, axis, shape: x[(*[slice(None)] * axis, *indices)],
    lowering=AsIndirectLoad(_load_indices),
)


def is_small(shape: Shape) -> bool:
    return isinstance(count := product(shape), int) and count < _FEWEST_ELEMENTS


def indirect_load(x: Tensor, indices: Sequence[Tensor], axis: int, shape: Shape) -> Tensor:
    """`gather` with a result of `shape`, for int64 indices that are known to be in range."""
    return apply(_INDIRECT_LOAD, x, *indices, axis=axis, shape=shape)
