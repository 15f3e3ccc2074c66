"""The gradient of a loop of any kind, in time and memory that are linear in its work.

The loop runs again and saves what `saving.py` has planned. A second loop then takes the same
iterations in reverse, with the cotangents as its carry, which it updates in place.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import in_mode, is_tracing
from minigraph.core.gradients.pullbacks import call_block
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.graph.sizes import Dim, minimum
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.ops.control.calling_convention import tensors_of, value_of
from minigraph.ops.control.cotangents import Cotangents
from minigraph.ops.control.rebuilding import Rebuilder, sizes_of
from minigraph.ops.control.saving import BlockPlan, Planner, elements, trip_count
from minigraph.ops.control.structured import Tensors, record_loop, the_builder, varying_axes
from minigraph.ops.control.sweeps import BackwardSweep, run_and_save
from minigraph.ops.indexing.writes import join_writes

MOST_SAVED_BYTES = 256 << 20  # beyond this, a loop is checkpointed if that halves its memory


def loop_gradient(
    given: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    *operands: Tensor,
    needed: Sequence[bool],
    checkpoints: bool = True,
    **attrs: Any,
) -> list[Tensor | None]:
    """The rule of `loop`, `scan` and `while_loop`."""
    if not is_tracing():
        return _traced_and_run(given, operands, needed, attrs)
    chosen = [i for i, need in enumerate(needed) if need]
    seeded = [i for i, cotangent in enumerate(given) if cotangent is not None]
    block, inputs = _normal_form(Rebuilder(), operands, chosen, attrs)
    plan = (planner := Planner()).block(block, range(len(chosen)), seeded)
    if checkpoints and (length := _segment_length(plan)):
        block, inputs = _normal_form(_Segmenter(length), operands, chosen, attrs)
        block = _with_opaque_segments(block)
        plan = (planner := Planner()).block(block, range(len(chosen)), seeded)

    stacks = run_and_save(plan, inputs)
    sweep = BackwardSweep(planner, stacks, plan, sizes_of(block.inputs, inputs))
    sweep.primals.update(zip(block.inputs, inputs, strict=True))
    cotangents: Cotangents = sweep.run({i: g for i in seeded if (g := given[i]) is not None})
    found = dict(zip(chosen, map(cotangents.take, block.inputs), strict=False))
    return [found.get(i) for i in range(len(operands))]


def _normal_form(
    rebuilder: Rebuilder,
    operands: Sequence[Tensor],
    chosen: Sequence[int],
    attrs: Mapping[str, Any],
) -> tuple[Block, list[Tensor]]:
    """The loop as a block of `loop`s, `cond`s and `WRITE`s, and its inputs: first the `chosen`."""
    outer = the_builder()
    held = [traced(Cell(outer, value_of(outer, x), read_only="it is an operand")) for x in operands]
    with in_mode(gradients=True), RegionBuilder(outer, of_statement=True).recording() as region:
        for i in chosen:
            [held[i]] = tensors_of(
                region, [region.parameter(spec_of(held[i].shape, held[i].dtype))]
            )
        results = tuple(value_of(region, y) for y in rebuilder.regions(attrs, held))
    block = Block((*region.parameters, *region.captured.values()), tuple(region.nodes), results)
    return _with_joined_writes(block), [
        *(operands[i] for i in chosen),
        *tensors_of(outer, region.captured),
    ]


def _with_joined_writes(block: Block) -> Block:
    nodes = (
        node._replace(attrs={**node.attrs, **{k: _with_joined_writes(v) for k, v in inner.items()}})
        if (inner := node.regions)
        else node
        for node in block.nodes
    )
    return remove_dead_code(join_writes(block.rewritten(nodes, {})))


def _segment_length(plan: BlockPlan) -> int | None:
    """The iterations between two checkpoints, if checkpoints are needed and would help."""
    for position, region in plan.regions.items():
        loop = plan.block.nodes[position]
        itemsize = max((dtype.itemsize for dtype in region.dtypes()), default=0)
        if "body" not in region.arms or region.cost * itemsize <= MOST_SAVED_BYTES:
            continue
        trips, carry = trip_count(loop), sum(map(elements, loop.outputs))
        if isinstance(trips, int) and not any(varying_axes(loop.attrs["body"])):
            # The checkpoints then take as much memory as one segment saves.
            length = math.ceil(trips * math.sqrt(carry / region.cost))
            return length if 4 * length <= trips else None
    return None


class _Segmenter(Rebuilder):
    """Makes two loops of the outermost one: over segments, and within each."""

    def __init__(self, length: int) -> None:
        self._length = length

    def repeat(self, start: Dim, stop: Any, step: int, carry: Tensors, *rest: Any) -> Tensors:
        length, self._length = self._length, 0
        if not length:
            return record_loop(start, stop, step, carry, *rest)
        trips = len(range(start, stop, step))

        def segment(number: Dim, carry: Tensors) -> Tensors:
            def iteration(i: Dim, carry: Tensors) -> Tensors:
                return rest[0](start + (number * length + i) * step, carry)

            return record_loop(0, minimum(trips - number * length, length), 1, carry, iteration)

        return record_loop(0, -(-trips // length), 1, carry, segment)


def _with_opaque_segments(block: Block) -> Block:
    """A segment becomes an op with a rule, so only its operands are saved, and it runs again."""

    def opaque(node: Node) -> Node:
        rule = partial(loop_gradient, checkpoints=False)
        return node._replace(op=replace(node.op, name="segment", grad=rule))

    def outermost(node: Node) -> Node:
        body: Block = node.attrs["body"]
        nodes = (opaque(each) if each.regions else each for each in body.nodes)
        return node._replace(attrs={**node.attrs, "body": body.rewritten(nodes, {})})

    return block.rewritten((outermost(n) if n.regions else n for n in block.nodes), {})


def _traced_and_run(
    given: Sequence[Tensor | None],
    operands: Sequence[Tensor],
    needed: Sequence[bool],
    attrs: Mapping[str, Any],
) -> list[Tensor | None]:
    """On the eager tape, where a run of a graph is differentiated node by node."""
    arguments = [*operands, *(g for g in given if g is not None)]
    inputs = [Value(spec_of(x.shape, x.dtype)) for x in arguments]
    with in_mode(gradients=True, location=user_location()), Builder().recording() as builder:
        tensors = iter(tensors_of(builder, inputs))
        held = [next(tensors) for _ in operands]
        seeds = [None if g is None else next(tensors) for g in given]
        found = loop_gradient(seeds, (), *held, needed=needed, **attrs)
        results = tuple(value_of(builder, g) for g in found if g is not None)
    computed = iter(call_block(Block(tuple(inputs), tuple(builder.nodes), results), arguments))
    return [None if g is None else next(computed) for g in found]
