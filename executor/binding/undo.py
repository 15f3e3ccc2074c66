"""Keeping a failed call's arguments as they were, though the program writes them in place.

Before a write, Python is called to save what it overwrites. Once that has cost as much as a copy
of the whole argument would, it saves the whole, and a flag turns the calls off. A loop that does
that much work anyway has the whole saved ahead. The program's last stretch needs none of this, if
it is short and cannot fail.
"""

from collections.abc import Mapping
from functools import partial

from minigraph.core.graph import dtypes as dt
from minigraph.executor.binding import python_calls
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import MemRef, Slot

_LONGEST_COMMIT = 800_000_000  # nanoseconds, at the very worst
_NANOSECONDS_PER_BYTE = 0.03  # of a loop's work, from which a copy of the argument is a small part
_SMALLEST_IN_PARTS = 1 << 16  # bytes


def add_undo(w: Writer, arguments: Mapping[Slot, MemRef]) -> None:
    commands, last, worst = w.commands, len(w.commands), 0.0
    while last and not _may_fail(command := commands[last - 1]):
        worst += 0 if _is_copy(command) else tree.time_of([command]).worst
        if worst > _LONGEST_COMMIT:
            break
        last -= 1
    with w.collecting() as flags:
        unsaved = {slot: w.allocate((), dt.bool_) for slot in _written(commands[:last])}
        for flag in unsaved.values():
            w.emit(tree.Assign(flag, 1))
    with_saves = _SaveInserter(w, arguments, unsaved).add(commands[:last], set())
    w.commands = [
        *flags,
        *with_saves,
        *[tree.Commit()] * bool(_written(commands[last:])),
        *commands[last:],
    ]


def _is_copy(command: tree.Command) -> bool:
    """A plain copy, of whatever size, takes as long as the caller's own would."""
    if not isinstance(command, tree.Launch | tree.InlineNest):
        return False
    return len(command.pointers) == 2 and command.time.worst <= 20 * command.time.usual


def _may_fail(command: tree.Command) -> bool:
    return any(
        isinstance(each, tree.PythonCall | tree.Check)
        or (isinstance(each, tree.Locate) and each.failure is not None)
        or (isinstance(each, tree.Reserve) and each.memref.slot.bytes_ahead is None)
        for each in tree.walk([command])
    )


def _written(commands: list[tree.Command]) -> dict[Slot, None]:
    return {
        each.part.slot: None for each in tree.walk(commands) if isinstance(each, tree.Overwrite)
    }


class _SaveInserter:
    def __init__(
        self, w: Writer, arguments: Mapping[Slot, MemRef], unsaved: Mapping[Slot, MemRef]
    ) -> None:
        self._guess, self._arguments, self._unsaved = w.guess, arguments, unsaved

    def add(self, commands: list[tree.Command], saved: set[Slot]) -> list[tree.Command]:
        """`saved` are the arguments that are sure to be saved whole by now."""
        with_saves: list[tree.Command] = []
        for command in commands:
            for slot in (slot for slot in _written([command]) if slot not in saved):
                if self._is_worth_a_copy(command, self._guess(self._arguments[slot].nbytes)):
                    with_saves.append(self._saving(slot, []))
                    saved.add(slot)
                elif isinstance(command, tree.Overwrite):
                    part = command.part
                    part = part if part.shape else part._replace(shape=(1,), strides=(0,))
                    with_saves.append(self._saving(slot, [part]))
            if not saved.issuperset(_written([command])):
                for body in command.bodies():
                    body[:] = self.add(body, set(saved))
            with_saves.append(command)
        return with_saves

    def _is_worth_a_copy(self, command: tree.Command, size: int) -> bool:
        if isinstance(command, tree.For) and command.scratch:
            return True  # helpers cannot call Python
        if isinstance(command, tree.For) and not command.goes_on:
            return size < _SMALLEST_IN_PARTS or command.time.usual > size * _NANOSECONDS_PER_BYTE
        is_most = (
            isinstance(command, tree.Overwrite) and 2 * self._guess(command.part.nbytes) >= size
        )
        return size < _SMALLEST_IN_PARTS or is_most

    def _saving(self, slot: Slot, parts: list[MemRef]) -> tree.Command:
        assert isinstance(slot.given, int)
        flag = self._unsaved[slot]
        save = tree.PythonCall(partial(python_calls.save, slot.given), (), parts, [flag])
        return tree.If(flag, [save], is_seldom=True)
