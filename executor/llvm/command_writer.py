"""Emits the commands that any thread may run. `program` adds those that need Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatchmethod

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Atom, Dim, Size
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import carried_sizes
from minigraph.executor.llvm import tasks
from minigraph.executor.llvm.frame import Frame, Module
from minigraph.executor.llvm.inline import InlineWriter
from minigraph.executor.llvm.memory import Stream
from minigraph.executor.llvm.vectors import element_type

# The most that runs, at worst, before the clock is read to see if it is time to poll for Ctrl-C.
_NANOSECONDS_UNPOLLED = 2_000_000


def is_brief(command: tree.For | tree.Launch) -> bool:
    """Whether it is too short to need a poll for Ctrl-C."""
    return command.time.worst <= _NANOSECONDS_UNPOLLED


class CommandWriter(Frame):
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
        """A command that only the entry function runs. Elsewhere only its body is emitted."""
        for body in command.bodies():
            self.all(body)

    @command.register
    def _inline(self, command: tree.InlineNest) -> None:
        InlineWriter(self, command).write()

    @command.register
    def _let(self, command: tree.Let) -> None:
        known: dict[Atom, str] = {}
        sizes = command.sizes.values()
        values = [self.load(x) if isinstance(x, MemRef) else self.size(x, known) for x in sizes]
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

    def _passes(self, test: MemRef | Dim) -> str:
        if isinstance(test, MemRef):
            return self.load(test)
        return self.f.test("sge", self.size(test), 0)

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
            extend = "sext" if dtype.kind == "i" else "zext"
            index = f.value(f"{extend} {element_type(dtype)} {index} to i64")
        elif dtype.kind == "u":
            index = f.call("i64", "llvm.umin.i64", ("i64", index), ("i64", str((1 << 63) - 1)))
        if command.failure:
            # An index is seldom negative, and a branch keeps that case off the load's path.
            with f.seldom(f.test("uge", index, size)) as branch:
                wrapped = f.add(index, size)
                within = f.value(f"and i1 {f.test('slt', index, 0)}, {f.test('sge', wrapped, 0)}")
                self._require(within, command.failure)
            position = branch.merge("i64", wrapped, index)
        else:
            index = index if command.step == 1 else f.integer("xor", index, -1)
            negative, from_end = f.test("slt", index, 0), f.add(index, size)
            wrapped = f.value(f"select i1 {negative}, i64 {from_end}, i64 {index}")
            position = f.least(f.greatest(wrapped, 0), size)
        f.set_word(self.variable(command.name), 0, position)

    def write_message(self, call: tree.PythonCall) -> None:
        """What `python_calls.RunState` reads: the site, sizes, operands, and result memory."""
        f, message = self.f, self.message()
        known: dict[Atom, str] = {}
        words = [f"i64 {len(self.module.sites)}"]
        words += (f"i64 {self.size(n, known)}" for n in call.sizes)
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
            own = f.shared_buffer("parameters", 8 * len(words))
            self.copy_bytes(own, parameters, 8 * len(words))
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
        """Call the kernel on this thread, without polling for Ctrl-C."""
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
        nested = any(isinstance(each, tree.For) for each in tree.walk(loop.body))
        if is_brief(loop):
            self._repeat(loop, start, stop, loop.step, lambda _: self.all(loop.body))
        elif stop is None or loop.goes_on or nested:

            def paid_round(_: str) -> None:
                self.all(loop.body)
                self._pay(str(cost))

            self._repeat(loop, start, stop, loop.step, paid_round)
        else:  # an innermost loop pays for many rounds at a time, so that it can be vectorised
            most = min(_NANOSECONDS_UNPOLLED // cost, (1 << 61) // abs(loop.step))
            span = loop.step * max(1, most)

            def stretch(first: str) -> None:
                last = (f.least if span > 0 else f.greatest)(f.add(first, span), stop)
                self._repeat(loop, first, last, loop.step, lambda _: self.all(loop.body))
                self._pay(f.mul(f.integer("sdiv", f.sub(last, first), loop.step), cost))

            self._repeat(loop, start, stop, span, stretch)

    def _repeat(
        self, loop: tree.For, start: str, stop: str | None, step: int, body: Callable[[str], object]
    ) -> None:
        f, (head, inside, after) = self.f, (self.f.label() for _ in range(3))
        f.set_word(counter := f.buffer(8, 8), 0, start)
        f.continue_at(head)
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
        f.set_word(self._fuel, 0, spent := f.add(f.word(self._fuel, 0), cost))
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
