"""The convolution, its transpose and its weight gradient, whose gradients are each other.

The transpose is lowered to convolutions. For floats, native code has routines for the other two.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.lowering import AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import (
    Dim,
    Shape,
    maximum,
    never_negative,
    product,
    same,
    symbols_in,
)
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.arrangement.reordering import flip
from minigraph.ops.casts import astype
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.convolution import kernels
from minigraph.ops.convolution.sweeps import (
    SWEEP_ATTRS,
    Sweep,
    attrs_of,
    checked_places,
    part_of,
    positive,
    restated,
    signed_pads,
    spatial_sizes,
    sweeps_of,
    windows,
)
from minigraph.ops.creation import zeros
from minigraph.ops.elementwise import to_number, widening
from minigraph.ops.joining import concat
from minigraph.ops.linalg.matmul import matmul
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype
from minigraph.ops.views import moveaxis, permute_dims

# Patches that would take more than this many times the memory of the input and the result are
# left to the kernel, which copies a block of them at a time.
_MOST_COPIES = 16


def convolution(x: Any, weight: Any, sweeps: Sequence[Sweep], groups: int = 1) -> Tensor:
    return apply(CONVOLUTION, x, weight, groups=groups, **attrs_of(sweeps))


def transposed_convolution(x: Any, weight: Any, sweeps: Sequence[Sweep], groups: int = 1) -> Tensor:
    return apply(TRANSPOSED_CONVOLUTION, x, weight, groups=groups, **attrs_of(sweeps))


def _weight_gradient(x: Tensor, g: Tensor, sweeps: Sequence[Sweep], groups: int) -> Tensor:
    kernel = tuple(sweep.size for sweep in sweeps)
    return apply(WEIGHT_GRADIENT, x, g, kernel=kernel, groups=groups, **attrs_of(sweeps))


def _fitted(x: Tensor, sweeps: Sequence[Sweep], places: Shape) -> tuple[Tensor, list[Sweep]]:
    """`x` cut, and the sweeps with pads that are not negative, for just so many windows."""
    starts, lengths, fitted = [], [], []
    for sweep, size, count in zip(sweeps, x.shape[2:], places, strict=True):
        start, sweep = maximum(-sweep.before, 0), sweep._replace(before=maximum(sweep.before, 0))
        length, reach = maximum(size - start, 0), sweep.reach(count)
        if not never_negative(reach + sweep.stride - 1 - length):  # a further window might fit
            length = maximum(reach, 0)
        starts.append(start)
        lengths.append(length)
        before = sweep.before - maximum(-reach, 0)  # if all windows lie in it
        fitted.append(sweep._replace(before=before, after=maximum(reach - length, 0)))
    return part_of(x, starts, tuple(lengths)), fitted


def _convolved_to(
    places: Shape, x: Tensor, weight: Tensor, sweeps: Sequence[Sweep], groups: int
) -> Tensor:
    x, sweeps = _fitted(x, sweeps, places)
    return restated(convolution(x, weight, sweeps, groups), (x.shape[0], weight.shape[0], *places))


def _transposed_to(
    lengths: Shape, g: Tensor, weight: Tensor, sweeps: Sequence[Sweep], groups: int
) -> Tensor:
    axes = zip(sweeps, g.shape[2:], lengths, strict=True)
    sweeps = [s._replace(after=s.reach(places) - length) for s, places, length in axes]
    return transposed_convolution(g, weight, sweeps, groups)


def _check_ranks(x: Spec, other: Spec, name: str) -> None:
    if other.ndim != x.ndim:
        raise ShapeError(f"{name} has shape {other.shape}; expected {x.ndim} axes, as x has")


def _check_groups(channels: Dim, groups: int, name: str) -> None:
    problem = f"{groups} groups do not divide the channels of {name}, but leave {{}}"
    require_equal(channels % groups, 0, problem)


def _convolved_shape(x: Spec, weight: Spec, *, groups: int, **how: Any) -> Shape:
    _check_ranks(x, weight, "weight")
    _check_groups(weight.shape[0], groups, "the result")
    require_equal(x.shape[1], weight.shape[1] * groups, "input has {} channels; expected {}")
    places = checked_places(x.shape[2:], sweeps_of(weight.shape[2:], **how))
    return (x.shape[0], weight.shape[0], *places)


def _transposed_shape(x: Spec, weight: Spec, *, groups: int, **how: Any) -> Shape:
    _check_ranks(x, weight, "weight")
    _check_groups(weight.shape[0], groups, "x")
    require_equal(x.shape[1], weight.shape[0], "input has {} channels; expected {}")
    lengths = []
    for sweep, size in zip(sweeps_of(weight.shape[2:], **how), x.shape[2:], strict=True):
        require_at_least(sweep.size, 1, "the kernel is empty: it has an axis of size {}")
        require_at_least(size, 1, "the image is empty: it has an axis of size {}")
        lengths.append(sweep.reach(size) - sweep.after)
        require_at_least(lengths[-1], 0, "the pads leave the result a size of {}")
    return (x.shape[0], weight.shape[1] * groups, *lengths)


def _weight_shape(x: Spec, g: Spec, *, kernel: Shape, groups: int, **how: Any) -> Shape:
    _check_ranks(x, g, "cotangent")
    _check_groups(x.shape[1], groups, "x")
    _check_groups(g.shape[1], groups, "cotangent")
    expected = (x.shape[0], g.shape[1], *checked_places(x.shape[2:], sweeps_of(kernel, **how)))
    for axis, sizes in enumerate(zip(g.shape, expected, strict=True)):
        require_equal(*sizes, f"axis {axis} of cotangent has size {{}}; expected {{}}")
    return (g.shape[1], x.shape[1] // groups, *kernel)


def _convolution_grad(
    g: Tensor, y: Tensor, x: Tensor, w: Tensor, *, groups: int, **how: Any
) -> Any:
    sweeps = sweeps_of(w.shape[2:], **how)
    return (
        lambda: restated(_transposed_to(x.shape[2:], g, conjugate(w), sweeps, groups), x.shape),
        lambda: restated(_weight_gradient(conjugate(x), g, sweeps, groups), w.shape),
    )


def _transposed_grad(g: Tensor, y: Tensor, x: Tensor, w: Tensor, *, groups: int, **how: Any) -> Any:
    g, sweeps = _fitted(g, sweeps_of(w.shape[2:], **how), x.shape[2:])
    return (
        lambda: restated(convolution(g, conjugate(w), sweeps, groups), x.shape),
        lambda: restated(_weight_gradient(g, conjugate(x), sweeps, groups), w.shape),
    )


def _weight_gradient_grad(
    h: Tensor, y: Tensor, x: Tensor, g: Tensor, *, kernel: Shape, groups: int, **how: Any
) -> Any:
    sweeps = sweeps_of(kernel, **how)
    return (
        lambda: restated(_transposed_to(x.shape[2:], conjugate(g), h, sweeps, groups), x.shape),
        lambda: restated(convolution(conjugate(x), h, sweeps, groups), g.shape),
    )


def as_products(x: Tensor, weight: Tensor, *, groups: int, **how: Any) -> Tensor:
    """A convolution as a product for each image and group, which copies the patches as columns."""
    batch, (outputs, inputs, *kernel), rank = x.shape[0], weight.shape, x.ndim - 2
    x = restated(x, (batch, inputs * groups, *x.shape[2:]))
    patches = windows(x, sweeps_of(tuple(kernel), **how))
    places, each, taps = patches.shape[2 : 2 + rank], outputs // groups, tuple(range(-rank, 0))
    if groups > 1 and same(inputs, 1):
        filters = reshape(weight, (groups, each, *[1] * rank, *kernel))
        result = sum(patches[:, :, None] * filters, axis=taps, dtype=x.dtype)
    else:
        stack, depth = (groups,) * (groups > 1), inputs * product(kernel)
        patches = moveaxis(patches, taps, range(2, 2 + rank))
        columns = reshape(patches, (batch, *stack, depth, product(places)))
        result = matmul(reshape(weight, (*stack, each, depth)), columns)
    return reshape(result, (batch, outputs, *places))


def has_routine(dtype: dt.DType, weight: Shape) -> bool:
    """Whether native code convolves directly, given the shape of the weight."""
    return dtype in (dt.float32, dt.float64) and all(isinstance(n, int) and n for n in weight)


def _lowered(x: Tensor, weight: Tensor, *, groups: int, **how: Any) -> Any:
    if has_routine(x.dtype, weight.shape):
        return NotImplemented
    if dt.within(x.dtype, dt.HALF):
        return _widening(partial(apply, CONVOLUTION))(x, weight, groups=groups, **how)
    # For each place of the result: the values in its patch, and those in the result and in `x`.
    outputs, inputs, *kernel = weight.shape
    copied, held = inputs * product(kernel), outputs // groups + inputs * product(how["strides"])
    if never_negative(copied - _MOST_COPIES * held - 1):
        return NotImplemented
    return as_products(x, weight, groups=groups, **how)


def _by_taps(x: Tensor, weight: Tensor, sweeps: list[Sweep], axis: int, groups: int) -> Tensor:
    """With both a stride and a dilation, every `stride`-th tap makes one phase of that axis.

    Zeros between the taps would be simpler, but would turn an infinity into NaN.
    """
    (size, stride, dilation, before, after), lead = sweeps[axis], (slice(None),) * (axis + 2)
    length = sweeps[axis].reach(x.shape[axis + 2]) - after
    places = maximum((length + stride - 1) // stride, 1)
    if not isinstance(size, int):  # so that no phase may turn out to have no tap
        weight = pad(weight, {axis + 2: (0, maximum(stride - size, 0))})
    total: Any = 0
    for first in range(min(size, stride) if isinstance(size, int) else stride):
        taps, shift = weight[(*lead, slice(first, None, stride))], first * dilation - before
        plain = Sweep(taps.shape[axis + 2], 1, dilation, -(shift // stride))
        plain = plain._replace(after=plain.reach(x.shape[axis + 2]) - places)
        how = attrs_of([*sweeps[:axis], plain, *sweeps[axis + 1 :]])
        part, phase = by_phases(x, taps, groups=groups, **how), shift % stride
        spaced = pad(part[(*lead, slice(None), None)], {axis + 3: (phase, stride - 1 - phase)})
        shape = (*part.shape[: axis + 2], places * stride, *part.shape[axis + 3 :])
        total = total + reshape(spaced, shape)[(*lead, slice(length))]
    return restated(total, (*total.shape[: axis + 2], length, *total.shape[axis + 3 :]))


def _runs(size: Dim, stride: int) -> list[tuple[slice, Dim]]:
    """The phases of a stride that have the same number of taps, and that number."""
    if not isinstance(size, int) or not size % stride:
        return [(slice(None), (size + stride - 1) // stride)]
    taps, longer = divmod(size, stride)
    return [(slice(longer), taps + 1), (slice(longer, None), taps)]


def by_phases(x: Tensor, weight: Tensor, *, groups: int, **how: Any) -> Tensor:
    """A transposed convolution as plain ones, with an output channel for each phase.

    A phase is the elements at one offset from the multiples of the strides. It takes every
    `stride`-th tap, so nothing is multiplied by the zeros that would lie between those of `x`.
    """
    sweeps, rank = sweeps_of(weight.shape[2:], **how), x.ndim - 2
    lengths = tuple(s.reach(n) - s.after for s, n in zip(sweeps, x.shape[2:], strict=True))
    for axis, sweep in enumerate(sweeps):
        if sweep.dilation > 1 and sweep.stride > 1:
            return _by_taps(x, weight, sweeps, axis, groups)
    inputs, each = weight.shape[0] // groups, weight.shape[1]
    taps = [(s.size + s.stride - 1) // s.stride for s in sweeps]
    weight = part_of(
        weight, [0] * rank, tuple(n * s.stride for n, s in zip(taps, sweeps, strict=True))
    )
    split = (size for n, s in zip(taps, sweeps, strict=True) for size in (n, s.stride))
    weight = reshape(weight, (groups, inputs, each, *split))
    tap_axes, phase_axes = range(3, weight.ndim, 2), range(4, weight.ndim, 2)
    weight = permute_dims(weight, (0, 2, *phase_axes, 1, *tap_axes))
    offsets = [s.before % s.stride for s in sweeps]
    axes = zip(offsets, lengths, sweeps, strict=True)
    places = tuple(maximum((offset + n + s.stride - 1) // s.stride, 1) for offset, n, s in axes)

    def phases(chosen: list[tuple[slice, Dim]]) -> Tensor:
        """`(batch, channels, *phases, *places)`, given the runs of the first axes."""
        if (axis := len(chosen)) < rank:
            parts = [phases([*chosen, run]) for run in _runs(*sweeps[axis][:2])]
            return concat(parts, axis=2 + axis) if len(parts) > 1 else parts[0]
        keys, kernel = zip(*chosen, strict=True)
        filters = weight[(slice(None), slice(None), *keys, slice(None), *map(slice, kernel))]
        counts = filters.shape[2 : 2 + rank]
        shape = (x.shape[0], groups * each, *counts, *places)
        if any(same(size, 0) for size in kernel):
            return zeros(shape, dtype=x.dtype)
        filters = flip(filters, axis=tuple(range(-rank, 0)))
        filters = reshape(filters, (groups * each * product(counts), inputs, *kernel))
        plain = [
            Sweep(size, 1, s.dilation, (size - 1) * s.dilation - s.before // s.stride)
            for size, s in zip(kernel, sweeps, strict=True)
        ]
        return reshape(_convolved_to(places, x, filters, plain, groups), shape)

    result = moveaxis(phases([]), range(2, 2 + rank), range(3, 2 + 2 * rank, 2))
    merged = (n * sweep.stride for n, sweep in zip(places, sweeps, strict=True))
    return part_of(reshape(result, (*result.shape[:2], *merged)), offsets, lengths)


def _transposed_lowered(x: Tensor, weight: Tensor, **how: Any) -> Any:
    """A kernel of unknown size would be filled up with zeros, which turn an infinity into NaN."""
    strided = (n for n, stride in zip(weight.shape[2:], how["strides"], strict=True) if stride > 1)
    return NotImplemented if symbols_in(strided) else by_phases(x, weight, **how)


def by_swapping(x: Tensor, g: Tensor, *, kernel: Shape, groups: int, **how: Any) -> Tensor:
    """The cotangent is the weight of a convolution whose channels are the batch."""
    batch, inputs, lengths = x.shape[0], x.shape[1] // groups, x.shape[2:]
    grouped = moveaxis(reshape(x, (batch, groups, inputs, *lengths)), (0, 2), (2, 0))
    images = reshape(grouped, (inputs, groups * batch, *lengths))
    sweeps = [
        Sweep(places, s.dilation, s.stride, s.before)
        for places, s in zip(g.shape[2:], sweeps_of(kernel, **how), strict=True)
    ]
    return moveaxis(_convolved_to(kernel, images, moveaxis(g, 0, 1), sweeps, groups), 0, 1)


def _gradient_lowered(x: Tensor, g: Tensor, **attrs: Any) -> Any:
    if dt.within(x.dtype, dt.HALF):
        return _widening(partial(apply, WEIGHT_GRADIENT))(x, g, **attrs)
    is_direct = has_routine(x.dtype, (g.shape[1], x.shape[1], *attrs["kernel"]))
    return NotImplemented if is_direct else by_swapping(x, g, **attrs)


def _widening(rule: Callable[..., Any]) -> Callable[..., Any]:
    """A `lower` rule in which half types are summed in float32 and rounded once."""

    def lower(*operands: Tensor, **attrs: Any) -> Any:
        dtype = operands[0].dtype
        result = rule(*(astype(x, dt.widened(dtype), copy=False) for x in operands), **attrs)
        return result if result is NotImplemented else astype(result, dtype, copy=False)

    return lower


def _by_batch(y: Spec, x: Spec, weight: Spec, **_: Any) -> Split:
    return Split([[0], []], [0])


_ATTRS = {**SWEEP_ATTRS, "groups": Attr(positive, 1)}
_SHARED: dict[str, Any] = {
    "promote": to_number,
    "infer_dtype": first_dtype,
    "uses_all_cores": True,
    "ulps": None,
}

CONVOLUTION: Op = register(
    Op(
        name="convolution",
        doc="The cross-correlation of `(batch, channels, *spatial)` with a weight of shape "
        "`(out, channels / groups, *kernel)`, as accurate as a matrix product. `pads` has the "
        "zeros (before, after) each spatial axis.",
        operands=("x", "weight"),
        attrs=_ATTRS,
        infer_shape=_convolved_shape,
        kernel=widening(kernels.convolve),
        lowering=AsRoutine("convolution"),
        lower=_lowered,
        split=_by_batch,
        grad=_convolution_grad,
        samples=[
            Sample((2, 3, 9), (4, 3, 3), strides=2, pads=[(1, 0)]),
            Sample((1, 4, 5, 6), (6, 2, 2, 3), dilations=(2, 1), pads=1, groups=2),
            Sample((2, 2, 3, 4, 3), (2, 1, 2, 2, 1), strides=(1, 2, 2), groups=2),
        ],
        **_SHARED,
    )
)

TRANSPOSED_CONVOLUTION: Op = register(
    Op(
        name="transposed_convolution",
        doc="The transpose of `convolution`, with a weight of shape `(channels, out / groups, "
        "*kernel)`. `pads` are cut off the result, and a negative one after an axis lengthens it. "
        "Past its edges `x` is zero, which shows only in a product with an infinite weight.",
        operands=("x", "weight"),
        attrs={**_ATTRS, "pads": Attr(signed_pads, 0)},
        infer_shape=_transposed_shape,
        kernel=widening(kernels.convolve_transposed),
        lower=_widening(_transposed_lowered),
        split=_by_batch,
        grad=_transposed_grad,
        samples=[
            Sample((2, 3, 5), (3, 2, 4), strides=2, pads=[(1, -1)]),
            Sample((1, 4, 3, 2), (4, 3, 2, 3), strides=(1, 2), dilations=2, pads=1, groups=2),
        ],
        **_SHARED,
    )
)

WEIGHT_GRADIENT: Op = register(
    Op(
        name="convolution_weight_gradient",
        doc="The gradient of `convolution` for a weight whose last axes are `kernel`.",
        operands=("x", "cotangent"),
        attrs={"kernel": Attr(spatial_sizes), **_ATTRS},
        infer_shape=_weight_shape,
        kernel=widening(kernels.weight_gradient),
        lowering=AsRoutine("weight_gradient"),
        lower=_gradient_lowered,
        grad=_weight_gradient_grad,
        samples=[
            Sample((2, 3, 9), (2, 4, 4), kernel=3, strides=2, pads=[(1, 0)]),
            Sample((3, 4, 5, 4), (3, 2, 3, 2), kernel=(2, 3), dilations=(2, 1), groups=2),
        ],
        **_SHARED,
    )
)
