"""`Module`, which a program's functions share, and `Frame`, each one's symbols and slots."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.sizes import Atom, Dim, Size, bounds, never_negative, terms_of
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.commands.tree import Pointer, PythonCall
from minigraph.executor.llvm.compiler import Kernel
from minigraph.executor.llvm.function import Function
from minigraph.executor.llvm.memory import Stream
from minigraph.executor.llvm.scalars import ScalarMemory, Scalars
from minigraph.executor.llvm.structure import words_of

_LARGEST_IN_TEXT = 16
_LARGEST_WORD = (1 << 63) - 1
_FIRST_TAG = 10


class Module:
    """Numbers go into a table, so that one text serves many shapes. A program with loops is
    `optimised`, and has its strides and constants in the text, where the optimiser can use them."""

    def __init__(self, *, optimised: bool, vector_bytes: int) -> None:
        self.optimised, self.vector_bytes = optimised, vector_bytes
        # A function gives an address when it is known.
        self.table: list[int | Callable[[], int]] = []
        self.definitions: dict[Hashable, str] = {}
        self.declarations: dict[str, None] = {}
        self.sites: list[PythonCall] = []
        self.threads = 1  # the most that it launches on
        # What the table has the addresses of.
        self.kernels: list[Kernel] = []
        self.arrays: list[Array] = []
        self._offsets: dict[Hashable, int] = {}
        self._tags: dict[int, int] = {}
        self._constants: dict[tuple[int, ...], str] = {}

    def add_words(self, words: Sequence[int | Callable[[], int]]) -> int:
        """Returns their offset in the table."""
        self.table += words
        return 8 * (len(self.table) - len(words))

    def add_word(self, word: int | Callable[[], int]) -> int:
        """Equal numbers share a place where the optimiser can gain by that, as in bounds checks."""
        if not self.optimised or word not in self._offsets:
            self._offsets[word] = self.add_words([word])
        return self._offsets[word]

    def constant(self, words: tuple[int, ...]) -> str:
        if words not in self._constants:
            name = self._constants[words] = f"@constant{len(self._constants)}"
            items = ", ".join(f"i64 {word}" for word in words)
            self.definitions[name] = f"{name} = private constant [{len(words)} x i64] [{items}]"
        return self._constants[words]

    def tag(self, slot: Slot) -> str:
        """Slots that never swap their memory never overlap, which this metadata says."""
        if id(slot.peers) not in self._tags:
            number = self._tags[id(slot.peers)] = _FIRST_TAG + 2 * len(self._tags)
            self.definitions["root"] = '!9 = !{!"slots"}'
            self.definitions[number] = (
                f'!{number} = !{{!"slot {number}", !9, i64 0}}\n'
                f"!{number + 1} = !{{!{number}, !{number}, i64 0}}"
            )
        return f"!tbaa !{self._tags[id(slot.peers)] + 1}"


class Frame:
    """One function's variables. Each is made on first use, and optimised into a register."""

    def __init__(self, module: Module, table: str) -> None:
        self.module, self.table, self.f = module, table, Function()
        self.f.declarations = module.declarations
        self.scalars = Scalars(self.f)
        self.memory = ScalarMemory(self.scalars, optimised=module.optimised)
        self._symbols: dict[Hashable, str] = {}
        self._slots: dict[Slot, str] = {}

    def first_pointer(self, slot: Slot) -> str:
        """Where a slot lies as the function begins."""
        raise NotImplementedError

    def first_size(self, name: Hashable) -> str:
        return "0"

    def number(self, value: int, *, in_text: bool = False) -> str:
        value = max(-_LARGEST_WORD, min(int(value), _LARGEST_WORD))
        if abs(value) <= _LARGEST_IN_TEXT or in_text:
            return str(value)
        return self.from_table("i64", value)

    def from_table(self, type_: str, word: int | Callable[[], int]) -> str:
        pointer = self.f.offset(self.table, self.module.add_word(word))
        return self.f.value(f"load {type_}, ptr {pointer}, align 8, !invariant.load !2")

    def constant(self, number: np.generic) -> str:
        """The address of a number."""
        if self.module.optimised:
            return self.module.constant(words_of(number))
        return self.f.offset(self.table, self.module.add_words(words_of(number)))

    def variable(self, name: Hashable) -> str:
        if name not in self._symbols:
            self._symbols[name] = self.f.buffer(8, 8)
            with self.f.at_entry():
                self.f.set_word(self._symbols[name], 0, self.first_size(name))
        return self._symbols[name]

    def size(
        self, size: Dim, known: dict[Atom, str] | None = None, *, is_stride: bool = False
    ) -> str:
        """Emit a size expression. `known` has the atoms that are already in registers here."""
        known = {} if known is None else known
        in_text = is_stride and self.module.optimised
        if not isinstance(size, Size):
            return self.number(size, in_text=in_text)
        # Atoms may be nested as deeply as a graph is long.
        pending = [atom for atoms in size.terms for atom in atoms]
        while pending:
            if (atom := pending.pop()) in known:
                continue
            parts = (part for arg in _arguments(atom) for atoms in terms_of(arg) for part in atoms)
            if missing := [part for part in parts if part not in known]:
                pending += [atom, *missing]
            else:
                known[atom] = self._atom(atom, known, in_text)
        return self._polynomial(size, known, in_text)

    def _polynomial(self, size: Dim, known: Mapping[Atom, str], in_text: bool) -> str:
        total = ""
        for atoms, factor in terms_of(size).items():
            factors = [known[atom] for atom in atoms]
            if factor != 1 or not atoms:
                factors.append(self.number(factor, in_text=in_text))
            term = self.f.product(factors)
            total = self.f.add(total, term) if total else term
        return total

    def _atom(self, atom: Atom, known: Mapping[Atom, str], in_text: bool) -> str:
        f = self.f
        if atom.kind == "symbol":
            return f.word(self.variable(atom.args[0]), 0)
        if atom.kind == "//":
            dividend = self._polynomial(atom.args[0], known, in_text)
            divisor = self._polynomial(atom.args[1], known, self.module.optimised)
            return self._quotient(atom, dividend, divisor)
        first, *others = (self._polynomial(arg, known, in_text) for arg in atom.args)
        for other in others:
            first = f.call("i64", f"llvm.s{atom.kind}.i64", ("i64", first), ("i64", other))
        return first

    def _quotient(self, atom: Atom, dividend: str, divisor: str) -> str:
        """Rounded down. A check has refused a divisor of 0 by now, or the result is unused."""
        f = self.f
        if bounds(atom.args[1])[0] < 1:
            divisor = f.value(f"select i1 {f.test('eq', divisor, 0)}, i64 1, i64 {divisor}")
        if all(map(never_negative, atom.args)):
            return f.integer("udiv", dividend, divisor)
        rest = f.integer("srem", dividend, divisor)
        inexact, differ = f.test("ne", rest, 0), f.test("slt", f.integer("xor", rest, divisor), 0)
        wraps = f.value(f"and i1 {inexact}, {differ}")
        return f.sub(f.integer("sdiv", dividend, divisor), f.value(f"zext i1 {wraps} to i64"))

    def holder(self, slot: Slot) -> str:
        """The variables of a slot that is not on the stack: its pointer, and then its bytes."""
        if slot not in self._slots:
            self._slots[slot] = self.f.buffer(16, 8)
            with self.f.at_entry():
                self.f.set_pointer(self._slots[slot], 0, self.first_pointer(slot))
                self.f.set_word(self._slots[slot], 8, 0)
        return self._slots[slot]

    def base(self, slot: Slot) -> str:
        if not slot.on_stack:
            return self.f.pointer(self.holder(slot))
        if slot not in self._slots:
            with self.f.at_entry():
                self._slots[slot] = self.first_pointer(slot)
        return self._slots[slot]

    def on_stack(self, slot: Slot) -> str:
        assert isinstance(slot.size, int)
        return self.f.buffer(max(slot.size, 1), 8)

    def pointer(self, place: Pointer | MemRef, known: dict[Atom, str] | None = None) -> str:
        base = self.base(place.slot)
        if isinstance(place.offset, int) and not place.offset:
            return base
        return self.f.offset(base, self.size(place.offset, known, is_stride=True))

    def accessing(self, slot: Slot) -> AbstractContextManager[None]:
        tagged = self.module.optimised and not slot.on_stack
        return self.f.tagging(self.module.tag(slot) if tagged else "")

    def load(self, memref: MemRef) -> str:
        """Load a 0-d array's element."""
        given: Any = memref.slot.given
        is_number = isinstance(given, np.ndarray) and not given.shape
        pointer = self.constant(given[()]) if is_number else self.pointer(memref)
        with self.accessing(memref.slot):
            return self.memory.load(Stream(memref.dtype, "fixed", pointer, "0"))

    def copy_bytes(self, target: str, source: str, count: int) -> None:
        how = ("ptr", target), ("ptr", source), ("i64", str(count)), ("i1", "false")
        self.f.effect("llvm.memcpy.p0.p0.i64", *how)


def _arguments(atom: Atom) -> Sequence[Dim]:
    return () if atom.kind == "symbol" else atom.args
