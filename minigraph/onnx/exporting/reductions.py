"""Reductions, and cumulative ones. Of those ONNX has only the sum, so the others are loops."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Shape, never_negative, product
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import exports, ordered, raw, to, unordered, vector
from minigraph.ops.reductions.totals import Axes

# A runtime may add one value after another. Up to this many, that is about as good as pairwise.
_SHORT = 128


def _reduce(operator: str, x: Tensor, axis: Axes) -> Tensor:
    kept = [1 if each in axis else size for each, size in enumerate(x.shape)]
    return raw(operator, x, vector(axis), shape=kept) if axis else x


def _count(x: Tensor, axis: Axes) -> Dim:
    return product(x.shape[each] for each in axis)


def rows(x: Tensor, axis: Axes) -> Tensor:
    """`x` with these axes as one, which comes last."""
    moved = mg.moveaxis(x, axis, range(-len(axis), 0))
    return mg.reshape(moved, (*moved.shape[: x.ndim - len(axis)], _count(x, axis)))


def _reduction(name: str, on: str = "real") -> Callable[[Callable[..., Tensor]], Any]:
    """Register `function(x, axis)`, whose result may or may not keep the axes."""

    def register(function: Callable[..., Tensor]) -> Any:
        @exports(name, via=None, shaped=True, on=on)
        def rule(x: Tensor, *, axis: Axes, keepdims: bool, out: Shape, dtype: Any = None) -> Tensor:
            x = x if dtype is None else to(x, dtype)
            return mg.reshape(function(to(x, dt.widened(x.dtype)), axis), out)

        return function

    return register


@_reduction("sum")
def _sum(x: Tensor, axis: Axes) -> Tensor:
    if x.dtype.kind == "f":
        short = never_negative(_SHORT - _count(x, axis))
        return _reduce("ReduceSum", x if short else to(x, dt.float64), axis)
    if x.dtype.itemsize <= 2:
        return _reduce("ReduceSum", to(x, dt.int64), axis)
    # ONNX Runtime sums integers as floats, which lose digits and do not wrap round.
    return rows(to(x, dt.int64), axis) @ mg.ones(_count(x, axis), dtype=dt.int64)


@_reduction("mean")
def _mean(x: Tensor, axis: Axes) -> Tensor:
    return _sum(x if x.dtype.kind == "f" else to(x, dt.float64), axis) / _count(x, axis)


@_reduction("prod", on="all")
def _prod(x: Tensor, axis: Axes) -> Tensor:
    if x.dtype.kind == "f":
        return _reduce("ReduceProd", x, axis)
    factors = rows(x if x.dtype.kind == "c" else to(x, dt.int64), axis)
    return fold(mg.multiply, [factors], -1, empty=1)


@_reduction("count_nonzero", on="all")
def _count_nonzero(x: Tensor, axis: Axes) -> Tensor:
    return _sum(to(x, dt.bool_), axis)


_reduction("any", on="all")(_count_nonzero)
_reduction("all", on="all")(lambda x, axis: _sum(mg.logical_not(x), axis) == 0)


def _has_nan(x: Tensor, axis: Axes) -> Tensor:
    return _reduce("ReduceMax", to(mg.isnan(x), dt.int32), axis) > 0


def _extreme(operator: str, x: Tensor, axis: Axes) -> Tensor:
    result = unordered(_reduce(operator, ordered(x), axis), x.dtype)
    return mg.where(_has_nan(x, axis), math.nan, result) if x.dtype.kind == "f" else result


_reduction("max")(functools.partial(_extreme, "ReduceMax"))
_reduction("min")(functools.partial(_extreme, "ReduceMin"))


@_reduction("softmax_shift")
def _softmax_shift(x: Tensor, axis: Axes) -> Tensor:
    return mg.maximum(_extreme("ReduceMax", x, axis), np.finfo(x.dtype).min)


def _position(operator: str, x: Tensor, axis: Axes) -> Tensor:
    x = rows(x, axis)
    find = functools.partial(raw, shape=(*x.shape[:-1], 1), dtype=dt.int64, axis=x.ndim - 1)
    found = find(operator, ordered(x))
    if x.dtype.kind != "f":
        return found
    return mg.where(_has_nan(x, (x.ndim - 1,)), find("ArgMax", to(mg.isnan(x), dt.int32)), found)


_reduction("argmax")(functools.partial(_position, "ArgMax"))
_reduction("argmin")(functools.partial(_position, "ArgMin"))


def fold(
    combine: Callable[..., Tensor],
    operands: Sequence[Tensor],
    axis: int,
    *,
    empty: Any = 0,
    keeps_all: bool = False,
) -> Tensor:
    """The last of the totals `combine(total, *slices)`, or all. The first is the first slice."""
    xs = [mg.moveaxis(x, axis, 0) for x in operands]

    def step(total: Tensor, row: Any) -> Any:
        number, slices = row
        total = mg.where(number == 0, slices[0], to(combine(total, *slices), total.dtype))
        return total, total if keeps_all else None

    start = mg.full(xs[0].shape[1:], to(empty, xs[0].dtype))
    last, totals = mg.scan(step, start, (mg.arange(xs[0].shape[0]), xs))
    return mg.moveaxis(totals, 0, axis) if keeps_all else last


def _terms(x: Tensor, dtype: dt.DType | None) -> Tensor:
    x = x if dtype is None else to(x, dtype)
    return to(x, dt.int64 if x.dtype.kind in "biu" else dt.widened(x.dtype))


@exports("cumulative_sum", via=None)
def _cumulative_sum(x: Tensor, *, axis: int, dtype: dt.DType | None) -> Tensor:
    return raw("CumSum", _terms(x, dtype), to(axis, dt.int64))


@exports("cumulative_prod", via=None, on="all")
def _cumulative_prod(x: Tensor, *, axis: int, dtype: dt.DType | None) -> Tensor:
    return fold(mg.multiply, [_terms(x, dtype)], axis, keeps_all=True)


@exports("linear_recurrence", on="all")
def _linear_recurrence(terms: Tensor, factors: Tensor, *, axis: int) -> Tensor:
    def step(total: Tensor, term: Tensor, factor: Tensor) -> Tensor:
        return term + mg.where((total == 0) | (factor == 0), 0, total * factor)

    return fold(step, [terms, mg.broadcast_to(factors, terms.shape)], axis, keeps_all=True)
