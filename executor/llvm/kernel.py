"""A loop nest as one LLVM function: `void kernel(parameters, arrays, counter, band)`.

- `parameters` holds all that may differ between runs of the same code; see `pack_parameters`.
- `arrays` is a Python tuple of NumPy arrays. Reading their data pointers here saves microseconds
  for each operand over asking Python for them.
- `counter` hands out tiles to the threads that call the kernel together; see `tickets`.
- `band` says which band of rows to work on.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from minigraph.core import dtypes as dt
from minigraph.core.dtypes import DType
from minigraph.executor.llvm.driver import leave_if_stopped
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, Function
from minigraph.executor.llvm.gathering import Gathering
from minigraph.executor.llvm.memory import Memory, Stream
from minigraph.executor.llvm.staging import Staging
from minigraph.executor.llvm.structure import NUMBER_BYTES, Apply, Number, Read, Structure
from minigraph.executor.llvm.tickets import tickets
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.layout import STEPS, Motion

_ROWS_AHEAD = 12

State = list[str]


class _Access(NamedTuple):
    stream: Stream  # at the current position of the loops around
    strides: Sequence[str]
    per_piece: str
    per_band: str
    ahead: str  # how far to prefetch


def kernel_text(structure: Structure, vector_bytes: int) -> str:
    lanes = _lanes(structure, vector_bytes) if structure.rank else 1
    return _KernelWriter(structure, lanes, vector_bytes).write()


def _lanes(structure: Structure, vector_bytes: int) -> int:
    """Two registers of the widest element, so that two chains of dependent work overlap."""
    dtypes = [write.dtype for write in structure.writes[: -1 if structure.reduction else None]]
    for statement in structure.statements:
        if isinstance(statement, Apply):
            dtypes += [each.dtype for each in statement.code.instructions]
        else:
            dtypes.append(statement.dtype)
    widest = max(dt.real_part(dtype).itemsize for dtype in dtypes)
    picks = any(isinstance(each, Read) and each.picks for each in structure.statements)
    most = 8 if "strided" in structure.motions else 16 if picks else 32
    return min(2 * vector_bytes // widest, most)


class _KernelWriter:
    def __init__(self, structure: Structure, lanes: int, vector_bytes: int) -> None:
        self.structure, self.lanes = structure, lanes
        self.function = Function()
        self.vectors = Vectors(self.function, lanes)
        self.memory = Memory(self.vectors, masks_freely=vector_bytes == 64)
        self.staging = Staging(self.memory)
        self.gathering = structure.reduction and Gathering(self.vectors, structure.reduction)
        self.position = 0  # in the parameters
        self.values: dict[int, str] = {}
        self.arguments: dict[int, list[str]] = {}
        reads = [i for i, s in enumerate(structure.statements) if isinstance(s, Read)]
        self.stream_of = {statement: stream for stream, statement in enumerate(reads)}
        self.box: list[tuple[str, str]] = []
        self.count = self.left = self.row = ""
        # For each read that picks, and has not been placed yet: (size, stride) for each position.
        self.picked: dict[int, list[str]] = {}

    def write(self) -> str:
        structure, function = self.structure, self.function
        extents, tile, pieces = (self._words(structure.rank) for _ in range(3))
        accesses = []
        for position, motion in zip(self.stream_of, structure.motions, strict=False):
            read = self._read(position)
            accesses.append(self._access(read.dtype, motion))
            if read.picks:
                self.picked[position] = self._words(2 * len(read.picks))
        dtypes = [write.dtype for write in structure.writes]
        accesses += map(self._access, dtypes, structure.motions[len(accesses) :])
        self._read_numbers()
        if structure.rank:
            self._tiles(accesses, extents, tile, pieces)
        elif structure.carries is not None:
            self._iterations(accesses, dict(structure.carries))
        else:
            with tickets(function, "1"):
                self._one_element([access.stream for access in accesses])
        function.do("ret void")
        parts = [function.text(HEADER), *self.vectors.helpers.values(), *function.declarations]
        return "\n".join([*parts, BRANCH_WEIGHTS])

    def _one_element(self, streams: Sequence[Stream]) -> None:
        """Every load comes before every store."""
        self._compute(streams)
        for write, target in zip(
            self.structure.writes, streams[len(self.stream_of) :], strict=True
        ):
            self.memory.store(target, self.values[write.statement])

    def _iterations(self, accesses: Sequence[_Access], carries: Mapping[int, int]) -> None:
        """The loop that `loop_driver_text` describes, with its carry in registers."""
        function, reads = self.function, list(self.stream_of)
        streams = [accesses[read].stream for read in carries]
        firsts = [(self.vectors.type_of(each.dtype), self.memory.load(each)) for each in streams]
        count = function.integer("sub", function.word("%counter", 0), "%band")
        with function.loop(0, count, carried=firsts) as (number, carried):
            self.values.update(zip((reads[read] for read in carries), carried, strict=True))
            self._one_element([self._moved(a, number, a.per_band).stream for a in accesses])
            writes = self.structure.writes
            carried[:] = (self.values[writes[write].statement] for write in carries.values())
            leave_if_stopped(function)

    def _tiles(
        self,
        accesses: list[_Access],
        extents: Sequence[str],
        tile: Sequence[str],
        pieces: Sequence[str],
    ) -> None:
        structure, function = self.structure, self.function
        self._compute([access.stream for access in accesses], ("fixed",))
        with tickets(function, function.product(pieces)) as number:
            self._find_box(number, extents, tile, pieces)
            if not structure.finishes:
                piece = function.value(
                    f"urem i64 {number}, {function.product(pieces[structure.kept :])}"
                )
                accesses[-1] = self._moved(accesses[-1], piece, accesses[-1].per_piece)
            self._loops(0, accesses, [])

    def _read(self, position: int) -> Read:
        read = self.structure.statements[position]
        assert isinstance(read, Read)
        return read

    def _words(self, count: int) -> list[str]:
        start, self.position = self.position, self.position + 8 * count
        return [self.function.word("%parameters", at) for at in range(start, self.position, 8)]

    def _access(self, dtype: DType, motion: Motion) -> _Access:
        function = self.function
        array, offset, per_band, per_piece, ahead, *strides = self._words(5 + self.structure.rank)
        pointer = function.advance(
            function.offset(function.array(array), offset), "%band", per_band
        )
        if strides and motion in STEPS:
            strides[self.structure.vector] = str(STEPS[motion] * dtype.itemsize)
        stream = Stream(dtype, motion, pointer, strides[self.structure.vector] if strides else "0")
        return _Access(stream, strides, per_piece, per_band, ahead)

    def _moved(self, access: _Access, steps: str, stride: str) -> _Access:
        if access.stream.motion == "fixed":
            return access
        pointer = self.function.advance(access.stream.pointer, steps, stride)
        return access._replace(stream=access.stream._replace(pointer=pointer))

    def _read_numbers(self) -> None:
        def number(dtype: DType) -> str:
            pointer = self.function.offset("%parameters", self.position)
            self.position += NUMBER_BYTES
            return self.memory.load(Stream(dtype, "fixed", pointer, "0"))

        self.count = number(dt.float64)
        for position, statement in enumerate(self.structure.statements):
            if isinstance(statement, Number):
                self.values[position] = number(statement.dtype)
            elif isinstance(statement, Apply):
                wanted = [each for each in statement.code.instructions if each.name == "argument"]
                self.arguments[position] = [number(each.dtype) for each in wanted]

    def _compute(self, streams: Sequence[Stream], motions: Sequence[Motion] | None = None) -> None:
        """Emit each statement that can be computed by now, so that it sits as far out as it can."""
        for position, statement in enumerate(self.structure.statements):
            if position in self.values:
                continue
            if isinstance(statement, Read):
                stream = streams[self.stream_of[position]]
                if (motions and stream.motion not in motions) or not self._knows(statement.picks):
                    continue
                if position not in self.picked:
                    self.values[position] = self.memory.load(stream)
                elif motions:
                    self.values[position] = self.memory.load(self._placed(position, stream))
                else:
                    offsets, left = self._offsets(position), self.left or "1"
                    self.values[position] = self.memory.load_scattered(stream, offsets, left)
            elif isinstance(statement, Apply) and self._knows(statement.operands):
                operands = [self.values[i] for i in statement.operands]
                arguments = self.arguments[position]
                self.values[position] = self.vectors.run(statement.code, operands, arguments)

    def _knows(self, statements: Sequence[int]) -> bool:
        return all(each in self.values for each in statements)

    def _offsets(self, position: int) -> str:
        picks = [self.values[given] for given in self._read(position).picks]
        return self.memory.offsets(picks, self.picked.pop(position))

    def _placed(self, position: int, stream: Stream) -> Stream:
        """The stream of a read whose positions are the same in all lanes."""
        offsets = f"{self.vectors.type_of(dt.int64)} {self._offsets(position)}"
        first = self.function.value(f"extractelement {offsets}, i32 0")
        return stream._replace(pointer=self.function.offset(stream.pointer, first))

    def _find_box(self, number: str, *per_axis: Sequence[str]) -> None:
        """Where the tile of this number starts and stops along each loop."""
        function = self.function
        for extent, size, pieces in reversed(list(zip(*per_axis, strict=True))):
            # A division is slow, and a tiny kernel has only the tile number 0.
            with function.seldom(function.value(f"icmp ne i64 {number}, 0")) as branch:
                piece = function.value(f"urem i64 {number}, {pieces}")
                rest = function.value(f"udiv i64 {number}, {pieces}")
            piece, number = branch.merge("i64", piece, "0"), branch.merge("i64", rest, "0")
            start = function.value(f"mul i64 {piece}, {size}")
            stop = function.least(function.integer("add", start, size), extent)
            self.box.insert(0, (start, stop))

    def _loops(self, axis: int, accesses: Sequence[_Access], state: State) -> State:
        """The loops from `axis` in. `state` is what a reduction has gathered, before and after."""
        structure, streams = self.structure, [access.stream for access in accesses]
        if axis == structure.rank:
            return self._vector_step(streams, state)
        gathering = self.gathering if axis == structure.kept else None
        if gathering:
            state = gathering.start()
        if axis == structure.vector == structure.rank - 1:
            later = self._rows_to_come(accesses) if self.picked else {}
            self._compute(streams, ("fixed", "still"))
            accesses = list(accesses)
            for position in later:
                stream = self._placed(position, streams[i := self.stream_of[position]])
                ahead = self.function.distance(stream.pointer, later[position])
                accesses[i] = accesses[i]._replace(stream=stream, ahead=ahead)

        (start, stop), step = self.box[axis], self.lanes if axis == structure.vector else 1
        types = self.gathering.types if self.gathering and state else []
        with self.function.loop(start, stop, step, zip(types, state, strict=True)) as (
            counter,
            carried,
        ):
            if axis < structure.rank - 1:  # or LLVM takes long to rework the outer loops, in vain
                counter = self.function.value(f"freeze i64 {counter}")
            if axis == structure.vector:
                self.left = self.function.value(f"sub i64 {stop}, {counter}")
            else:
                self.row = counter
            moved = [self._moved(access, counter, access.strides[axis]) for access in accesses]
            if axis == structure.rank - 1:
                self._prefetch(moved)
            carried[:] = self._loops(axis + 1, moved, list(carried))
        if not gathering:
            return carried

        if structure.vector >= structure.kept:
            result = gathering.result(
                gathering.across_lanes(carried), self.count, structure.finishes
            )
            self.memory.store_first(streams[-1], result)
        else:
            result = gathering.result(carried, self.count, structure.finishes)
            with self.staging.staged([], streams[-1:], self.left) as (_, [target]):
                self.memory.store(target, result)
        return []

    def _rows_to_come(self, accesses: Sequence[_Access]) -> dict[int, str]:
        """For each read that picks whole rows, where one of its next few is, to prefetch it."""
        function, known = self.function, (dict(self.values), dict(self.picked))
        left = function.integer("sub", self.box[-2][1], self.row)
        steps = function.least(function.integer("sub", left, 1), _ROWS_AHEAD)
        streams = [self._moved(access, steps, access.strides[-2]).stream for access in accesses]
        self._compute(streams, ("fixed", "still"))
        rows = {
            position: self._placed(position, streams[self.stream_of[position]]).pointer
            for position in list(self.picked)
            if self._knows(self._read(position).picks)
        }
        self.values, self.picked = known
        return rows

    def _prefetch(self, accesses: Sequence[_Access]) -> None:
        picked = [self.stream_of[position] for position in self.picked]
        for i, access in enumerate(accesses[: -1 if self.gathering else None]):
            if i not in picked:
                self.memory.prefetch(access.stream, access.ahead, self.row)

    def _vector_step(self, streams: Sequence[Stream], state: State) -> State:
        structure, reads = self.structure, len(self.stream_of)
        plain = streams[reads : -1 if self.gathering else None]
        sources, scattered = list(streams[:reads]), {}
        if self.picked:
            self._compute(sources, ("fixed", "still"))
        for position in list(self.picked):
            i = self.stream_of[position]
            if self._knows(self._read(position).picks):
                sources[i] = self._placed(position, sources[i])
            else:  # it minds the row's end itself
                scattered[i], sources[i] = sources[i], sources[i]._replace(motion="still")
        with self.staging.staged(sources, plain, self.left) as (sources, targets):
            self._compute([scattered.get(i, each) for i, each in enumerate(sources)])
            for write, target in zip(structure.writes, targets, strict=False):
                self.memory.store(target, self.values[write.statement])
        if not self.gathering:
            return []
        # In a reduced vector loop, the lanes past the end must add nothing.
        left = self.left if structure.vector >= structure.kept else None
        return self.gathering.add(state, self.values[structure.writes[-1].statement], left)
