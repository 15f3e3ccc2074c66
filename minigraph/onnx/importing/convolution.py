"""Convolutions, and the attributes that pooling shares with them."""

from typing import Any

from minigraph.core.graph.sizes import Dim, differ, maximum
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing import rules
from minigraph.onnx.importing.rules import operator, per_axis, require
from minigraph.ops.convolution.convolutions import convolution, transposed_convolution
from minigraph.ops.convolution.sweeps import Sweep


def _sharing(sweep: Sweep, total: Dim, auto_pad: str) -> Sweep:
    """With `total` padding, of which an odd element goes where `auto_pad` says."""
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return sweep._replace(before=before, after=total - before)


def given_sweeps(
    x: Tensor,
    kernel_shape: Any,
    auto_pad: str,
    strides: Any = None,
    dilations: Any = None,
    pads: Any = None,
) -> list[Sweep]:
    count = len(kernel_shape)
    require(0 < count == x.ndim - 2, f"a kernel of {count} axes needs an input of {count + 2}")
    require(all(not isinstance(n, int) or n > 0 for n in kernel_shape), "the kernel is empty")
    choice("auto_pad", auto_pad, ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"))
    pads = per_axis("pads", None if auto_pad == "VALID" else pads, 2 * count, 0, 0)
    strides = per_axis("strides", strides, count, 1, 1)
    dilations = per_axis("dilations", dilations, count, 1, 1)
    return list(map(Sweep, kernel_shape, strides, dilations, pads[:count], pads[count:]))


def sweeps_over(x: Tensor, kernel_shape: Any, auto_pad: str, **given: Any) -> list[Sweep]:
    sweeps = given_sweeps(x, kernel_shape, auto_pad, **given)
    if not auto_pad.startswith("SAME"):
        return sweeps
    return [
        _sharing(sweep, maximum(sweep.span - 1 - (size - 1) % sweep.stride, 0), auto_pad)
        for sweep, size in zip(sweeps, x.shape[2:], strict=True)
    ]


def _checked(x: Tensor, weight: Tensor, channels: Dim, group: int, kernel_shape: Any) -> Tensor:
    fits = group > 0 and not differ(weight.shape[0] % group, 0) and not differ(x.shape[1], channels)
    require(fits, f"the channels of X and W do not fit each other in {group} groups")
    kernel = weight.shape[2:]
    fits = not kernel_shape or (
        len(kernel_shape) == len(kernel) and not any(map(differ, kernel_shape, kernel))
    )
    require(fits, f"kernel_shape is {kernel_shape}, but W has {list(kernel)}")
    return rules.with_shape(x, (x.shape[0], channels, *x.shape[2:]))


def _biased(x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return x
    fits = bias.ndim == 1 and not differ(bias.size, x.shape[1])
    require(fits, f"B must have {x.shape[1]} values")
    return x + rules.on_axis(bias, 1, x.ndim)


@operator("Conv")
def convolve(
    x: Tensor, weight: Tensor, bias: Any = None, *, group: int, kernel_shape: Any = None, **how: Any
) -> Tensor:
    sweeps = sweeps_over(x, weight.shape[2:], **how)
    x = _checked(x, weight, weight.shape[1] * group, group, kernel_shape)
    result = convolution(x, weight, sweeps, group)
    if how["auto_pad"].startswith("SAME"):
        places = [(n + s.stride - 1) // s.stride for n, s in zip(x.shape[2:], sweeps, strict=True)]
        result = rules.with_shape(result, (*result.shape[:2], *places))
    return _biased(result, bias)


@operator("ConvTranspose")
def convolve_transposed(
    x: Tensor,
    weight: Tensor,
    bias: Any = None,
    *,
    group: int,
    kernel_shape: Any = None,
    output_padding: Any = None,
    output_shape: Any = None,
    **how: Any,
) -> Tensor:
    sweeps = given_sweeps(x, weight.shape[2:], **how)
    x, count = _checked(x, weight, weight.shape[0], group, kernel_shape), len(sweeps)
    extras, cuts = per_axis("output_padding", output_padding, count, 0, 0), []
    for axis, (sweep, extra) in enumerate(zip(sweeps, extras, strict=True), 2):
        whole = (x.shape[axis] - 1) * sweep.stride + sweep.span + extra
        if output_shape or how["auto_pad"].startswith("SAME"):
            wanted = output_shape[axis - x.ndim] if output_shape else x.shape[axis] * sweep.stride
            sweep = _sharing(sweep, maximum(whole - wanted, 0), how["auto_pad"])
        else:
            wanted = whole - sweep.before - sweep.after
        require(not isinstance(wanted, int) or wanted >= 0, "the pads leave nothing of the result")
        cuts.append(sweep._replace(after=sweep.reach(x.shape[axis]) - wanted))
    return _biased(transposed_convolution(x, weight, cuts, group), bias)
