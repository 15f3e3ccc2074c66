"""Convolutions and their weight gradients, as products that read each patch where it lies."""

from collections.abc import Sequence
from typing import Any

from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import Dim, Shape, never_negative, product, same
from minigraph.core.graph.spec import Spec
from minigraph.executor.binding.binder import Binder
from minigraph.executor.binding.images import ImageLayout, Margins, allocate_image
from minigraph.executor.binding.nests import copied, copy, sum_first_axis, variables
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.routines.packed_product import NO_EPILOGUE, Operands, along_rows, multiply
from minigraph.executor.schedule.epilogues import Epilogue
from minigraph.ops.convolution.convolutions import has_routine
from minigraph.ops.convolution.sweeps import Sweep, sweeps_of

_DEEPEST_PART = 2048  # pixels that a weight gradient sums at a time, so that they stay in the cache


def refusal(x: Spec, weight: Spec, *_: Spec, **__: Any) -> str:
    return "" if has_routine(x.dtype, weight.shape) else "its patches are too large to copy"


def bind(
    w: Binder,
    node: Node,
    x: MemRef,
    weight: MemRef,
    *others: MemRef,
    groups: int,
    then: Epilogue = NO_EPILOGUE,
    **how: Any,
) -> list[MemRef]:
    (outputs, inputs, *kernel), result = weight.shape, w.new_memory(node.outputs[0])
    sweeps, (batch, _, *places) = sweeps_of(tuple(kernel), **how), result.shape
    x = _padded(w, node.inputs[0], x, sweeps)
    is_direct = same(outputs, 1) or same(result.strides[1], result.dtype.itemsize)
    order = ImageLayout(1).order(len(x.shape))
    target = result if is_direct else w.allocate(result.shape, result.dtype, order)
    spread = [along_rows(w, each, result.shape, 1) for each in others]

    depthwise = groups > 1 and same(inputs, 1) and same(outputs, groups)
    groups = 1 if depthwise else groups
    each, rank = outputs // groups, len(kernel)
    group, image, *at = variables(3 + 2 * rank)
    positions = _positions(sweeps, at[:rank], at[rank:-1])
    patches = x.view(
        (groups, batch, *places, *kernel, inputs), (image, group * inputs + at[-1], *positions)
    )
    group, *taps, channel, column = variables(3 + rank)
    filters = weight.view((groups, *kernel, inputs, each), (group * each + column, channel, *taps))
    by_pixel, *operands = (_by_pixel(array, groups) for array in (target, *spread))
    multiply(
        w,
        Operands(patches, filters, by_pixel, operands, 1),
        then,
        node.inputs[1],
        depthwise=depthwise,
    )
    if not is_direct:
        copy(w, target, result)
        w.release(target)
    w.release(x, *spread)
    return [result]


def bind_weight_gradient(
    w: Binder, node: Node, x: MemRef, g: MemRef, *, kernel: Shape, groups: int, **how: Any
) -> list[MemRef]:
    """A row for each tap and channel, and a term for each pixel. Parts of the batch are groups."""
    sweeps, (batch, outputs, *places) = sweeps_of(kernel, **how), g.shape
    x, inputs, rank = _padded(w, node.inputs[0], x, sweeps), x.shape[1] // groups, len(kernel)
    result = w.new_memory(node.outputs[0])
    depthwise = groups > 1 and same(inputs, 1) and same(outputs, groups)
    groups = 1 if depthwise else groups
    images, each = _images_per_part(batch, w.guess(product(places))), outputs // groups
    shape = (batch // images, *result.shape)
    parts = w.allocate(shape, result.dtype, [0, *range(3, 3 + rank), 2, 1])
    lead = (shape[0], groups)

    part, group, *at = variables(4 + 2 * rank)
    taps, (channel, image), pixel = at[:rank], at[rank : rank + 2], at[rank + 2 :]
    index = (part * images + image, group * inputs + channel, *_positions(sweeps, pixel, taps))
    patches = x.view((*lead, *kernel, inputs, images, *places), index)
    sums = parts.view((*lead, *kernel, inputs, each), (part, group * each + image, channel, *taps))
    part, group, image, *pixel, column = variables(4 + rank)
    index = (part * images + image, group * each + column, *pixel)
    cotangents = g.view((*lead, images, *places, each), index)
    operands = Operands(patches, cotangents, sums, (), 2)
    multiply(w, operands, NO_EPILOGUE, Value(node.inputs[1].spec), depthwise=depthwise)
    sum_first_axis(w, result, parts)
    w.release(x, parts)
    return [result]


def _images_per_part(batch: Dim, pixels: int) -> int:
    most = _DEEPEST_PART // max(pixels, 1) if isinstance(batch, int) else 1
    return next((n for n in range(most, 1, -1) if same(batch % n, 0)), 1)


def _positions(sweeps: Sequence[Sweep], places: Sequence[Dim], taps: Sequence[Dim]) -> list[Dim]:
    axes = zip(sweeps, places, taps, strict=True)
    return [place * sweep.stride + tap * sweep.dilation for sweep, place, tap in axes]


def _by_pixel(image: MemRef, groups: int) -> MemRef:
    """With the axes `(group, batch, *places, channel)`."""
    (batch, channels, *places), (group, n, *at, column) = (
        image.shape,
        variables(len(image.shape) + 1),
    )
    each = channels // groups
    return image.view((groups, batch, *places, each), (n, group * each + column, *at))


def _padded(w: Binder, value: Value, x: MemRef, sweeps: Sequence[Sweep]) -> MemRef:
    """`x` with its channels last and its padding: in its own memory, if that will do."""
    pads = [(sweep.before, sweep.after) for sweep in sweeps]
    layout = ImageLayout(1, pads)
    if all(same(sum(pair), 0) for pair in pads):
        is_last = same(x.shape[1], 1) or same(x.strides[1], x.dtype.itemsize)
        return x if is_last else copied(w, x, layout.order(len(x.shape)))
    if value in w.framed and _lie_within(pads, w.layouts[value].margins):
        framed = w.framed[value]
        for axis, (pair, (before, _)) in enumerate(
            zip(pads, w.layouts[value].margins, strict=True), 2
        ):
            framed = framed.part(axis, before - pair[0], x.shape[axis] + sum(pair))
        return framed
    inside, framed = allocate_image(w, x.shape, x.dtype, layout)
    copy(w, x, inside)
    return framed


def _lie_within(pads: Margins, margins: Margins) -> bool:
    pairs = zip(pads, margins, strict=True)
    return all(never_negative(m - p) for both in pairs for p, m in zip(*both, strict=True))
