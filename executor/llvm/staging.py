"""The last, partial vector of a row goes through the stack, so that nothing past it is touched."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from minigraph.executor.llvm.memory import Memory, Stream


class Staging:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.vectors = memory, memory.vectors
        self.function, self.lanes = memory.function, memory.lanes

    @contextmanager
    def staged(
        self, reads: Sequence[Stream], writes: Sequence[Stream], left: str
    ) -> Iterator[tuple[list[Stream], list[Stream]]]:
        """Streams on which a whole vector is safe: the stack, if fewer elements are `left`."""
        if left == str(self.lanes):
            yield list(reads), list(writes)
            return
        function, partial = self.function, self.vectors.is_partial(left)
        stack = [self._on_stack(s) if s.moves else s for s in (*reads, *writes)]
        with function.seldom(partial) as branch:
            self._copy_first(left, list(zip(reads, stack, strict=False)), loads=True)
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
                pairs = list(zip(stack[len(reads) :], writes, strict=True))
                self._copy_first(left, pairs, loads=False)

    def _on_stack(self, stream: Stream) -> Stream:
        step = stream.step or 1
        pointer = self.function.slot(f"[{step} x {self.memory.words(stream.dtype)[2]}]")
        stride = step * stream.dtype.itemsize
        if stream.motion == "backward":
            pointer, stride = self.function.offset(pointer, (self.lanes - 1) * stride), -stride
        return stream._replace(pointer=pointer, stride=str(stride))

    def _copy_first(self, count: str, pairs: Sequence[tuple[Stream, Stream]], loads: bool) -> None:
        """Copy the first lanes to the stack or back: with a mask, where that is quick."""
        by_lanes = []
        for source, target in (pair for pair in pairs if pair[0].moves):
            size, words = source.dtype.itemsize, self.memory.words(source.dtype)[2]
            quick = size <= 8 if self.memory.fast_masks else loads and size in (4, 8)
            if source.motion != "forward" or not quick:
                by_lanes.append((source, target))
            elif loads:
                first = self.vectors.load_first(words, source.pointer, count)
                self.function.do(f"store {words} {first}, ptr {target.pointer}")
            else:
                whole = self.function.value(f"load {words}, ptr {source.pointer}")
                self.vectors.store_first(words, target.pointer, whole, count)
        if by_lanes:
            self._copy_lanes(count, by_lanes)

    def _copy_lanes(self, count: str, pairs: Sequence[tuple[Stream, Stream]]) -> None:
        with self.function.loop(0, count) as (lane, _):
            for pair in pairs:
                source, target = (self.function.advance(s.pointer, lane, s.stride) for s in pair)
                type_ = f"i{8 * pair[0].dtype.itemsize}"
                element = self.function.value(f"load {type_}, ptr {source}, align 1")
                self.function.do(f"store {type_} {element}, ptr {target}, align 1")
