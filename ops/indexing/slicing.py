"""Basic indexing: integers, slices, `None` and `...`."""

import operator
from typing import Any, NamedTuple

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.attrs import Attr
from minigraph.core.conditions import require_at_least
from minigraph.core.dispatch import apply
from minigraph.core.errors import AttrError, BoundsError, DTypeError
from minigraph.core.explain import describe
from minigraph.core.functions import FUNCTIONS
from minigraph.core.indices import Index
from minigraph.core.registry import Op, Sample, register
from minigraph.core.sizes import Dim, Shape, Size, maximum, minimum, never_negative
from minigraph.core.spec import Spec
from minigraph.ops.shapes import first_dtype, first_shape, stretched

Key = tuple[Any, ...]


def _position(item: Any) -> Dim:
    if isinstance(item, Size):
        return item
    if not isinstance(item, bool | np.bool_):
        try:
            return operator.index(item)
        except TypeError:
            pass
    raise BoundsError(f"an index is an integer, a slice, None or ..., not {describe(item)}")


def _bound(given: Any) -> Dim:
    try:
        return given if isinstance(given, Size) else operator.index(given)
    except TypeError:
        raise DTypeError(f"a slice takes integers and None, not {describe(given)}") from None


def _checked_slice(item: slice) -> slice:
    start, stop, step = (
        None if n is None else _bound(n) for n in (item.start, item.stop, item.step)
    )
    if isinstance(step, Size) or step == 0:
        raise AttrError(f"the step of a slice must be a number other than 0, not {step}")
    return slice(start, stop, None if step == 1 else step)


def full_key(name: str, key: Any, x: Spec, *_: Spec) -> Key:
    """`key` with one integer or slice for each axis, and a None for each new one."""
    items = key if isinstance(key, tuple) else (key,)
    dots = [i for i, item in enumerate(items) if item is Ellipsis]
    spare = x.ndim - sum(item is not None and item is not Ellipsis for item in items)
    if len(dots) > 1:
        raise BoundsError("an index can hold only one ...")
    if spare < 0:
        raise BoundsError(f"{x.ndim - spare} indices are too many for {x.ndim} axes")
    at = dots[0] if dots else len(items)
    return tuple(
        None
        if item is None
        else _checked_slice(item)
        if isinstance(item, slice)
        else _position(item)
        for item in (*items[:at], *[slice(None)] * spare, *items[at + 1 :])
    )


def _from_start(position: Dim, size: Dim) -> Dim:
    """A position that may count from the end, counted from the start."""
    if never_negative(position):
        return position
    is_negative = minimum(maximum(-position, 0), 1)
    return position + size * is_negative


class Span(NamedTuple):
    """The elements that a slice takes. `start` means nothing if there are none."""

    start: Dim
    step: int
    length: Dim


def span_of(item: slice, size: Dim) -> Span:
    step = item.step or 1
    start, stop = (None if n is None else _from_start(n, size) for n in (item.start, item.stop))
    # Each end is clamped on one side only: past the other, the slice is empty anyway.
    if step > 0:
        start = 0 if start is None else maximum(start, 0)
        distance = (size if stop is None else minimum(stop, size)) - start
    else:
        start = size - 1 if start is None else minimum(start, size - 1)
        distance = start - (-1 if stop is None else maximum(stop, -1))
    return Span(start, step, (maximum(distance, 0) + abs(step) - 1) // abs(step))


def sliced_shape(x: Spec, *, key: Key) -> Shape:
    shape: list[Dim] = []
    axes = iter(enumerate(x.shape))
    for item in key:
        if item is None:
            shape.append(1)
            continue
        axis, size = next(axes)
        if isinstance(item, slice):
            shape.append(span_of(item, size).length)
        else:
            needed = maximum(item + 1, -item)
            shown = str(item).replace("{", "{{").replace("}", "}}")
            problem = f"index {shown} is out of range for axis {axis}, which has size {{}}"
            require_at_least(size, needed, problem, BoundsError)
    return tuple(shape)


def _sliced_index(index: Index, x: Spec, unravel: Any, *, key: Key) -> Index:
    positions, sizes, result = iter(index), iter(x.shape), []
    for item in key:
        if item is None:
            next(positions)
        elif isinstance(item, slice):
            span = span_of(item, next(sizes))
            result.append(span.start + span.step * next(positions))
        else:
            result.append(_from_start(item, next(sizes)))
    return tuple(result)


SLICE = register(
    Op(
        name="slice",
        doc="`x[key]` with integers, slices, None and `...`, as a view.",
        kind="view",
        attrs={"key": Attr(full_key)},
        infer_shape=sliced_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, key: x[(*key, ...)],
        index_map=_sliced_index,
        grad=lambda g, y, x, key: apply(UPDATE_SLICE, FUNCTIONS["zeros_like"](x), g, key=key),
        write_back=lambda x, new, key: apply(UPDATE_SLICE, x, new, key=key),
        samples=[
            Sample((5, 41), key=np.s_[1:-1, ::-2]),
            Sample((2, 3, 4), key=np.s_[-1, None, ..., 2]),
            Sample((4,), key=np.s_[3:1]),
            Sample((), key=()),
        ],
    )
)


def _updated_shape(x: Spec, value: Spec, *, key: Key) -> Shape:
    stretched(value, shape=sliced_shape(x, key=key))
    return first_shape(x)


def _overwrite_slice(x: dt.Array, value: dt.Array, *, key: Key) -> dt.Array:
    x[(*key, ...)] = value
    return x


UPDATE_SLICE: Op = register(
    Op(
        name="update_slice",
        doc="What `x` holds after `x[key] = value`. This is how a graph records a write.",
        operands=("x", "value"),
        attrs={"key": Attr(full_key)},
        promote=lambda x, value: [dt.common(x)] * 2,
        infer_shape=_updated_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, value, key: _overwrite_slice(x.copy(), value, key=key),
        overwriting_kernel=_overwrite_slice,
        grad=lambda g, y, x, value, key: (
            lambda: apply(UPDATE_SLICE, g, 0, key=key),
            lambda: apply(SLICE, g, key=key),
        ),
        samples=[Sample((5, 7), (4,), key=np.s_[1:-1, ::-2]), Sample((3,), (), key=-1)],
    )
)
