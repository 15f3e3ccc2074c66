"""One iteration of a loop as nests, which leave the new carry where the old one was."""

from collections.abc import Sequence
from typing import NamedTuple

from minigraph.core.ir import Block, Node, Value, replaced
from minigraph.core.registry import Op
from minigraph.core.source import user_location
from minigraph.executor.loops.fusion import Unfused, fuse
from minigraph.executor.loops.nest import Load, Nest
from minigraph.executor.loops.scalars import unrolled

# Gives a result memory of its own. It exists only here, between the passes and fusion.
_COPY = Op(
    name="the loop",
    kind="elementwise",
    infer_shape=lambda x: x.shape,
    infer_dtype=lambda x: x.dtype,
    kernel=lambda x: x.copy(),
    formula=lambda x: x,
)


class Iteration(NamedTuple):
    nests: list[Nest]
    # The values that are stored in the memory of a part of the carry, and the position of that.
    carry: dict[Value, int]
    others: list[Value]  # the results after the carry, each a value of its own


def followed_by(body: Block, test: Block) -> Block | str:
    """`body`, with one more result: what `test` says of the new carry."""
    *states, truth = test.outputs
    if states != list(test.inputs[: len(states)]):
        return "its test writes to a state"
    given = (*body.outputs, *body.inputs[len(body.outputs) :])
    names = dict(zip(test.inputs, given, strict=True))
    nodes = (*body.nodes, *(node.reading(names) for node in test.nodes))
    return Block(body.inputs, nodes, (*body.outputs, *replaced([truth], names)))


def iteration_of(block: Block, carried: int) -> Iteration | str:
    """The first `carried` results replace the first inputs. A string says why it cannot be had."""
    changed = [i for i in range(carried) if block.outputs[i] is not block.inputs[i]]
    results = [*(block.outputs[i] for i in changed), *block.outputs[carried:]]
    unclaimed = {value for node in block.nodes if not node.op.index_map for value in node.outputs}
    nodes = list(block.nodes)
    for i, value in enumerate(results):
        if value in unclaimed:
            unclaimed.remove(value)
        else:
            nodes.append(_copy(value))
            [results[i]] = nodes[-1].outputs
    if isinstance(nests := _nests(nodes, results), str):
        return nests

    carry, copies = {}, []
    for i, new in zip(changed, results, strict=False):
        if not _may_overwrite(block.inputs[i], new, nests):
            copies.append(_copy(new))
            [new] = copies[-1].outputs
        carry[new] = i
    last = _nests(copies, [node.outputs[0] for node in copies])
    assert not isinstance(last, str)
    return Iteration(nests + last, carry, results[len(changed) :])


def _copy(value: Value) -> Node:
    return Node(_COPY, (value,), {}, (Value(value.spec),), user_location())


def _nests(nodes: Sequence[Node], results: Sequence[Value]) -> list[Nest] | str:
    nests = []
    for part in fuse(Block((), tuple(nodes), tuple(results))):
        if isinstance(part, Unfused):
            return f"{part.node.op} is not fused"
        nests += [group.nest() for group in part]
    return unrolled(nests, results)


def _may_overwrite(old: Value, new: Value, nests: Sequence[Nest]) -> bool:
    """Whether each element of `old` has been read for the last time when `new`'s is stored."""
    for position, nest in enumerate(nests):
        if stores := [store for store in nest.stores if store.value is new]:
            if any(load.value is old for later in nests[position + 1 :] for load in later.loads):
                return False
            # A nest does all its loads for an element before its stores.
            reads = {load for load in nest.loads if load.value is old}
            in_step = reads == {Load(old, stores[0].at)} and not nest.reduction
            return not reads or not nest.extents or in_step
    return True
