"""Binds a whole schedule: its arguments, its steps, and how its results are returned."""

from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import NamedTuple

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.sizes import sum_of, symbols_in
from minigraph.executor.binding import python_calls
from minigraph.executor.binding.binder import Binder, result_values
from minigraph.executor.binding.inputs import Signature
from minigraph.executor.binding.moves import move
from minigraph.executor.binding.nests import copied
from minigraph.executor.binding.undo import add_undo
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.commands.tree import Command, Let, PythonCall, Tally
from minigraph.executor.schedule.scheduler import Schedule
from minigraph.executor.schedule.steps import Step


class Bound(NamedTuple):
    commands: list[Command]
    slots: list[Slot]
    # For each output: the argument that it is written into, or where it lies if that is allocated
    # ahead. None if a call to Python delivers it.
    results: list[MemRef | int | None]
    arguments: int  # how many arrays it is given; if it has symbols, the last holds their sizes
    symbols: list[Hashable]
    notes: dict[Step, str]


def bind_program(
    schedule: Schedule,
    signature: Signature,
    threads: int,
    checked: Collection[Condition],
    written: Mapping[int, int],
    measured: Mapping[Step, int] | None = None,
) -> Bound:
    """`written` has, for some outputs, the position of the input that each is written into."""
    block = schedule.block
    w = Binder(signature.exact(), signature.guesses(), threads, checked=checked, measured=measured)
    returned = tuple(value for i, value in enumerate(block.outputs) if i not in written)
    w.results = result_values(block._replace(outputs=returned))
    inputs, names = signature.memrefs(block.inputs), signature.names()
    sizes, w.arena.given_sizes = Slot(None, given=len(inputs)), frozenset(names)
    w.emit(Let({name: MemRef(sizes, 8 * i, (), (), dt.int64) for i, name in enumerate(names)}))
    targets = {i: memref for i, position in written.items() if (memref := inputs[position])}
    outputs = w.bind_block(schedule, inputs, [target.slot for target in targets.values()])

    makers = {value: node for node in block.nodes for value in node.outputs}
    claimed: set[Slot] = set()
    for i in (i for i in range(len(outputs)) if i not in written):
        w.scope.node = makers.get(block.outputs[i])
        if not _can_be_result(outputs[i]) or outputs[i].slot in claimed:
            outputs[i] = copied(w, outputs[i], is_result=True)
        outputs[i].slot.is_exact = True
        claimed.add(outputs[i].slot)
    results = [
        written[i] if i in written else _ahead_or_delivered(w, i, x) for i, x in enumerate(outputs)
    ]
    if measured is not None:
        w.emit(Tally(0, sum_of(w.allocated)))
        w.emit(Tally(1, sum_of(w.arena.held.values()), is_peak=True))
    move(w, [outputs[i] for i in targets], list(targets.values()), ())
    if targets:
        add_undo(w, {target.slot: target for target in targets.values()})
    return Bound(w.commands, w.arena.slots, results, len(inputs) + bool(names), names, w.notes)


def _can_be_result(memref: MemRef) -> bool:
    """Whether its memory is the program's own, and holds nothing more."""
    return memref.slot.is_movable and memref.is_whole and memref.fills_slot


def _ahead_or_delivered(w: Binder, position: int, memref: MemRef) -> MemRef | None:
    if (
        memref.slot.size is not None
        and len(memref.slot.peers) == 1
        and symbols_in([*memref.shape, *memref.strides]) <= w.arena.given_sizes
    ):
        return memref
    w.emit(PythonCall(partial(python_calls.deliver, position), (), [memref]))
    return None
