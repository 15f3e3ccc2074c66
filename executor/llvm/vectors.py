"""Scalar instructions as LLVM vector instructions. No fast-math flag is ever set.

A bool is an i1, a half is its 16 bits, and a complex vector holds real and imaginary parts in turn.
"""

import struct
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function
from minigraph.executor.loops.formulas import Code, Instruction

Typed = tuple[str, str]

# For floats, for signed and for unsigned integers.
_OPERATORS = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
    "neg": ("fneg", "", ""),
}
_INTRINSICS = {"abs": "fabs"} | {
    n: n for n in ("sqrt", "fma", "rint", "trunc", "floor", "copysign")
}


def element_type(dtype: DType) -> str:
    part = dt.real_part(dtype)
    named = {dt.float32: "float", dt.float64: "double", dt.bool_: "i1"}
    return named.get(part, f"i{8 * part.itemsize}")


def _column(dtype: DType) -> int:
    return {"f": 0, "i": 1}.get(dtype.kind, 2)


class Vectors:
    """Emits instructions on vectors of `lanes` elements."""

    def __init__(self, function: Function, lanes: int) -> None:
        self.function, self.lanes = function, lanes
        self.helpers: dict[str, str] = {}

    def type_of(self, dtype: DType) -> str:
        return f"<{self.lanes * (2 if dtype.kind == 'c' else 1)} x {element_type(dtype)}>"

    def shuffle(
        self, type_: str, first: str, order: Iterable[int | str], second: str = "poison"
    ) -> str:
        indices = [f"i32 {lane}" for lane in order]
        mask = f"<{len(indices)} x i32> <{', '.join(indices)}>"
        return self.function.value(f"shufflevector {type_} {first}, {type_} {second}, {mask}")

    def broadcast(self, dtype: DType, pointer: str) -> str:
        """Load one number into every lane."""
        one = f"<1 x {element_type(dtype)}>"
        number = self.function.value(f"load {one}, ptr {pointer}, align 1")
        return self.shuffle(one, number, [0] * self.lanes)

    def multiply_add(self, dtype: DType, x: str, y: str, total: str) -> str:
        """A term of a product. Floats round once, where the processor can do that."""
        f, type_ = self.function, self.type_of(dtype)
        if dtype.kind != "f":
            return f.value(f"add {type_} {f.value(f'mul {type_} {x}, {y}')}, {total}")
        name = f"llvm.fmuladd.v{self.lanes}f{8 * dtype.itemsize}"
        return f.call(type_, name, *((type_, each) for each in (x, y, total)))

    def is_partial(self, left: str) -> str:
        return self.function.value(f"icmp slt i64 {left}, {self.lanes}")

    def first_lanes(self, count: str) -> str:
        """A mask, with its type, of the first `count` lanes, of which there are that many."""
        emit, type_ = self.function.value, f"<{self.lanes} x i32>"
        one = emit(f"insertelement {type_} poison, i32 {emit(f'trunc i64 {count} to i32')}, i32 0")
        numbers = ", ".join(f"i32 {lane}" for lane in range(self.lanes))
        mask = emit(f"icmp slt {type_} <{numbers}>, {self.shuffle(type_, one, [0] * self.lanes)}")
        return f"{self.type_of(dt.bool_)} {mask}"

    def _masked(self, how: str, type_: str, pointer: str, count: str) -> tuple[str, list[Typed]]:
        element = {"float": "f32", "double": "f64"}.get(name := type_[:-1].split()[-1], name)
        mask_type, mask = self.first_lanes(count).rsplit(" ", 1)
        operands = [("ptr", pointer), ("i32", "1"), (mask_type, mask)]
        return f"llvm.masked.{how}.v{self.lanes}{element}.p0", operands

    def load_first(self, type_: str, pointer: str, count: str) -> str:
        """The first `count` lanes, then zeros. The memory of the others is not touched."""
        name, operands = self._masked("load", type_, pointer, count)
        return self.function.call(type_, name, *operands, (type_, "zeroinitializer"))

    def store_first(self, type_: str, pointer: str, value: str, count: str) -> None:
        name, operands = self._masked("store", type_, pointer, count)
        self.function.effect(name, (type_, value), *operands)

    def run(self, code: Code, operands: Sequence[str], arguments: Sequence[str]) -> str:
        def value(position: int, emitted: dict[int, str]) -> str:
            if position in emitted:
                return emitted[position]
            each = code.instructions[position]
            if each.name in ("operand", "argument"):
                return (operands if each.name == "operand" else arguments)[each.detail]
            if each.name == "literal":
                return self._literal(each)
            if each.name == "seldom":
                condition, careful, usual = each.args
                emitted[position] = self._seldom(
                    each.dtype,
                    value(condition, emitted),
                    value(usual, emitted),
                    # What is emitted inside the branch does not exist after it.
                    lambda: value(careful, dict(emitted)),
                )
            else:
                args = [(code.instructions[arg].dtype, value(arg, emitted)) for arg in each.args]
                emitted[position] = self._instruction(each, args)
            return emitted[position]

        return value(len(code.instructions) - 1, {})

    def _literal(self, literal: Instruction) -> str:
        if literal.dtype.kind == "f":
            number = float(np.frombuffer(literal.detail, literal.dtype)[0])
            text = "0x" + struct.pack(">d", number).hex()
        else:
            text = str(np.frombuffer(literal.detail, f"i{literal.dtype.itemsize}")[0])
        return self._splat(element_type(literal.dtype), text)

    def _splat(self, element: str, text: str) -> str:
        return f"splat ({element} {text})"

    def _width(self) -> str:
        return f"v{self.lanes}"

    def _instruction(self, each: Instruction, args: Sequence[tuple[DType, str]]) -> str:
        name, emit = each.name, self.function.value
        typed = [(self.type_of(dtype), value) for dtype, value in args]
        (source, first), result = args[0], self.type_of(each.dtype)
        if name in _OPERATORS:
            operands = ", ".join(value for _, value in args)
            return emit(f"{_OPERATORS[name][_column(source)]} {typed[0][0]} {operands}")
        if name in _INTRINSICS:
            suffix = f"{self._width()}f{8 * source.itemsize}"
            return self.function.call(result, f"llvm.{_INTRINSICS[name]}.{suffix}", *typed)
        if name == "select":
            return emit(f"select {', '.join(map(' '.join, typed))}")
        if name in ("view", "convert"):
            how = "bitcast" if name == "view" else _conversion(source, each.dtype)
            return emit(f"{how} {typed[0][0]} {first} to {result}")
        return self._library(each, typed) if name == "libm" else self._parts(each, typed)

    def _parts(self, each: Instruction, typed: list[Typed]) -> str:
        """Take a complex number apart, or put one together."""
        if (name := each.name) in ("real", "imag"):
            return self.shuffle(*typed[0], range(name == "imag", 2 * self.lanes, 2))
        assert name == "complex", name
        order = [lane + part for lane in range(self.lanes) for part in (0, self.lanes)]
        return self.shuffle(*typed[0], order, typed[1][1])

    def _library(self, each: Instruction, typed: list[Typed]) -> str:
        emit, result, first = self.function.value, self.type_of(each.dtype), typed[0][1]
        helper = f"lanes{self.lanes}.{each.detail}.{element_type(each.dtype)}"
        # As an argument, a vector of one bit makes LLVM abort for AVX-512.
        marks = self.type_of(dt.int32)
        typed[0] = marks, emit(f"zext {typed[0][0]} {first} to {marks}")
        if helper not in self.helpers:
            self.helpers[helper] = self._lane_by_lane(helper, each, [t for t, _ in typed])
        return emit(f"call {result} @{helper}({', '.join(map(' '.join, typed))})")

    def _seldom(self, dtype: DType, condition: str, usual: str, careful: Callable[[], str]) -> str:
        emit, type_, marks = self.function.value, self.type_of(dtype), self.type_of(dt.bool_)
        mask = emit(f"bitcast {marks} {condition} to i{self.lanes}")
        with self.function.seldom(emit(f"icmp ne i{self.lanes} {mask}, 0")) as branch:
            mended = emit(f"select {marks} {condition}, {type_} {careful()}, {type_} {usual}")
        return branch.merge(type_, mended, usual)

    def _lane_by_lane(self, name: str, each: Instruction, types: Sequence[str]) -> str:
        """A function that calls the C library for the lanes that its first operand marks."""
        helper, vector, element = Function(), types[1], element_type(each.dtype)
        helper.declarations = self.function.declarations
        widen, narrow = ("fpext", "fptrunc") if element == "float" else ("bitcast", "bitcast")
        slot = helper.slot(vector)
        with helper.loop(0, self.lanes) as (lane, _):
            mark = helper.value(f"extractelement {types[0]} %a0, i64 {lane}")
            with helper.seldom(helper.value(f"icmp ne i32 {mark}, 0")):
                args = []
                for position in range(1, len(types)):
                    one = helper.value(f"extractelement {vector} %a{position}, i64 {lane}")
                    args.append(("double", helper.value(f"{widen} {element} {one} to double")))
                answer = helper.call("double", each.detail, *args)
                answer = helper.value(f"{narrow} double {answer} to {element}")
                target = helper.advance(slot, lane, each.dtype.itemsize)
                helper.do(f"store {element} {answer}, ptr {target}")
        helper.do(f"ret {vector} {helper.value(f'load {vector}, ptr {slot}')}")
        parameters = ", ".join(f"{type_} %a{i}" for i, type_ in enumerate(types))
        return helper.text(f"define internal {vector} @{name}({parameters}) noinline cold nounwind")


def _conversion(source: DType, target: DType) -> str:
    if source.kind == "f" and target.kind == "f":
        return "fpext" if target.itemsize > source.itemsize else "fptrunc"
    if source.kind == "f":
        return "fptosi" if target.kind == "i" else "fptoui"
    if target.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    if target.itemsize > source.itemsize or source.kind == "b":
        return "sext" if source.kind == "i" else "zext"
    return "trunc" if target.itemsize < source.itemsize else "bitcast"
