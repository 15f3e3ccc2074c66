"""Batching rules: one op on all the examples of a batch, which lie along a first axis.

Most ops get theirs from their kind, or from how they split over chunks. A record's `batch` field is
for the others. A rule that cannot serve a call returns a sentence on why, and the op then runs in a
loop over the batch.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from minigraph.core.graph import splits
from minigraph.core.graph.registry import Op, get_op
from minigraph.core.graph.sizes import Dim, Shape
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.tensor import Tensor


class Mapped(NamedTuple):
    """A value for each example: all of them along a first axis, or one that they share."""

    tensor: Tensor
    is_batched: bool

    @property
    def shape(self) -> Shape:
        """That of one example."""
        return self.tensor.shape[self.is_batched :]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def aligned(self, rank: int) -> Tensor:
        """Ready to broadcast against a batch of examples of this rank."""
        if not self.is_batched or self.ndim >= rank:
            return self.tensor
        key = (slice(None), *[None] * (rank - self.ndim))
        return apply(get_op("slice"), self.tensor, key=key)

    def spread(self, size: Dim) -> "Mapped":
        """With a batch axis, whether or not it had one."""
        if self.is_batched:
            return self
        return Mapped(apply(get_op("broadcast_to"), self.tensor, shape=(size, *self.shape)), True)


class BatchedCall(NamedTuple):
    """A call of an op in which some operand is batched. The attributes are those of one example."""

    op: Op
    operands: Sequence[Mapped]
    attrs: Mapping[str, Any]
    size: Dim
    regions: dict[Hashable, Any]  # those that are batched already: see `batched_region`

    def run(self, *operands: Tensor, **changes: Any) -> list[Tensor]:
        return dispatch(self.op, operands, {**self.attrs, **changes})

    def batches_only(self, position: int) -> bool:
        return not any(x.is_batched for i, x in enumerate(self.operands) if i != position)


# A plain tensor among the results is batched.
Outcome: TypeAlias = Sequence[Tensor | Mapped] | str
BatchRule: TypeAlias = Callable[[BatchedCall], Outcome]


def broadcasting(call: BatchedCall) -> Outcome:
    """For an op whose operands broadcast against each other, or to its `shape`."""
    shape = call.attrs.get("shape")
    rank = max(x.ndim for x in call.operands) if shape is None else len(shape)
    changes = {} if shape is None else {"shape": (call.size, *shape)}
    return call.run(*(x.aligned(rank) for x in call.operands), **changes)


def _shifted_axes(call: BatchedCall) -> dict[str, Any]:
    """The attributes that name axes, as they are behind a batch axis."""
    return {
        name: tuple(each + 1 for each in axis) if isinstance(axis, tuple) else axis + 1
        for name, axis in call.attrs.items()
        if name.startswith("axis")
    }


def along_axis(call: BatchedCall) -> Outcome:
    """For an op that treats all axes alike but those that it names, in each operand."""
    rank = max(x.ndim for x in call.operands)
    if not rank and isinstance(call.attrs.get("axis"), int):
        return "its operand is 0-d"
    operands = (x.spread(call.size).aligned(rank) for x in call.operands)
    return call.run(*operands, **_shifted_axes(call))


def along_axis_of_first(call: BatchedCall) -> Outcome:
    """As `along_axis`, where the other operands say what to do along it."""
    if not call.batches_only(0):
        return "it has a rule only for a batch of its first operand"
    return call.run(*(x.tensor for x in call.operands), **_shifted_axes(call))


def matrices(call: BatchedCall) -> Outcome:
    """For an op that takes stacks of matrices."""
    rank = max(x.ndim for x in call.operands)
    return call.run(*(x.spread(call.size).aligned(rank) for x in call.operands))


def looking_up(position: int) -> BatchRule:
    """For an op that is elementwise in one operand, and needs all of the others."""

    def rule(call: BatchedCall) -> Outcome:
        if not call.batches_only(position):
            return "each example has a table of its own"
        return call.run(*(x.tensor for x in call.operands))

    return rule


def rule_of(op: Op) -> BatchRule:
    if op.batch:
        return op.batch
    if op.kind == "elementwise" or op.split is splits.broadcasting:
        return broadcasting
    if op.kind in ("reduction", "view") or op.split in (splits.whole_axis, splits.reducing):
        return along_axis
    if op.split is splits.whole_axis_of_first:
        return along_axis_of_first
    if op.split is splits.matrices:
        return matrices
    return lambda call: "it has no batching rule"
