"""The layout of images: those that a convolution reads or makes have their channels last in memory.

So does whatever is computed from them, which keeps a network in one layout from layer to layer. An
image that a convolution pads gets its margins when it is allocated, so that it need not be copied.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import lowering
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.sizes import Shape, maximum, same, symbols_in
from minigraph.core.tensors.layouts import matching_runs
from minigraph.executor.binding.nests import clear, variables
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands.memory import MemRef
from minigraph.ops.reshaping import RESHAPE

Margins = Sequence[Shape]  # before and after each axis past the channels
_CONVOLUTION, _WEIGHT_GRADIENT = map(lowering.AsRoutine, ("convolution", "weight_gradient"))
_FEWEST_CHANNELS = 8  # with fewer, a kernel had better step along the image


class ImageLayout(NamedTuple):
    channel_axis: int
    margins: Margins = ()

    def order(self, rank: int) -> list[int]:
        return [*(axis for axis in range(rank) if axis != self.channel_axis), self.channel_axis]


def image_layouts(block: Block) -> dict[Value, ImageLayout]:
    if not any(node.op.lowering in (_CONVOLUTION, _WEIGHT_GRADIENT) for node in block.nodes):
        return {}
    axes: dict[Value, int] = {}
    for node in block.nodes:
        axis = 1 if node.op.lowering == _CONVOLUTION else _channel_axis(node, axes)
        size = 0 if axis is None else node.outputs[0].shape[axis]
        if axis is not None and (not isinstance(size, int) or size >= _FEWEST_CHANNELS):
            axes[node.outputs[0]] = axis
    layouts = {value: ImageLayout(axis) for value, axis in axes.items()}
    for node in reversed(block.nodes):
        if node.op.is_slice_store and node.outputs[0] in layouts:
            layouts[node.inputs[0]] = ImageLayout(layouts[node.outputs[0]].channel_axis)
        elif node.op.lowering in (_CONVOLUTION, _WEIGHT_GRADIENT):
            x, pads = node.inputs[0], node.attrs["pads"]
            if x in block.outputs or symbols_in(n for pair in pads for n in pair):
                continue
            if x in layouts and layouts[x].margins:
                pairs = zip(pads, layouts[x].margins, strict=True)
                pads = [tuple(map(maximum, *both)) for both in pairs]
            layouts[x] = ImageLayout(1, pads if any(map(any, pads)) else ())
    return layouts


def _channel_axis(node: Node, known: dict[Value, int]) -> int | None:
    """Where the result has the channels of its first operand that has any."""
    x = next((value for value in node.inputs if value in known), None)
    if x is None or len(node.outputs) != 1:
        return None
    axis, shape = known[x], node.outputs[0].shape
    if node.op is RESHAPE:
        runs = (new for old, new in matching_runs(x.shape, shape) if old == [axis] and new)
        return next((max(new, key=lambda a: _known(shape[a])) for new in runs), None)
    match node.op.lowering:
        case lowering.AsFormula():
            return axis + len(shape) - len(x.shape)
        case lowering.AsConcatenation() | lowering.AsSliceStore() if len(shape) == len(x.shape):
            return axis
        case lowering.AsReducer() if axis not in (gone := node.attrs["axis"]):
            return axis if node.attrs["keepdims"] else axis - sum(a < axis for a in gone)
        case lowering.AsIndexMap(source):
            index: Any = source(variables(len(shape)), x.spec, lambda *_: None, **node.attrs)
            names = symbols_in([index[axis]]) if index else ()
            return next((a for a in range(len(shape)) if a in names), None)
    return None


def _known(size: Any) -> float:
    return size if isinstance(size, int) else np.inf


def allocate_image(
    w: Writer, shape: Shape, dtype: np.dtype[Any], layout: ImageLayout
) -> tuple[MemRef, MemRef]:
    """New memory for an image, and the same with its margins, which are set to zero."""
    margins = [*[(0, 0)] * (len(shape) - len(layout.margins)), *layout.margins]
    grown = tuple(size + sum(pair) for size, pair in zip(shape, margins, strict=True))
    inside = framed = w.allocate(grown, dtype, layout.order(len(shape)))
    for axis, (before, after) in enumerate(margins):
        for start, length in ((0, before), (before + shape[axis], after)):
            if not same(length, 0):
                clear(w, inside.part(axis, start, length))
        if not same(before + after, 0):
            inside = inside.part(axis, before, shape[axis])
    return inside, framed
