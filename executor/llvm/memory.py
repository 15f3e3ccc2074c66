"""Vector loads and stores. Nothing is assumed to be aligned."""

from collections.abc import Sequence
from typing import NamedTuple

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.tiling import CACHE_LINE, STEPS, Motion


class Stream(NamedTuple):
    """An access along the vector loop: its first address and its stride, as LLVM values."""

    dtype: DType
    motion: Motion
    pointer: str
    stride: str

    @property
    def moves(self) -> bool:
        return self.motion not in ("fixed", "still")

    @property
    def step(self) -> int:
        """In elements, if it goes forward by a few at a time. Otherwise 0."""
        return max(STEPS.get(self.motion, 0), 0)


class Memory:
    """Moves vectors as words: integers of an element's size, or two for a complex128."""

    def __init__(self, vectors: Vectors, *, fast_masks: bool) -> None:
        """`fast_masks`: whether a masked load or store of any type is as quick as a whole one."""
        self.fast_masks = fast_masks
        self.vectors, self.function, self.lanes = vectors, vectors.function, vectors.lanes

    def words(self, dtype: DType) -> tuple[str, int, str]:
        """The word's type, how many make an element, and the type of a vector of them."""
        word, count = f"i{8 * min(dtype.itemsize, 8)}", max(dtype.itemsize // 8, 1)
        return word, count, f"<{self.lanes * count} x {word}>"

    def load(self, stream: Stream) -> str:
        dtype, motion, pointer, _ = stream
        emit, (word, count, words) = self.function.value, self.words(dtype)
        if not stream.moves:
            one = f"<{count} x {word}>"
            element = emit(f"load {one}, ptr {pointer}, align 1")
            raw = self.vectors.shuffle(one, element, list(range(count)) * self.lanes)
        elif motion == "forward":
            raw = emit(f"load {words}, ptr {pointer}, align 1")
        elif motion == "backward":
            lowest = self.function.offset(pointer, (1 - self.lanes) * dtype.itemsize)
            order = [n * count + k for n in reversed(range(self.lanes)) for k in range(count)]
            raw = self.vectors.shuffle(words, emit(f"load {words}, ptr {lowest}, align 1"), order)
        elif stream.step:
            raw = self._load_spaced(stream)
        else:
            raw = self.load_words(dtype, self._addresses(stream, count))
        return self._from_words(dtype, raw)

    def prefetch(self, stream: Stream, ahead: str, row: str, level: int) -> None:
        """The lines of a vector some bytes `ahead`. Of lanes far apart, each `row` fetches one."""
        function = self.function
        pointer = function.offset(stream.pointer, ahead)
        if stream.motion == "strided":
            lane = function.integer("and", row, self.lanes - 1)
            function.prefetch(function.advance(pointer, lane, stream.stride), level)
        for line in range(0, self.lanes * stream.step * stream.dtype.itemsize, CACHE_LINE):
            function.prefetch(function.offset(pointer, line), level)

    def _spaced_words(self, stream: Stream) -> list[int]:
        """Where the lanes' words lie, in words."""
        count = self.words(stream.dtype)[1]
        return [lane * stream.step * count + k for lane in range(self.lanes) for k in range(count)]

    def _load_spaced(self, stream: Stream) -> str:
        """Whole vectors, shuffled together. The last is moved back, to end with the last lane."""
        (_, count, words), wanted = self.words(stream.dtype), self._spaced_words(stream)
        width, raw = len(wanted), "poison"
        for part in range(stream.step):
            first = min(part * width, wanted[-1] + 1 - width)
            pointer = self.function.offset(stream.pointer, first * stream.dtype.itemsize // count)
            order = [
                width + at - first if at >= part * width and at < first + width else i
                for i, at in enumerate(wanted)
            ]
            loaded = self.function.value(f"load {words}, ptr {pointer}, align 1")
            raw = self.vectors.shuffle(words, raw, order, loaded)
        return raw

    def _store_spaced(self, stream: Stream, raw: str) -> None:
        (word, count, words), wanted = self.words(stream.dtype), self._spaced_words(stream)
        width, source = len(wanted), {at: i for i, at in enumerate(wanted)}
        for first in range(0, wanted[-1] + 1, width):
            order = [source.get(first + at, "poison") for at in range(width)]
            mask = ", ".join(f"i1 {int(each != 'poison')}" for each in order)
            pointer = self.function.offset(stream.pointer, first * stream.dtype.itemsize // count)
            self.function.effect(
                f"llvm.masked.store.v{width}{word}.p0",
                (words, self.vectors.shuffle(words, raw, order)),
                ("ptr", pointer),
                ("i32", "1"),
                (f"<{width} x i1>", f"<{mask}>"),
            )

    def offsets(self, indirect: Sequence[str], axes: Sequence[str]) -> str:
        """The byte offsets of indirect indices, given a size and a stride for each.

        The indices were checked, but lanes past a row's end hold garbage, so all are clamped.
        """
        emit, type_, total = self.function.value, self.vectors.type_of(dt.int64), "zeroinitializer"
        for given, size, stride in zip(indirect, axes[::2], axes[1::2], strict=True):
            wrapped = emit(f"add {type_} {given}, {self.broadcast(size)}")
            last = self.broadcast(self.function.sub(size, 1))
            position = self._lowest(self._lowest(given, wrapped), last)
            step = emit(f"mul {type_} {position}, {self.broadcast(stride)}")
            total = emit(f"add {type_} {total}, {step}")
        return total

    def gather(self, stream: Stream, offsets: str, left: str) -> str:
        emit, type_ = self.function.value, self.vectors.type_of(dt.int64)
        if stream.moves:
            lanes = f"<{', '.join(f'i64 {lane}' for lane in range(self.lanes))}>"
            lanes = self._lowest(lanes, self.broadcast(self.function.sub(left, 1)))
            steps = emit(f"mul {type_} {lanes}, {self.broadcast(stream.stride)}")
            offsets = emit(f"add {type_} {offsets}, {steps}")
        lanes_at = (emit(f"extractelement {type_} {offsets}, i32 {n}") for n in range(self.lanes))
        elements = [self.function.offset(stream.pointer, each) for each in lanes_at]
        count = self.words(stream.dtype)[1]
        addresses = [self.function.offset(each, 8 * k) for each in elements for k in range(count)]
        return self._from_words(stream.dtype, self.load_words(stream.dtype, addresses))

    def broadcast(self, word: str) -> str:
        one = self.function.value(f"insertelement <1 x i64> poison, i64 {word}, i32 0")
        return self.vectors.shuffle("<1 x i64>", one, [0] * self.lanes)

    def _lowest(self, a: str, b: str) -> str:
        """The unsigned minimum, in which a negative number counts as huge."""
        type_ = self.vectors.type_of(dt.int64)
        return self.function.call(type_, f"llvm.umin.v{self.lanes}i64", (type_, a), (type_, b))

    def load_words(self, dtype: DType, addresses: Sequence[str]) -> str:
        (word, _, words), raw = self.words(dtype), "poison"
        for position, address in enumerate(addresses):
            one = self.function.value(f"load {word}, ptr {address}, align 1")
            raw = self.function.value(f"insertelement {words} {raw}, {word} {one}, i32 {position}")
        return raw

    def _from_words(self, dtype: DType, raw: str) -> str:
        words = self.words(dtype)[2]
        if dtype == dt.bool_:
            return self.function.value(f"icmp ne {words} {raw}, zeroinitializer")
        return self.function.value(f"bitcast {words} {raw} to {self.vectors.type_of(dtype)}")

    def store(self, stream: Stream, value: str) -> None:
        raw, (_, count, words) = self._to_words(stream.dtype, value), self.words(stream.dtype)
        if stream.motion == "forward":
            self.function.do(f"store {words} {raw}, ptr {stream.pointer}, align 1")
        elif stream.step and self.fast_masks:
            self._store_spaced(stream, raw)
        else:
            assert stream.step or stream.motion == "strided", stream.motion
            self._store_words(stream.dtype, raw, self._addresses(stream, count))

    def _alignment(self, dtype: DType) -> int:
        return min(self.lanes * dtype.itemsize, CACHE_LINE)

    def _bytes_to_align(self, stream: Stream) -> str:
        address = self.function.value(f"ptrtoint ptr {stream.pointer} to i64")
        below = self.function.integer("sub", 0, address)
        return self.function.integer("and", below, self._alignment(stream.dtype) - 1)

    def lanes_to_align(self, stream: Stream) -> str:
        """The lanes before the next aligned address, or all if there are none."""
        f = self.function
        lanes = f.integer("udiv", self._bytes_to_align(stream), stream.dtype.itemsize)
        return f.value(f"select i1 {f.test('eq', lanes, 0)}, i64 {self.lanes}, i64 {lanes}")

    def store_past_cache(self, stream: Stream, value: str, left: str) -> None:
        """Only a whole, aligned vector can be, and then its line need not be read first."""
        f, words = self.function, self.words(stream.dtype)[2]
        is_off = f.test("ne", self._bytes_to_align(stream), 0)
        with f.either(f.value(f"or i1 {is_off}, {self.vectors.is_partial(left)}")) as otherwise:
            self.store(stream, value)
            otherwise()
            how = f"align {self._alignment(stream.dtype)}, !nontemporal !{{i32 1}}"
            f.do(
                f"store {words} {self._to_words(stream.dtype, value)}, ptr {stream.pointer}, {how}"
            )

    def store_first(self, stream: Stream, value: str) -> None:
        """Store the first lane alone."""
        count = self.words(stream.dtype)[1]
        words = [self.function.offset(stream.pointer, 8 * k) for k in range(count)]
        self._store_words(stream.dtype, self._to_words(stream.dtype, value), words)

    def _to_words(self, dtype: DType, value: str) -> str:
        how, words = "zext" if dtype == dt.bool_ else "bitcast", self.words(dtype)[2]
        return self.function.value(f"{how} {self.vectors.type_of(dtype)} {value} to {words}")

    def _store_words(self, dtype: DType, raw: str, addresses: Sequence[str]) -> None:
        word, _, words = self.words(dtype)
        for position, address in enumerate(addresses):
            one = self.function.value(f"extractelement {words} {raw}, i32 {position}")
            self.function.do(f"store {word} {one}, ptr {address}, align 1")

    def _addresses(self, stream: Stream, count: int) -> list[str]:
        addresses, pointer = [], stream.pointer
        for _ in range(self.lanes):
            addresses += [self.function.offset(pointer, 8 * k) for k in range(count)]
            pointer = self.function.offset(pointer, stream.stride)
        return addresses
