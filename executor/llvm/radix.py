"""A stable radix sort, as LLVM functions. It orders words of 32 bits of key above a position.

A 64-bit key takes two rounds, its low half first. The high half alone nearly sorts most floats, so
those get a round of that beforehand, and need no other if insertion can settle its ties. A digit
that all words share takes no pass.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function, Word
from minigraph.executor.llvm.tasks import task_ranges

DIGITS, BUCKETS = 4, 256
FILL, COUNT, SCATTER, SETTLE, FINISH = range(5)
HIGH_ALONE, _LOW, _HIGH = range(3)  # the rounds
_MOST_MOVES = 32  # of one word, in settling ties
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


def rounds_of(dtype: DType) -> range:
    if dtype.itemsize < 8:
        return range(_LOW, _HIGH)
    return range(HIGH_ALONE if dtype.kind == "f" else _LOW, _HIGH + 1)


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
        rounds = rounds_of(dtype)
        firsts = [("ptr", "%scratch"), ("ptr", f.advance("%scratch", f.given.length, 8))]
        with f.loop(rounds.start, rounds.stop, onward := f.later(), firsts) as (number, halves):
            f.clear(tables, DIGITS)
            with f.loop(*span) as (i, _):
                word = f.fill(x, halves[0], i, number)
                for digit in range(DIGITS):
                    f.increment(f.offset(tables, digit * _TABLE_BYTES), word, digit)
            with f.loop(0, DIGITS, carried=[("ptr", half) for half in halves]) as (d, passed):
                passed[:] = _pass(f, passed, f.advance(tables, d, _TABLE_BYTES), d, span)
            halves[:], is_unsorted = passed, "true"
            if HIGH_ALONE in rounds:
                with f.when(f.test("eq", number, HIGH_ALONE)) as branch:
                    gave_up = f.settle(x, halves[0], span)
                is_unsorted = branch.merge("i1", gave_up, "true")
            f.define(onward, f.either_word(is_unsorted, 1, rounds.stop))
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
        f.scatter(halves[0], halves[1], table, digit, span)
    return [branch.merge("ptr", *pair) for pair in (halves[::-1], halves)]


def pieces_text(dtype: DType) -> str:
    """One phase for the pieces of a row. The arrays are the row, words, a target, and tables.

    The target of `SETTLE` is a flag, which it sets if it gives up.
    """
    f = _Writer(dtype)
    x, words, target, tables = map(f.array, range(4))
    step = str(f.given.step)
    with task_ranges(f, f.given.tasks, f.given.per_task, f.given.total) as (number, *span):
        table = f.advance(tables, number, _TABLE_BYTES)
        with f.when(f.test("eq", f.given.phase, FILL)):
            f.clear(table, 1)
            with f.loop(span[0], span[1]) as (i, _):
                f.increment(table, f.fill(x, words, i, step), 0)
        with f.when(f.test("eq", f.given.phase, COUNT)):
            f.clear(table, 1)
            with f.loop(span[0], span[1]) as (i, _):
                f.increment(table, f.word(f.advance(words, i, 8), 0), step)
        with f.when(f.test("eq", f.given.phase, SCATTER)):
            f.scatter(words, target, table, step, span)
        if HIGH_ALONE in rounds_of(dtype):
            with f.when(f.test("eq", f.given.phase, SETTLE)), f.when(f.settle(x, words, span)):
                f.do(f"store i8 1, ptr {target}")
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

    def either_word(self, condition: str, if_true: str | int, if_false: str | int) -> str:
        return self.value(f"select i1 {condition}, i64 {if_true}, i64 {if_false}")

    def _both(self, a: str, b: str) -> str:
        return self.value(f"and i1 {a}, {b}")

    def _key(self, x: str, word: str) -> str:
        """That of the element whose position is in `word`."""
        pointer = self.advance(x, self.integer("and", word, _POSITION), self.given.per_element)
        bits = self.value(f"load <1 x i{8 * self.dtype.itemsize}>, ptr {pointer}, align 1")
        key = self.value(f"bitcast <1 x i64> {key_of(self, self.dtype, 1, bits)} to i64")
        return self.integer("xor", key, self.given.flip)

    def fill(self, x: str, words: str, i: str, number: str) -> str:
        """Make the `i`th word for a round. Later ones keep the order that the last has left."""
        place, position, rounds = self.advance(words, i, 8), i, rounds_of(self.dtype)
        shift = "32"
        if len(rounds) > 1:
            with self.when(self.test("ne", number, rounds.start)) as branch:
                kept = self.integer("and", self.word(place, 0), _POSITION)
            position = branch.merge("i64", kept, i)
            shift = self.either_word(self.test("eq", number, _LOW), 32, 0)
        half = self.integer("and", self.integer("shl", self._key(x, position), shift), ~_POSITION)
        self.set_word(place, 0, word := self.integer("or", half, position))
        return word

    def _tie(self, a: str, b: str) -> str:
        return self.test("ule", self.integer("xor", a, b), _POSITION)

    def settle(self, x: str, words: str, span: Sequence[str]) -> str:
        """Order each run of ties that begins in `span`, to its end. Returns whether it gave up."""
        length, flags = self.given.length, [("i1", "false")] * 2
        with self.loop(span[0], length, onward := self.later(), flags) as (i, state):
            before = self.word(self.advance(words, self.greatest(self.sub(i, 1), 0), 8), 0)
            word, is_within = self.word(self.advance(words, i, 8), 0), self.test("slt", i, span[1])
            ties = self._both(self._tie(before, word), self.test("ne", i, 0))
            is_ours = self.value(f"select i1 {ties}, i1 {state[0]}, i1 {is_within}")
            with self.when(self._both(ties, is_ours)) as branch:
                is_too_far = self._insert(x, words, i, word)
            state[:] = is_ours, branch.merge("i1", is_too_far, "false")
            ahead = self.either_word(self.value(f"or i1 {is_within}, {is_ours}"), 1, length)
            self.define(onward, self.either_word(state[1], length, ahead))
        return state[1]

    def _insert(self, x: str, words: str, i: str, word: str) -> str:
        """Move the `i`th word before the ties with larger keys. Returns whether it gave up."""
        key = self._key(x, word)
        with self.loop(0, self.least(i, _MOST_MOVES), onward := self.later()) as (moves, _):
            place = self.advance(words, self.sub(i, moves), 8)
            before = self.word(place, -8)
            is_larger = self.test("ugt", self._key(x, before), key)
            with self.when(goes_on := self._both(self._tie(before, word), is_larger)):
                self.set_word(place, 0, before)
                self.set_word(place, -8, word)
            self.define(onward, self.either_word(goes_on, 1, _MOST_MOVES))
        return self._both(goes_on, self.test("eq", moves, _MOST_MOVES - 1))

    def bucket(self, table: str, word: str, digit: str | int) -> str:
        shift = self.add(self.mul(digit, 8), 32)
        return self.advance(table, self.integer("and", self.integer("lshr", word, shift), 255), 4)

    def increment(self, table: str, word: str, digit: str | int) -> str:
        """Add one to the count for a word's digit, and return the old count."""
        count = self.value(f"load i32, ptr {(bucket := self.bucket(table, word, digit))}")
        self.do(f"store i32 {self.value(f'add i32 {count}, 1')}, ptr {bucket}")
        return self.value(f"zext i32 {count} to i64")

    def scatter(self, words: str, target: str, table: str, digit: str, span: Sequence[str]) -> None:
        with self.loop(span[0], span[1]) as (i, _):
            word = self.word(self.advance(words, i, 8), 0)
            place = self.advance(target, self.increment(table, word, digit), 8)
            self.do(f"store i64 {word}, ptr {place}")
            self.prefetch(self.offset(place, 64))  # a processor cannot follow so many streams

    def finish(self, words: str, target: str, span: Sequence[str]) -> None:
        with self.loop(span[0], span[1]) as (i, _):
            position = self.integer("and", self.word(self.advance(words, i, 8), 0), _POSITION)
            self.do(f"store i64 {position}, ptr {self.advance(target, i, 8)}")
