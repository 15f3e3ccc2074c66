"""Forward mode through regions: one node, in which each varying value is followed by its tangent.

A carry's tangent is then a part of the carry, and that of a scanned array is scanned.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from minigraph.core.gradients.forward import Tangents, push_forward_block
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import same, symbol
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.blocks import relabelled, traced_block, unused_prefix
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.control.activity import connected
from minigraph.ops.creation import zeros_like

T = TypeVar("T")
Pushed = tuple[list[Tensor], list[Tensor | None]]


def _interleaved(values: Sequence[T], tangents: Mapping[int, T]) -> list[T]:
    merged = []
    for position, value in enumerate(values):
        merged += [value, tangents[position]] if position in tangents else [value]
    return merged


def _with_tangents(values: Sequence[Tensor], given: Tangents, chosen: Collection[int]) -> Any:
    tangents = {i: zeros_like(values[i]) if given[i] is None else given[i] for i in chosen}
    return _interleaved(values, tangents)


def _separated(merged: Sequence[Tensor], chosen: Collection[int]) -> Pushed:
    values: list[Tensor] = []
    tangents: list[Tensor | None] = []
    for value in (items := iter(merged)):
        tangents.append(relabelled(next(items), value.shape) if len(values) in chosen else None)
        values.append(value)
    return values, tangents


def _doubled(
    region: Block, inputs: Collection[int], outputs: Collection[int], carried: int = 0
) -> Block:
    """The region with a tangent after each of these inputs and outputs."""
    prefix, added = unused_prefix(region.inputs), {}
    for i in inputs:
        # A size of the carry that changes between rounds must be a symbol of its own.
        value = region.inputs[i]
        after = region.outputs[i].shape if i < carried else value.shape
        shape = tuple(
            size if same(size, after[axis]) else symbol(f"{prefix}{i}.{axis}")
            for axis, size in enumerate(value.shape)
        )
        added[i] = Value(spec_of(shape, value.dtype))

    def run(tensors: list[Tensor]) -> Any:
        wanted = [i in outputs for i in range(len(region.outputs))]
        results, tangents = push_forward_block(region, *_separated(tensors, inputs), wanted)
        return _with_tangents(results, tangents, outputs)

    return traced_block(_interleaved([value.twin() for value in region.inputs], added), run)


def _varying(
    region: Block, given: Tangents, wanted: Sequence[bool], carried: int = 0
) -> tuple[set[int], set[int]]:
    """The inputs and outputs that lie between a tangent and a wanted result."""
    needed = [tangent is not None for tangent in given]
    inputs, outputs = connected(region, needed, wanted, carried)
    return set(inputs), set(outputs)


def of_cond(
    op: Op, operands: Sequence[Tensor], given: Tangents, wanted: Sequence[bool], **branches: Block
) -> Pushed:
    (ours, our_results), (theirs, their_results) = (
        _varying(branch, given[1:], wanted) for branch in branches.values()
    )
    inputs, outputs = ours | theirs, our_results | their_results
    doubled = {name: _doubled(branch, inputs, outputs) for name, branch in branches.items()}
    merged = _with_tangents(operands[1:], given[1:], inputs)
    return _separated(dispatch(op, [operands[0], *merged], doubled), outputs)


def of_loop(
    op: Op, operands: Sequence[Tensor], given: Tangents, wanted: Sequence[bool], **attrs: Any
) -> Pushed:
    """The body's first input and output, the index and whether to go on, have no tangent."""
    body: Block = attrs["body"]
    inputs, outputs = _varying(body, given, [False, *wanted], len(body.outputs))
    attrs["body"] = _doubled(body, inputs, outputs, len(body.outputs))
    results = dispatch(op, _with_tangents(operands, given, inputs), attrs)
    return _separated(results, {i - 1 for i in outputs})


def of_scan(
    op: Op, operands: Sequence[Tensor], given: Tangents, wanted: Sequence[bool], **attrs: Any
) -> Pushed:
    step: Block = attrs["step"]
    carried = len(step.outputs) - attrs["ys"]
    inputs, outputs = _varying(step, given, wanted, carried)
    attrs["step"] = _doubled(step, inputs, outputs)
    attrs["xs"] += len(inputs.intersection(range(carried, carried + attrs["xs"])))
    attrs["ys"] += sum(i >= carried for i in outputs)
    return _separated(dispatch(op, _with_tangents(operands, given, inputs), attrs), outputs)


def of_while_loop(
    op: Op,
    operands: Sequence[Tensor],
    given: Tangents,
    wanted: Sequence[bool],
    *,
    test: Block,
    body: Block,
) -> Pushed:
    carried, written = len(body.outputs), len(test.outputs) - 1
    inexact = {i for i, x in enumerate(operands) if dt.within(x.dtype, dt.INEXACT)}
    if inexact.isdisjoint(range(written)):
        inputs, outputs = _varying(body, given, wanted, carried)
    else:  # tangents may pass through what the test writes, too
        inputs, outputs = inexact, inexact.intersection(range(carried))
    regions = {
        "test": _doubled(test, inputs, outputs.intersection(range(written))),
        "body": _doubled(body, inputs, outputs),
    }
    return _separated(dispatch(op, _with_tangents(operands, given, inputs), regions), outputs)
