"""Convolutions over any number of spatial axes, and the windows that pooling shares with them."""

from typing import Any, NamedTuple

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, differ, maximum, never_negative, product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.nn.images import axis_windows
from minigraph.onnx.importing import rules
from minigraph.onnx.importing.rules import cast, operator, per_axis, require, wide
from minigraph.onnx.importing.shapes import padded

# A kernel whose patches would take more than this many times the memory of the input and the
# result goes one row at a time.
_MOST_COPIES = 16


class Sweep(NamedTuple):
    """How a window moves along one axis."""

    size: Any
    stride: int = 1
    dilation: int = 1
    before: Any = 0
    after: Any = 0

    @property
    def span(self) -> Any:
        return (self.size - 1) * self.dilation + 1

    def sharing(self, total: Dim, auto_pad: str) -> "Sweep":
        """With `total` padding, of which an odd element goes where `auto_pad` says."""
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return self._replace(before=before, after=total - before)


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
        sweep.sharing(maximum(sweep.span - 1 - (size - 1) % sweep.stride, 0), auto_pad)
        for sweep, size in zip(sweeps, x.shape[2:], strict=True)
    ]


def with_margins(x: Tensor, sweeps: list[Sweep], value: Any = 0) -> Tensor:
    widths = {axis: (s.before, s.after) for axis, s in enumerate(sweeps, x.ndim - len(sweeps))}
    return padded(x, widths, constant_values=value)


def windows(x: Tensor, sweeps: list[Sweep], value: Any = 0) -> Tensor:
    """The windows over the last axes of `x`, padded with `value`: `(..., *places, *kernel)`."""
    x = with_margins(x, sweeps, value)
    for axis, sweep in enumerate(sweeps, x.ndim - len(sweeps)):
        x = axis_windows(x, axis, sweep.size, sweep.stride, sweep.dilation)
    return x


def _correlate(x: Tensor, weight: Tensor, sweeps: list[Sweep], groups: int) -> Tensor:
    count, batch, (outputs, inputs, *kernel) = len(sweeps), x.shape[0], weight.shape
    patches = windows(x, sweeps)
    places, each = patches.shape[2 : 2 + count], outputs // groups
    if groups > 1 and same(inputs, 1):
        filters = mg.reshape(wide(weight), (groups, each, *[1] * count, *kernel))
        result = cast(mg.sum(patches[:, :, None] * filters, axis=tuple(range(-count, 0))), x.dtype)
        return mg.reshape(result, (batch, outputs, *places))
    patches = mg.moveaxis(patches, range(-count, 0), range(2, 2 + count))
    stack = (groups,) if groups > 1 else ()

    def contract(filters: Tensor, part: Tensor) -> Tensor:
        """One matrix product for each image and group, which copies the patches as columns."""
        depth = product(filters.shape[1:])
        columns = mg.reshape(part, (batch, *stack, depth, product(places)))
        return mg.reshape(filters, (*stack, each, depth)) @ columns

    # For each place of the result: the values in its patch, and those in the result and in `x`.
    copied, held = inputs * product(kernel), each + inputs * product(s.stride for s in sweeps)
    if never_negative(copied - _MOST_COPIES * held - 1):
        start = mg.zeros((batch, *stack, each, product(places)), dtype=dt.widened(x.dtype))
        rows = mg.moveaxis(wide(weight), 2, 0), mg.moveaxis(patches, 2, 0)
        total, _ = mg.scan(lambda total, row: (total + contract(*row), None), start, rows)
        result = cast(total, x.dtype)
    else:
        result = contract(weight, patches)
    return mg.reshape(result, (batch, outputs, *places))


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
    result = _correlate(x, weight, sweeps, group)
    if how["auto_pad"].startswith("SAME"):
        places = [(n + s.stride - 1) // s.stride for n, s in zip(x.shape[2:], sweeps, strict=True)]
        result = rules.with_shape(result, (*result.shape[:2], *places))
    return _biased(result, bias)


def _phases(weight: Tensor, sweeps: list[Sweep], groups: int) -> Tensor:
    """A transposed convolution's weight as that of a plain one, with more output channels.

    Each of them gives the elements that lie at one offset from a multiple of the strides.
    """
    inputs, each = weight.shape[0] // groups, weight.shape[1]
    split: list[Dim] = []
    for axis, sweep in enumerate(sweeps, 2):
        if sweep.dilation > 1:
            expanded = rules.along(weight, axis, slice(None), None)
            spaced = padded(expanded, {axis + 1: (0, sweep.dilation - 1)})
            shape = (*weight.shape[:axis], sweep.size * sweep.dilation, *weight.shape[axis + 1 :])
            weight = mg.reshape(spaced, shape)
        taps = (sweep.span + sweep.stride - 1) // sweep.stride
        weight = padded(weight, {axis: (0, taps * sweep.stride - weight.shape[axis])})
        split += [taps, sweep.stride]
    weight = mg.reshape(weight, (groups, inputs, each, *split))
    tap_axes, phase_axes = range(3, weight.ndim, 2), range(4, weight.ndim, 2)
    weight = mg.flip(weight, axis=tuple(tap_axes)).transpose(0, 2, *phase_axes, 1, *tap_axes)
    return mg.reshape(weight, (groups * each * product(split[1::2]), inputs, *split[::2]))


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
    filters, strides = _phases(weight, sweeps, group), [sweep.stride for sweep in sweeps]
    full = [Sweep(taps, before=taps - 1, after=taps - 1) for taps in filters.shape[2:]]
    phases = _correlate(x, filters, full, group)
    leading, places = (x.shape[0], weight.shape[1] * group), phases.shape[2:]
    phases = mg.reshape(phases, (*leading, *strides, *places))
    phases = mg.moveaxis(phases, range(2, 2 + count), range(3, phases.ndim, 2))
    result = mg.reshape(phases, (*leading, *(n * s for n, s in zip(places, strides, strict=True))))

    extras, widths = per_axis("output_padding", output_padding, count, 0, 0), {}
    for axis, (sweep, extra) in enumerate(zip(sweeps, extras, strict=True), 2):
        whole = (x.shape[axis] - 1) * sweep.stride + sweep.span + extra
        if output_shape or how["auto_pad"].startswith("SAME"):
            wanted = output_shape[axis - x.ndim] if output_shape else x.shape[axis] * sweep.stride
            before = sweep.sharing(maximum(whole - wanted, 0), how["auto_pad"]).before
        else:
            before, wanted = sweep.before, whole - sweep.before - sweep.after
        require(not isinstance(wanted, int) or wanted >= 0, "the pads leave nothing of the result")
        widths[axis] = -before, before + wanted - result.shape[axis]
    return _biased(padded(result, widths), bias)
