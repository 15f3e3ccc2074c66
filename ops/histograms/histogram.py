"""Counting values between edges."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, maximum, never_negative
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.histograms.binning import BINCOUNT, check_weights, count_in_bins, total_dtype
from minigraph.ops.indexing.indirect_loads import is_small
from minigraph.ops.indexing.taking import take
from minigraph.ops.joining import concat
from minigraph.ops.reductions.cumulative import diff
from minigraph.ops.reshaping import reshape
from minigraph.ops.sorting.bisection import bisect, lookup
from minigraph.ops.sorting.searching import searchsorted
from minigraph.ops.sorting.sorts import sort


def bin_of(x: Tensor, edges: Tensor) -> Tensor:
    """Bins count from 1, and the last holds its right edge. Outliers get a bin at either end."""
    return searchsorted(edges, x, side="right") - (x == edges[-1])


def _to_comparable(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.widened(dt.common(*kinds[:2]))] * 2 + [dt.common(kind) for kind in kinds[2:]]


def _shape(x: Spec, edges: Spec, *weights: Spec, even: bool) -> Shape:
    check_weights(x, weights)
    if edges.ndim != 1:
        raise ShapeError(f"edges must have 1 axis, but has {edges.ndim}")
    return (maximum(edges.shape[0] - 1, 0),)


def _kernel(x: dt.Array, edges: dt.Array, weights: dt.Array | None = None, *, even: bool) -> Any:
    if weights is None:
        values = np.sort(x)  # quicker than a search for each value
        below = values.searchsorted(edges[:-1]), values.searchsorted(edges[-1:], "right")
        return np.diff(np.concatenate(below)).astype(np.int64, copy=False)
    bins = edges.searchsorted(x, "right") - (x == edges[-1] if edges.size else 0)
    return np.bincount(bins, weights.astype(np.float64), edges.size + 1)[1:-1].astype(np.float64)


def _lowered(x: Tensor, edges: Tensor, *weights: Tensor, even: bool) -> Tensor:
    if not weights:
        values = sort(x)
        below = [searchsorted(values, edges[:-1]), searchsorted(values, edges[-1:], side="right")]
        return diff(concat(below))
    totals = apply(BINCOUNT, bin_of(x, edges), *weights, minlength=edges.size + 1)
    return astype(reshape(totals, (edges.size + 1,))[1:-1], dt.float64)


def _bin_among_equals(x: Tensor, edges: Tensor) -> Tensor:
    """`bin_of` without a search: a division is at most one bin off, which the edges correct."""
    count, first, last = edges.size - 1, edges[0], edges[-1]
    low, high, values = (astype(each, dt.float64) for each in (first, last, x))
    guess = (values - low) / (high - low) * count
    guess = astype(where(guess > 0, where(guess < count - 1, guess, count - 1), 0), dt.int64)
    beyond = (x >= lookup(edges, guess + 1)) & (x != last)
    return guess + (x >= lookup(edges, guess)) + beyond


def _natively(x: Tensor, edges: Tensor, *weights: Tensor, even: bool, repeated: bool) -> Any:
    if not never_negative(edges.size - 2) or (not repeated and is_small(x.shape)):
        return NotImplemented
    bins = _bin_among_equals(x, edges) if even else bisect(edges, x, "right") - (x == edges[-1])
    return count_in_bins(bins, weights, edges.size + 1)[1:-1]


HISTOGRAM = register(
    Op(
        name="histogram",
        doc=(
            "How many values lie in each bin between rising `edges`, or the float64 sum of their "
            "weights. The last bin holds its right edge. `even` promises bins of one width."
        ),
        operands=("x", "edges", "*weights"),
        attrs={"even": Attr(attrs.flag, False)},
        promote=_to_comparable,
        dtypes=dt.ORDERED,
        infer_shape=_shape,
        infer_dtype=lambda x, edges, *weights, even: total_dtype(weights),
        kernel=_kernel,
        lower=_lowered,
        native_form=_natively,
        grad=lambda g, y, x, edges, weights, even: (None, None, take(pad(g, 1), bin_of(x, edges))),
        samples=[
            Sample((19,), np.array([-2.0, 0, 2]), (19,), even=True),
            Sample((19,), np.array([-2, 0, 0, 3], np.int8)),
            Sample((0,), np.array([0, 1], np.int8)),
        ],
    )
)
