"""Batching of `gather` and `scatter`. Where indices are batched, one more picks the example."""

from typing import Any

from minigraph.core.batching.rules import BatchedCall, Mapped, Outcome, along_axis_of_first
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.creation import arange
from minigraph.ops.views import moveaxis


def _own_examples(call: BatchedCall, indices: list[Mapped]) -> tuple[list[Tensor], dict[str, Any]]:
    """The indices and attributes for an `x` that has its batch axis just before those indexed."""
    rank, masks = max(index.ndim for index in indices), call.attrs["mask_sizes"]
    examples = Mapped(arange(call.size), True)
    aligned = [index.aligned(rank) for index in (examples, *indices)]
    return aligned, {"mask_sizes": (None, *masks) if masks else ()}


def batch_gather(call: BatchedCall) -> Outcome:
    (x, *indices), axis = call.operands, call.attrs["axis"]
    if call.batches_only(0):
        return along_axis_of_first(call)
    if x.is_batched:
        aligned, changes = _own_examples(call, indices)
        [result] = call.run(moveaxis(x.tensor, 0, axis), *aligned, **changes)
    else:
        rank = max(index.ndim for index in indices)
        [result] = call.run(x.tensor, *(index.aligned(rank) for index in indices))
    return [moveaxis(result, axis, 0)]


def batch_scatter(call: BatchedCall) -> Outcome:
    (x, value, *indices), axis = call.operands, call.attrs["axis"]
    target = x.spread(call.size).tensor
    rank = x.ndim - len(indices) + max(index.ndim for index in indices)
    if not any(index.is_batched for index in indices):
        shared = (index.tensor for index in indices)
        return call.run(target, value.aligned(rank), *shared, axis=axis + 1)
    aligned, changes = _own_examples(call, indices)
    values = moveaxis(value.spread(call.size).aligned(rank), 0, axis)
    [result] = call.run(moveaxis(target, 0, axis), values, *aligned, **changes)
    return [moveaxis(result, axis, 0)]
