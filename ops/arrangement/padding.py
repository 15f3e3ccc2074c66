"""Padding with constants, or with an array's own elements."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError
from minigraph.core.graph import attrs, splits
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.inference import checking
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, minimum, same
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.creation import arange, full
from minigraph.ops.indexing.gather import GATHER, SCATTER
from minigraph.ops.indexing.indirect_loads import indirect_load, is_small
from minigraph.ops.indexing.slicing import UPDATE_SLICE
from minigraph.ops.joining import concat
from minigraph.ops.reductions.totals import widened
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype, is_sequence

_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


def _pairs(name: str, value: Any, rank: int) -> list[tuple[Any, Any]]:
    """What goes before and after each axis, from anything that broadcasts to `(rank, 2)`."""
    items = attrs.sequence(value)
    rows = [attrs.sequence(row) for row in items] if any(map(is_sequence, items)) else [items]
    fits = all(len(row) in (1, 2) and not any(map(is_sequence, row)) for row in rows)
    if rank and (not fits or len(rows) not in (1, rank)):
        raise AttrError(
            f"{name} must be a number, a pair (before, after), or a pair for each of {rank} axes, "
            f"not {value!r}"
        )
    return [(row[0], row[-1]) for row in (rows * rank)[:rank]]


def _widths(name: str, value: Any, x: Spec | Tensor) -> tuple[Shape, ...]:
    if isinstance(value, dict):
        by_axis = {attrs.axis_within("axis", axis, x.ndim): pair for axis, pair in value.items()}
        value = [attrs.sequence(by_axis.get(axis, 0)) for axis in range(x.ndim)]
    return tuple(attrs.shape(name, pair) for pair in _pairs(name, value, x.ndim))


def _mode(name: str, value: Any, *_: Spec) -> str:
    if not isinstance(value, str) or value not in _COPYING_MODES:
        raise AttrError(f"{name} must be constant, {', '.join(_COPYING_MODES)}, not {value!r}")
    return value


def _grown(shape: Shape, widths: Sequence[Shape]) -> Shape:
    return tuple(size + before + after for size, (before, after) in zip(shape, widths, strict=True))


def _padded_shape(x: Spec, *, pad_width: Sequence[Shape], mode: str) -> Shape:
    for axis, (before, after) in enumerate(pad_width):
        problem = f"axis {axis} has size {{}}, so mode {mode!r} has nothing to copy"
        require_at_least(x.shape[axis], minimum(before + after, 1), problem)
    return _grown(x.shape, pad_width)


def _pad_grad(g: Tensor, y: Tensor, x: Tensor, *, pad_width: Sequence[Shape], mode: str) -> Tensor:
    """Axis by axis, the borders are added to the elements that they were copied from."""
    g = widened(g)
    for axis, (size, (before, after)) in enumerate(zip(x.shape, pad_width, strict=True)):
        if same(before + after, 0):
            continue
        end = before + size
        border = concat([arange(before), arange(after) + end])
        sources = apply(PAD, arange(size), pad_width=(before, after), mode=mode)[border]
        inside = g[(*[slice(None)] * axis, slice(before, end))]
        copies = apply(GATHER, g, border, axis=axis)
        g = apply(SCATTER, inside, copies, sources, axis=axis, mode="add")
    return reshape(g, x.shape)


def _fused_pad(x: Tensor, *, pad_width: Sequence[Shape], mode: str) -> Any:
    """Pads each axis's indices and loads through them, unless the array is 1-d or small."""
    if x.ndim < 2 or is_small(_grown(x.shape, pad_width)):
        return NotImplemented
    return _by_loads(
        x, pad_width, lambda size, pair: apply(PAD, arange(size), pad_width=pair, mode=mode)
    )


def _pad_in_a_loop(x: Tensor, *, pad_width: Sequence[Shape], mode: str, repeated: bool) -> Any:
    sizes = (*x.shape, *(width for pair in pad_width for width in pair))
    if not (repeated and all(isinstance(size, int) for size in sizes)):
        return NotImplemented
    kernel: Any = np.pad
    return _by_loads(
        x, pad_width, lambda size, pair: as_tensor(kernel(np.arange(size), pair, mode))
    )


def _by_loads(
    x: Tensor, pad_width: Sequence[Shape], positions: Callable[[Any, Any], Tensor]
) -> Any:
    padded = [axis for axis, pair in enumerate(pad_width) if not same(sum(pair), 0)]
    if not padded:
        return NotImplemented
    indices = [
        positions(x.shape[axis], pad_width[axis])[(..., *[None] * (padded[-1] - axis))]
        for axis in range(padded[0], padded[-1] + 1)
    ]
    return indirect_load(x, indices, padded[0], _grown(x.shape, pad_width))


def _pad_split(y: Spec, x: Spec, **_: Any) -> splits.Split:
    labels = [axis if same(x.shape[axis], y.shape[axis]) else None for axis in range(x.ndim)]
    return splits.Split([labels], labels)


PAD: Op = register(
    Op(
        name="pad",
        doc="An array extended by its own elements: the edge, a mirror image without or with the "
        "edge, or the other end. Padding with a constant is written in other ops.",
        attrs={"pad_width": Attr(_widths), "mode": Attr(_mode)},
        infer_shape=_padded_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, pad_width, mode: np.pad(x, pad_width, mode) if x.ndim else x.copy(),
        lower=_fused_pad,
        native_form=_pad_in_a_loop,
        split=_pad_split,
        grad=_pad_grad,
        linear=True,
        batch=lambda call: call.run(
            call.operands[0].tensor, pad_width=((0, 0), *call.attrs["pad_width"])
        ),
        samples=[
            Sample((3, 19), pad_width=((1, 2), (0, 3)), mode="edge"),
            Sample((3,), pad_width=7, mode="reflect"),
            Sample((2, 3), pad_width=(1, 4), mode="symmetric"),
            Sample((0, 3), pad_width=((0, 0), (2, 2)), mode="wrap"),
            Sample((), pad_width=1, mode="edge"),
        ],
    )
)


@composite
def pad(x: Any, /, pad_width: Any, *, mode: str = "constant", constant_values: Any = 0) -> Tensor:
    """`x` with more elements before and after each axis.

    `pad_width` and `constant_values` are a number, a pair (before, after), or a pair for each axis.
    `pad_width` may also map axes to pairs. The modes are NumPy's "constant", "edge", "reflect",
    "symmetric" and "wrap".
    """
    padded = as_tensor(x)
    if not isinstance(mode, str) or mode != "constant":
        if type(constant_values) is not int or constant_values:
            raise AttrError(f"constant_values is for mode 'constant', not for {mode!r}")
        return apply(PAD, padded, pad_width=pad_width, mode=mode)
    with checking():
        widths = _widths("pad_width", pad_width, padded)
    shape, dtype = padded.shape, padded.dtype
    if not is_sequence(constant_values) or not shape:
        inside = tuple(slice(w[0], w[0] + size) for w, size in zip(widths, shape, strict=True))
        frame = full(_grown(shape, widths), astype(constant_values, dtype))
        return apply(UPDATE_SLICE, frame, padded, key=inside)
    for axis, values in enumerate(_pairs("constant_values", constant_values, len(shape))):
        before, after = (
            full((*padded.shape[:axis], width, *shape[axis + 1 :]), astype(value, dtype))
            for width, value in zip(widths[axis], values, strict=True)
        )
        padded = concat([before, padded, after], axis=axis)
    return padded
