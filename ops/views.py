"""Transposes and broadcasts, which are views, and the op `full`, which copies a broadcast."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.inference import checking
from minigraph.core.graph.lowering import AsFormula, AsIndexMap, Index, broadcast_index
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, same
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.layouts import in_c_order_if
from minigraph.core.tensors.members import add_members, method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import elementwise
from minigraph.ops.shapes import broadcast, broadcast_target, first_dtype


def _permutation(name: str, value: Any, x: Spec) -> tuple[int, ...]:
    axes = attrs.axes_within(name, value, x.ndim)
    if len(axes) != x.ndim:
        raise AttrError(f"axes must name each of the {x.ndim} axes once, but is {value!r}")
    return axes


def inverse_permutation(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(axes.index, range(len(axes))))


def _permuted_index(index: Index, x: Spec, unravel: Any, *, axes: tuple[int, ...]) -> Index:
    return tuple(index[axis] for axis in inverse_permutation(axes))


PERMUTE_DIMS = register(
    Op(
        name="permute_dims",
        doc="A view with its axes in another order.",
        kind="view",
        attrs={"axes": Attr(_permutation)},
        infer_shape=lambda x, axes: tuple(x.shape[axis] for axis in axes),
        infer_dtype=first_dtype,
        kernel=lambda x, axes: x.transpose(axes),
        lowering=AsIndexMap(_permuted_index),
        grad=lambda g, y, x, axes: permute_dims(g, inverse_permutation(axes)),
        batch=lambda call: call.run(
            call.operands[0].tensor, axes=(0, *(axis + 1 for axis in call.attrs["axes"]))
        ),
        write_back=lambda x, new, axes: permute_dims(new, inverse_permutation(axes)),
        samples=[
            Sample((2, 3, 19), axes=(2, 0, -2)),
            Sample((), axes=()),
            Sample((0, 3), axes=(1, 0)),
        ],
    )
)


@public
def permute_dims(x: Any, /, axes: Any) -> Tensor:
    """A view whose axis `i` is axis `axes[i]` of `x`."""
    result = apply(PERMUTE_DIMS, x, axes=axes)

    def keeps_order(given: Any, _: Any) -> bool:
        moved = [a for a, n in zip(given["axes"], result.shape, strict=True) if not same(n, 1)]
        return moved == sorted(moved)

    return in_c_order_if(result, keeps_order)


@method
def transpose(x: Tensor, *axes: Any) -> Tensor:
    """NumPy's method: by default it reverses the axes."""
    order = axes[0] if len(axes) == 1 else axes or None
    return permute_dims(x, range(x.ndim)[::-1] if order is None else order)


@public
def matrix_transpose(x: Any, /) -> Tensor:
    """A view with the last two axes swapped."""
    x = as_tensor(x)
    if x.ndim < 2:
        raise ShapeError("expected at least 2 axes")
    return permute_dims(x, (*range(x.ndim - 2), -1, -2))


@public
def moveaxis(x: Any, source: Any, destination: Any, /) -> Tensor:
    """A view with the axes `source` at the positions `destination`."""
    x = as_tensor(x)
    sources = attrs.axes_within("source", source, x.ndim)
    destinations = attrs.axes_within("destination", destination, x.ndim)
    if len(sources) != len(destinations):
        raise AttrError("source and destination must name equally many axes")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return permute_dims(x, order)


add_members(T=property(transpose), mT=property(matrix_transpose))

BROADCAST_TO = register(
    Op(
        name="broadcast_to",
        doc="A read-only view that repeats its operand along new axes and those of size 1.",
        kind="view",
        attrs={"shape": Attr(attrs.shape)},
        infer_shape=broadcast_target,
        infer_dtype=first_dtype,
        kernel=lambda x, shape: np.broadcast_to(x, shape),
        lowering=AsIndexMap(lambda index, x, unravel, shape: broadcast_index(index, x.shape)),
        grad=lambda g, y, x, shape: g,
        batch=batching.broadcasting,
        samples=[Sample((3, 1), shape=(2, 3, 19)), Sample((), shape=()), Sample((1,), shape=(0,))],
    )
)


@public
def broadcast_to(x: Any, /, shape: Any) -> Tensor:
    """A read-only view of `x`, repeated to fill `shape`."""
    result = apply(BROADCAST_TO, x, shape=shape)
    # NumPy puts the repeated axes innermost in a copy, so that is in no known order.
    return in_c_order_if(result, lambda _, operand: same(result.size, operand.spec.size))


@public
def broadcast_shapes(*shapes: Any) -> Shape:
    """The shape that these broadcast to."""
    with checking():
        return broadcast(*(attrs.shape("shapes", shape) for shape in shapes))


@public
def broadcast_arrays(*arrays: Any) -> tuple[Tensor, ...]:
    """Read-only views of the arrays, all of one shape."""
    tensors = [as_tensor(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(broadcast_to(x, shape) for x in tensors)


def _full(value: dt.Array, *, shape: tuple[int, ...]) -> dt.Array:
    if value.ndim == 0 and not any(value.tobytes()):
        return np.zeros(shape, value.dtype)  # its pages cost nothing until they are written
    return np.full(shape, value, value.dtype)


FULL = elementwise(
    "full",
    ("fill_value",),
    doc="A new array, filled with a value that broadcasts to its shape.",
    attrs={"shape": Attr(attrs.shape)},
    infer_shape=broadcast_target,
    kernel=_full,
    lowering=AsFormula(lambda value, shape: value),
    grad=lambda g, y, value, shape: g,
    cost=0,
    samples=[Sample((), shape=(2, 19)), Sample((3,), shape=(2, 3)), Sample((), shape=(0,))],
)
