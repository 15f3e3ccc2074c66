"""The largest value and the mean of each window. They and their gradients fuse."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigraph.core.graph import attrs, sizes
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, same
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Split
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import add, maximum, minimum
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.convolution.sweeps import (
    SWEEP_ATTRS,
    Sweep,
    array_windows,
    attrs_of,
    checked_places,
    last_axes,
    part_of,
    steps,
    sweeps_of,
    windows,
)
from minigraph.ops.creation import arange
from minigraph.ops.elementwise import widening
from minigraph.ops.reductions import totals
from minigraph.ops.reductions.reducers import limits
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype

# Up to this many taps are combined one by one, which fuses into a loop along the image.
_MOST_UNROLLED = 27
_REDUCTIONS: dict[Any, Any] = {add: totals.sum, maximum: totals.max, minimum: totals.min}


def max_pool(x: Any, sweeps: Sequence[Sweep], ceil_mode: bool = False) -> Tensor:
    kernel = tuple(sweep.size for sweep in sweeps)
    return apply(MAX_POOL, x, kernel=kernel, ceil_mode=ceil_mode, **attrs_of(sweeps))


def average_pool(
    x: Any, sweeps: Sequence[Sweep], ceil_mode: bool = False, count_include_pad: bool = True
) -> Tensor:
    flags = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    return apply(AVERAGE_POOL, x, kernel=tuple(s.size for s in sweeps), **flags, **attrs_of(sweeps))


def rounded_up(sweeps: Sequence[Sweep]) -> list[Sweep]:
    """With room for a last, partial window, as long as that starts before the padding."""
    return [s._replace(after=sizes.minimum(s.after + s.stride - 1, s.span - 1)) for s in sweeps]


def pool_sweeps(lengths: Shape, *, ceil_mode: bool, **how: Any) -> list[Sweep]:
    """The sweeps of a pool, without the padding that no window is known to reach."""
    sweeps = rounded_up(sweeps_of(**how)) if ceil_mode else sweeps_of(**how)
    return [
        s._replace(after=max(s.reach(s.places(n)) - n, 0))
        if not sizes.symbols_in([n, *s]) and s.places(n) > 0
        else s
        for s, n in zip(sweeps, lengths, strict=True)
    ]


def _pooled_shape(x: Spec, *, count_include_pad: bool = False, **how: Any) -> Shape:
    return (*x.shape[:2], *checked_places(x.shape[2:], pool_sweeps(x.shape[2:], **how)))


def _over_taps(combine: Any, term: Callable[..., Tensor], rank: int, *operands: Tensor) -> Tensor:
    """`term` of the operands, combined over their last `rank` axes."""
    kernel = operands[0].shape[-rank:]
    if math.prod(kernel) > _MOST_UNROLLED:
        return _REDUCTIONS[combine](term(*operands), axis=tuple(range(-rank, 0)))

    def at(x: Tensor, tap: Sequence[int]) -> Tensor:
        return x[(..., *(k % size for k, size in zip(tap, x.shape[-rank:], strict=True)))]

    def combined(*tap: int) -> Tensor:
        """Over the axes before `tap`, in the order of the NumPy kernel, to overflow as it does."""
        if len(tap) == rank:
            return term(*(at(x, tap) for x in operands))
        return functools.reduce(combine, (combined(k, *tap) for k in range(kernel[-1 - len(tap)])))

    return combined()


def _array_over_taps(combine: np.ufunc, x: Array, sweeps: list[Sweep], value: Any) -> Array:
    """One axis at a time, which takes the sum of the kernel's sizes and not their product."""
    for axis, sweep in enumerate(sweeps, 2):
        only = [sweep, *[Sweep(1)] * (x.ndim - 1 - axis)]
        taps = array_windows(x, only, value)[last_axes([0] * (len(only) - 1))]
        x = taps[..., 0].copy()
        for tap in range(1, sweep.size):
            combine(x, taps[..., tap], out=x)
    return x


def _max_kernel(x: Array, **how: Any) -> Array:
    return _array_over_taps(np.maximum, x, pool_sweeps(x.shape[2:], **how), limits(x.dtype)[0])


def _max_lowered(x: Tensor, **how: Any) -> Tensor:
    patches = windows(x, pool_sweeps(x.shape[2:], **how), limits(x.dtype)[0])
    return _over_taps(maximum, as_tensor, x.ndim - 2, patches)


def _counts(lengths: Shape, positions: Callable[..., Any], include_pad: bool, **how: Any) -> Any:
    """What each window's sum is divided by. `positions` is NumPy's `arange` or ours."""
    count: Any = 1
    axes = zip(lengths, pool_sweeps(lengths, **how), how["pads"], strict=True)
    for axis, (length, sweep, (before, after)) in enumerate(axes, 1):
        low, high = (-before, length + after) if include_pad else (0, length)
        if same(low, -before) and sizes.never_negative(high - length - sweep.after):
            count = count * sweep.size
            continue
        starts = positions(sweep.places(length)) * sweep.stride - before
        taps = starts[:, None] + positions(sweep.size) * sweep.dilation
        inside = ((taps >= low) & (taps < high)).sum(axis=1)
        count = count * (inside + (inside == 0))[(..., *[None] * (len(lengths) - axis))]
    return count


def _average_kernel(x: Array, *, count_include_pad: bool, **how: Any) -> Array:
    total = _array_over_taps(np.add, x, pool_sweeps(x.shape[2:], **how), 0)
    total /= np.asarray(_counts(x.shape[2:], np.arange, count_include_pad, **how), x.dtype)
    return total


def _divided(total: Tensor, x: Tensor, *, count_include_pad: bool, **how: Any) -> Tensor:
    return total / astype(_counts(x.shape[2:], arange, count_include_pad, **how), total.dtype)


def _average_lowered(x: Tensor, *, count_include_pad: bool, **how: Any) -> Tensor:
    patches = windows(totals.widened(x), pool_sweeps(x.shape[2:], **how))
    total = _over_taps(add, as_tensor, x.ndim - 2, patches)
    mean = _divided(total, x, count_include_pad=count_include_pad, **how)
    return astype(mean, x.dtype, copy=False)


def _tap_numbers(sweeps: list[Sweep]) -> Array:
    kernel = [sweep.size for sweep in sweeps]
    return np.arange(math.prod(kernel), dtype=np.int32).reshape(kernel)


def _taps_by_phase(sweeps: list[Sweep]) -> Array:
    """The tap, or -1, with which each window that covers an element reads it.

    The shape is `(1, stride)` for each axis, and then the number of such windows along each.
    """
    rank, counts = len(sweeps), [-(-s.span // s.stride) for s in sweeps]
    table = np.full([n * s.stride for n, s in zip(counts, sweeps, strict=True)], -1, np.int32)
    table[tuple(slice(0, s.span, s.dilation) for s in sweeps)] = _tap_numbers(sweeps)
    table = table.reshape([k for n, s in zip(counts, sweeps, strict=True) for k in (n, s.stride)])
    table = table.transpose(*range(1, 2 * rank, 2), *range(0, 2 * rank, 2))
    return table[(*[None, slice(None)] * rank, *[slice(None, None, -1)] * rank)].copy()


def _spread(g: Tensor, winners: Tensor | None, lengths: Shape, sweeps: list[Sweep]) -> Tensor:
    """For each element, the sum of `g` over the windows that read it, or that it has won.

    Each axis is split into whole strides and a phase, so that no index needs a division.
    """
    rank, table = len(sweeps), _taps_by_phase(sweeps)
    covering = [Sweep(n, before=n - 1, after=n - 1) for n in table.shape[-rank:]]

    def near(y: Tensor) -> Tensor:
        return windows(y, covering)[(slice(None), slice(None), *[slice(None), None] * rank)]

    def term(share: Tensor, tap: Tensor, winner: Tensor | None = None) -> Tensor:
        return where(tap >= 0 if winner is None else tap == winner, share, 0)

    others = [] if winners is None else [near(winners)]
    total = _over_taps(add, term, rank, near(g), as_tensor(table), *others)
    merged = (n * s.stride for n, s in zip(total.shape[2::2], sweeps, strict=True))
    return part_of(reshape(total, (*g.shape[:2], *merged)), [s.before for s in sweeps], lengths)


def _max_grad(g: Tensor, y: Tensor, x: Tensor, **how: Any) -> Tensor:
    sweeps = pool_sweeps(x.shape[2:], **how)
    rank, numbers = len(sweeps), _tap_numbers(sweeps)

    def number_if_best(value: Tensor, best: Tensor, number: Tensor) -> Tensor:
        return where((value == best) | (value != value), number, numbers.size)

    operands = windows(x, sweeps, -math.inf), y[(..., *[None] * rank)], as_tensor(numbers)
    winners = _over_taps(minimum, number_if_best, rank, *operands)
    return _spread(totals.widened(g), winners, x.shape[2:], sweeps)


def _average_grad(g: Tensor, y: Tensor, x: Tensor, *, count_include_pad: bool, **how: Any) -> Any:
    shares = _divided(totals.widened(g), x, count_include_pad=count_include_pad, **how)
    return _spread(shares, None, x.shape[2:], pool_sweeps(x.shape[2:], **how))


def _by_image(y: Spec, x: Spec, **_: Any) -> Split:
    return Split([[0, 1]], [0, 1])


_ATTRS = {"kernel": Attr(steps), **SWEEP_ATTRS, "ceil_mode": Attr(attrs.flag, False)}

MAX_POOL: Op = register(
    Op(
        name="max_pool",
        doc="The largest value of each window of `(batch, channels, *spatial)`. Of equal values, "
        "the first gets the gradient. `ceil_mode` keeps a last window that fits only in part.",
        attrs=_ATTRS,
        dtypes=dt.ORDERED,
        infer_shape=_pooled_shape,
        infer_dtype=first_dtype,
        kernel=widening(_max_kernel),
        lower=_max_lowered,
        split=_by_image,
        grad=_max_grad,
        samples=[
            Sample((2, 3, 19), kernel=3, strides=2, pads=1),
            Sample((1, 2, 6, 5), kernel=2, strides=2, dilations=(2, 1), ceil_mode=True),
        ],
    )
)

AVERAGE_POOL: Op = register(
    Op(
        name="average_pool",
        doc="The mean of each window, as accurate as a sum in turn. With `count_include_pad`, the "
        "pads count as zeros; what `ceil_mode` adds never counts.",
        attrs={**_ATTRS, "count_include_pad": Attr(attrs.flag, True)},
        dtypes=dt.FLOAT,
        infer_shape=_pooled_shape,
        infer_dtype=first_dtype,
        kernel=widening(_average_kernel),
        lower=_average_lowered,
        split=_by_image,
        grad=_average_grad,
        ulps=None,
        samples=[
            Sample((2, 3, 19), kernel=3, strides=2, pads=1, count_include_pad=False),
            Sample((1, 2, 6, 5), kernel=(3, 2), strides=2, pads=(1, 0), ceil_mode=True),
        ],
    )
)
