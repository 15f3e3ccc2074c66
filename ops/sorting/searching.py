"""Searches: for places in a sorted array, and for the largest or smallest few values."""

from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.control.branches import cond, without_native_form
from minigraph.ops.indexing.indirect_loads import is_small
from minigraph.ops.indexing.taking import scatter_back
from minigraph.ops.shapes import index_dtype, one_of
from minigraph.ops.sorting.bisection import bisect, lookup, sorts_before
from minigraph.ops.sorting.sort_kernel import order_keys

_MOST_CHECKED_PER_VALUE = 256  # entries of a table, whose check takes as long as one search


def _to_searchable(*kinds: dt.Kind) -> list[dt.DType]:
    """As in NumPy, a Python number is not narrowed here: 300 can be sought among uint8 values."""
    x1, x2, *sorter = (dt.DEFAULTS[kind] if isinstance(kind, type) else kind for kind in kinds)
    return [dt.widened(dt.common(x1, x2))] * 2 + sorter


def _places_shape(x1: Spec, x2: Spec, *sorter: Spec, side: str) -> Shape:
    if len(sorter) > 1:
        raise ShapeError(f"expected at most one sorter, not {len(sorter)}")
    for role, operand in zip(("x1", "sorter"), (x1, *sorter), strict=False):
        if operand.ndim != 1:
            raise ShapeError(f"{role} must have 1 axis, but has {operand.ndim}")
        require_equal(x1.shape[0], operand.shape[0], "x1 has {} values, but sorter has {}")
    return x2.shape


def _places(x1: Array, x2: Array, sorter: Array | None = None, *, side: Any) -> Any:
    if sorter is not None:
        if sorter.size and not 0 <= sorter.min() <= sorter.max() < x1.size:
            raise AttrError(f"sorter must hold positions in x1, from 0 to {x1.size - 1}")
        x1 = x1[sorter]
    return np.asarray(np.searchsorted(x1, x2, side), np.int64)


def _places_natively(x1: Tensor, x2: Tensor, *sorter: Tensor, side: str, repeated: bool) -> Any:
    if not repeated and is_small(x2.shape):
        return NotImplemented
    for given in sorter:
        order = astype(given, dt.int64)
        guard((order >= 0) & (order < x1.size), _places, x1, x2, given, side=side)
        x1 = lookup(x1, order)
    natively = partial(bisect, x1, x2, side)
    if repeated:
        return natively()
    # In a table that is not sorted, the answer depends on the order of NumPy's probes.
    otherwise = partial(apply, without_native_form(SEARCHSORTED), x1, x2, side=side)
    return cond(
        asarray(x1.size) <= asarray(x2.size) * _MOST_CHECKED_PER_VALUE,
        lambda: cond(sorts_before(x1[1:], x1[:-1]).any(), otherwise, natively),
        otherwise,
    )


SEARCHSORTED: Op = register(
    Op(
        name="searchsorted",
        doc="The int64 positions at which the values of `x2` would keep `x1` sorted, NaN last.",
        operands=("x1", "x2", "*sorter"),
        attrs={"side": Attr(one_of("left", "right"), "left")},
        promote=_to_searchable,
        dtypes=dt.ORDERED,
        operand_dtypes={"sorter": dt.INTEGER},
        infer_shape=_places_shape,
        infer_dtype=index_dtype,
        kernel=_places,
        native_form=_places_natively,
        split=splits.looking_up(1),
        batch=batching.looking_up(1),
        samples=[
            Sample(np.array([-2, 0, 0, 3], np.int8), (2, 19)),
            Sample(np.array([3, 0, 1], np.int8), (), np.array([1, 2, 0]), side="right"),
            Sample((0,), (3,)),
        ],
    )
)


@public
def searchsorted(x1: Any, x2: Any, /, *, side: str = "left", sorter: Any = None) -> Tensor:
    """Where each value of `x2` belongs in `x1`, which is sorted, or which `sorter` sorts."""
    return apply(SEARCHSORTED, x1, x2, *([] if sorter is None else [sorter]), side=side)


def _top_shapes(x: Spec, *, k: Dim, axis: int, largest: bool) -> list[Shape]:
    require_at_least(k, 0, "k must not be negative, but is {}", AttrError)
    require_at_least(x.shape[axis], k, f"axis {axis} has size {{}}, which is less than k, {{}}")
    return [(*x.shape[:axis], k, *x.shape[axis + 1 :])] * 2


def _first_lowest(keys: Array, k: int) -> Array:
    """The positions, in order, of the `k` lowest keys of each row. Ties go to the earlier."""
    limit = np.partition(keys, k - 1)[:, k - 1 : k]
    chosen = keys <= limit
    if np.count_nonzero(chosen) > len(keys) * k:
        ties = keys == limit
        room = k - np.count_nonzero(keys < limit, axis=1, keepdims=True)
        chosen &= ~ties | (ties.cumsum(axis=1) <= room)
    return np.flatnonzero(chosen).reshape(-1, k) % keys.shape[1]


def _top(x: Array, *, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    moved = x.swapaxes(axis, -1)
    shape = (*moved.shape[:-1], k)
    if k and x.size:
        keys = order_keys(moved.reshape(-1, moved.shape[-1]))
        if largest:
            np.invert(keys, out=keys)
        chosen = _first_lowest(keys, k)
        order = np.argsort(np.take_along_axis(keys, chosen, axis=1), kind="stable")
        indices = np.take_along_axis(chosen, order, axis=1).reshape(shape)
    else:
        indices = np.zeros(shape, np.int64)
    indices = np.ascontiguousarray(indices.swapaxes(axis, -1), np.int64)
    return np.take_along_axis(x, indices, axis), indices


TOP_K = register(
    Op(
        name="top_k",
        doc="The first `k` values and int64 indices that `argsort` gives, without a full sort.",
        attrs={
            "k": Attr(attrs.dim),
            "axis": Attr(attrs.axis, -1),
            "largest": Attr(attrs.flag, True),
        },
        dtypes=dt.ORDERED,
        infer_shape=_top_shapes,
        infer_dtype=lambda x, **_: [x.dtype, dt.int64],
        kernel=_top,
        split=splits.whole_axis,
        grad=lambda g, y, x, axis, **_: scatter_back(g[0], x, y[1], axis),
        samples=[
            Sample((3, 37), k=5),
            Sample((4, 2, 3), k=4, axis=0, largest=False),
            Sample((0, 3), k=2),
            Sample((3,), k=0),
        ],
    )
)


@public
def top_k(x: Any, /, k: Any, *, axis: int = -1, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest values along an axis, best first, and their indices.

    Ties keep their order, and NaN is largest.
    """
    values, indices = dispatch(TOP_K, [x], {"k": k, "axis": axis, "largest": largest})
    return values, indices
