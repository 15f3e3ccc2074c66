"""NumPy's sorts, searches and sets. Every sort is stable, whatever `kind` asks for."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.reduction_options import along, flat, ordered
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, CallError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import minimum
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange
from minigraph.ops.indexing.taking import nonzero, take, take_along_axis
from minigraph.ops.maths.floating_point import isnan
from minigraph.ops.reductions.products import count_nonzero
from minigraph.ops.sorting import searching, sets, sorts
from minigraph.ops.sorting.partitions import ARGPARTITION, LEXSORT, PARTITION, SLICE_RANKS

_KINDS = ("quicksort", "mergesort", "heapsort", "stable")


def _check_options(kind: Any, order: Any, stable: Any) -> None:
    if order is not None:
        raise AttrError("order names the fields of a structured array, and a tensor has none")
    if kind is not None and stable is not None:
        raise AttrError("give kind or stable, not both")
    if kind is not None and not any(str(kind).lower()[:1] == each[0] for each in _KINDS):
        raise AttrError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")


@covers("argsort")
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Tensor:
    _check_options(kind, order, stable)
    x = as_tensor(a)
    x, axis = along(x if x.ndim else flat(x), axis)
    if dt.within(x.dtype, dt.COMPLEX):
        return apply(LEXSORT, x, axis=axis)
    return sorts.argsort(x, axis=axis)


@covers("sort")
def sort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Tensor:
    _check_options(kind, order, stable)
    x, axis = along(a, axis)
    if dt.within(x.dtype, dt.COMPLEX):
        return take_along_axis(x, argsort(x, axis), axis=axis)
    return sorts.sort(x, axis=axis)


@covers("top_k")
def top_k(
    a: Any, k: Any, /, *, axis: Any = -1, mode: str = "largest", sorted: Any = True
) -> tuple[Tensor, Tensor]:
    if mode not in ("largest", "smallest"):
        raise AttrError(f"mode must be 'largest' or 'smallest', not {mode!r}")
    x, axis = along(a, axis)
    if dt.within(x.dtype, dt.COMPLEX):
        raise NotCovered("complex numbers")
    if mode == "smallest" or not dt.within(x.dtype, dt.FLOAT):
        return searching.top_k(x, k, axis=axis, largest=mode == "largest")
    indices = searching.top_k(-x, k, axis=axis, largest=False)[1]  # NumPy puts NaN last here too
    return take_along_axis(x, indices, axis=axis), indices


def _partitioning(op: Op) -> Callable[..., Tensor]:
    def function(
        a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
    ) -> Tensor:
        _check_options(None, order, None)
        if kind != "introselect":
            raise AttrError(f"kind must be 'introselect', not {kind!r}")
        x, axis = along(a, axis)
        return apply(op, x, kth=kth, axis=axis)

    return function


covers("partition")(_partitioning(PARTITION))
covers("argpartition")(_partitioning(ARGPARTITION))


@covers("lexsort")
def lexsort(keys: Any, axis: Any = -1) -> Tensor:
    if not (keys := [as_tensor(key) for key in keys]):
        raise CallError("expected at least one key")
    if keys[0].ndim == 0:
        raise NotCovered("keys that are single numbers")
    return apply(LEXSORT, *keys, axis=axis)


@covers("searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Tensor:
    return searching.searchsorted(ordered(a), ordered(v), side=side, sorter=sorter)


@covers("isin")
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: Any = False,
    invert: Any = False,
    *,
    kind: Any = None,
) -> Tensor:
    if kind not in (None, "sort", "table"):
        raise AttrError(f"kind must be None, 'sort' or 'table', not {kind!r}")
    return sets.isin(element, test_elements, invert=bool(invert))


@covers("unique")
def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
    sorted: Any = True,
) -> Any:
    x = as_tensor(ar)
    axis = None if axis is None else along(x, axis)[1]
    if axis is not None and x.ndim > 1:
        _, indices, inverse, counts = sets.unique_all(apply(SLICE_RANKS, x, axis=axis))
        values, found = take(x, indices, axis=axis), [indices, inverse, counts]
    else:
        values, *found = _distinct(x, return_index or return_inverse, return_counts)
        if equal_nan and dt.within(x.dtype, dt.INEXACT):
            values, *found = _with_one_nan(x, values, *found)
    asked = zip(found, (return_index, return_inverse, return_counts), strict=True)
    extras = [each for each, wanted in asked if wanted]
    return (values, *extras) if extras else values


def _distinct(x: Tensor, with_positions: bool, with_counts: bool) -> tuple[Any, ...]:
    """As `unique_all`, with None for the results that are not needed."""
    if with_positions:
        return sets.unique_all(x)
    values, counts = sets.unique_counts(x) if with_counts else (sets.unique_values(x), None)
    return values, None, None, counts


def _with_one_nan(x: Tensor, values: Tensor, indices: Any, inverse: Any, counts: Any) -> list[Any]:
    """The NaNs are last among the values, and the first of them is to stand for all."""
    numbers = count_nonzero(~isnan(values))
    [kept] = nonzero(arange(values.size) <= numbers)
    if indices is not None:
        indices, inverse = take(indices, kept), minimum(inverse, numbers)
    if counts is not None:
        counts = where(kept == numbers, count_nonzero(isnan(x)), take(counts, kept))
    return [take(values, kept), indices, inverse, counts]


covers("unique_all")(sets.unique_all)
covers("unique_counts")(sets.unique_counts)
covers("unique_inverse")(sets.unique_inverse)
covers("unique_values")(sets.unique_values)
