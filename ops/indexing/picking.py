"""`gather` as the native backend takes it: a check of the indices, then loads that fuse.

Only lowerings use these two ops, so they are not registered.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core import attrs
from minigraph.core import dtypes as dt
from minigraph.core.attrs import Attr
from minigraph.core.dispatch import apply
from minigraph.core.errors import BoundsError
from minigraph.core.indices import Index, broadcast_index
from minigraph.core.registry import Op
from minigraph.core.sizes import Shape, product
from minigraph.core.spec import Spec
from minigraph.core.tensor import Tensor
from minigraph.ops.shapes import first_dtype

_FEWEST_ELEMENTS = 1 << 13  # fewer are gathered sooner than their indices are checked


def _check(*indices: dt.Array, axis: int, sizes: tuple[int, ...]) -> dt.Array:
    if all(index.size for index in indices):
        for each, (index, size) in enumerate(zip(indices, sizes, strict=True), axis):
            if index.min() < -size or index.max() >= size:
                wrong = index[(index < -size) | (index >= size)][0]
                raise BoundsError(
                    f"index {wrong} is out of bounds for axis {each} with size {size}"
                )
    return np.zeros((), np.int64)


_CHECK = Op(
    name="gather",
    operands=("*indices",),
    attrs={"axis": Attr(), "sizes": Attr(attrs.shape)},
    infer_shape=lambda *_, **__: (),
    infer_dtype=lambda *_, **__: dt.int64,
    kernel=_check,
)


def _picks(index: Index, x: Spec, *indices: Spec, axis: int, shape: Shape) -> list[Any]:
    end = axis + max(each.ndim for each in indices)
    within = (*index[:axis], *[None] * len(indices), *index[end:])
    return [within, *(broadcast_index(index[axis:end], each.shape) for each in indices)]


_PICK = Op(
    name="pick",
    operands=("x", "*indices"),
    attrs={"axis": Attr(), "shape": Attr(attrs.shape)},
    infer_shape=lambda *_, axis, shape: shape,
    infer_dtype=first_dtype,
    kernel=lambda x, *indices, axis, shape: x[(*[slice(None)] * axis, *indices)],
    picks=_picks,
)


def picked(x: Tensor, indices: Sequence[Tensor], axis: int, shape: Shape, *, checks: bool) -> Any:
    """A lowering that gathers a result of `shape` by int64 indices, unless that is small."""
    if isinstance(count := product(shape), int) and count < _FEWEST_ELEMENTS:
        return NotImplemented
    first, *others = indices
    if checks:  # adding its zero makes the loads wait for the check
        first = first + apply(
            _CHECK, *indices, axis=axis, sizes=x.shape[axis : axis + len(indices)]
        )
    return apply(_PICK, x, first, *others, axis=axis, shape=shape)
