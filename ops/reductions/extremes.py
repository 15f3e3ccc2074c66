"""`argmax` and `argmin`, and extremes over axes that may be empty."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import never_negative, product, symbols_in
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting
from minigraph.ops.casts import asarray, astype
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, full, zeros
from minigraph.ops.joining import concat
from minigraph.ops.reductions import totals
from minigraph.ops.reductions.totals import Axes, attains, merge_split, reduction
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import index_dtype

_LONGEST_FUSED = 1 << 16  # a longer search would not stay in the cache for its second pass
_one_axis = attrs.optional(attrs.integer)


def _fused_position(best: Op, x: Tensor, *, axis: Axes, keepdims: bool) -> Any:
    """The lowest of the positions that hold the `best` value."""
    sizes = [size if each in axis else 1 for each, size in enumerate(x.shape)]
    count = product(sizes)
    known = isinstance(count, int)
    if not (1 < count <= _LONGEST_FUSED if known else len(axis) < x.ndim):
        return NotImplemented
    chosen = attains(x, apply(best, x, axis=axis, keepdims=True))
    positions = where(
        chosen, reshape(arange(count, dtype=dt.int32 if known else dt.int64), sizes), count
    )
    return astype(totals.min(positions, axis=axis, keepdims=keepdims), dt.int64)


def _scanned_position(beats: Any, x: Tensor, *, axis: Axes, keepdims: bool, repeated: bool) -> Any:
    """In a loop: one pass, with no array of positions."""
    if not repeated or len(axis) < x.ndim or not x.ndim:
        return NotImplemented
    values = reshape(x, (x.size,))
    best, position = asarray(values[0], copy=True), zeros((), dtype=dt.int64)
    with counting(1, x.size) as i:
        value = values[i]
        wins = (best == best) & (beats(value, best) | (value != value))
        best[...], position[...] = where(wins, value, best), where(wins, i, position)
    return reshape(position, (1,) * x.ndim * keepdims)


def _position_split(op: Op, best: Op, y: Spec, x: Spec, *, axis: Axes, keepdims: bool) -> Split:
    """Each chunk gives its `best` value, and where in the whole array that first is."""
    if symbols_in(x.shape[each] for each in axis):
        return splits.reducing(y, x, axis=axis)

    def partial(chunk: Chunk, part: Tensor) -> tuple[Tensor, Tensor]:
        within = apply(op, part, axis=axis, keepdims=keepdims)
        position: Any = 0
        for i, each in enumerate(axis):
            along = within // product(part.shape[n] for n in axis[i + 1 :]) % part.shape[each]
            position = position * x.shape[each] + along + chunk.starts[each]
        return apply(best, part, axis=axis, keepdims=keepdims), position

    def merge(values: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        winner, never = apply(best, values, axis=0), np.iinfo(np.int64).max
        return winner, totals.min(where(attains(values, winner), positions, never), axis=0)

    return merge_split(y, x, axis, merge, chunk=partial, finish=lambda value, position: position)


def _position_of(name: str, extreme: str, find: Callable[..., Any], best: Op, beats: Any) -> Op:
    def kernel(x: Array, axis: Axes) -> Any:
        kept = [1 if each in axis else size for each, size in enumerate(x.shape)]
        x = np.moveaxis(x.astype(dt.widened(x.dtype), copy=False), axis, range(-len(axis), 0))
        rank = x.ndim - len(axis)
        rows = x.reshape(*x.shape[:rank], math.prod(x.shape[rank:]))
        return np.asarray(find(rows, -1), np.int64).reshape(kept)

    doc = (
        f"The int64 position of the first {extreme} value, or of the first NaN. Several axes count "
        "as one, in C order."
    )
    op: Op = reduction(
        name,
        doc,
        kernel,
        dtypes=dt.ORDERED,
        infer_shape=totals.nonempty_reduced_shape,
        infer_dtype=index_dtype,
        lower=lambda x, **given: _fused_position(best, x, **given),
        native_form=lambda x, **given: _scanned_position(beats, x, **given),
        split=lambda y, x, **given: _position_split(op, best, y, x, **given),
    )
    return op


ARGMAX = _position_of("argmax", "largest", np.argmax, totals.MAX, operator.gt)
ARGMIN = _position_of("argmin", "smallest", np.argmin, totals.MIN, operator.lt)


@public
def argmax(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first largest value is, along an axis or in the flattened array."""
    return apply(ARGMAX, x, axis=_one_axis("axis", axis), keepdims=keepdims)


@public
def argmin(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first smallest value is, along an axis or in the flattened array."""
    return apply(ARGMIN, x, axis=_one_axis("axis", axis), keepdims=keepdims)


def never_empty(x: Tensor, axis: int, value: Any) -> Tensor:
    """`x`, with `value` added at the end of an axis that may have size 0."""
    if never_negative(x.shape[axis] - 1):
        return x
    shape = list(x.shape)
    shape[axis] = 1
    return concat([x, full(shape, value, dtype=x.dtype)], axis=axis)


def largest_size(sizes: Tensor, axes: Axes, *, keepdims: bool = False) -> Tensor:
    """The largest of values that are not negative, and 0 if there are none."""
    for axis in axes:
        sizes = never_empty(sizes, axis, 0.0)
    return totals.max(sizes, axis=axes, keepdims=keepdims)
