"""Batching of regions. If all examples take the same path, one region serves them all."""

from collections.abc import Callable, Sequence
from functools import wraps

from minigraph.core.batching.blocks import RaggedError, batched_region
from minigraph.core.batching.rules import BatchedCall, BatchRule, Mapped, Outcome
from minigraph.core.graph.ir import Block
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.views import moveaxis

_ROUNDS_DIFFER = "the examples may take different numbers of rounds"


def _unless_sizes_differ(rule: Callable[[BatchedCall], Outcome]) -> BatchRule:
    @wraps(rule)
    def guarded(call: BatchedCall) -> Outcome:
        region = next(value for value in call.attrs.values() if isinstance(value, Block))
        pairs = zip(reversed(region.inputs), reversed(call.operands), strict=False)
        if any(value.symbol is not None and x.is_batched for value, x in pairs):
            return "each example has an index of its own"
        try:
            return rule(call)
        except RaggedError:
            return "its arrays may differ in size between the examples"

    return guarded


def _flags(operands: Sequence[Mapped]) -> list[bool]:
    return [x.is_batched for x in operands]


def _operands(call: BatchedCall, batched: Sequence[bool]) -> list[Tensor]:
    pairs = zip(call.operands, batched, strict=True)
    return [(x.spread(call.size) if is_batched else x).tensor for x, is_batched in pairs]


def _settled(
    call: BatchedCall, region: Block, batched: list[bool], carried: int
) -> tuple[Block, list[bool], list[bool]]:
    """A loop's region, with the inputs and outputs that are batched in any round."""
    while True:
        spread = batched[:carried] + [False] * (len(region.outputs) - carried)
        block, results = batched_region(call, region, batched, spread)
        if results[:carried] == batched[:carried]:
            return block, batched, results
        batched = results[:carried] + batched[carried:]


@_unless_sizes_differ
def of_cond(call: BatchedCall) -> Outcome:
    pred, *batched = _flags(call.operands)
    if pred:
        return "the examples may take different branches"
    results = [False] * len(call.attrs["if_true"].outputs)
    while True:
        if_true, ours = batched_region(call, call.attrs["if_true"], batched, results)
        if_false, results = batched_region(call, call.attrs["if_false"], batched, ours)
        if results == ours:
            operands = (x.tensor for x in call.operands)
            outputs = call.run(*operands, if_true=if_true, if_false=if_false)
            return list(map(Mapped, outputs, results))


@_unless_sizes_differ
def of_loop(call: BatchedCall) -> Outcome:
    body: Block = call.attrs["body"]
    batched = _flags(call.operands)
    while not batched[0]:  # whether to go on is carried too, but the index takes its place
        spread = batched[: len(body.outputs)]
        block, results = batched_region(call, body, batched, spread)
        if results == spread:
            return list(map(Mapped, call.run(*_operands(call, batched), body=block), results[1:]))
        batched = results + batched[len(results) :]
    return _ROUNDS_DIFFER


@_unless_sizes_differ
def of_while_loop(call: BatchedCall) -> Outcome:
    test, body = call.attrs["test"], call.attrs["body"]
    batched, written = _flags(call.operands), len(test.outputs) - 1
    while True:
        new_body, batched, results = _settled(call, body, batched, len(body.outputs))
        new_test, tested, verdicts = _settled(call, test, batched, written)
        if verdicts[-1]:
            return _ROUNDS_DIFFER
        if tested == batched:
            outputs = call.run(*_operands(call, batched), test=new_test, body=new_body)
            return list(map(Mapped, outputs, results))
        batched = tested


@_unless_sizes_differ
def of_scan(call: BatchedCall) -> Outcome:
    """The scanned axis stays first, so the batch axis of `xs` and `ys` is the second meanwhile."""
    carried = len(call.attrs["step"].outputs) - call.attrs["ys"]
    step, batched, results = _settled(call, call.attrs["step"], _flags(call.operands), carried)
    operands = _operands(call, batched)
    for i in range(carried, carried + call.attrs["xs"]):
        operands[i] = moveaxis(operands[i], 0, 1) if batched[i] else operands[i]
    return [
        Mapped(moveaxis(y, 1, 0) if results[i] and i >= carried else y, results[i])
        for i, y in enumerate(call.run(*operands, step=step))
    ]
