"""Basic indexing: integers, slices, `None` and `...`."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.errors import AttrError, BoundsError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.batching import rules as batching
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import sizes
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.inference import checking
from minigraph.core.graph.lowering import AsIndexMap, AsSliceStore, Index
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, Size, maximum, minimum
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.graph.splits import Split, of_view
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.creation import zeros_like
from minigraph.ops.indexing.framing import framed, worth_framing
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import broadcast_target, first_dtype, first_shape
from minigraph.ops.views import broadcast_to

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
    if sizes.never_negative(position):
        return position
    if sizes.never_negative(-position - 1):
        return position + size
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
        elif isinstance(item, int):
            problem = f"index {item} is out of range for axis {axis}, which has size {{}}"
            require_at_least(size, max(item + 1, -item), problem, BoundsError)
        else:
            problem = f"index {{}} is out of range for axis {axis}, whose lowest index is {{}}"
            require_at_least(item, -size, problem, BoundsError)
            problem = f"the last index of axis {axis} is {{}}, so index {{}} is out of range"
            require_at_least(size - 1, item, problem, BoundsError)
    return tuple(shape)


def _sliced_index(index: Index, x: Spec, unravel: Any, *, key: Key) -> Index:
    positions, lengths, result = iter(index), iter(x.shape), []
    for item in key:
        if item is None:
            next(positions)
        elif isinstance(item, slice):
            span = span_of(item, next(lengths))
            result.append(span.start + span.step * next(positions))
        else:
            result.append(_from_start(item, next(lengths)))
    return tuple(result)


def _rising(span: Span) -> slice:
    """The elements of a span, first to last in memory."""
    ends = span.start, span.start + span.step * (span.length - 1)
    return slice(min(ends), max(ends) + 1, abs(span.step))


def spans_of(x: Spec | Tensor, key: Key) -> list[Span]:
    items = (item for item in key if item is not None)
    return [
        span_of(item, size) if isinstance(item, slice) else Span(_from_start(item, size), 1, 1)
        for item, size in zip(items, x.shape, strict=True)
    ]


def _directions(spans: list[Span]) -> Key:
    return tuple(slice(None, None, -1 if span.step < 0 else None) for span in spans)


def _slice_split(y: Spec, x: Spec, *, key: Key) -> Split:
    def move(array: Any) -> Any:
        """In plain steps, as Dask misreads some bounds of a slice that goes backwards."""
        spans = spans_of(x, key)
        taken = array[tuple(map(_rising, spans))][_directions(spans)]
        return taken[tuple(n if n is None else np.s_[:] if type(n) is slice else 0 for n in key)]

    return of_view(_sliced_index, y, x, key=key)._replace(move=move)


def _batch_key(call: batching.BatchedCall) -> Key:
    return (slice(None), *call.attrs["key"])


SLICE = register(
    Op(
        name="slice",
        doc="`x[key]` with integers, slices, None and `...`, as a view.",
        kind="view",
        attrs={"key": Attr(full_key)},
        infer_shape=sliced_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, key: x[(*key, ...)],
        lowering=AsIndexMap(_sliced_index),
        split=_slice_split,
        grad=lambda g, y, x, key: apply(UPDATE_SLICE, zeros_like(x), g, key=key),
        batch=lambda call: call.run(call.operands[0].tensor, key=_batch_key(call)),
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
    broadcast_target(value, shape=sliced_shape(x, key=key))
    return first_shape(x)


def _overwrite_slice(x: dt.Array, value: dt.Array, *, key: Key) -> dt.Array:
    x[(*key, ...)] = value
    return x


def _fused_update(x: Tensor, value: Tensor, *, key: Key) -> Any:
    spans = spans_of(x, key)
    if any(span.step != 1 for span in spans):
        return NotImplemented
    starts, box = tuple(span.start for span in spans), tuple(span.length for span in spans)
    if not worth_framing(x.shape, starts, box):
        return NotImplemented
    shape = sliced_shape(Spec(x.shape, x.dtype), key=key)
    value = value[(0,) * (value.ndim - len(shape))] if value.ndim > len(shape) else value
    for change, wanted in ((broadcast_to, shape), (reshape, box)):
        if not sizes.same_shape(value.shape, wanted):
            value = change(value, wanted)
    return framed(x, value, starts)


def _spliced(x: Any, new: Any, parts: list[slice], axis: int = 0) -> Any:
    """`x` with `new` in place of `x[*parts]`, joined from pieces."""
    if axis == len(parts):  # this spreads `new` chunk by chunk, where `broadcast_to` would not
        return np.where(np.ones_like(x, bool), new, x)
    lead, part = (slice(None),) * axis, parts[axis]
    middle = _spliced(x[(*lead, part)], new, parts, axis + 1)
    pieces = x[(*lead, slice(part.start))], middle, x[(*lead, slice(part.stop, None))]
    return np.concatenate([piece for piece in pieces if piece.size], axis)


def _update_split(y: Spec, x: Spec, value: Spec, *, key: Key) -> Split:
    shape = sliced_shape(x, key=key)
    view = of_view(_sliced_index, spec_of(shape, x.dtype), x, key=key)

    def move(array: Any, new: Any) -> Any:
        spans = spans_of(x, key)
        if not sizes.product(shape):
            return array if type(array) is not np.ndarray else NotImplemented
        if any(abs(span.step) > 1 and span.length > 1 for span in spans):
            return NotImplemented
        kept = (0 if n is None else np.s_[:] if type(n) is slice else None for n in key)
        new = new[(*[None] * (len(shape) - new.ndim), ...)][(*kept, ...)][_directions(spans)]
        return _spliced(array, new, list(map(_rising, spans)))

    [labels] = view.operands
    return Split([labels, view.result[len(shape) - value.ndim :]], labels, move=move)


def _batch_update(call: batching.BatchedCall) -> batching.Outcome:
    x, value = call.operands
    rank = sum(item is None or isinstance(item, slice) for item in call.attrs["key"])
    return call.run(x.spread(call.size).tensor, value.aligned(rank), key=_batch_key(call))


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
        lower=_fused_update,
        split=_update_split,
        grad=lambda g, y, x, value, key: (
            lambda: apply(UPDATE_SLICE, g, 0, key=key),
            lambda: apply(SLICE, g, key=key),
        ),
        linear=True,
        batch=_batch_update,
        samples=[Sample((5, 7), (4,), key=np.s_[1:-1, ::-2]), Sample((3,), (), key=-1)],
    )
)


def boxes(x: Spec, keys: Sequence[Key]) -> list[Spec]:
    """`x`, and what is left of it after each key in turn."""
    specs = [x]
    with checking():
        for key in keys:
            specs.append(spec_of(sliced_shape(specs[-1], key=key), x.dtype))
    return specs


def _written_index(index: Index, x: Spec, *, keys: Sequence[Key]) -> Index:
    for key, whole in zip(keys[::-1], boxes(x, keys[:-1])[::-1], strict=True):
        index = _sliced_index(index, whole, None, key=key)
    return index


def _write(x: dt.Array, value: dt.Array, *, keys: Sequence[Key]) -> dt.Array:
    part = result = x.copy()
    for key in keys:
        part = part[(*key, ...)]
    part[...] = value
    return result


# `x[keys[0]][keys[1]]... = value` for the native backend, with a value of just that shape.
# Only its passes use the op, so it is not registered.
WRITE = Op(
    name="update_slice",
    operands=("x", "value"),
    attrs={"keys": Attr()},
    infer_shape=first_shape,
    infer_dtype=first_dtype,
    kernel=_write,
    lowering=AsSliceStore(_written_index),
)
