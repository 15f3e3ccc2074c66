"""A tree of commands as LLVM functions: the entry, and one for each loop that threads share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import singledispatchmethod

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.sizes import Atom, Dim, Size, bounds, same
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import Location, Slot, aligned
from minigraph.executor.llvm import python_api, tasks
from minigraph.executor.llvm.frame import Frame, Module
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER
from minigraph.executor.llvm.inline import LOOP_METADATA, InlineWriter
from minigraph.executor.llvm.memory import Stream
from minigraph.executor.llvm.vectors import element_type
from minigraph.executor.runtime import thread_pool
from minigraph.executor.runtime.python_calls import COMMITTED, carried_sizes

_ENTRY = "define void @kernel(ptr noalias %table, ptr %arrays, ptr %python) nounwind"
# The most that runs, at worst, before the clock is read to see if it is time to look for Ctrl-C.
_NANOSECONDS_UNPOLLED = 2_000_000
_TASKS_PER_THREAD = 16

# For each slot that is allocated ahead: its array among those given, and its offset in that.
Places = Mapping[Slot, tuple[int, int]]


def program_text(
    module: Module, commands: Sequence[tree.Command], places: Places, message: int, counters: int
) -> str:
    """`message` is the array for calls to Python, and `counters` that of a profile."""
    entry = _Entry(module, places, message, counters).write(commands)
    parts = [entry, *module.definitions.values(), *module.declarations, *python_api.DECLARATIONS]
    return "\n".join([*parts, BRANCH_WEIGHTS, "!2 = !{}", LOOP_METADATA])


class _Writer(Frame):
    """Writes commands. After a failure or Ctrl-C, it jumps to `escape`."""

    worker: str
    escape: str
    task = "0"

    def __init__(self, module: Module, table: str) -> None:
        super().__init__(module, table)
        self._fuel = ""

    def run_record(self) -> str:
        return self.f.pointer(self.f.offset(self.worker, tasks.RUN))

    def message(self) -> str:
        raise NotImplementedError

    def fail(self, failure: tree.PythonCall) -> None:
        raise NotImplementedError

    def needs_polls(self) -> None:
        pass

    def all(self, commands: Sequence[tree.Command]) -> None:
        for command in commands:
            self.command(command)

    @singledispatchmethod
    def command(self, command: tree.Command) -> None:
        self.special(command)

    def special(self, command: tree.Command) -> None:
        """A command that only the entry runs. Elsewhere it is a note, or is for a profile."""
        for body in command.bodies():
            self.all(body)

    @command.register
    def _inline(self, command: tree.InlineNest) -> None:
        InlineWriter(self, command).write()

    @command.register
    def _let(self, command: tree.Let) -> None:
        known: dict[Atom, str] = {}
        sizes = command.sizes.values()
        values = [self.load(x) if isinstance(x, Location) else self.size(x, known) for x in sizes]
        for name, value in zip(command.sizes, values, strict=True):
            self.f.set_word(self.variable(name), 0, value)

    @command.register
    def _assign(self, command: tree.Assign) -> None:
        value, target = self.size(command.size, is_stride=True), command.target
        value = self.f.test("ne", value, 0) if target.dtype == dt.bool_ else value
        self.memory.store(Stream(target.dtype, "forward", self.pointer(target), "0"), value)

    @command.register
    def _swap(self, command: tree.Swap) -> None:
        f, holders = self.f, (self.holder(command.first), self.holder(command.second))
        held = [(f.pointer(holder), f.word(holder, 8)) for holder in holders]
        for holder, (pointer, size) in zip(holders, held[::-1], strict=True):
            f.set_pointer(holder, 0, pointer)
            f.set_word(holder, 8, size)

    def _passes(self, test: Location | Dim) -> str:
        return (
            self.load(test)
            if isinstance(test, Location)
            else self.f.test("sge", self.size(test), 0)
        )

    @command.register
    def _if(self, command: tree.If) -> None:
        if command.is_seldom:
            with self.f.seldom(self._passes(command.test)):
                self.all(command.then)
            return
        with self.f.either(self._passes(command.test)) as otherwise:
            self.all(command.then)
            otherwise()
            self.all(command.otherwise)

    @command.register
    def _check(self, command: tree.Check) -> None:
        self._require(self._passes(command.test), command.failure)

    def _require(self, holds: str, failure: tree.PythonCall) -> None:
        with self.f.seldom(self.f.value(f"xor i1 {holds}, true")):
            self.fail(failure)
            self.f.jump(self.escape)

    @command.register
    def _locate(self, command: tree.Locate) -> None:
        f, dtype, size = self.f, command.index.dtype, self.size(command.size)
        index = self.load(command.index)
        if dtype.itemsize < 8:
            index = f.value(
                f"{'sext' if dtype.kind == 'i' else 'zext'} {element_type(dtype)} {index} to i64"
            )
        elif dtype.kind == "u":
            index = f.call("i64", "llvm.umin.i64", ("i64", index), ("i64", str((1 << 63) - 1)))
        if command.failure:
            # An index is seldom negative, and a branch keeps that case off the load's path.
            with f.seldom(f.test("uge", index, size)) as branch:
                wrapped = f.integer("add", index, size)
                within = f.value(f"and i1 {f.test('slt', index, 0)}, {f.test('sge', wrapped, 0)}")
                self._require(within, command.failure)
            position = branch.merge("i64", wrapped, index)
        else:
            index = index if command.step == 1 else f.integer("xor", index, -1)
            negative, from_end = f.test("slt", index, 0), f.integer("add", index, size)
            wrapped = f.value(f"select i1 {negative}, i64 {from_end}, i64 {index}")
            position = f.least(f.call("i64", "llvm.smax.i64", ("i64", wrapped), ("i64", "0")), size)
        f.set_word(self.variable(command.name), 0, position)

    def write_message(self, call: tree.PythonCall) -> None:
        """What `python_calls.Run` reads: the site, sizes, operands, and the results' memory."""
        f, message = self.f, self.message()
        known: dict[Atom, str] = {}
        words = [
            f"i64 {len(self.module.sites)}",
            *(f"i64 {self.size(n, known)}" for n in call.sizes),
        ]
        self.module.sites.append(call)
        for operand in call.operands:
            if operand.shape:
                words.append(f"ptr {self.pointer(operand, known)}")
                words += (f"i64 {self.size(size, known)}" for size in carried_sizes(operand))
            else:
                value, at = self.load(operand), f.offset(message, 8 * len(words))
                self.memory.store(Stream(operand.dtype, "forward", at, "0"), value)
                words += "", ""
        words += (f"ptr {self.base(result.slot)}" for result in call.results if result.shape)
        for position, word in enumerate(words):
            if word:
                f.do(f"store {word}, ptr {f.offset(message, 8 * position)}")

    def arguments(self, command: tree.Launch) -> tuple[str, str]:
        """A kernel's parameters, which lie in the table unless some vary, and its arrays."""
        f, words = self.f, command.words
        fixed = [0 if isinstance(word, Size) else word for word in words]
        parameters = f.offset(self.table, self.module.add_words(fixed))
        known: dict[Atom, str] = {}
        if varying := {i: word for i, word in enumerate(words) if isinstance(word, Size)}:
            self.copy_bytes(
                own := f.shared_buffer("parameters", 8 * len(words)), parameters, 8 * len(words)
            )
            for i, word in varying.items():
                f.set_word(parameters := own, 8 * i, self.size(word, known))
        arrays = f.shared_buffer("arrays", 8 * len(command.pointers))
        for i, pointer in enumerate(command.pointers):
            f.set_pointer(arrays, 8 * i, self.pointer(pointer, known))
        return parameters, arrays

    def address_of(self, command: tree.Launch) -> str:
        def address() -> int:
            self.module.kernels.append(kernel := command.kernel())
            return kernel.address

        return self.from_table("ptr", address)

    @command.register
    def _launch(self, command: tree.Launch) -> None:
        self.launch(command)

    def launch(self, command: tree.Launch) -> None:
        """On this thread, with no look for Ctrl-C."""
        parameters, arrays = self.arguments(command)
        scratch = self.pointer(command.scratch) if command.scratch else "null"
        given = f"ptr {parameters}, ptr {arrays}, ptr null, ptr {scratch}"
        self.f.do(f"call void {self.address_of(command)}({given})")

    @command.register
    def _for(self, command: tree.For) -> None:
        self.loop(command)

    def loop(self, command: tree.For) -> None:
        stop = None if command.stop is None else self.size(command.stop)
        self.rounds(command, self.size(command.start), stop)

    def rounds(self, loop: tree.For, start: str, stop: str | None) -> None:
        """A loop that could run for long pays fuel for its rounds, and polls when that runs out."""
        f, cost = self.f, max(1, int(_unpolled(loop.body)))
        if loop.time.worst <= _NANOSECONDS_UNPOLLED:
            self._repeat(loop, start, stop, loop.step, lambda _: self.all(loop.body))
        elif (
            stop is None
            or loop.goes_on
            or any(isinstance(c, tree.For) for c in tree.walk(loop.body))
        ):

            def paid_round(_: str) -> None:
                self.all(loop.body)
                self._pay(str(cost))

            self._repeat(loop, start, stop, loop.step, paid_round)
        else:  # an innermost loop pays for many rounds at a time, so that it can be vectorised
            span = loop.step * max(
                1, min(_NANOSECONDS_UNPOLLED // cost, (1 << 61) // abs(loop.step))
            )

            def stretch(first: str) -> None:
                name = f"llvm.s{'min' if span > 0 else 'max'}.i64"
                last = f.call("i64", name, ("i64", f.integer("add", first, span)), ("i64", stop))
                self._repeat(loop, first, last, loop.step, lambda _: self.all(loop.body))
                self._pay(
                    f.integer(
                        "mul", f.integer("sdiv", f.integer("sub", last, first), loop.step), cost
                    )
                )

            self._repeat(loop, start, stop, span, stretch)

    def _repeat(
        self, loop: tree.For, start: str, stop: str | None, step: int, body: Callable[[str], object]
    ) -> None:
        f, (head, inside, after) = self.f, (self.f.label() for _ in range(3))
        f.set_word(counter := f.buffer(8, 8), 0, start)
        f.do(f"br label %{head}")
        f.enter(head)
        index = f.word(counter, 0)
        goes_on = "true" if stop is None else f.test("slt" if step > 0 else "sgt", index, stop)
        if loop.goes_on:
            goes_on = f.value(f"and i1 {goes_on}, {self.load(loop.goes_on)}")
        f.do(f"br i1 {goes_on}, label %{inside}, label %{after}")
        f.enter(inside)
        f.set_word(self.variable(loop.index), 0, index)
        body(index)
        f.set_word(counter, 0, f.value(f"add nsw i64 {index}, {step}"))
        f.do(f"br label %{head}")
        f.enter(after)

    def _pay(self, cost: str) -> None:
        f = self.f
        self._fuel = self._fuel or f.slot("i64")
        f.set_word(self._fuel, 0, spent := f.integer("add", f.word(self._fuel, 0), cost))
        with f.seldom(f.test("sgt", spent, _NANOSECONDS_UNPOLLED)):
            self.needs_polls()
            f.set_word(self._fuel, 0, 0)
            with f.seldom(f.test("slt", tasks.poll(f, self.worker), self.task)):
                f.jump(self.escape)


def _unpolled(commands: Sequence[tree.Command]) -> float:
    """The worst time of those that do not poll by themselves."""
    total = 0.0
    for command in commands:
        if isinstance(command, tree.If | tree.Timed) and not getattr(command, "is_seldom", False):
            total += 1 + max(map(_unpolled, command.bodies()))
        else:
            worst = tree.time_of([command]).worst
            is_loop = isinstance(command, tree.For) and worst > _NANOSECONDS_UNPOLLED
            total += 1 if is_loop else min(worst, _NANOSECONDS_UNPOLLED)
    return total


class _Entry(_Writer):
    def __init__(self, module: Module, places: Places, message: int, counters: int) -> None:
        super().__init__(module, "%table")
        self._places, self._message, self._counters = places, message, counters
        self.worker, self._run = self.f.buffer(tasks.WORKER_BYTES), self.f.buffer(tasks.RUN_BYTES)
        self.escape = self.f.label()

    def write(self, commands: Sequence[tree.Command]) -> str:
        f = self.f
        python_api.release_lock(f, self._run)
        self.all(commands)
        f.do(f"br label %{self.escape}")
        f.enter(self.escape)
        python_api.take_lock(f, self._run)
        f.do("ret void")
        return f.text(_ENTRY)

    def run_record(self) -> str:
        return self._run

    def needs_polls(self) -> None:
        if "poll" not in self.module.definitions:
            self.module.definitions["poll"] = python_api.poll_text()
            with self.f.at_entry():
                for field, word in (
                    (tasks.FAILED, tasks.NONE_FAILED),
                    (tasks.LOCK, 0),
                    (tasks.NEXT_POLL, 0),
                ):
                    self.f.set_word(self._run, field, word)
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
        return (
            data
            if offset < 0
            else self.f.offset(self.f.aligned(data, 64), self.from_table("i64", offset))
        )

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
            case tree.Reserve(location, growth) if location.slot.bytes_ahead is None:
                needed = str(location.dtype.itemsize)
                for size in location.shape:  # a product that wrapped round would pass for small
                    factors = ("i64", needed), ("i64", self.size(size)), ("i32", "0")
                    needed = f.call("i64", "llvm.umul.fix.sat.i64", *factors)
                with f.seldom(f.test("ugt", needed, f.word(self.holder(location.slot), 8))):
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
                self._tally(counter, f.integer("sub", python_api.now(f), start), False)

    def _tally(self, counter: int, amount: str, is_peak: bool) -> None:
        f, counters = self.f, python_api.array_data(self.f, "%arrays", self._counters)
        old = f.word(counters, 8 * counter)
        new = (
            f.call("i64", "llvm.smax.i64", ("i64", old), ("i64", amount))
            if is_peak
            else f.integer("add", old, amount)
        )
        f.set_word(counters, 8 * counter, new)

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
                self.copy_bytes(
                    self.pointer(result), f.offset(reply, 16 * i), result.dtype.itemsize
                )
        for i, name in enumerate(call.binds, 2 * len(call.results)):
            f.set_word(self.variable(name), 0, f.word(reply, 8 * i))

    def launch(self, command: tree.Launch) -> None:
        if same(command.threads, 1) and command.time.worst <= _NANOSECONDS_UNPOLLED:
            super().launch(command)
        else:
            self._share(
                self.address_of(command), *self.arguments(command), command.threads, command.scratch
            )

    def _share(
        self, kernel: str, parameters: str, arrays: str, threads: Dim, scratch: Location | None
    ) -> None:
        f = self.f
        self.needs_polls()
        tasks.enlist(f, self.worker, 0, 1, self.worker)
        rows = self.pointer(scratch) if scratch else "null"
        given = f"ptr {parameters}, ptr {arrays}, ptr {self.worker}, ptr {rows}"
        if same(threads, 1):
            f.do(f"call void {kernel}({given})")
        else:
            self.module.threads = max(self.module.threads, int(bounds(threads)[1]))
            launch, board = (
                self.from_table("ptr", each)
                for each in (thread_pool.launch_address, thread_pool.board_address)
            )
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
        f, shared = self.f, _SharedLoop(self.module, command)
        name = shared.write()
        closure = f.buffer(8 * (len(shared.captures) + 5), 8)
        threads, start, stop = (
            self.size(n) for n in (command.threads, command.start, command.stop)
        )
        words = [f"ptr {self.table}", f"ptr {self.message() if shared.fails else 'null'}"]
        words += (f"i64 {word}" for word in (threads, start, stop))
        for each in shared.captures:
            words.append(
                f"ptr {self.base(each)}"
                if isinstance(each, Slot)
                else f"i64 {f.word(self.variable(each), 0)}"
            )
        for i, word in enumerate(words):
            f.do(f"store {word}, ptr {f.offset(closure, 8 * i)}")
        self._share(name, closure, "null", command.threads, command.scratch)


class _SharedLoop(_Writer):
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
        distance = f.integer("sub", *(stop, start)[:: 1 if step > 0 else -1])
        rounds = f.integer("sdiv", f.integer("add", distance, abs(step) - 1), abs(step))
        rounds = f.call("i64", "llvm.smax.i64", ("i64", rounds), ("i64", "0"))
        each = f.integer(
            "add", f.integer("udiv", rounds, f.integer("mul", threads, _TASKS_PER_THREAD)), 1
        )
        count = f.integer("udiv", f.integer("add", rounds, f.integer("sub", each, 1)), each)
        with tasks.tasks(f, count, self.escape) as self.task:
            first = f.integer("mul", self.task, each)
            last = f.least(f.integer("add", first, each), rounds)
            self.rounds(
                self._loop,
                *(f.integer("add", start, f.integer("mul", n, step)) for n in (first, last)),
            )
        f.do("ret void")
        name = f"@rounds{len(self.module.definitions)}"
        self.module.definitions[name] = f.text(
            HEADER.replace("void @kernel", f"internal void {name}")
        )
        return name

    def _captured(self, what: Slot | Hashable) -> str:
        self.captures.append(what)
        return self.f.offset("%parameters", 8 * (4 + len(self.captures)))

    def first_size(self, name: Hashable) -> str:
        return self.f.word(self._captured(name), 0)

    def first_pointer(self, slot: Slot) -> str:
        if slot in self._offsets:
            return (
                self.on_stack(slot)
                if slot.on_stack
                else self.f.offset("%scratch", self.size(self._offsets[slot]))
            )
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
        lock, failed, (wait, held) = (
            f.offset(run, tasks.LOCK),
            f.offset(run, tasks.FAILED),
            (f.label(), f.label()),
        )
        f.do(f"br label %{wait}")
        f.enter(wait)
        taken = f.test("ne", f.value(f"atomicrmw xchg ptr {lock}, i64 1 seq_cst"), 0)
        f.do(f"br i1 {taken}, label %{wait}, label %{held}")
        f.enter(held)
        with f.when(
            f.test(
                "slt", self.task, f.value(f"atomicrmw min ptr {failed}, i64 {self.task} seq_cst")
            )
        ):
            self.write_message(failure)
        f.do(f"store atomic i64 0, ptr {lock} seq_cst, align 8")
