"""A kernel's statements, each emitted in the outermost loop where its operands are known."""

from collections.abc import Sequence

from minigraph.core.graph import dtypes as dt
from minigraph.executor.llvm.memory import Memory, Stream
from minigraph.executor.llvm.structure import Apply, Number, Read
from minigraph.executor.loops.tiling import Motion


class Statements:
    """All is keyed by a statement's position. `streams` begin with one for each read."""

    def __init__(self, statements: Sequence[Read | Number | Apply], memory: Memory) -> None:
        self._all, self._memory, self._vectors = statements, memory, memory.vectors
        self.reads = {i: each for i, each in enumerate(statements) if isinstance(each, Read)}
        self.stream_of = {position: stream for stream, position in enumerate(self.reads)}
        self.values: dict[int, str] = {}
        self.arguments: dict[int, list[str]] = {}
        # For each indirect load that has no address yet: the size and stride of each such axis.
        self.indirect_axes: dict[int, list[str]] = {}

    def compute(
        self, streams: Sequence[Stream], motions: Sequence[Motion] | None = None, left: str = "1"
    ) -> None:
        """With `motions`, only reads that have one are made. `left` lanes are in the row."""
        memory = self._memory
        for position, statement in enumerate(self._all):
            if position in self.values:
                continue
            if isinstance(statement, Read):
                stream = streams[self.stream_of[position]]
                if (motions and stream.motion not in motions) or not self.can_place(position):
                    continue
                if position not in self.indirect_axes:
                    self.values[position] = memory.load(stream)
                elif motions:
                    self.values[position] = memory.load(self.placed(position, stream))
                else:
                    self.values[position] = memory.gather(stream, self._offsets(position), left)
            elif isinstance(statement, Apply) and self._knows(statement.operands):
                operands = [self.values[i] for i in statement.operands]
                arguments = self.arguments[position]
                self.values[position] = self._vectors.run(statement.code, operands, arguments)

    def can_place(self, position: int) -> bool:
        return self._knows(self.reads[position].indirect)

    def placed(self, position: int, stream: Stream) -> Stream:
        """The stream of an indirect load whose indices are the same in all lanes."""
        function = self._memory.function
        offsets = f"{self._vectors.type_of(dt.int64)} {self._offsets(position)}"
        first = function.value(f"extractelement {offsets}, i32 0")
        return stream._replace(pointer=function.offset(stream.pointer, first))

    def indirect_rows_at(self, streams: Sequence[Stream]) -> dict[int, str]:
        """The addresses of the indirect loads of whole rows, for other streams. Keeps no state."""
        known = dict(self.values), dict(self.indirect_axes)
        self.compute(streams, ("fixed", "still"))
        rows = {
            position: self.placed(position, streams[self.stream_of[position]]).pointer
            for position in list(self.indirect_axes)
            if self.can_place(position)
        }
        self.values, self.indirect_axes = known
        return rows

    def _knows(self, statements: Sequence[int]) -> bool:
        return all(each in self.values for each in statements)

    def _offsets(self, position: int) -> str:
        indirect = [self.values[given] for given in self.reads[position].indirect]
        return self._memory.offsets(indirect, self.indirect_axes.pop(position))
