"""Convolution and pooling over `(batch, channels, height, width)`. The batch axis is optional."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, never_negative
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn import weights
from minigraph.nn.arguments import choice, count, explained, floats, pair, shaped
from minigraph.nn.module import Module
from minigraph.ops.arrangement.windows import sliding_window

Pair = tuple[int, int]


def _images(input: Any) -> Tensor:
    if (x := as_tensor(input)).ndim not in (3, 4):
        raise ShapeError(f"input has shape {x.shape}; expected ([batch,] channels, height, width)")
    return x


def _padded(x: Tensor, widths: Sequence[Pair], value: Any = 0) -> Tensor:
    if not any(map(any, widths)):
        return x
    return mg.pad(x, [(0, 0)] * (x.ndim - 2) + list(widths), constant_values=value)


def axis_windows(x: Tensor, axis: int, size: int, stride: int, dilation: int = 1) -> Tensor:
    """The windows along one axis, with their elements on a new last axis."""
    span, axis = dilation * (size - 1) + 1, axis % x.ndim
    if never_negative(span - x.shape[axis] - 1):
        raise ShapeError(f"the kernel spans {span}, but the padded image only {x.shape[axis]}")
    key = (*[slice(None)] * axis, slice(None, None, stride), ..., slice(None, None, dilation))
    return sliding_window(x, span, axis)[key]


def _patches(x: Tensor, kernel: Pair, stride: Pair, dilation: Pair = (1, 1)) -> Tensor:
    """A view of shape `(..., rows, columns, *kernel)`."""
    for size, step, gap in zip(kernel, stride, dilation, strict=True):
        x = axis_windows(x, -2, size, step, gap)
    return x


def _conv_padding(padding: Any, kernel: Pair, stride: Pair, dilation: Pair) -> list[Pair]:
    if not isinstance(padding, str):
        return [(width, width) for width in pair("padding", padding, 0)]
    if choice("padding", padding, ("same", "valid")) == "valid":
        return [(0, 0), (0, 0)]
    if stride != (1, 1):
        raise AttrError(f"padding 'same' needs a stride of 1, not {stride}")
    totals = (gap * (size - 1) for size, gap in zip(kernel, dilation, strict=True))
    return [(total // 2, total - total // 2) for total in totals]


def _per_group(name: str, channels: int, groups: int) -> int:
    if channels % groups:
        raise AttrError(f"{name} is {channels}, which {groups} groups do not divide")
    return channels // groups


@explained
def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation with a weight of shape `(out, in / groups, height, width)`."""
    images, weight, groups = _images(input), as_tensor(weight), count("groups", groups, 1)
    if weight.ndim != 4:
        raise ShapeError(f"weight has shape {weight.shape}; expected (out, in, height, width)")
    outputs, inputs = weight.shape[:2]
    if differ(images.shape[-3], inputs * groups):
        raise ShapeError(f"input has {images.shape[-3]} channels; expected {inputs * groups}")
    kernel = pair("the kernel's size", weight.shape[2:])
    stride, dilation = pair("stride", stride), pair("dilation", dilation)
    x = images if images.ndim == 4 else images[None]
    x = _padded(x, _conv_padding(padding, kernel, stride, dilation))
    patches = _patches(x, kernel, stride, dilation)
    batch, _, rows, columns = patches.shape[:4]

    # One matrix product for each group, with a column for each patch of each image.
    depth = inputs * math.prod(kernel)
    filters = mg.reshape(weight, (groups, _per_group("out_channels", outputs, groups), depth))
    patches = mg.permute_dims(patches, (1, 4, 5, 0, 2, 3))
    products = filters @ mg.reshape(patches, (groups, depth, batch * rows * columns))
    result = mg.moveaxis(mg.reshape(products, (outputs, batch, rows, columns)), 0, 1)
    result = result if images.ndim == 4 else result[0]
    if bias is None:
        return mg.astype(result, result.dtype)  # no view, so that it can be written to
    return result + shaped("bias", bias, (outputs,))[:, None, None]


class Conv2d(Module):
    _shown = (
        *("in_channels", "out_channels", "kernel_size", "stride"),
        *("padding", "dilation", "groups", "bias"),
    )

    @explained
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        self.in_channels = count("in_channels", in_channels)
        self.out_channels = count("out_channels", out_channels)
        self.kernel_size, self.groups = pair("kernel_size", kernel_size), count("groups", groups, 1)
        self.stride, self.dilation = pair("stride", stride), pair("dilation", dilation)
        self.padding = padding if isinstance(padding, str) else pair("padding", padding, 0)
        _conv_padding(padding, self.kernel_size, self.stride, self.dilation)
        _per_group("out_channels", self.out_channels, self.groups)
        inputs = _per_group("in_channels", self.in_channels, self.groups)
        shape = self.out_channels, inputs, *self.kernel_size
        self.weight, self.bias = weights.weight_and_bias(shape, bias, dtype)

    def forward(self, input: Any) -> Tensor:
        options = self.stride, self.padding, self.dilation, self.groups
        return conv2d(input, self.weight, self.bias, *options)


def _pooling(kernel_size: Any, stride: Any, padding: Any) -> tuple[Pair, Pair, Pair]:
    kernel, padding = pair("kernel_size", kernel_size), pair("padding", padding, 0)
    if any(2 * width > size for width, size in zip(padding, kernel, strict=True)):
        raise AttrError(f"padding {padding} must be at most half of kernel_size {kernel}")
    return kernel, kernel if stride is None else pair("stride", stride), padding


def _first_maximum(windows: Tensor) -> Tensor:
    """The largest along the last axis. Unlike `max`, it gives a tie's gradient to the first."""
    best = mg.astype(windows[..., 0], windows.dtype)
    for position in range(1, windows.shape[-1]):
        other = windows[..., position]
        best = mg.where((other > best) | mg.isnan(other), other, best)
    return best


@explained
def max_pool2d(
    input: Any, kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1
) -> Tensor:
    """The largest value of each window. `stride` defaults to `kernel_size`."""
    x, dilation = _images(input), pair("dilation", dilation)
    kernel, stride, padding = _pooling(kernel_size, stride, padding)
    lowest = np.iinfo(x.dtype).min if dt.within(x.dtype, dt.INTEGER) else -math.inf
    x = _padded(x, [(width, width) for width in padding], lowest)
    for axis in (-1, -2):  # within the rows first, so that "first" is in reading order
        x = _first_maximum(axis_windows(x, axis, kernel[axis], stride[axis], dilation[axis]))
    return x


class MaxPool2d(Module):
    _shown = ("kernel_size", "stride", "padding", "dilation")

    @explained
    def __init__(
        self, kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1
    ) -> None:
        self.kernel_size, self.stride, self.padding = _pooling(kernel_size, stride, padding)
        self.dilation = pair("dilation", dilation)

    def forward(self, input: Any) -> Tensor:
        return max_pool2d(input, self.kernel_size, self.stride, self.padding, self.dilation)


@explained
def avg_pool2d(input: Any, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """The mean of each window, in which padding counts as zeros."""
    kernel, stride, padding = _pooling(kernel_size, stride, padding)
    x = _padded(floats("input", _images(input)), [(width, width) for width in padding])
    return mg.mean(_patches(x, kernel, stride), axis=(-2, -1))


class AvgPool2d(Module):
    _shown = ("kernel_size", "stride", "padding")

    @explained
    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        self.kernel_size, self.stride, self.padding = _pooling(kernel_size, stride, padding)

    def forward(self, input: Any) -> Tensor:
        return avg_pool2d(input, self.kernel_size, self.stride, self.padding)
