"""Vector loads and stores. Nothing is assumed to be aligned, and nothing past an end is touched."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from minigraph.core import dtypes as dt
from minigraph.core.dtypes import DType
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.layout import Motion


class Stream(NamedTuple):
    """Elements along the vector loop: the LLVM values of the first's address, and of the stride."""

    dtype: DType
    motion: Motion
    pointer: str
    stride: str

    @property
    def moves(self) -> bool:
        return self.motion not in ("fixed", "still")


class Memory:
    """Moves vectors as words: integers of an element's size, or two for a complex128."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors, self.function, self.lanes = vectors, vectors.function, vectors.lanes

    def _words(self, dtype: DType) -> tuple[str, int, str]:
        """The word's type, how many make an element, and the type of a vector of them."""
        word, count = f"i{8 * min(dtype.itemsize, 8)}", max(dtype.itemsize // 8, 1)
        return word, count, f"<{self.lanes * count} x {word}>"

    def load(self, stream: Stream) -> str:
        dtype, motion, pointer, _ = stream
        emit, (word, count, words) = self.function.value, self._words(dtype)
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
        else:
            raw = self._load_words(dtype, self._addresses(stream, count))
        return self._cooked(dtype, raw)

    def offsets(self, picks: Sequence[str], axes: Sequence[str]) -> str:
        """The bytes to the picked positions, given a size and a stride for each.

        The positions were checked, but those of lanes past a row's end are anything at all.
        """
        emit, type_, total = self.function.value, self.vectors.type_of(dt.int64), "zeroinitializer"
        for given, size, stride in zip(picks, axes[::2], axes[1::2], strict=True):
            wrapped = emit(f"add {type_} {given}, {self._spread(size)}")
            last = self._spread(self.function.integer("sub", size, 1))
            position = self._lowest(self._lowest(given, wrapped), last)
            step = emit(f"mul {type_} {position}, {self._spread(stride)}")
            total = emit(f"add {type_} {total}, {step}")
        return total

    def load_scattered(self, stream: Stream, offsets: str, left: str) -> str:
        emit, type_ = self.function.value, self.vectors.type_of(dt.int64)
        if stream.moves:
            lanes = f"<{', '.join(f'i64 {lane}' for lane in range(self.lanes))}>"
            lanes = self._lowest(lanes, self._spread(self.function.integer("sub", left, 1)))
            steps = emit(f"mul {type_} {lanes}, {self._spread(stream.stride)}")
            offsets = emit(f"add {type_} {offsets}, {steps}")
        lanes_at = (emit(f"extractelement {type_} {offsets}, i32 {n}") for n in range(self.lanes))
        elements = [self.function.offset(stream.pointer, each) for each in lanes_at]
        count = self._words(stream.dtype)[1]
        addresses = [self.function.offset(each, 8 * k) for each in elements for k in range(count)]
        return self._cooked(stream.dtype, self._load_words(stream.dtype, addresses))

    def _spread(self, word: str) -> str:
        one = self.function.value(f"insertelement <1 x i64> poison, i64 {word}, i32 0")
        return self.vectors.shuffle("<1 x i64>", one, [0] * self.lanes)

    def _lowest(self, a: str, b: str) -> str:
        """As unsigned numbers, so that a negative one loses."""
        type_ = self.vectors.type_of(dt.int64)
        return self.function.call(type_, f"llvm.umin.v{self.lanes}i64", (type_, a), (type_, b))

    def _load_words(self, dtype: DType, addresses: Sequence[str]) -> str:
        (word, _, words), raw = self._words(dtype), "poison"
        for position, address in enumerate(addresses):
            one = self.function.value(f"load {word}, ptr {address}, align 1")
            raw = self.function.value(f"insertelement {words} {raw}, {word} {one}, i32 {position}")
        return raw

    def _cooked(self, dtype: DType, raw: str) -> str:
        words = self._words(dtype)[2]
        if dtype == dt.bool_:
            return self.function.value(f"icmp ne {words} {raw}, zeroinitializer")
        return self.function.value(f"bitcast {words} {raw} to {self.vectors.type_of(dtype)}")

    def store(self, stream: Stream, value: str) -> None:
        raw, (_, count, words) = self._raw(stream.dtype, value), self._words(stream.dtype)
        if stream.motion == "forward":
            self.function.do(f"store {words} {raw}, ptr {stream.pointer}, align 1")
        else:
            assert stream.motion == "strided", stream.motion
            self._store_words(stream.dtype, raw, self._addresses(stream, count))

    def store_first(self, stream: Stream, value: str) -> None:
        """Store the first lane alone, which is no complex number."""
        self._store_words(stream.dtype, self._raw(stream.dtype, value), [stream.pointer])

    def _raw(self, dtype: DType, value: str) -> str:
        how, words = "zext" if dtype == dt.bool_ else "bitcast", self._words(dtype)[2]
        return self.function.value(f"{how} {self.vectors.type_of(dtype)} {value} to {words}")

    def _store_words(self, dtype: DType, raw: str, addresses: Sequence[str]) -> None:
        word, _, words = self._words(dtype)
        for position, address in enumerate(addresses):
            one = self.function.value(f"extractelement {words} {raw}, i32 {position}")
            self.function.do(f"store {word} {one}, ptr {address}, align 1")

    def _addresses(self, stream: Stream, count: int) -> list[str]:
        addresses, pointer = [], stream.pointer
        for _ in range(self.lanes):
            addresses += [self.function.offset(pointer, 8 * k) for k in range(count)]
            pointer = self.function.offset(pointer, stream.stride)
        return addresses

    @contextmanager
    def staged(
        self, reads: Sequence[Stream], writes: Sequence[Stream], left: str
    ) -> Iterator[tuple[list[Stream], list[Stream]]]:
        """Streams on which a whole vector is safe: the stack, if fewer elements are `left`."""
        function, partial = self.function, self.vectors.is_partial(left)
        stack = [self._on_stack(s) if s.moves else s for s in (*reads, *writes)]
        with function.seldom(partial) as branch:
            pairs = [pair for pair in zip(reads, stack, strict=False) if pair[0].moves]
            self._copy_lanes(left, [pair for pair in pairs if not self._copy_masked(left, *pair)])
        safe = [
            real._replace(
                pointer=branch.merge("ptr", spare.pointer, real.pointer),
                stride=branch.merge("i64", spare.stride, real.stride),
            )
            if real.moves
            else real
            for real, spare in zip((*reads, *writes), stack, strict=True)
        ]
        yield safe[: len(reads)], safe[len(reads) :]
        if writes:
            with function.seldom(partial):
                self._copy_lanes(left, list(zip(stack[len(reads) :], writes, strict=True)))

    def _on_stack(self, stream: Stream) -> Stream:
        pointer, stride = self.function.slot(self._words(stream.dtype)[2]), stream.dtype.itemsize
        if stream.motion == "backward":
            pointer, stride = self.function.offset(pointer, (self.lanes - 1) * stride), -stride
        return stream._replace(pointer=pointer, stride=str(stride))

    def _copy_masked(self, count: str, source: Stream, target: Stream) -> bool:
        """Copy the first lanes with one masked load, where vector units have one."""
        if source.motion != "forward" or source.dtype.itemsize not in (4, 8):
            return False
        words = self._words(source.dtype)[2]
        first = self.vectors.load_first(words, source.pointer, count)
        self.function.do(f"store {words} {first}, ptr {target.pointer}")
        return True

    def _copy_lanes(self, count: str, pairs: Sequence[tuple[Stream, Stream]]) -> None:
        if not pairs:
            return
        with self.function.loop(0, count) as (lane, _):
            for pair in pairs:
                source, target = (self.function.advance(s.pointer, lane, s.stride) for s in pair)
                type_ = f"i{8 * pair[0].dtype.itemsize}"
                element = self.function.value(f"load {type_}, ptr {source}, align 1")
                self.function.do(f"store {type_} {element}, ptr {target}, align 1")
