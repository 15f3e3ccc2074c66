"""Counting in bins, and choosing their edges."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, never_negative
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.checks.positions import as_size, symbolic_position
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, zeros
from minigraph.ops.indexing.indirect_loads import is_small
from minigraph.ops.indexing.taking import take
from minigraph.ops.linspace import linspace_grad
from minigraph.ops.maths.floating_point import isfinite
from minigraph.ops.reductions import totals
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import given_dtype
from minigraph.ops.views import broadcast_to

_MOST_BINS = 1 << 56  # more than NumPy can allocate


def check_weights(x: Spec, weights: Sequence[Spec]) -> None:
    if len(weights) > 1:
        raise ShapeError(f"expected at most one array of weights, not {len(weights)}")
    for role, operand in zip(("x", "weights"), (x, *weights), strict=False):
        if operand.ndim != 1:
            raise ShapeError(f"{role} must have 1 axis, but has {operand.ndim}")
        require_equal(x.shape[0], operand.shape[0], "x has {} values, but weights has {}")


def total_dtype(weights: Sequence[Any]) -> dt.DType:
    return dt.float64 if weights else dt.int64


def count_in_bins(bins: Tensor, weights: Sequence[Tensor], size: Dim) -> Tensor:
    """For native forms: `bincount` of values that are known to be below `size`."""
    totals = zeros((size,), dtype=total_dtype(weights))
    amounts = broadcast_to(weights[0], bins.shape) if weights else None
    with counting(0, bins.size) as i:
        place = symbolic_position(bins[i], size)
        totals[place] = totals[place] + (1 if amounts is None else amounts[i])
    return totals


def _counts_shape(x: Spec, *weights: Spec, minlength: Dim) -> tuple[None]:
    require_at_least(minlength, 0, "minlength must not be negative, but is {}", AttrError)
    check_weights(x, weights)
    return (None,)


def _bincount(x: dt.Array, weights: dt.Array | None = None, *, minlength: int) -> dt.Array:
    x = x.astype(np.int64, copy=False)
    if weights is None:
        return np.bincount(x, minlength=minlength)
    totals = np.bincount(x, weights.astype(np.float64, copy=False), minlength)
    return totals.astype(np.float64, copy=False)  # NumPy gives integers if x is empty


def _bincount_natively(x: Tensor, *weights: Tensor, minlength: Dim, repeated: bool) -> Any:
    if not repeated and is_small(x.shape):
        return NotImplemented
    # As uint64 a negative value is huge, so one pass finds both the size and any fault.
    largest = largest_size(astype(x, dt.uint64), (0,))
    guard(largest < _MOST_BINS, _bincount, x, minlength=minlength)
    needed = where(asarray(x.size) > 0, astype(largest, dt.int64) + 1, 0)
    size = as_size(where(needed > minlength, needed, minlength))
    return count_in_bins(astype(x, dt.int64, copy=False), weights, size)


BINCOUNT = register(
    Op(
        name="bincount",
        doc=(
            "How often each integer from 0 up occurs, or the float64 sum of its weights. The "
            "largest value decides the size, which is at least `minlength`."
        ),
        operands=("x", "*weights"),
        attrs={"minlength": Attr(attrs.dim, 0)},
        dtypes=dt.BOOL + dt.INTEGER,
        operand_dtypes={"weights": dt.ORDERED},
        infer_shape=_counts_shape,
        infer_dtype=lambda x, *weights, minlength: total_dtype(weights),
        kernel=_bincount,
        native_form=_bincount_natively,
        grad=lambda g, y, x, weights, minlength: (None, take(g, astype(x, dt.int64, copy=False))),
        samples=[
            Sample((19,), domain=(0, 5)),
            Sample((7,), (7,), domain=(0, 3), minlength=6),
            Sample(np.array([2, 0, 2], np.uint8), np.array([0.5, -1.0, 3.0])),
            Sample((0,), (0,), minlength=2),
        ],
    )
)

_RULES = ("auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges")


def _bins(name: str, value: Any, *_: Spec) -> Any:
    if isinstance(value, str):
        if value not in _RULES:
            raise AttrError(f"{name} must be a number or one of {_RULES}, not {value!r}")
        return value
    count = attrs.dim(name, value)
    require_at_least(count, 1, f"{name} must be at least 1, but is {{}}", AttrError)
    return count


def _edges_shape(x: Spec, *ends: Spec, bins: Any, dtype: dt.DType) -> tuple[Any]:
    if len(ends) not in (0, 2) or any(end.ndim for end in ends):
        raise ShapeError("range must be two numbers")
    return (None if isinstance(bins, str) else bins + 1,)


def _bin_edges(x: dt.Array, *ends: dt.Array, bins: Any, dtype: dt.DType) -> dt.Array:
    if ends and not isinstance(bins, str):
        x = np.empty(0, dtype)
    x = x.astype(np.uint8 if x.dtype == dt.bool_ else dt.widened(x.dtype), copy=False)
    # As Python numbers, wide ends leave the dtype of the edges to `x`.
    span: Any = [end[()] if end.dtype == dt.float32 else end.item() for end in ends]
    edges = np.histogram_bin_edges(x, bins, span or None)
    if (edges[:-1] >= edges[1:]).any():  # which NumPy 2.1 lets pass
        raise ValueError(f"Too many bins for data range. Cannot create {len(edges) - 1} bins")
    return edges.astype(dtype, copy=False)


def _edges_natively(x: Tensor, *ends: Tensor, bins: Any, dtype: dt.DType, repeated: bool) -> Any:
    """Rounded as in NumPy's `linspace`, since that decides the bin of a value on an edge."""
    given = {each.dtype for each in ends or [x]}
    working = dt.float32 if dt.float32 in given else dt.float64
    plain = dtype == working or (dtype == dt.float32 and bool(ends))
    if isinstance(bins, str) or not plain or len({each == dt.float32 for each in given}) > 1:
        return NotImplemented
    if not (ends or never_negative(x.size - 1)) or (not repeated and is_small(x.shape)):
        return NotImplemented
    low, high = (astype(end, working) for end in ends or (totals.min(x), totals.max(x)))
    margin = astype(low == high, working) / 2
    low, high, at = low - margin, where(margin > 0, high + margin, high), arange(bins + 1)
    edges = astype(
        where(at == bins, high, astype(at, working) * ((high - low) / bins) + low), dtype
    )
    valid = isfinite(low) & isfinite(high) & ~(edges[:-1] >= edges[1:])
    guard(valid, _bin_edges, x, *ends, bins=bins, dtype=dtype)
    return edges


def _edges_grad(g: Tensor, y: Tensor, x: Tensor, *ends: Tensor, **_: Any) -> Any:
    low, high = (totals.sum(part()) for part in linspace_grad(g, num=g.size, endpoint=True))
    if ends:
        return None, low, high

    def to_lowest(amount: Tensor, values: Tensor) -> Tensor:
        values = pad(reshape(values, x.size), (0, 1), constant_values=math.inf)  # x may be empty
        shares = totals.extreme_grad(amount, totals.min(values), values, axis=(0,))
        return reshape(shares[:-1], x.shape)

    return to_lowest(low, x) + to_lowest(high, -x)


BIN_EDGES = register(
    Op(
        name="bin_edges",
        doc=(
            "The edges of equal bins between two ends, by default the extremes of `x`. `bins` is "
            "their number, or the name of one of NumPy's rules for it."
        ),
        operands=("x", "*range"),
        attrs={"bins": Attr(_bins), "dtype": Attr(attrs.dtype, "float64")},
        dtypes=dt.ORDERED,
        infer_shape=_edges_shape,
        infer_dtype=given_dtype,
        kernel=_bin_edges,
        native_form=_edges_natively,
        grad=_edges_grad,
        samples=[
            Sample((2, 19), bins=4),
            Sample((19,), np.array(-1.0), np.array(2), bins="sturges"),
            Sample((0,), bins=2, dtype="float32"),
        ],
    )
)
