"""Sorts, and what follows from them. `TopK` keeps ties in order, but does not order NaN."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting import rules
from minigraph.onnx.exporting.indexing import put
from minigraph.onnx.exporting.reductions import rows
from minigraph.onnx.exporting.rules import exports, raw, take, to, vector, with_size


def _keys(x: Tensor) -> list[Tensor]:
    """Keys without NaN that sort as `x` does, the least significant first."""
    if x.dtype.kind in "biu":
        return [rules.ordered(x)]
    if x.dtype.itemsize < 8:  # float64 has room for NaN above these infinities
        return [mg.where(mg.isnan(x), math.inf, mg.minimum(to(x, dt.float64), 1e300))]
    reals = rules.parts(x)[::-1] if x.dtype.kind == "c" else [x]
    nans = [mg.isnan(each) for each in reals]
    numbers = [mg.where(nan, 0, each) for nan, each in zip(nans, reals, strict=True)]
    return [*numbers, *map(rules.ordered, nans)]


def _picked(x: Tensor, order: Tensor, axis: int) -> Tensor:
    if x.dtype.kind == "c":
        return rules.pair(*(_picked(part, order, axis) for part in rules.parts(x)))
    return raw("GatherElements", x, order, shape=order.shape, axis=axis)


def _order(
    arrays: Sequence[Tensor], axis: int, largest: bool = False, k: Dim | None = None
) -> Tensor:
    """The first `k` positions of a stable sort by the last array, then by the one before."""

    def best(key: Tensor, count: Dim | None) -> Tensor:
        count = key.shape[axis] if count is None else count
        specs = [spec_of(with_size(key.shape, axis, count), d) for d in (key.dtype, dt.int64)]
        options = {"operator": "TopK", "axis": axis, "largest": int(largest)}
        return rules.primitive("raw", [key, vector([count])], specs, **options)[1]

    keys = [key for x in arrays for key in _keys(x)]
    order = best(keys[0], None if keys[1:] else k)
    for key in keys[1:]:
        ranking = best(_picked(key, order, axis), k if key is keys[-1] else None)
        order = _picked(order, ranking, axis)
    return order


@exports("top_k", via=None)
def _top_k(x: Tensor, *, k: Dim | None, axis: int, largest: bool) -> tuple[Tensor, Tensor]:
    order = _order([x], axis, largest, k)
    return _picked(x, order, axis), order


@exports("argsort", via=None)
def _argsort(x: Tensor, *, axis: int, descending: bool, stable: bool) -> Any:
    return _top_k(x, k=None, axis=axis, largest=descending) if x.ndim else (x, 0)


_on_all = functools.partial(exports, via=None, on="all")
_on_all("lexsort")(lambda *keys, axis: _order(keys, axis))
# A sort is one of the many valid partitions.
_on_all("argpartition")(lambda x, kth, axis: _order([x], axis))
_on_all("partition")(lambda x, kth, axis: _picked(x, _order([x], axis), axis))


def _groups(keys: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The order of vectors, where in it a run of equal ones starts, and each one's run."""
    order, places = _order(keys, 0), mg.arange(keys[0].size)
    starts, before = places == 0, take(order, mg.maximum(places - 1, 0))
    for key in keys:
        starts = starts | (take(key, order) != take(key, before))
    return order, starts, put(order, order, mg.cumulative_sum(starts) - 1)


@_on_all("unique")
def _unique(x: Tensor) -> tuple[Tensor, ...]:
    flat = mg.reshape(x, x.size)
    order, is_start, inverse = _groups([flat])
    [starts] = mg.nonzero(is_start)
    ends = take(mg.concat([starts, vector([x.size])]), mg.arange(starts.size) + 1)
    first = take(order, starts)
    return take(flat, first), first, mg.reshape(inverse, x.shape), ends - starts


@_on_all("slice_ranks")
def _slice_ranks(x: Tensor, *, axis: int) -> Tensor:
    """Each column splits the groups that those before it left. A slice with NaN equals no other."""
    table = rows(x, tuple(each for each in range(x.ndim) if each != axis))
    places = mg.arange(x.shape[axis])
    ranks, _ = mg.scan(
        lambda ranks, column: (_groups([*_keys(column), ranks])[2], None), places * 0, table.T
    )
    return _groups([places * mg.any(mg.isnan(table), axis=1), ranks])[2]
