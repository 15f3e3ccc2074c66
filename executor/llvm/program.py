"""A tree of commands as LLVM text, whose entry runs on the caller's thread and may call Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from minigraph.core.graph.sizes import Dim, bounds, same
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.commands.tree import COMMITTED
from minigraph.executor.llvm import python_api, tasks, thread_pool
from minigraph.executor.llvm.command_writer import CommandWriter, is_brief
from minigraph.executor.llvm.frame import Module
from minigraph.executor.llvm.function import BRANCH_WEIGHTS
from minigraph.executor.llvm.inline import LOOP_METADATA
from minigraph.executor.llvm.shared_loop import SharedLoop

_ENTRY = "define void @kernel(ptr noalias %table, ptr %arrays, ptr %python) nounwind"

# For each slot that is allocated ahead: its array among those given, and its offset in that.
Places = Mapping[Slot, tuple[int, int]]


def program_text(
    module: Module, commands: Sequence[tree.Command], places: Places, message: int, counters: int
) -> str:
    """`message` is the array for calls to Python, and `counters` that of a profile."""
    entry = _Entry(module, places, message, counters).write(commands)
    parts = [entry, *module.definitions.values(), *module.declarations, *python_api.DECLARATIONS]
    return "\n".join([*parts, BRANCH_WEIGHTS, "!2 = !{}", LOOP_METADATA])


class _Entry(CommandWriter):
    def __init__(self, module: Module, places: Places, message: int, counters: int) -> None:
        super().__init__(module, "%table")
        self._places, self._message, self._counters = places, message, counters
        self.worker, self._run = self.f.buffer(tasks.WORKER_BYTES), self.f.buffer(tasks.RUN_BYTES)
        self.escape = self.f.label()

    def write(self, commands: Sequence[tree.Command]) -> str:
        f = self.f
        python_api.release_lock(f, self._run)
        self.all(commands)
        f.continue_at(self.escape)
        python_api.take_lock(f, self._run)
        f.do("ret void")
        return f.text(_ENTRY)

    def run_record(self) -> str:
        return self._run

    def needs_polls(self) -> None:
        if "poll" not in self.module.definitions:
            self.module.definitions["poll"] = python_api.poll_text()
            with self.f.at_entry():
                self.f.set_word(self._run, tasks.FAILED, tasks.NONE_FAILED)
                self.f.set_word(self._run, tasks.LOCK, 0)
                self.f.set_word(self._run, tasks.NEXT_POLL, 0)
                self.f.set_pointer(self.worker, tasks.RUN, self._run)
                self.f.set_pointer(self.worker, tasks.POLL, "@poll")

    def first_pointer(self, slot: Slot) -> str:
        if slot.on_stack:
            return self.on_stack(slot)
        if isinstance(slot.given, np.ndarray):
            self.module.arrays.append(slot.given)
            return self.from_table("ptr", slot.given.ctypes.data)
        if slot.given is not None:
            return python_api.array_data(self.f, "%arrays", slot.given)
        if slot not in self._places:
            return "null"
        position, offset = self._places[slot]
        data = python_api.array_data(self.f, "%arrays", position)
        if offset < 0:
            return data
        return self.f.offset(self.f.aligned(data, 64), self.from_table("i64", offset))

    def message(self) -> str:
        return python_api.array_data(self.f, "%arrays", self._message)

    def _call_back(self) -> str:
        self.module.definitions["callback"] = python_api.callback_text()
        return self.f.value(f"call i1 @callback(ptr {self._run}, ptr %python)")

    def fail(self, failure: tree.PythonCall) -> None:
        self.write_message(failure)
        self._call_back()

    def special(self, command: tree.Command) -> None:
        f = self.f
        match command:
            case tree.PythonCall():
                self._call_python(command)
            case tree.Reserve(memref, growth) if memref.slot.bytes_ahead is None:
                needed = str(memref.dtype.itemsize)
                for size in memref.shape:  # a product that wrapped round would pass for small
                    factors = ("i64", needed), ("i64", self.size(size)), ("i32", "0")
                    needed = f.call("i64", "llvm.umul.fix.sat.i64", *factors)
                with f.seldom(f.test("ugt", needed, f.word(self.holder(memref.slot), 8))):
                    self._call_python(growth)
            case tree.Commit():
                python_api.stop_polling(f, self._run)
                if self.module.sites:
                    f.set_word(self.message(), 0, COMMITTED)
            case tree.Tally(counter, size, is_peak):
                self._tally(counter, self.size(size), is_peak)
            case tree.Timed(counter, body):
                start = python_api.now(f)
                self.all(body)
                self._tally(counter, f.sub(python_api.now(f), start), False)

    def _tally(self, counter: int, amount: str, is_peak: bool) -> None:
        f, counters = self.f, python_api.array_data(self.f, "%arrays", self._counters)
        old = f.word(counters, 8 * counter)
        f.set_word(counters, 8 * counter, (f.greatest if is_peak else f.add)(old, amount))

    def _call_python(self, call: tree.PythonCall) -> None:
        f = self.f
        self.write_message(call)
        with f.seldom(f.value(f"xor i1 {self._call_back()}, true")):
            f.jump(self.escape)
        reply = self.message()
        for i, result in enumerate(call.results):
            if result.shape:
                f.set_pointer(self.holder(result.slot), 0, f.pointer(f.offset(reply, 16 * i)))
                f.set_word(self.holder(result.slot), 8, f.word(reply, 16 * i + 8))
            else:
                size = result.dtype.itemsize
                self.copy_bytes(self.pointer(result), f.offset(reply, 16 * i), size)
        for i, name in enumerate(call.binds, 2 * len(call.results)):
            f.set_word(self.variable(name), 0, f.word(reply, 8 * i))

    def launch(self, command: tree.Launch) -> None:
        if same(command.threads, 1) and is_brief(command):
            super().launch(command)
        else:
            kernel = self.address_of(command)
            self._share(kernel, *self.arguments(command), command.threads, command.scratch)

    def _share(
        self, kernel: str, parameters: str, arrays: str, threads: Dim, scratch: MemRef | None
    ) -> None:
        f = self.f
        self.needs_polls()
        tasks.init_worker(f, self.worker, 0, 1, self.worker)
        rows = self.pointer(scratch) if scratch else "null"
        given = f"ptr {parameters}, ptr {arrays}, ptr {self.worker}, ptr {rows}"
        if same(threads, 1):
            f.do(f"call void {kernel}({given})")
        else:
            self.module.threads = max(self.module.threads, int(bounds(threads)[1]))
            launch = self.from_table("ptr", thread_pool.launch_address)
            board = self.from_table("ptr", thread_pool.board_address)
            stride = self.size(scratch.strides[0]) if scratch else "0"
            given += f", i64 {stride}, i64 {self.size(threads)}"
            f.do(f"call void {launch}(ptr {board}, ptr {kernel}, {given})")
        failed = f.word(self._run, tasks.FAILED)
        with f.seldom(f.test("ne", failed, tasks.NONE_FAILED)):
            if kernel.startswith("@"):  # only a shared loop can fail
                with f.when(f.test("ne", failed, tasks.INTERRUPTED)):
                    self._call_back()
            f.jump(self.escape)

    def loop(self, command: tree.For) -> None:
        if not command.scratch:
            super().loop(command)
            return
        assert command.stop is not None
        f, shared = self.f, SharedLoop(self.module, command)
        name = shared.write()
        closure = f.buffer(8 * (len(shared.captures) + 5), 8)
        threads, start, stop = map(self.size, (command.threads, command.start, command.stop))
        words = [f"ptr {self.table}", f"ptr {self.message() if shared.fails else 'null'}"]
        words += (f"i64 {word}" for word in (threads, start, stop))
        for each in shared.captures:
            if isinstance(each, Slot):
                words.append(f"ptr {self.base(each)}")
            else:
                words.append(f"i64 {f.word(self.variable(each), 0)}")
        for i, word in enumerate(words):
            f.do(f"store {word}, ptr {f.offset(closure, 8 * i)}")
        self._share(name, closure, "null", command.threads, command.scratch)
