"""Reductions, cumulative sums and products, softmax and `TopK`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import minimum, product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing import rules
from minigraph.onnx.importing.rules import OPERATORS, along, axis_of, cast, on_axis, operator, wide


def limit(dtype: dt.DType, sign: int) -> Any:
    """The highest value of a dtype, or with a sign of -1, the lowest."""
    if dt.within(dtype, dt.INTEGER):
        return np.iinfo(dtype).max if sign > 0 else np.iinfo(dtype).min
    return sign > 0 if dtype == dt.bool_ else sign * math.inf


def _extreme(reduce: Callable[..., Tensor], sign: int) -> Callable[..., Tensor]:
    """ONNX defines an empty min or max, so an axis that may be empty gets a neutral element."""

    def reduced(x: Tensor, axis: tuple[int, ...], keepdims: bool) -> Tensor:
        widths = {a: (0, 1 - minimum(x.shape[a], 1)) for a in axis}
        if widths := {a: pair for a, pair in widths.items() if not same(pair[1], 0)}:
            x = mg.pad(x, widths, constant_values=np.array(limit(x.dtype, -sign), x.dtype))
        return reduce(x, axis=axis, keepdims=keepdims)

    return reduced


_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "Sum": mg.sum,
    "Mean": mg.mean,
    "Prod": mg.prod,
    "Max": _extreme(mg.max, 1),
    "Min": _extreme(mg.min, -1),
    "L1": lambda x, **over: mg.sum(mg.abs(x), **over),
    "L2": lambda x, **over: mg.sqrt(mg.sum(mg.square(wide(x)), **over)),
    "SumSquare": lambda x, **over: mg.sum(mg.square(x), **over),
    "LogSum": lambda x, **over: mg.log(mg.sum(wide(x), **over)),
    "LogSumExp": lambda x, **over: mg.logsumexp(wide(x), **over),
}


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduced(
        x: Tensor, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0
    ) -> Tensor:
        named = [] if axes is None else rules.integers(axes, "axes")
        given = named if named or noop_with_empty_axes else range(x.ndim)
        chosen = {axis_of(x, axis) for axis in given}
        return cast(reduce(x, axis=tuple(sorted(chosen)), keepdims=bool(keepdims)), x.dtype)

    return reduced


def _position(search: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def found(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
        if not select_last_index:
            return search(x, axis=axis, keepdims=bool(keepdims))
        from_end = search(mg.flip(x, axis=axis), axis=axis, keepdims=bool(keepdims))
        return x.shape[axis] - 1 - from_end

    return found


def _cumulative(total: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def totals(x: Tensor, axis: Any, *, exclusive: int, reverse: int) -> Tensor:
        axis = axis_of(x, rules.integer(axis, "axis"))
        ordered = mg.flip(x, axis=axis) if reverse else x
        result = total(ordered, axis=axis, dtype=x.dtype, include_initial=bool(exclusive))
        result = along(result, axis, slice(x.shape[axis])) if exclusive else result
        return mg.flip(result, axis=axis) if reverse else result

    return totals


def _over_rows(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Before opset 13, these took all the axes from `axis` on as one."""

    def applied(x: Tensor, *, axis: int, version: int) -> Tensor:
        axis = axis_of(x, axis)
        if version >= 13 or axis == x.ndim - 1:
            return function(x, axis=axis)
        rows = mg.reshape(x, (*x.shape[:axis], product(x.shape[axis:])))
        return mg.reshape(function(rows, axis=axis), x.shape)

    return applied


def _softmax(x: Tensor, axis: int) -> Tensor:
    if x.dtype != dt.float16:
        return mg.softmax(x, axis=axis)
    # ONNX's definition rounds after each step, which ours does not. That shows in float16.
    weights = mg.exp(x - _REDUCTIONS["Max"](x, axis=(axis,), keepdims=True))
    total = mg.sum(wide(weights), axis=axis, keepdims=True)
    rounded = cast(total, x.dtype)
    return cast(weights / mg.where(mg.isinf(rounded), total, rounded), x.dtype)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    places = on_axis(mg.arange(x.shape[axis]), axis, x.ndim)
    return cast(places == mg.argmax(x, axis=axis, keepdims=True), x.dtype)


OPERATORS.update(
    {f"Reduce{name}": _reduction(reduce) for name, reduce in _REDUCTIONS.items()},
    ArgMax=_position(mg.argmax),
    ArgMin=_position(mg.argmin),
    CumSum=_cumulative(mg.cumulative_sum),
    CumProd=_cumulative(mg.cumulative_prod),
    Softmax=_over_rows(_softmax),
    LogSoftmax=_over_rows(mg.log_softmax),
    Hardmax=_over_rows(_hardmax),
)


@operator("TopK")
def top_k(x: Tensor, k: Any, *, axis: int, largest: int = 1, sorted: int = 1) -> Any:
    return mg.top_k(x, rules.one_size(k, "K"), axis=axis, largest=bool(largest))
