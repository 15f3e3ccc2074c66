"""Convolution and pooling over `(batch, channels, *spatial)`. The batch axis is optional."""

from collections.abc import Callable
from typing import Any

import minigraph as mg
from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph.sizes import same
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn import weights
from minigraph.nn.arguments import choice, count, explained, floats, per_axis, shaped, widened
from minigraph.nn.module import Module
from minigraph.ops.convolution.convolutions import convolution, transposed_convolution
from minigraph.ops.convolution.pools import average_pool, max_pool
from minigraph.ops.convolution.sweeps import Sweep

_AXES = {1: "length", 2: "height, width"}


def _images(input: Any, rank: int) -> Tensor:
    if (x := as_tensor(input)).ndim - rank not in (1, 2):
        raise ShapeError(f"input has shape {x.shape}; expected ([batch,] channels, {_AXES[rank]})")
    return x


def _batched(op: Callable[..., Tensor], input: Any, rank: int, *args: Any) -> Tensor:
    x = _images(input, rank)
    return op(x, *args) if x.ndim == rank + 2 else op(x[None], *args)[0]


def _sweeps(kernel: Any, stride: Any, padding: Any, dilation: Any) -> list[Sweep]:
    rank = len(kernel)
    stride, dilation = per_axis("stride", stride, rank), per_axis("dilation", dilation, rank)
    if not isinstance(padding, str):
        widths = per_axis("padding", padding, rank, 0)
        return list(map(Sweep, kernel, stride, dilation, widths, widths))
    sweeps = list(map(Sweep, kernel, stride, dilation))
    if choice("padding", padding, ("same", "valid")) == "valid":
        return sweeps
    if max(stride) > 1:
        raise AttrError(f"padding 'same' needs a stride of 1, not {stride}")
    return [s._replace(before=(s.span - 1) // 2, after=s.span // 2) for s in sweeps]


def _transposed_sweeps(
    kernel: Any, stride: Any, padding: Any, output_padding: Any, dilation: Any
) -> list[Sweep]:
    sweeps = _sweeps(kernel, stride, per_axis("padding", padding, len(kernel), 0), dilation)
    extras = per_axis("output_padding", output_padding, len(kernel), 0)
    if any(n >= max(s.stride, s.dilation) for n, s in zip(extras, sweeps, strict=True)):
        raise AttrError(f"output_padding {extras} must be less than the stride or the dilation")
    return [s._replace(after=s.after - n) for n, s in zip(extras, sweeps, strict=True)]


def _kernel_of(weight: Any, rank: int, channels: str = "out, in") -> Any:
    if len(shape := as_tensor(weight).shape) != rank + 2:
        raise ShapeError(f"weight has shape {shape}; expected ({channels}, {_AXES[rank]})")
    return shape[2:]


def _convolved(
    op: Callable[..., Tensor], input: Any, weight: Any, bias: Any, sweeps: list[Sweep], groups: int
) -> Tensor:
    rank = len(sweeps)
    result = _batched(op, input, rank, weight, sweeps, count("groups", groups, 1))
    if bias is None:
        return result
    return result + shaped("bias", bias, (result.shape[-rank - 1],))[(..., *[None] * rank)]


@explained
def conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation with a weight of shape `(out, in / groups, length)`."""
    sweeps = _sweeps(_kernel_of(weight, 1), stride, padding, dilation)
    return _convolved(convolution, input, weight, bias, sweeps, groups)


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
    sweeps = _sweeps(_kernel_of(weight, 2), stride, padding, dilation)
    return _convolved(convolution, input, weight, bias, sweeps, groups)


@explained
def conv_transpose2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """The transpose of `conv2d`, with a weight of shape `(in, out / groups, height, width)`."""
    kernel = _kernel_of(weight, 2, "in, out")
    sweeps = _transposed_sweeps(kernel, stride, padding, output_padding, dilation)
    return _convolved(transposed_convolution, input, weight, bias, sweeps, groups)


class _Convolution(Module):
    _shown: tuple[str, ...] = (
        *("in_channels", "out_channels", "kernel_size", "stride"),
        *("padding", "dilation", "groups", "bias"),
    )
    _rank = 2
    _transposed = False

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
        self.kernel_size = per_axis("kernel_size", kernel_size, self._rank)
        self.stride = per_axis("stride", stride, self._rank)
        self.dilation = per_axis("dilation", dilation, self._rank)
        is_named = isinstance(padding, str)
        self.padding = padding if is_named else per_axis("padding", padding, self._rank, 0)
        _sweeps(self.kernel_size, self.stride, self.padding, self.dilation)
        self.groups = count("groups", groups, 1)
        for name in ("out_channels", "in_channels"):
            if (channels := getattr(self, name)) % self.groups:
                raise AttrError(f"{name} is {channels}, which {groups} groups do not divide")
        whole, grouped = (self.out_channels, self.in_channels)[:: -1 if self._transposed else 1]
        shape = whole, grouped // self.groups, *self.kernel_size
        self.weight, self.bias = weights.weight_and_bias(shape, self.out_channels, bias, dtype)


class Conv1d(_Convolution):
    _rank = 1

    def forward(self, input: Any) -> Tensor:
        options = self.stride, self.padding, self.dilation, self.groups
        return conv1d(input, self.weight, self.bias, *options)


class Conv2d(_Convolution):
    def forward(self, input: Any) -> Tensor:
        options = self.stride, self.padding, self.dilation, self.groups
        return conv2d(input, self.weight, self.bias, *options)


class ConvTranspose2d(_Convolution):
    _shown = (*_Convolution._shown, "output_padding")
    _transposed = True

    @explained
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        *,
        dtype: Any = None,
    ) -> None:
        options = stride, padding, dilation, groups, bias
        super().__init__(in_channels, out_channels, kernel_size, *options, dtype=dtype)
        self.output_padding = per_axis("output_padding", output_padding, 2, 0)
        _transposed_sweeps(self.kernel_size, stride, padding, output_padding, dilation)

    def forward(self, input: Any) -> Tensor:
        options = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return conv_transpose2d(input, self.weight, self.bias, *options)


def _pooling(kernel_size: Any, stride: Any, padding: Any) -> tuple[Any, Any, Any]:
    kernel, padding = per_axis("kernel_size", kernel_size, 2), per_axis("padding", padding, 2, 0)
    if any(2 * width > size for width, size in zip(padding, kernel, strict=True)):
        raise AttrError(f"padding {padding} must be at most half of kernel_size {kernel}")
    return kernel, kernel if stride is None else per_axis("stride", stride, 2), padding


@explained
def max_pool2d(
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value of each window. `stride` defaults to `kernel_size`."""
    sweeps = _sweeps(*_pooling(kernel_size, stride, padding), dilation)
    return _batched(max_pool, input, 2, sweeps, ceil_mode)


class MaxPool2d(Module):
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")
    ceil_mode = False  # for pickles that lack it

    @explained
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.stride, self.padding = _pooling(kernel_size, stride, padding)
        self.dilation = per_axis("dilation", dilation, 2)
        self.ceil_mode = attrs.flag("ceil_mode", ceil_mode)

    def forward(self, input: Any) -> Tensor:
        options = self.stride, self.padding, self.dilation, self.ceil_mode
        return max_pool2d(input, self.kernel_size, *options)


@explained
def avg_pool2d(
    input: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window, in which padding counts as zeros unless told otherwise."""
    sweeps = _sweeps(*_pooling(kernel_size, stride, padding), 1)
    return _batched(average_pool, floats("input", input), 2, sweeps, ceil_mode, count_include_pad)


class AvgPool2d(Module):
    _shown = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
    ceil_mode, count_include_pad = False, True  # for pickles that lack them

    @explained
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        self.kernel_size, self.stride, self.padding = _pooling(kernel_size, stride, padding)
        self.ceil_mode = attrs.flag("ceil_mode", ceil_mode)
        self.count_include_pad = attrs.flag("count_include_pad", count_include_pad)

    def forward(self, input: Any) -> Tensor:
        options = self.stride, self.padding, self.ceil_mode, self.count_include_pad
        return avg_pool2d(input, self.kernel_size, *options)


def _output_size(given: Any) -> tuple[int | None, ...]:
    items = attrs.sequence(given)
    sizes = per_axis("output_size", [1 if item is None else item for item in items], 2)
    return None if items[0] is None else sizes[0], None if items[-1] is None else sizes[1]


def _binned(x: Tensor, axis: int, bins: int) -> Tensor:
    """Means over so many parts of an axis, which overlap unless they divide it."""
    size, lead = x.shape[axis], [slice(None)] * axis
    if same(size % bins, 0):
        return mg.mean(
            mg.reshape(x, (*x.shape[:axis], bins, size // bins, *x.shape[axis + 1 :])),
            axis=axis + 1,
        )
    parts = (slice(i * size // bins, ((i + 1) * size + bins - 1) // bins) for i in range(bins))
    return mg.stack([mg.mean(x[(*lead, part)], axis=axis) for part in parts], axis=axis)


@explained
def adaptive_avg_pool2d(input: Any, output_size: Any) -> Tensor:
    """Means over a grid of `output_size`, in which None keeps the size of an axis."""
    given, sizes = _images(floats("input", input), 2), _output_size(output_size)
    if sizes == (1, 1):
        return mg.mean(given, axis=(-2, -1), keepdims=True)
    x = widened(given)
    for axis, bins in enumerate(sizes, x.ndim - 2):
        x = x if bins is None else _binned(x, axis, bins)
    return mg.astype(x, given.dtype)


class AdaptiveAvgPool2d(Module):
    _shown = ("output_size",)

    @explained
    def __init__(self, output_size: Any) -> None:
        self.output_size = _output_size(output_size)

    def forward(self, input: Any) -> Tensor:
        return adaptive_avg_pool2d(input, self.output_size)
