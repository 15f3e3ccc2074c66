"""A stable radix sort, as LLVM functions. It orders words of 32 bits of key above a position.

A 64-bit key takes two rounds, its low half first. A digit that all words share takes no pass.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function, Word
from minigraph.executor.llvm.tasks import task_ranges

DIGITS, BUCKETS = 4, 256
FILL, COUNT, SCATTER, FINISH = range(4)
_TABLE_BYTES = 4 * BUCKETS
_POSITION = (1 << 32) - 1


class Words(NamedTuple, Generic[Word]):
    """The parameters. A task is some rows, or a piece of one long row."""

    tasks: Word
    total: Word
    per_task: Word
    length: Word
    per_row: Word  # bytes
    per_element: Word
    flip: Word  # -1 to descend
    phase: Word | int = 0
    step: Word | int = 0  # the round of `FILL`, or else the digit


def rounds_of(dtype: DType) -> int:
    return -(-dtype.itemsize // 4)


def key_of(f: Function, dtype: DType, lanes: int, key: str) -> str:
    """Values' bits as 64-bit unsigned numbers in their order: the zeros tie, and NaN is largest."""
    bits = 8 * dtype.itemsize
    type_, sign = f"<{lanes} x i{bits}>", -(1 << bits - 1)

    def emit(operator: str, a: str, b: str | int) -> str:
        b = b if isinstance(b, str) else f"splat (i{bits} {b})"
        return f.value(f"{operator} {type_} {a}, {b}")

    if dtype.kind == "b":
        key = f.value(f"zext <{lanes} x i1> {emit('icmp ne', key, 0)} to {type_}")
    elif dtype.kind == "i":
        key = emit("xor", key, sign)
    elif dtype.kind != "u":
        size, negative = emit("and", key, ~sign), emit("ashr", key, bits - 1)
        key = emit("xor", emit("sub", emit("xor", size, negative), negative), sign)
        is_nan = emit("icmp sgt", size, int(np.array(np.inf, dtype).view(f"u{dtype.itemsize}")))
        key = emit("or", key, f.value(f"sext <{lanes} x i1> {is_nan} to {type_}"))
    return key if bits == 64 else f.value(f"zext {type_} {key} to <{lanes} x i64>")


def rows_text(dtype: DType) -> str:
    """Sort whole rows. The arrays are the rows and their order. Scratch holds two rows of words."""
    f = _Writer(dtype)
    tables = f.slot(f"[{DIGITS * BUCKETS} x i32]")
    with (
        task_ranges(f, f.given.tasks, f.given.per_task, f.given.total) as (_, first, stop),
        f.loop(first, stop) as (row, _),
    ):
        x, span = f.advance(f.array(0), row, f.given.per_row), ("0", str(f.given.length))
        halves = ["%scratch", f.advance("%scratch", f.given.length, 8)]
        for number in range(rounds_of(dtype)):
            f.clear(tables, DIGITS)
            with f.loop(*span) as (i, _):
                word = f.fill(x, halves[0], i, number)
                for digit in range(DIGITS):
                    f.increment(f.offset(tables, digit * _TABLE_BYTES), word, digit)
            with f.loop(0, DIGITS, carried=[("ptr", half) for half in halves]) as (d, halves):
                halves[:] = _pass(f, halves, f.advance(tables, d, _TABLE_BYTES), d, span)
        f.finish(halves[0], f.advance(f.array(1), f.mul(row, span[1]), 8), span)
    return f.kernel_text()


def _pass(
    f: "_Writer", halves: Sequence[str], table: str, digit: str, span: Sequence[str]
) -> list[str]:
    """Order by one digit. The half that then holds the words comes first."""
    alike = f.value(f"load i32, ptr {f.bucket(table, f.word(halves[0], 0), digit)}")
    with f.when(f.test("ne", f.value(f"zext i32 {alike} to i64"), span[1])) as branch:
        with f.loop(0, _TABLE_BYTES, 4, [("i32", "0")]) as (at, before):
            count = f.value(f"load i32, ptr {f.offset(table, at)}")
            f.do(f"store i32 {before[0]}, ptr {f.offset(table, at)}")
            before[0] = f.value(f"add i32 {before[0]}, {count}")
        f.scatter(halves[0], halves[1], table, digit, span, ahead=False)
    return [branch.merge("ptr", *pair) for pair in (halves[::-1], halves)]


def pieces_text(dtype: DType) -> str:
    """One phase for the pieces of a row. The arrays are the row, words, a target, and tables."""
    f = _Writer(dtype)
    x, words, target, tables = map(f.array, range(4))
    step = str(f.given.step)
    with task_ranges(f, f.given.tasks, f.given.per_task, f.given.total) as (number, *span):
        table = f.advance(tables, number, _TABLE_BYTES)
        for each in range(rounds_of(dtype)):
            now = f.value(f"and i1 {f.test('eq', f.given.phase, FILL)}, {f.test('eq', step, each)}")
            with f.when(now):
                f.clear(table, 1)
                with f.loop(span[0], span[1]) as (i, _):
                    f.increment(table, f.fill(x, words, i, each), 0)
        with f.when(f.test("eq", f.given.phase, COUNT)):
            f.clear(table, 1)
            with f.loop(span[0], span[1]) as (i, _):
                f.increment(table, f.word(f.advance(words, i, 8), 0), step)
        with f.when(f.test("eq", f.given.phase, SCATTER)):
            f.scatter(words, target, table, step, span, ahead=True)
        with f.when(f.test("eq", f.given.phase, FINISH)):
            f.finish(words, target, span)
    return f.kernel_text()


def offsets_text(_: None) -> str:
    """Turn the pieces' counts into where each writes. Within a bucket, pieces keep their order.

    The parameters are how many pieces and words there are. The arrays are the tables, and a flag
    that is set unless one bucket holds all the words.
    """
    f = Function()
    (pieces, total), tables, flag = f.words(2), f.array(0), f.array(1)
    f.do(f"store i8 1, ptr {flag}")
    with f.loop(0, _TABLE_BYTES, 4, [("i32", "0")]) as (bucket, start):
        with f.loop(0, pieces, carried=[("i32", start[0])]) as (piece, before):
            place = f.offset(f.advance(tables, piece, _TABLE_BYTES), bucket)
            count = f.value(f"load i32, ptr {place}")
            f.do(f"store i32 {before[0]}, ptr {place}")
            before[0] = f.value(f"add i32 {before[0]}, {count}")
        held = f.value(f"zext i32 {f.value(f'sub i32 {before[0]}, {start[0]}')} to i64")
        with f.when(f.test("eq", held, total)):
            f.do(f"store i8 0, ptr {flag}")
        start[0] = before[0]
    return f.kernel_text()


class _Writer(Function):
    def __init__(self, dtype: DType) -> None:
        super().__init__()
        self.dtype = dtype
        self.given: Words[str] = Words._make(self.words(len(Words._fields)))

    def clear(self, tables: str, count: int) -> None:
        with self.loop(0, count * _TABLE_BYTES, 64) as (at, _):
            self.do(f"store <16 x i32> zeroinitializer, ptr {self.offset(tables, at)}, align 1")

    def _key(self, pointer: str) -> str:
        bits = self.value(f"load <1 x i{8 * self.dtype.itemsize}>, ptr {pointer}, align 1")
        key = self.value(f"bitcast <1 x i64> {key_of(self, self.dtype, 1, bits)} to i64")
        return self.integer("xor", key, self.given.flip)

    def fill(self, x: str, words: str, i: str, number: int) -> str:
        """Make the `i`th word for a round. The second keeps the order that the first has left."""
        place = self.advance(words, i, 8)
        position = self.integer("and", self.word(place, 0), _POSITION) if number else i
        key = self._key(self.advance(x, position, self.given.per_element))
        high = self.integer("and", key, ~_POSITION) if number else self.integer("shl", key, 32)
        word = self.integer("or", high, position)
        self.do(f"store i64 {word}, ptr {place}")
        return word

    def bucket(self, table: str, word: str, digit: str | int) -> str:
        shift = self.add(self.mul(digit, 8), 32)
        return self.advance(table, self.integer("and", self.integer("lshr", word, shift), 255), 4)

    def increment(self, table: str, word: str, digit: str | int) -> str:
        """Add one to the count for a word's digit, and return the old count."""
        count = self.value(f"load i32, ptr {(bucket := self.bucket(table, word, digit))}")
        self.do(f"store i32 {self.value(f'add i32 {count}, 1')}, ptr {bucket}")
        return self.value(f"zext i32 {count} to i64")

    def scatter(
        self, words: str, target: str, table: str, digit: str, span: Sequence[str], ahead: bool
    ) -> None:
        with self.loop(span[0], span[1]) as (i, _):
            word = self.word(self.advance(words, i, 8), 0)
            place = self.advance(target, self.increment(table, word, digit), 8)
            self.do(f"store i64 {word}, ptr {place}")
            if ahead:  # a processor cannot follow so many streams by itself
                self.prefetch(self.offset(place, 64))

    def finish(self, words: str, target: str, span: Sequence[str]) -> None:
        with self.loop(span[0], span[1]) as (i, _):
            position = self.integer("and", self.word(self.advance(words, i, 8), 0), _POSITION)
            self.do(f"store i64 {position}, ptr {self.advance(target, i, 8)}")
