"""The functions that index: `take`, `take_along_axis` and `nonzero`."""

from typing import Any

from minigraph.core.base.errors import AttrError, BoundsError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray
from minigraph.ops.creation import arange, zeros_like
from minigraph.ops.indexing.gather import GATHER, SCATTER
from minigraph.ops.indexing.masks import nonzero_rows
from minigraph.ops.reshaping import reshape


def as_indices(given: Any) -> Tensor:
    """Positions as a tensor. An empty list holds integers here, not floats."""
    tensor = as_tensor(given)
    empty_list = isinstance(given, list | tuple | range) and not tensor.size
    return asarray(tensor, dtype=dt.int64) if empty_list else tensor


@composite
def take(x: Any, indices: Any, /, *, axis: int | None = None) -> Tensor:
    """The elements at `indices` along `axis`, which a 1-d `x` need not name."""
    x = as_tensor(x)
    if axis is None and x.ndim != 1:
        raise AttrError(f"axis must be given, since x has {x.ndim} axes")
    return apply(GATHER, x, as_indices(indices), axis=0 if axis is None else axis)


def key_along_axis(x: Tensor, indices: Tensor, axis: Any) -> tuple[Tensor, ...]:
    """The key that takes `indices` along `axis`, and keeps its place on every other axis."""
    axis = attrs.axis_within("axis", axis, x.ndim)
    if not dt.within(indices.dtype, dt.INTEGER):
        raise BoundsError(f"indices must be integers, not {indices.dtype}")
    if indices.ndim != x.ndim:
        raise ShapeError(f"indices must have {x.ndim} axes, as x has, not {indices.ndim}")
    return tuple(
        indices if each == axis else reshape(arange(size), (size, *[1] * (x.ndim - 1 - each)))
        for each, size in enumerate(x.shape)
    )


def scatter_back(g: Tensor, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """For gradient rules: the cotangent of `x`, from which distinct `indices` were taken."""
    return apply(SCATTER, zeros_like(x), g, *key_along_axis(x, indices, axis))


@composite
def take_along_axis(x: Any, indices: Any, /, *, axis: int = -1) -> Tensor:
    """For each line of `x` along `axis`, the elements that the same line of `indices` names."""
    x = as_tensor(x)
    return apply(GATHER, x, *key_along_axis(x, as_tensor(indices), axis))


@public
def nonzero(x: Any, /) -> tuple[Tensor, ...]:
    """The positions of the elements that are not zero, in C order: an array for each axis."""
    x = as_tensor(x)
    if not x.ndim:
        raise ShapeError("expected at least 1 axis; reshape x to (1,) first")
    return tuple(nonzero_rows(x))
