"""A loop whose rounds threads share, as an LLVM function."""

from __future__ import annotations

from collections.abc import Hashable

from minigraph.core.graph.sizes import Dim
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import Slot, aligned
from minigraph.executor.llvm import tasks
from minigraph.executor.llvm.command_writer import CommandWriter
from minigraph.executor.llvm.frame import Module
from minigraph.executor.llvm.function import HEADER

_TASKS_PER_THREAD = 16


class SharedLoop(CommandWriter):
    """A kernel whose tasks are stretches of a loop's rounds. Its parameters are a closure: the
    table, the message, the threads, the start, the stop, and then what it captures."""

    worker = "%worker"

    def __init__(self, module: Module, loop: tree.For) -> None:
        super().__init__(module, "")
        self._loop, self.escape, self.fails = loop, self.f.label(), False
        self.captures: list[Slot | Hashable] = []
        with self.f.at_entry():
            self.table = self.f.pointer("%parameters")
        self._offsets: dict[Slot, Dim] = {}
        end: Dim = 0
        for slot in loop.private:
            self._offsets[slot] = end
            end += 0 if slot.on_stack or slot.bytes_ahead is None else aligned(slot.bytes_ahead)

    def write(self) -> str:
        f, step = self.f, self._loop.step
        threads, start, stop = (f.word("%parameters", 8 * i) for i in range(2, 5))
        distance = f.sub(*(stop, start)[:: 1 if step > 0 else -1])
        rounds = f.integer("sdiv", f.add(distance, abs(step) - 1), abs(step))
        rounds = f.greatest(rounds, 0)
        each = f.add(f.integer("udiv", rounds, f.mul(threads, _TASKS_PER_THREAD)), 1)
        count = f.integer("udiv", f.add(rounds, f.sub(each, 1)), each)
        with tasks.tasks(f, count, self.escape) as self.task:
            first = f.mul(self.task, each)
            last = f.least(f.add(first, each), rounds)
            self.rounds(
                self._loop,
                *(f.add(start, f.mul(n, step)) for n in (first, last)),
            )
        f.do("ret void")
        name = f"@rounds{len(self.module.definitions)}"
        header = HEADER.replace("void @kernel", f"internal void {name}")
        self.module.definitions[name] = f.text(header)
        return name

    def _captured(self, what: Slot | Hashable) -> str:
        self.captures.append(what)
        return self.f.offset("%parameters", 8 * (4 + len(self.captures)))

    def first_size(self, name: Hashable) -> str:
        return self.f.word(self._captured(name), 0)

    def first_pointer(self, slot: Slot) -> str:
        if slot in self._offsets:
            if slot.on_stack:
                return self.on_stack(slot)
            return self.f.offset("%scratch", self.size(self._offsets[slot]))
        outer = self.f.pointer(self._captured(slot))
        if not slot.on_stack or slot in self._loop.written:
            return outer
        self.copy_bytes(own := self.on_stack(slot), outer, slot.size)  # type: ignore[arg-type]
        return own

    def message(self) -> str:
        return self.f.pointer(self.f.offset("%parameters", 8))

    def fail(self, failure: tree.PythonCall) -> None:
        """Leave a message for the caller's thread, unless an earlier round has."""
        f, run, self.fails = self.f, self.run_record(), True
        lock, failed = f.offset(run, tasks.LOCK), f.offset(run, tasks.FAILED)
        wait, held = f.label(), f.label()
        f.continue_at(wait)
        taken = f.test("ne", f.value(f"atomicrmw xchg ptr {lock}, i64 1 seq_cst"), 0)
        f.do(f"br i1 {taken}, label %{wait}, label %{held}")
        f.enter(held)
        earliest = f.value(f"atomicrmw min ptr {failed}, i64 {self.task} seq_cst")
        with f.when(f.test("slt", self.task, earliest)):
            self.write_message(failure)
        f.do(f"store atomic i64 0, ptr {lock} seq_cst, align 8")
