"""Products, tests of truth, and the positions of extremes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample
from minigraph.core.graph.sizes import product, symbols_in
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops import reducers, reductions
from minigraph.ops.casts import asarray, astype
from minigraph.ops.comparison import where
from minigraph.ops.control.counted import counting, counting_over
from minigraph.ops.creation import arange, ones, zeros
from minigraph.ops.elementwise import bool_dtype, conjugate
from minigraph.ops.recurrence import products_of_others
from minigraph.ops.reductions import (
    Axes,
    attains,
    merging,
    nonempty_reduced_shape,
    reduction,
    total_dtype,
    widened,
    with_axes,
)
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import moveaxis

_LONGEST_FUSED = 1 << 16  # a longer search would not stay in the cache for its second pass


def index_dtype(*_: Spec, **attrs: Any) -> dt.DType:
    return dt.int64


def _truth(x: Array) -> Array:
    return x.astype(bool, copy=False)


def _prod(x: Array, axis: Axes, *, dtype: dt.DType | None) -> Any:
    if dtype is not None and dtype != x.dtype:
        x = cast(x, dtype)
    dtype = total_dtype(Spec((), x.dtype), dtype=dtype)
    # In C order, so that rounding and overflow do not depend on the layout.
    factors = np.require(x, dt.widened(x.dtype), ["C", "ALIGNED"])
    total = np.multiply.reduce(factors, axis, dt.widened(dtype), keepdims=True)
    return total.astype(dtype, copy=False)


def _prod_in_a_loop(x: Tensor, *, axis: Axes, keepdims: bool, dtype: Any, repeated: bool) -> Any:
    """Factor by factor, in the kernel's order."""
    if not repeated or dtype is not None or dt.widened(x.dtype) != x.dtype or len(axis) > 3:
        return NotImplemented
    factors = moveaxis(x, axis, range(len(axis)))
    total = ones(factors.shape[len(axis) :], dtype=total_dtype(Spec((), x.dtype), dtype=None))
    with counting_over(factors.shape[: len(axis)]) as at:
        total[...] = total * factors[at]
    return with_axes(total, x, axis) if keepdims else total


def _prod_grad(g: Tensor, y: Tensor, x: Tensor, *, axis: Axes, **_: Any) -> Tensor:
    last, rank = range(-len(axis), 0), x.ndim - len(axis)
    moved = moveaxis(widened(astype(x, y.dtype, copy=False)), axis, last)
    rows = reshape(moved, (*moved.shape[:rank], product(moved.shape[rank:])))
    others = moveaxis(reshape(products_of_others(rows, rank), moved.shape), last, axis)
    return with_axes(g, x, axis) * conjugate(others)


def _prod_split(y: Spec, x: Spec, *, axis: Axes, keepdims: bool, **_: Any) -> Split:
    wide = dt.widened(y.dtype)

    def partial(_: Chunk, part: Tensor) -> Tensor:
        return prod(astype(part, y.dtype, copy=False), axis=axis, dtype=wide, keepdims=keepdims)

    return merging(y, x, axis, lambda parts: prod(parts, axis=0, dtype=wide), chunk=partial)


ALL = reduction(
    "all",
    "Whether no value is zero.",
    lambda x, axis: np.logical_and.reduce(_truth(x), axis, keepdims=True),
    reducer=reducers.conjunction,
    infer_dtype=bool_dtype,
)
ANY = reduction(
    "any",
    "Whether some value is not zero.",
    lambda x, axis: np.logical_or.reduce(_truth(x), axis, keepdims=True),
    reducer=reducers.disjunction,
    infer_dtype=bool_dtype,
)
COUNT_NONZERO = reduction(
    "count_nonzero",
    "How many values are not zero, as int64.",
    lambda x, axis: np.add.reduce(_truth(x), axis, np.int64, keepdims=True),
    reducer=reducers.counting,
    split=lambda y, x, axis, **_: merging(y, x, axis, lambda parts: reductions.sum(parts, axis=0)),
    infer_dtype=index_dtype,
)
PROD = reduction(
    "prod",
    "The product, rounded after each factor. Half types accumulate in float32, and bool and "
    "integers give int64 or uint64.",
    _prod,
    attrs={"dtype": Attr(attrs.optional(attrs.dtype), None)},
    infer_dtype=total_dtype,
    native_form=_prod_in_a_loop,
    split=_prod_split,
    grad=_prod_grad,
    ulps=None,
    samples=[
        Sample((3, 7), axis=1),
        Sample((2, 3, 2), axis=(0, -1), keepdims=True),
        Sample((0, 3), axis=0),
        Sample((5,), dtype="complex128"),
        Sample(()),
    ],
)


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
    return astype(reductions.min(positions, axis=axis, keepdims=keepdims), dt.int64)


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
        return winner, reductions.min(where(attains(values, winner), positions, never), axis=0)

    return merging(y, x, axis, merge, chunk=partial, finish=lambda value, position: position)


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
        infer_shape=nonempty_reduced_shape,
        infer_dtype=index_dtype,
        lower=lambda x, **given: _fused_position(best, x, **given),
        native_form=lambda x, **given: _scanned_position(beats, x, **given),
        split=lambda y, x, **given: _position_split(op, best, y, x, **given),
    )
    return op


ARGMAX = _position_of("argmax", "largest", np.argmax, reductions.MAX, operator.gt)
ARGMIN = _position_of("argmin", "smallest", np.argmin, reductions.MIN, operator.lt)
_one_axis = attrs.optional(attrs.integer)


@public
def all(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Whether every value is true, over some axes or over all. NaN is true."""
    return apply(ALL, x, axis=axis, keepdims=keepdims)


@public
def any(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Whether some value is true, over some axes or over all. NaN is true."""
    return apply(ANY, x, axis=axis, keepdims=keepdims)


@public
def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """How many values are not zero, over some axes or over all."""
    return apply(COUNT_NONZERO, x, axis=axis, keepdims=keepdims)


@public
def prod(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """The product over some axes, or over all."""
    return apply(PROD, x, axis=axis, keepdims=keepdims, dtype=dtype)


@public
def argmax(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first largest value is, along an axis or in the flattened array."""
    return apply(ARGMAX, x, axis=_one_axis("axis", axis), keepdims=keepdims)


@public
def argmin(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Where the first smallest value is, along an axis or in the flattened array."""
    return apply(ARGMIN, x, axis=_one_axis("axis", axis), keepdims=keepdims)
