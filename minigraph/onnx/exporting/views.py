"""Reshapes, broadcasts, slices and joins, and writes to slices."""

from collections.abc import Sequence

import minigraph as mg
from minigraph.core.graph.sizes import Dim, Shape, Size, same, same_shape
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.indexing import put
from minigraph.onnx.exporting.rules import exports, raw, take, vector, with_size
from minigraph.ops.indexing.slicing import Key, span_of

_FAR = 2**62  # beyond every axis, with room for a runtime's arithmetic


@exports("reshape", via=None)
def _reshape(x: Tensor, *, shape: Shape) -> Tensor:
    if same_shape(x.shape, shape):
        return x
    return raw("Reshape", x, vector(shape), shape=shape, allowzero=1)


@exports("permute_dims", via=None, shaped=True)
def _permute_dims(x: Tensor, *, axes: tuple[int, ...], out: Shape) -> Tensor:
    return x if list(axes) == sorted(axes) else raw("Transpose", x, shape=out, perm=axes)


@exports("broadcast_to", "full")
def _broadcast_to(x: Tensor, *, shape: Shape) -> Tensor:
    return x if same_shape(x.shape, shape) else raw("Expand", x, vector(shape), shape=shape)


@exports("concat", via=None, shaped=True)
def _concat(*arrays: Tensor, axis: int, out: Shape) -> Tensor:
    pieces = [x for x in arrays if not same(x.shape[axis], 0)] or arrays
    return raw("Concat", *pieces, shape=out, axis=axis)


def _cut(x: Tensor, axis: int, length: Dim, *bounds: Dim) -> Tensor:
    """`bounds` are the start, the stop and the step."""
    start, stop, step = (n if isinstance(n, Size) else max(min(n, _FAR), -_FAR) for n in bounds)
    operands = (vector([each]) for each in (start, stop, axis, step))
    return raw("Slice", x, *operands, shape=with_size(x.shape, axis, length))


def _sliced(x: Tensor, axis: int, item: slice) -> Tensor:
    start, stop, step = item.start, item.stop, item.step or 1
    length = span_of(item, x.shape[axis]).length
    if step < 0:
        # Going backwards, ONNX clamps the start in another way than Python does.
        x = _cut(x, axis, x.shape[axis], -1, -_FAR, -1)
        start, stop = (None if n is None else -1 - n for n in (start, stop))
    if start is None and stop is None and abs(step) == 1:
        return x
    start, stop = 0 if start is None else start, _FAR if stop is None else stop
    return _cut(x, axis, length, start, stop, abs(step))


@exports("slice", via=None, shaped=True)
def _slice(x: Tensor, *, key: Key, out: Shape) -> Tensor:
    for axis, item in reversed([*enumerate(item for item in key if item is not None)]):
        x = _sliced(x, axis, item) if isinstance(item, slice) else take(x, item, axis)
    return mg.reshape(x, out) if x.ndim < len(out) else x


def _placed(x: Tensor, value: Tensor, items: Sequence[slice], axis: int) -> Tensor:
    """`x`, with `value` in the place that `items` cut from the axes from `axis` on."""
    if axis == x.ndim:
        return value
    item, size, lead = items[axis], x.shape[axis], [slice(None)] * axis
    start, step, length = span_of(item, size)
    inner = _placed(_sliced(x, axis, item), value, items, axis + 1)
    if step != 1:
        return put(x, mg.arange(length) * step + start, inner, axis)
    if same(length, size):
        return inner
    pieces = x[(*lead, slice(start))], inner, x[(*lead, slice(start + length, None))]
    return _concat(*pieces, axis=axis, out=x.shape)


@exports("update_slice", via=None)
def _update_slice(x: Tensor, value: Tensor, *, key: Key) -> Tensor:
    items = []
    for item, size in zip((item for item in key if item is not None), x.shape, strict=True):
        if not isinstance(item, slice):
            start = span_of(slice(item, None), size).start
            item = slice(start, start + 1)
        items.append(item)
    value = mg.reshape(mg.broadcast_to(value, x[key].shape), x[tuple(items)].shape)
    return _placed(x, value, items, 0)
