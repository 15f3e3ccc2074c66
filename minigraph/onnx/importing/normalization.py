"""Normalisations. ONNX's own bodies serve for the others."""

from typing import Any

import minigraph as mg
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing.pooling import p_norm
from minigraph.onnx.importing.rules import aligned, axis_of, cast, on_axis, operator, require, wide
from minigraph.onnx.importing.tensors import dtype_of
from minigraph.ops.convolution.sweeps import Sweep, windows


def _moments(x: Tensor, axes: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the distances from it, and the variance."""
    mean = mg.mean(x := wide(x), axis=tuple(axes), keepdims=True)
    centred = x - mean
    return mean, centred, mg.mean(mg.square(centred), axis=tuple(axes), keepdims=True)


def _by_channel(x: Tensor, *lines: Tensor) -> list[Tensor]:
    return [on_axis(wide(line), min(1, x.ndim - 1), x.ndim) for line in lines]


@operator("LayerNormalization")
def layer_norm(
    x: Tensor, scale: Tensor, bias: Any = None, *, axis: int, epsilon: float, stash_type: int
) -> Any:
    mean, centred, variance = _moments(x, range(axis_of(x, axis), x.ndim))
    factor = 1 / mg.sqrt(variance + epsilon)
    result = mg.multiply(*aligned(centred * factor, scale))
    result = result if bias is None else mg.add(*aligned(result, bias))
    return cast(result, x.dtype), *(cast(each, dtype_of(stash_type)) for each in (mean, factor))


@operator("InstanceNormalization")
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    _, centred, variance = _moments(x, range(2, x.ndim))
    scale, bias = _by_channel(x, scale, bias)
    return cast(centred * (scale / mg.sqrt(variance + epsilon)) + bias, x.dtype)


@operator("BatchNormalization")
def batch_norm(
    x: Tensor,
    *weights: Tensor,
    epsilon: float,
    momentum: float,
    outputs: int,
    training_mode: int | None = None,
    spatial: int = 1,
) -> Any:
    scale, bias, mean, variance = _by_channel(x, *weights)
    # Before opset 14, a node that trains is known by its further outputs.
    if not (outputs > 1 if training_mode is None else training_mode):
        return cast((x - mean) * (scale / mg.sqrt(variance + epsilon)) + bias, x.dtype)
    require(spatial, "training with spatial=0 is not supported")
    mean, centred, variance = _moments(x, (0, *range(2, x.ndim)))
    result = cast(centred * (scale / mg.sqrt(variance + epsilon)) + bias, x.dtype)
    statistics = zip(weights[2:], (mean, variance), strict=True)
    pairs = [(old, mg.reshape(new, old.shape)) for old, new in statistics]
    running = [cast(old * momentum + new * (1 - momentum), old.dtype) for old, new in pairs]
    return result, *running, *(cast(new, old.dtype) for old, new in pairs)


@operator("LpNormalization")
def unit_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    norm = p_norm(wide(x), p, axis=axis, keepdims=True)
    return cast(x / mg.where(norm == 0, 1, norm), x.dtype)


@operator("LRN")
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    require(size > 0, f"size must be 1 or more, not {size}")
    around = Sweep(size, before=(size - 1) // 2, after=size // 2)
    squares = mg.sum(windows(mg.moveaxis(mg.square(wide(x)), 1, -1), [around]), axis=-1)
    return cast(x / (bias + alpha / size * mg.moveaxis(squares, -1, 1)) ** beta, x.dtype)
