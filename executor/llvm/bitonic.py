"""Sorting short rows by a bitonic network, as an LLVM function: each lane takes a row.

A word holds 32 bits of key, then its place before the sort, so that the order is stable, and then
its position in the row. A 64-bit key takes two rounds, its low half first. A word's top bits make
it a positive double, whose minimum and maximum every vector unit has. The arrays are the rows and
their order, and the words lie in scratch memory.
"""

from collections.abc import Iterator
from typing import Generic, NamedTuple

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function, Word
from minigraph.executor.llvm.memory import Memory
from minigraph.executor.llvm.radix import key_of
from minigraph.executor.llvm.tasks import task_ranges
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.tiling import CACHE_LINE

_POSITION_BITS = 11
LONGEST_ROW = 1 << _POSITION_BITS
_NORMAL = 1 << 61  # as a double, neither subnormal nor as large as the padding
_MOST_LEVELS = 3  # of the network, that are done on words in registers


class Words(NamedTuple, Generic[Word]):
    """The parameters. The passes follow, three words each."""

    tasks: Word
    rows: Word
    per_task: Word  # a multiple of the lanes
    length: Word
    padded: Word  # a power of two
    per_row: Word  # bytes
    per_element: Word
    flip: Word  # -1 to descend
    passes: Word


def passes(padded: int) -> Iterator[tuple[int, int, int]]:
    """The length of the runs that each helps to merge, its shortest distance, and its levels."""
    for bits in range(1, padded.bit_length()):
        for top in range(bits, 0, -_MOST_LEVELS):
            levels = min(top, _MOST_LEVELS)
            yield 1 << bits, 1 << top - levels, levels


def network_text(variant: tuple[DType, int]) -> str:
    return _NetworkWriter(*variant).write()


class _NetworkWriter:
    def __init__(self, dtype: DType, lanes: int) -> None:
        self.dtype, self.lanes, self.f = dtype, lanes, Function()
        self.vectors = Vectors(self.f, lanes)
        self.given: Words[str] = Words._make(self.f.words(len(Words._fields)))
        self.room = self.f.aligned("%scratch", CACHE_LINE)
        self.type = self.vectors.type_of(dt.float64)

    def write(self) -> str:
        f, given = self.f, self.given
        ranges = task_ranges(f, given.tasks, given.per_task, given.rows)
        with ranges as (_, start, stop), f.loop(start, stop, self.lanes) as (first, _):
            # Lanes past the last row repeat it.
            last = f.sub(stop, 1)
            rows = [f.least(f.add(first, n), last) for n in range(self.lanes)]
            sources = [f.advance(f.array(0), row, given.per_row) for row in rows]
            self._pad()
            rounds = -(-self.dtype.itemsize // 4)  # 32 bits of the key each
            with f.loop(0, rounds) as (number, _):
                for each in range(rounds):
                    with f.when(f.test("eq", number, each)):
                        self._fill(sources, each)
                self._sort()
            per_row = f.mul(given.length, 8)
            self._finish([f.advance(f.array(1), row, per_row) for row in rows])
        return f.kernel_text()

    def _place(self, position: str) -> str:
        return self.f.advance(self.room, position, 8 * self.lanes)

    def _position(self, i: str, lane: int) -> str:
        return self.f.integer("and", self.f.word(self._place(i), 8 * lane), LONGEST_ROW - 1)

    def _fill(self, rows: list[str], number: int) -> None:
        """Make the words for a round. The second keeps the order that the first has left."""
        f, given, wide = self.f, self.given, self.vectors.type_of(dt.int64)
        memory = Memory(self.vectors, fast_masks=False)

        def emit(operator: str, a: str, b: str | int) -> str:
            b = b if isinstance(b, str) else f"splat (i64 {b})"
            return f.value(f"{operator} {wide} {a}, {b}")

        with f.loop(0, given.length) as (i, _):
            at = [self._position(i, lane) if number else i for lane in range(self.lanes)]
            places = [f.advance(p, n, given.per_element) for p, n in zip(rows, at, strict=True)]
            key = key_of(f, self.dtype, self.lanes, memory.load_words(self.dtype, places))
            key = emit("lshr", emit("xor", key, memory.broadcast(given.flip)), 32 * number)
            word = emit("shl", emit("and", key, (1 << 32) - 1), 2 * _POSITION_BITS)
            word = emit("or", word, memory.broadcast(f.add(f.mul(i, LONGEST_ROW), _NORMAL)))
            before = (
                f.value(f"load {wide}, ptr {self._place(i)}") if number else memory.broadcast(i)
            )
            word = emit("or", word, emit("and", before, LONGEST_ROW - 1))
            f.do(f"store {wide} {word}, ptr {self._place(i)}")

    def _sort(self) -> None:
        f = self.f
        with f.loop(0, self.given.passes) as (number, _):
            at = f.advance(f.offset("%parameters", 8 * len(self.given)), number, 24)
            run, distance, levels = (f.word(at, 8 * i) for i in range(3))
            for each in range(1, _MOST_LEVELS + 1):
                with f.when(f.test("eq", levels, each)):
                    self._pass(run, distance, each)

    def _pad(self) -> None:
        f, given = self.f, self.given
        with (
            f.when(f.test("slt", given.length, given.padded)),
            f.loop(given.length, given.padded) as (i, _),
        ):
            f.do(f"store {self.type} splat (double 2.0), ptr {self._place(i)}")

    def _pass(self, run: str, distance: str, levels: int) -> None:
        """Every other run descends: there the same exchanges are made from the far end."""
        f, count = self.f, 1 << levels
        span = f.mul(distance, count)
        with f.loop(0, self.given.padded, span) as (block, _):
            rises = f.test("eq", f.integer("and", block, run), 0)
            stride = f.mul(distance, 8 * self.lanes)
            stride = f.value(f"select i1 {rises}, i64 {stride}, i64 {f.integer('sub', 0, stride)}")
            far = f.value(f"select i1 {rises}, i64 0, i64 {f.integer('sub', span, distance)}")
            first = self._place(f.add(block, far))
            with f.loop(0, distance) as (i, _):
                near = f.advance(first, f.value(f"freeze i64 {i}"), 8 * self.lanes)
                places = [f.advance(near, n, stride) for n in range(count)]
                words = [f.value(f"load {self.type}, ptr {place}") for place in places]
                for gap in (1 << level for level in reversed(range(levels))):
                    for low in (n for n in range(count) if not n & gap):
                        words[low], words[low + gap] = self._ordered(words[low], words[low + gap])
                for place, word in zip(places, words, strict=True):
                    f.do(f"store {self.type} {word}, ptr {place}")

    def _ordered(self, a: str, b: str) -> list[str]:
        emit, marks = self.f.value, self.vectors.type_of(dt.bool_)
        tests = (emit(f"fcmp {relation} {self.type} {a}, {b}") for relation in ("olt", "ogt"))
        return [emit(f"select {marks} {t}, {self.type} {a}, {self.type} {b}") for t in tests]

    def _finish(self, targets: list[str]) -> None:
        f = self.f
        with f.loop(0, self.given.length) as (i, _):
            for lane, target in enumerate(targets):
                f.do(f"store i64 {self._position(i, lane)}, ptr {f.advance(target, i, 8)}")
