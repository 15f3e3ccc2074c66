"""Distinct values, and membership."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import ARRAY, Tensor, with_form
from minigraph.ops.casts import astype
from minigraph.ops.elementwise import bool_dtype
from minigraph.ops.indexing.taking import take
from minigraph.ops.reductions.totals import widened
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_shape
from minigraph.ops.sorting.sort_kernel import sort_kernel


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _sorted_stably(flat: Array, with_order: bool) -> tuple[Array, Any]:
    if dt.within(flat.dtype, dt.COMPLEX):
        order = np.argsort(flat, kind="stable").astype(np.int64, copy=False)
        return flat[order], order
    return sort_kernel(flat, axis=0, descending=False, stable=True, wanted=(True, with_order))


def _unique(x: Array, *, wanted: Sequence[bool]) -> tuple[Any, ...]:
    _, with_indices, with_inverse, with_counts = wanted
    values, order = _sorted_stably(x.ravel(), with_indices or with_inverse)
    is_first = np.ones(x.size, bool)
    is_first[1:] = values[1:] != values[:-1]
    starts = np.flatnonzero(is_first).astype(np.int64, copy=False)
    inverse = None
    if with_inverse:
        inverse = np.empty(x.shape, np.int64)
        inverse.reshape(-1)[order] = is_first.cumsum() - 1
    indices = order[starts] if with_indices else None
    return values[starts], indices, inverse, np.diff(starts, append=x.size) if with_counts else None


def _unique_grad(g: Sequence[Tensor], y: Sequence[Tensor], x: Tensor) -> Tensor:
    """Equal elements share equally, as ties do in `max`."""
    _, _, inverse, counts = y
    total = widened(take(g[0], inverse))
    return total / astype(take(counts, inverse), total.dtype)


UNIQUE = register(
    Op(
        name="unique",
        doc=(
            "The distinct values in ascending order, where each first occurs, which of them each "
            "element is, and how often each occurs. Every NaN is distinct, and -0.0 equals 0.0."
        ),
        infer_shape=lambda x: [(None,), (None,), x.shape, (None,)],
        infer_dtype=lambda x: [x.dtype, dt.int64, dt.int64, dt.int64],
        kernel=_unique,
        skips_outputs=True,
        grad=_unique_grad,
        samples=[Sample((3, 19)), Sample((0, 3)), Sample(())],
    )
)


def _distinct(
    x: Any, *, indices: bool = False, inverse: bool = False, counts: bool = False
) -> UniqueAllResult:
    """The fields that were not asked for must be ignored."""
    found = UniqueAllResult(*dispatch(UNIQUE, [x], {}, (True, indices, inverse, counts)))
    # Each output has got a symbol of its own. The reshapes give them that of the values.
    size = found.values.shape
    return UniqueAllResult(
        found.values,
        reshape(found.indices, size) if indices else found.indices,
        with_form(found.inverse_indices, ARRAY),
        reshape(found.counts, size) if counts else found.counts,
    )


@public
def unique_all(x: Any, /) -> UniqueAllResult:
    """The sorted distinct values, their first flat positions, the inverse, and their counts."""
    return _distinct(x, indices=True, inverse=True, counts=True)


@public
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The sorted distinct values, and how often each occurs."""
    found = _distinct(x, counts=True)
    return UniqueCountsResult(found.values, found.counts)


@public
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The sorted distinct values, and the indices into them that rebuild `x`."""
    found = _distinct(x, inverse=True)
    return UniqueInverseResult(found.values, found.inverse_indices)


@public
def unique_values(x: Any, /) -> Tensor:
    """The distinct values, sorted. Every NaN is distinct."""
    return _distinct(x).values


def _isin(x1: Array, x2: Array, *, invert: bool) -> Array:
    if x1.dtype.kind in "iu" and x2.dtype.kind in "iu":
        # uint64 and a signed type would promote to float64, in which neighbours are equal.
        limits, dtype = np.iinfo(x1.dtype), x1.dtype
        x2 = x2[(x2 >= limits.min) & (x2 <= limits.max)]
    else:
        dtype = dt.widened(dt.common(x1.dtype, x2.dtype))
    return np.isin(cast(x1, dtype), cast(x2, dtype), invert=invert)


ISIN = register(
    Op(
        name="isin",
        doc="Whether each value of `x1` equals some value of `x2`. NaN equals nothing.",
        operands=("x1", "x2"),
        attrs={"invert": Attr(attrs.flag, False)},
        infer_shape=first_shape,
        infer_dtype=bool_dtype,
        kernel=_isin,
        split=splits.looking_up(0),
        batch=batching.looking_up(0),
        samples=[Sample((3, 19), (2, 2)), Sample((), (37,), invert=True), Sample((3,), (0,))],
    )
)


@public
def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Tensor:
    """Whether each value of `x1` is among those of `x2`, or with `invert` is not."""
    return apply(ISIN, x1, x2, invert=invert)
