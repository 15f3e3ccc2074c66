"""Repeating whole arrays, and their elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Size, same
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import ARRAY, Tensor, constant_data, with_form
from minigraph.ops.casts import astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.checks.positions import as_size
from minigraph.ops.creation import arange, full
from minigraph.ops.indexing.gather import scatter_add
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype
from minigraph.ops.views import broadcast_shapes, broadcast_to


def _repeated(x: Tensor, counts: Sequence[Dim], *, whole: bool) -> Tensor:
    """A copy with each axis repeated, whole or by element. It is a broadcast, so it fuses."""
    spaced: list[Dim] = []
    filled: list[Dim] = []
    for size, count in zip(x.shape, counts, strict=True):
        pairs = [(size, size)] if same(count, 1) else [(size, size), (1, count)]
        for before, after in pairs[::-1] if whole else pairs:
            spaced.append(before)
            filled.append(after)
    shape = [size * count for size, count in zip(x.shape, counts, strict=True)]
    return with_form(reshape(broadcast_to(reshape(x, spaced), filled), shape, copy=True), ARRAY)


@composite
def tile(x: Any, repetitions: Any, /) -> Tensor:
    """`x` laid end to end, along each axis as often as `repetitions` says."""
    x = as_tensor(x)
    counts = [attrs.dim("each of repetitions", count) for count in attrs.sequence(repetitions)]
    extra = len(counts) - x.ndim
    return _repeated(reshape(x, (1,) * extra + x.shape), [1] * -extra + counts, whole=True)


def _repeated_shape(x: Spec, repeats: Spec, *, axis: int, total: Any) -> tuple[Any, ...]:
    if repeats.ndim > 1:
        raise ShapeError(f"repeats must have at most 1 axis, but has {repeats.ndim}")
    if not same(repeats.size, 1):
        problem = f"axis {axis} has size {{}}, but repeats has {{}} counts"
        require_equal(x.shape[axis], repeats.size, problem)
    return (*x.shape[:axis], total, *x.shape[axis + 1 :])


def _checked_counts(repeats: Array) -> Array:
    counts = repeats.astype(np.int64)
    if counts.min(initial=0) < 0:
        raise AttrError(f"repeats must be from 0 to 2**63 - 1, not {repeats.flat[counts.argmin()]}")
    return counts


def _by_one_count(x: Tensor, repeats: Tensor, *, axis: int, total: Any, repeated: bool) -> Any:
    if repeats.ndim or total is not None:
        return NotImplemented
    count = astype(repeats, dt.int64)
    guard(count >= 0, _checked_counts, repeats)
    counts = [as_size(count) if each == axis else 1 for each in range(x.ndim)]
    return _repeated(x, counts, whole=False)


def _repeat_grad(g: Tensor, y: Tensor, x: Tensor, repeats: Tensor, *, axis: int, total: Any) -> Any:
    sources = apply(REPEAT, arange(x.shape[axis]), repeats, axis=0, total=g.shape[axis])
    return scatter_add(x.shape, g, sources, axis=axis), None


REPEAT: Op = register(
    Op(
        name="repeat",
        doc="Each position along an axis, as often as its count says. `total` is the size of the "
        "result along it, where that is known ahead.",
        operands=("x", "repeats"),
        attrs={"axis": Attr(attrs.axis), "total": Attr(attrs.optional(attrs.dim), None)},
        operand_dtypes={"repeats": dt.BOOL + dt.INTEGER},
        infer_shape=_repeated_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, repeats, axis, total: np.repeat(x, _checked_counts(repeats), axis),
        native_form=_by_one_count,
        split=splits.whole_axis_of_first,
        grad=_repeat_grad,
        samples=[
            Sample((2, 3), np.array([2, 0, 5]), axis=1),
            Sample((2, 3), np.array([1, 3]), axis=0, total=4),
            Sample((0, 3), np.array(2), axis=0),
        ],
    )
)


@composite
def repeat(x: Any, repeats: Any, /, *, axis: int | None = None) -> Tensor:
    """Each element of `x` several times over, along an axis or flattened.

    `repeats` is one count, or one for each position. If it is traced, the size is a new symbol.
    """
    x = as_tensor(x)
    if axis is None or not x.ndim:
        x = reshape(x, -1)
    axis = attrs.axis_within("axis", 0 if axis is None else axis, x.ndim)
    if not isinstance(repeats, Size):
        is_empty_list = isinstance(repeats, list | tuple) and not repeats  # which has no dtype
        counts = as_tensor(np.zeros(0, np.int64) if is_empty_list else repeats)
        known = constant_data(counts) if counts.dtype.kind in "biu" else None
        total = None if known is None else int(_checked_counts(known).sum())
        if total is None or counts.ndim > 1 or not same(counts.size, 1):
            return apply(REPEAT, x, counts, axis=axis, total=total)
        repeats = total
    return _repeated(x, [repeats if each == axis else 1 for each in range(x.ndim)], whole=False)


@composite
def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Each vector repeated along the axes of the others. "xy" swaps the first two axes."""
    if not isinstance(indexing, str) or indexing not in ("xy", "ij"):
        raise AttrError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [
        reshape(x, [-1 if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    shape = broadcast_shapes(*(line.shape for line in lines))
    return tuple(full(shape, line) for line in lines)
