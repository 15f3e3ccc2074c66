"""`Function`: an IR builder that writes LLVM text. No text of a user's ever reaches it."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

# A parameter: a size to the caller of a kernel, and a register inside it.
Word = TypeVar("Word")

# `%parameters` are 64-bit words, and `%arrays` plain pointers. `%worker` is null for a kernel that
# does all its tasks alone; see `tasks`. `%scratch` is memory that is this thread's own.
HEADER = "define void @kernel(ptr %parameters, ptr %arrays, ptr %worker, ptr %scratch) nounwind"


class Function:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.block = "entry"
        self._slots: list[str] = []
        self._numbers = itertools.count()
        self._tag = ""
        self._shared: dict[str, int] = {}

    def value(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"  {name} = {self._tagged(instruction)}")
        return name

    def later(self) -> str:
        """The name of a word that `define` gives its value, such as a loop's uneven step."""
        return f"%v{next(self._numbers)}"

    def define(self, name: str, word: str) -> None:
        self.do(f"{name} = add i64 {word}, 0")

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {self._tagged(instruction)}")

    def _tagged(self, instruction: str) -> str:
        accesses = self._tag and instruction.startswith(("load", "store"))
        return f"{instruction}, {self._tag}" if accesses else instruction

    @contextmanager
    def tagging(self, metadata: str) -> Iterator[None]:
        """Loads and stores get this metadata meanwhile, which tells the optimiser of aliasing."""
        self._tag = metadata
        yield
        self._tag = ""

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Meanwhile instructions go to the start of the function, so that all may use them."""
        around = self.lines, self._tag
        self.lines, self._tag = self._slots, ""
        yield
        self.lines, self._tag = around

    def slot(self, type_: str) -> str:
        """Zeroed stack memory."""
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"  {name} = alloca {type_}")
        self._slots.append(f"  store {type_} zeroinitializer, ptr {name}")
        return name

    def buffer(self, bytes_: int, alignment: int = 64) -> str:
        """Uninitialised stack memory."""
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"  {name} = alloca [{bytes_} x i8], align {alignment}")
        return name

    def shared_buffer(self, purpose: str, bytes_: int) -> str:
        """One buffer for all uses with this purpose, as large as the largest needs."""
        self._shared[purpose] = max(self._shared.get(purpose, 0), bytes_)
        return f"%{purpose}.shared"

    def call(self, result: str, name: str, *args: tuple[str, str]) -> str:
        """Call an intrinsic or an outside function, with (type, value) pairs."""
        return self.value(self._declared_call(result, name, args))

    def effect(self, name: str, *args: tuple[str, str]) -> None:
        self.do(self._declared_call("void", name, args))

    def _declared_call(self, result: str, name: str, args: tuple[tuple[str, str], ...]) -> str:
        """Any function that is not an intrinsic is taken to be a pure one from libm."""
        pure = "" if name.startswith("llvm.") else " nounwind willreturn memory(none)"
        self.declarations[f"declare {result} @{name}({', '.join(t for t, _ in args)}){pure}"] = None
        return f"call {result} @{name}({', '.join(map(' '.join, args))})"

    def integer(self, operator: str, a: str | int, b: str | int) -> str:
        return self.value(f"{operator} i64 {a}, {b}")

    def add(self, a: str | int, b: str | int) -> str:
        return self.integer("add", a, b)

    def sub(self, a: str | int, b: str | int) -> str:
        return self.integer("sub", a, b)

    def mul(self, a: str | int, b: str | int) -> str:
        return self.integer("mul", a, b)

    def test(self, relation: str, a: str | int, b: str | int) -> str:
        return self.value(f"icmp {relation} i64 {a}, {b}")

    def least(self, a: str | int, b: str | int) -> str:
        return self.call("i64", "llvm.smin.i64", ("i64", str(a)), ("i64", str(b)))

    def greatest(self, a: str | int, b: str | int) -> str:
        return self.call("i64", "llvm.smax.i64", ("i64", str(a)), ("i64", str(b)))

    def pointer(self, address: str) -> str:
        return self.value(f"load ptr, ptr {address}")

    def array(self, position: int) -> str:
        return self.pointer(self.offset("%arrays", 8 * position))

    def offset(self, pointer: str, bytes_: str | int) -> str:
        return self.value(f"getelementptr i8, ptr {pointer}, i64 {bytes_}") if bytes_ else pointer

    def advance(self, pointer: str, count: str | int, stride: str | int) -> str:
        return self.offset(pointer, self.mul(count, stride))

    def words(self, count: int) -> list[str]:
        """Load the first `count` parameters."""
        return [self.word("%parameters", 8 * i) for i in range(count)]

    def aligned(self, pointer: str, bytes_: int) -> str:
        """The next multiple of a power of two."""
        gap = self.integer("and", self.distance(pointer, "null"), bytes_ - 1)
        return self.offset(pointer, gap)

    def distance(self, start: str, end: str) -> str:
        return self.sub(*(self.value(f"ptrtoint ptr {p} to i64") for p in (end, start)))

    def prefetch(self, pointer: str, level: int = 1) -> None:
        """A hint to fill that level of the cache, which is harmless at any address."""
        how = [("i32", str(each)) for each in (0, 4 - level, 1)]
        self.effect("llvm.prefetch.p0", ("ptr", pointer), *how)

    def word(self, pointer: str, offset: str | int) -> str:
        return self.value(f"load i64, ptr {self.offset(pointer, offset)}, align 1")

    def product(self, factors: Iterable[str]) -> str:
        return functools.reduce(self.mul, factors)

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def enter(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def continue_at(self, label: str) -> None:
        """End the present basic block by falling through into a new one."""
        self.do(f"br label %{label}")
        self.enter(label)

    @contextmanager
    def loop(
        self,
        start: str | int,
        stop: str | int,
        step: str | int = 1,
        carried: Iterable[tuple[str, str]] = (),
        hints: str = "!prof !1",
    ) -> Iterator[tuple[str, list[str]]]:
        """A loop that runs at least once. It gives its counter, and a list of values to carry on.

        `carried` has the type and the first value of each. Put their next values in the list.
        """
        before, (body, latch, after) = self.block, (self.label() for _ in range(3))
        self.continue_at(body)
        firsts = [("i64", str(start)), *carried]
        counter, *values = [
            self.value(f"phi {type_} [{first}, %{before}], [%{latch}.{i}, %{latch}]")
            for i, (type_, first) in enumerate(firsts)
        ]
        yield counter, values
        self.continue_at(latch)
        self.do(f"%{latch}.0 = add nsw i64 {counter}, {step}")
        for i, ((type_, _), value) in enumerate(zip(firsts[1:], values, strict=True), 1):
            self.do(f"%{latch}.{i} = bitcast {type_} {value} to {type_}")
        again = self.value(f"icmp slt i64 %{latch}.0, {stop}")
        self.do(f"br i1 {again}, label %{body}, label %{after}, {hints}")
        self.enter(after)

    @contextmanager
    def forever(self) -> Iterator[None]:
        self.continue_at(body := self.label())
        yield
        self.do(f"br label %{body}")

    @contextmanager
    def when(self, condition: str, weights: str = "") -> Iterator["Branch"]:
        branch, body, after = Branch(self, self.block), self.label(), self.label()
        self.do(f"br i1 {condition}, label %{body}, label %{after}{weights}")
        self.enter(body)
        yield branch
        branch.end = self.block
        self.continue_at(after)

    def seldom(self, condition: str) -> AbstractContextManager["Branch"]:
        """An `if` that is marked as unlikely."""
        return self.when(condition, ", !prof !0")

    @contextmanager
    def either(self, condition: str) -> Iterator[Callable[[], None]]:
        """An if-else. Call the function that it yields to begin the else branch."""
        first, second, after = (self.label() for _ in range(3))
        self.do(f"br i1 {condition}, label %{first}, label %{second}")
        self.enter(first)

        def go_on(label: str = second) -> None:
            self.do(f"br label %{after}")
            self.enter(label)

        yield go_on
        go_on(after)

    def leave(self) -> None:
        self.do("ret void")
        self.enter(self.label())

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")
        self.enter(self.label())

    def set_word(self, pointer: str, offset: int, word: str | int) -> None:
        self.do(f"store i64 {word}, ptr {self.offset(pointer, offset)}")

    def set_pointer(self, pointer: str, offset: int, value: str) -> None:
        self.do(f"store ptr {value}, ptr {self.offset(pointer, offset)}")

    def text(self, header: str) -> str:
        shared = [
            f"  %{name}.shared = alloca [{n} x i8], align 8" for name, n in self._shared.items()
        ]
        return "\n".join([f"{header} {{", "entry:", *shared, *self._slots, *self.lines, "}"])

    def kernel_text(self, *helpers: str) -> str:
        """Finish a kernel, and return the text of its whole module."""
        self.do("ret void")
        return "\n".join([self.text(HEADER), *helpers, *self.declarations, BRANCH_WEIGHTS])


class Branch:
    def __init__(self, function: Function, start: str) -> None:
        self.function, self.start, self.end = function, start, start

    def merge(self, type_: str, if_taken: str, if_not: str) -> str:
        """A phi node. Call this straight after the branch."""
        return self.function.value(
            f"phi {type_} [{if_taken}, %{self.end}], [{if_not}, %{self.start}]"
        )


BRANCH_WEIGHTS = (
    '!0 = !{!"branch_weights", i32 1, i32 2000}\n!1 = !{!"branch_weights", i32 64, i32 1}'
)
