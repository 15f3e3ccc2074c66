"""Loops and branches as commands."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.sizes import Dim, same, same_shape, symbol_name
from minigraph.core.tracing.loops import round_count
from minigraph.executor.binding.moves import move, order_of
from minigraph.executor.binding.nests import copied
from minigraph.executor.binding.parallel_loops import can_share, share_out
from minigraph.executor.commands.memory import MemRef, Scope, Slot
from minigraph.executor.commands.tree import Command, For, If, Let, Time, time_of
from minigraph.executor.schedule.independence import has_independent_rounds
from minigraph.executor.schedule.steps import Step
from minigraph.ops.control.structured import varying_axes

if TYPE_CHECKING:
    from minigraph.executor.binding.binder import Binder

_USUAL_ROUNDS = 16  # of a loop without a stop


def _new_sizes(
    values: Sequence[Value], axes: Sequence[Sequence[int]], held: Sequence[MemRef]
) -> Let:
    """Give the symbols on these axes of `values` the sizes of the arrays that they stand for."""
    sizes: dict[Hashable, Dim | MemRef] = {}
    for value, some, memref in zip(values, axes, held, strict=True):
        sizes |= {symbol_name(value.shape[axis]): memref.shape[axis] for axis in some}
    return Let(sizes)


def bind_loop(w: Binder, step: Step) -> None:
    [node], schedule, outer = step.nodes, step.regions["body"], w.scope
    body, varying = schedule.block, [[], *varying_axes(schedule.block)]
    given, count = list(map(w.memref, node.inputs)), len(body.outputs)
    # A scalar from outside is read into a register once.
    fixed = [
        each if each.shape or each.slot.on_stack else copied(w, each) for each in given[count:]
    ]
    stops_early = not (node.inputs[0].constant and body.outputs[0].constant)
    firsts = [
        _first_carry(w, body, i, given, bool(varying[i])) for i in range(not stops_early, count)
    ]
    own, axes = body.inputs[count - len(firsts) : count], varying[count - len(firsts) :]
    w.emit(_new_sizes(own, axes, firsts))
    carry = [
        MemRef.dense(first.slot, w.sized(value.shape), value.dtype) if some else first
        for first, value, some in zip(firsts, own, axes, strict=True)
    ]

    is_independent = w.thread_limit > 1 and has_independent_rounds(node)
    free, first_slot, replaced, repeated = w.arena.free, len(w.arena.slots), w.replaced, w.repeated
    w.arena.free, w.replaced, w.repeated = [] if is_independent else free, set(), True
    start, stop, stride = (w.sized(node.attrs[name]) for name in ("start", "stop", "step"))
    with w.collecting() as commands:
        inputs = [None, *carry[stops_early:], *fixed]
        owned = {each.slot for each in carry}
        results = w.bind_block(schedule, inputs, owned, index=body.inputs[0])
        results = results[count - len(carry) :]
        move(w, results, carry, w.scope.owned)
        w.emit(_new_sizes(own, axes, results))
        w.scope.close()
    is_independent &= w.replaced.isdisjoint(each.slot for each in carry)
    w.scope, w.arena.free, w.replaced, w.repeated = outer, free, replaced | w.replaced, repeated

    each, rounds = time_of(commands), None if stop is None else round_count(start, stop, stride)
    time = Time(_USUAL_ROUNDS * each.usual, math.inf) if rounds is None else w.time(rounds, each)
    goes_on = carry[0] if stops_early else None
    loop = For(body.inputs[0].symbol, start, stop, stride, commands, time, goes_on, is_users=True)
    private = w.arena.slots[first_slot:]
    threads = w.threads_for(rounds, each.usual) if is_independent and rounds is not None else 1
    if w.guess(threads) > 1 and can_share(commands, private):
        share_out(w, loop, threads, private, carry)
        w.notes[step] = "its rounds are shared among threads"
    else:
        w.emit(loop)

    carry, axes = carry[stops_early:], axes[stops_early:]
    w.emit(_new_sizes(node.outputs, axes, carry))
    for value, memref, some in zip(node.outputs, carry, axes, strict=True):
        if some:
            memref = MemRef.dense(memref.slot, w.sized(value.shape), value.dtype)
        outer.define(value, memref)
    w.release(*firsts, *fixed)


def _first_carry(w: Binder, body: Block, i: int, given: Sequence[MemRef], varies: bool) -> MemRef:
    """The operand's own memory, if the loop may write to it, and else a copy."""
    memref = given[i]
    alone = sum(each.slot is memref.slot for each in given) == 1
    in_place = bool(memref.shape) and alone and memref.is_writable and w.scope.is_dying(memref.slot)
    if varies:
        in_place &= memref.slot.is_movable and memref.is_whole and memref.is_in_c_order
    elif not (memref.slot.is_movable and memref.is_whole):
        in_place &= not _is_swapped(body, i)
    if not in_place:
        order = order_of(w, memref) if memref.is_whole and not varies else None
        memref = copied(w, memref, order, movable=varies)
    return memref


def _is_swapped(body: Block, i: int) -> bool:
    """Whether one carried value is passed on as another, as in double buffering."""
    makers = {value: (node, j) for node in body.nodes for j, value in enumerate(node.outputs)}
    value = body.outputs[i]
    while value in makers:
        node, j = makers[value]
        if not (node.op.is_slice_store or node.op.is_index_map or "body" in node.regions):
            return False
        value = node.inputs[j + 1 if node.regions else 0]
    return value is not body.inputs[i]


def bind_branches(w: Binder, step: Step) -> None:
    [node], outer = step.nodes, w.scope
    test, *given = map(w.memref, node.inputs)
    owned = {each.slot for each in given if each.shape and outer.is_dying(each.slot)}
    arms: list[tuple[list[Command], Scope, list[MemRef]]] = []
    for schedule in step.regions.values():
        with w.collecting() as commands:
            results = w.bind_block(schedule, given, owned)
        arms.append((commands, w.scope, results))
        w.scope = outer

    pairs = list(zip(*(results for _, _, results in arms), strict=True))
    targets = _join_targets(w, node, pairs, given, owned)
    axes = [
        [
            axis
            for axis, size in enumerate(w.sized(value.shape))
            if not same(size, first.shape[axis])
        ]
        for value, (first, _) in zip(node.outputs, pairs, strict=True)
    ]
    for commands, scope, results in arms:
        w.scope = scope
        with w.collecting(commands):
            move(w, results, targets, scope.owned)
            w.emit(_new_sizes(node.outputs, axes, results))
    for _, scope, _ in arms:
        scope.close()
    w.scope = outer
    w.emit(If(test, arms[0][0], arms[1][0]))
    for value, target in zip(node.outputs, targets, strict=True):
        outer.define(value, target)


def _join_targets(
    w: Binder,
    node: Node,
    pairs: Sequence[Sequence[MemRef]],
    given: Sequence[MemRef],
    owned: set[Slot],
) -> list[MemRef]:
    """Memory for each result: where both arms leave it, where one has it in place, or new."""
    outside = {each.slot for each in given}
    agreed = [first.is_same(second) and first.slot in outside for first, second in pairs]
    claimed = {first.slot for (first, _), stays in zip(pairs, agreed, strict=True) if stays}
    targets = []
    for value, pair, stays in zip(node.outputs, pairs, agreed, strict=True):
        shape = w.sized(value.shape)
        varies = not same_shape(shape, pair[0].shape)
        usable = (x for x in pair if x.slot in owned - claimed and x.is_writable and not varies)
        if not (target := pair[0] if stays and not varies else next(usable, None)):
            if varies:  # it gets its memory by a swap
                w.scope.adopt(slot := w.arena.growing())
                target = MemRef.dense(slot, shape, value.dtype)
            else:
                target = w.allocate(shape, value.dtype)
        claimed.add(target.slot)
        targets.append(target)
    return targets
