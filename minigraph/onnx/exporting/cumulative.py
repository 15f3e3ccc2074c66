"""Running totals along an axis. ONNX has the sum, and the others are loops."""

from collections.abc import Callable, Sequence
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import exports, raw, to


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
