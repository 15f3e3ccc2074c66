"""`concat` and `stack`."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.lowering import AsConcatenation, Index
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, differ
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Split, whole_axis
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import to_common
from minigraph.ops.reshaping import expand_dims, reshape
from minigraph.ops.shapes import first_dtype


def _joined_shape(first: Spec, *rest: Spec, axis: int) -> Shape:
    shape = list(first.shape)
    for other in rest:
        if other.ndim != first.ndim:
            raise ShapeError(f"expected one rank for all, but got {first.ndim} and {other.ndim}")
        for each, size in enumerate(other.shape):
            if each == axis:
                shape[each] += size
            else:
                problem = f"axis {each} has sizes {{}} and {{}}; only axis {axis} may differ"
                shape[each] = require_equal(shape[each], size, problem)
    return tuple(shape)


def _starts(*arrays: Spec, axis: int) -> list[Index]:
    ends = itertools.accumulate((x.shape[axis] for x in arrays[:-1]), initial=0)
    return [tuple(end if each == axis else 0 for each in range(arrays[0].ndim)) for end in ends]


def _concat_split(y: Spec, *arrays: Spec, axis: int) -> Split:
    return whole_axis(y, *arrays, axis=axis)._replace(move=lambda *xs: np.concatenate(xs, axis))


def _concat_grad(g: Tensor, y: Tensor, *arrays: Tensor, axis: int) -> Any:
    def part(x: Tensor, start: Dim) -> Tensor:
        return reshape(g[(*[slice(None)] * axis, slice(start, start + x.shape[axis]))], x.shape)

    starts = itertools.accumulate((x.shape[axis] for x in arrays[:-1]), initial=0)
    return [functools.partial(part, *each) for each in zip(arrays, starts, strict=True)]


CONCAT = register(
    Op(
        name="concat",
        doc="The arrays joined along an axis that they have.",
        operands=("*arrays",),
        attrs={"axis": Attr(attrs.axis, 0)},
        promote=to_common,
        infer_shape=_joined_shape,
        infer_dtype=first_dtype,
        kernel=lambda *arrays, axis: np.concatenate(arrays, axis),
        lowering=AsConcatenation(_starts),
        split=_concat_split,
        grad=_concat_grad,
        linear=True,
        batch=batching.along_axis,
        samples=[Sample((2, 3), (0, 3), (1, 3)), Sample((2, 3), (2, 19), axis=-1)],
    )
)


def _some(arrays: Any) -> list[Tensor]:
    if not isinstance(arrays, Sequence | Tensor | np.ndarray) or not len(arrays):
        raise ShapeError("expected a sequence of at least one array")
    return [as_tensor(x) for x in arrays]


@public
def concat(arrays: Any, /, *, axis: int | None = 0) -> Tensor:
    """Join arrays along an axis that they have, or flattened if `axis` is None."""
    if axis is None:
        return apply(CONCAT, *(reshape(x, -1) for x in _some(arrays)))
    return apply(CONCAT, *_some(arrays), axis=axis)


@public
def stack(arrays: Any, /, *, axis: int = 0) -> Tensor:
    """Join arrays of one shape along a new axis."""
    axis = attrs.integer("axis", axis)
    tensors = _some(arrays)
    first = tensors[0].shape
    for other in (x.shape for x in tensors):
        if len(other) != len(first) or any(map(differ, first, other)):
            raise ShapeError(f"expected one shape for all, but got {first} and {other}")
    return apply(CONCAT, *(expand_dims(x, axis) for x in tensors), axis=axis)
