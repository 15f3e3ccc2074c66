"""Joining arrays, and cutting them apart."""

import itertools
from collections.abc import Callable
from typing import Any

from minigraph.compat.making import array, asarray, with_rank
from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.ranges import arange, linspace
from minigraph.compat.shapes import at_least
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, CallError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, minimum
from minigraph.core.tensors.dispatch import as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops import joining
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import is_sequence
from minigraph.ops.views import moveaxis


def _parts(arrays: Any, dtype: Any = None, casting: str = "same_kind") -> list[Tensor]:
    if not hasattr(arrays, "__getitem__"):
        raise CallError(f"expected a list or a tuple of arrays, not a {type(arrays).__name__}")
    parts = [as_tensor(x) for x in arrays]
    if not parts:
        raise ShapeError("expected at least one array")
    dtype = covered_dtype(dtype, dt.common(*{x.dtype for x in parts}))
    return [converted(x, dtype, casting) for x in parts]


@covers("concatenate", "concat")
def concatenate(
    arrays: Any, /, axis: int | None = 0, *, dtype: Any = None, casting: str = "same_kind"
) -> Tensor:
    return joining.concat(_parts(arrays, dtype, casting), axis=axis)


@covers("stack")
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    return joining.stack(_parts(arrays, dtype, casting), axis=axis)


@covers("vstack")
def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    return joining.concat([at_least(2, x) for x in _parts(tup, dtype, casting)])


@covers("hstack")
def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    parts = [at_least(1, x) for x in _parts(tup, dtype, casting)]
    return joining.concat(parts, axis=0 if parts[0].ndim == 1 else 1)


@covers("dstack")
def dstack(tup: Any) -> Tensor:
    return joining.concat([at_least(3, x) for x in _parts(tup)], axis=2)


@covers("column_stack")
def column_stack(tup: Any) -> Tensor:
    return joining.concat([at_least(2, x).T if x.ndim < 2 else x for x in _parts(tup)], axis=1)


@covers("append")
def append(arr: Any, values: Any, axis: int | None = None) -> Tensor:
    return concatenate([arr, values], axis)


def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    if isinstance(blocks, tuple):
        raise CallError("blocks are arranged in lists, not in tuples")
    if not isinstance(blocks, list):
        return 0, as_tensor(blocks).ndim
    if not blocks:
        raise ShapeError("a list of blocks cannot be empty")
    depths, ranks = zip(*map(_depth_and_rank, blocks), strict=True)
    if len(set(depths)) > 1:
        raise ShapeError("the lists of blocks are not all equally deep")
    return depths[0] + 1, max(ranks)


@covers("block")
def block(arrays: Any) -> Tensor:
    depth, rank = _depth_and_rank(arrays)

    def joined(blocks: Any, axis: int) -> Tensor:
        if not axis:
            return with_rank(asarray(blocks), max(depth, rank))
        return joining.concat([joined(each, axis + 1) for each in blocks], axis=axis)

    return joined(arrays, -depth) if depth else array(arrays)


def _range_of(item: slice) -> Tensor:
    start = 0 if item.start is None else item.start
    if isinstance(item.step, complex):
        return linspace(start, item.stop, int(abs(item.step)))
    return arange(start, item.stop, item.step)


def _concatenator(*defaults: int) -> Callable[[Any], Tensor]:
    """`r_` and `c_`. The settings are the axis, the least rank, and where an item's axes go."""

    def join(key: Any) -> Tensor:
        items, settings = list(key) if isinstance(key, tuple) else [key], list(defaults)
        if isinstance(items[0], str):
            if items[0] in ("r", "c"):
                raise NotCovered("a matrix as the result")
            given = [int(number) for number in items.pop(0).split(",")]
            settings[: len(given)] = given
        axis, rank, position = settings
        operands = [_range_of(x) if isinstance(x, slice) else as_operand(x) for x in items]
        dtype = dt.common(*map(kind_of, operands))
        parts = []
        for x in (converted(each, dtype) for each in operands):
            part = with_rank(x, rank)
            if position != -1 and 0 < x.ndim < rank:
                first = position + rank - x.ndim + 1 if position < 0 else position
                part = moveaxis(part, range(-x.ndim, 0), range(first, first + x.ndim))
            parts.append(part)
        return joining.concat(parts, axis=axis)

    return join


covers("r_")(_concatenator(0, 1, -1))
covers("c_")(_concatenator(-1, 2, 0))


@covers("unstack")
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(moveaxis(x, axis, 0))


def _section_count(given: Any) -> int | None:
    """The number of sections, or None if `given` lists the places to cut at."""
    if is_sequence(given):
        return None
    if (count := int(given)) < 1:
        raise AttrError(f"the number of sections must be at least 1, not {count}")
    return count


@covers("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    x = asarray(ary)
    axis = attrs.axis_within("axis", axis, x.ndim)
    if count := _section_count(indices_or_sections):
        each, longer = x.shape[axis] // count, x.shape[axis] % count
        indices_or_sections = [i * each + minimum(i, longer) for i in range(1, count)]
    edges = [None, *indices_or_sections, None]
    return [x[(*[slice(None)] * axis, slice(*ends))] for ends in itertools.pairwise(edges)]


@covers("split")
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    if not (count := _section_count(indices_or_sections)):
        return array_split(ary, indices_or_sections, axis)
    x = asarray(ary)
    axis = attrs.axis_within("axis", axis, x.ndim)
    size = x.shape[axis]
    if differ(size % count, 0):
        raise ShapeError(f"axis {axis} has size {size}, which gives no {count} equal sections")
    # The reshape checks a symbolic size when the graph runs.
    sections = reshape(x, (*x.shape[:axis], count, size // count, *x.shape[axis + 1 :]))
    return list(unstack(sections, axis=axis))


def _splitter(axis: int, least_rank: int) -> Callable[[Any, Any], list[Tensor]]:
    def split_along(ary: Any, indices_or_sections: Any) -> list[Tensor]:
        x = asarray(ary)
        if x.ndim < least_rank:
            raise ShapeError(f"expected {least_rank} or more axes")
        return split(x, indices_or_sections, min(axis, x.ndim - 1))

    return split_along


covers("vsplit")(_splitter(0, 2))
covers("hsplit")(_splitter(1, 1))
covers("dsplit")(_splitter(2, 3))
