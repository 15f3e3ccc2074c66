"""Pooling: reductions over windows, or over whole images."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same_shape
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing.convolution import sweeps_over
from minigraph.onnx.importing.reductions import limit
from minigraph.onnx.importing.rules import OPERATORS, cast, operator, require, wide
from minigraph.ops.convolution import pools
from minigraph.ops.convolution.sweeps import Sweep, windows


def _last_axes(sweeps: list[Sweep]) -> tuple[int, ...]:
    return tuple(range(-len(sweeps), 0))


def _image_axes(x: Tensor) -> dict[str, Any]:
    require(x.ndim >= 2, "the input must have a batch axis and a channel axis")
    return {"axis": tuple(range(2, x.ndim)), "keepdims": True}


def p_norm(x: Tensor, p: int, **over: Any) -> Tensor:
    require(p > 0, f"p must be 1 or more, not {p}")
    total = mg.sum(mg.square(wide(x)) if p == 2 else mg.abs(wide(x)) ** p, **over)
    return cast(total ** (1 / p), x.dtype)


OPERATORS.update(
    GlobalAveragePool=lambda x: mg.mean(x, **_image_axes(x)),
    GlobalMaxPool=lambda x: mg.max(x, **_image_axes(x)),
    GlobalLpPool=lambda x, p: p_norm(x, p, **_image_axes(x)),
)


@operator("MaxPool")
def max_pool(
    x: Tensor, *, outputs: int, ceil_mode: int = 0, storage_order: int = 0, **how: Any
) -> Any:
    sweeps = sweeps_over(x, **how)
    best = pools.max_pool(x, sweeps, bool(ceil_mode))
    if outputs == 1:
        return best
    sweeps = pools.rounded_up(sweeps) if ceil_mode else sweeps
    patches, axes = windows(x, sweeps, limit(x.dtype, -1)), _last_axes(sweeps)
    # Number the elements, and take the lowest number among those that are the largest.
    numbers = mg.reshape(mg.arange(x.size), x.shape)
    places = windows(numbers, sweeps, limit(dt.int64, 1))
    attains = (patches == mg.expand_dims(best, axes)) | (patches != patches)
    found = mg.min(mg.where(attains, places, limit(dt.int64, 1)), axis=axes)
    if storage_order:
        by_columns = mg.reshape(numbers, (*x.shape[:2], *x.shape[:1:-1]))
        found = mg.reshape(by_columns.transpose(0, 1, *axes[::-1]), (x.size,))[found]
    return best, found


@operator("AveragePool")
def average_pool(x: Tensor, *, count_include_pad: int, ceil_mode: int = 0, **how: Any) -> Tensor:
    sweeps = sweeps_over(x, **how)
    result = pools.average_pool(x, sweeps, bool(ceil_mode), bool(count_include_pad))
    if ceil_mode and count_include_pad and how.get("pads") is None:
        require(
            same_shape(result.shape[2:], tuple(map(Sweep.places, sweeps, x.shape[2:]))),
            "runtimes disagree on whether count_include_pad, with no pads, counts what ceil_mode "
            "adds; write pads of 0 to leave it out, as PyTorch does",
        )
    return result


@operator("LpPool")
def norm_pool(x: Tensor, *, p: int, ceil_mode: int = 0, **how: Any) -> Tensor:
    sweeps = sweeps_over(x, **how)
    sweeps = pools.rounded_up(sweeps) if ceil_mode else sweeps
    return p_norm(windows(x, sweeps), p, axis=_last_axes(sweeps))
