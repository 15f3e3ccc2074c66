"""A loop nest as one LLVM function, whose tiles are tasks that threads share out.

Its parameters hold all that may differ between runs of the same code; see `parameters_of`. It has
an array for each load and store, which points to the first element that this touches.
"""

from collections.abc import Sequence
from typing import NamedTuple

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.accumulators import Accumulator
from minigraph.executor.llvm.function import Function
from minigraph.executor.llvm.memory import Memory, Stream
from minigraph.executor.llvm.staging import Staging
from minigraph.executor.llvm.statements import Statements
from minigraph.executor.llvm.structure import NUMBER_BYTES, Apply, Number, Read, Structure
from minigraph.executor.llvm.tasks import stop_if_interrupted, tasks
from minigraph.executor.llvm.transposing import transpose_onto_stack
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.tiling import MOST_LANES, STEPS, Motion

_ROWS_AHEAD = 12
_ROWS_PER_POLL = 64

State = list[str]


class _Access(NamedTuple):
    stream: Stream  # at the current position of the loops around
    strides: Sequence[str]
    per_piece: str
    ahead: str  # how far to prefetch, if at all


def kernel_text(structure: Structure) -> str:
    return _KernelWriter(structure).write()


def kernel_lanes(structure: Structure) -> int:
    return lanes_for(structure, structure.chains * structure.vector_bytes) if structure.rank else 1


def lanes_for(structure: Structure, vector_bytes: int) -> int:
    """How many of the widest element fit."""
    dtypes = [write.dtype for write in structure.writes[: -1 if structure.reduction else None]]
    for statement in structure.statements:
        if isinstance(statement, Apply):
            dtypes += [each.dtype for each in statement.code.instructions]
        else:
            dtypes.append(statement.dtype)
    widest = max(dt.real_part(dtype).itemsize for dtype in dtypes)
    indirect = any(isinstance(each, Read) and each.indirect for each in structure.statements)
    most = 8 if "strided" in structure.motions else 16 if indirect else MOST_LANES
    return min(vector_bytes // widest, most)


class _KernelWriter:
    def __init__(self, structure: Structure) -> None:
        self.structure, self.lanes = structure, kernel_lanes(structure)
        self.function = Function()
        self.vectors = Vectors(self.function, self.lanes)
        self.memory = Memory(self.vectors, fast_masks=structure.vector_bytes == 64)
        self.staging = Staging(self.memory)
        self.accumulator = structure.reduction and Accumulator(self.vectors, structure.reduction)
        self.position = 0  # in the parameters
        self.body = Statements(structure.statements, self.memory)
        self.box: list[tuple[str, str]] = []
        self.count = self.left = self.row = self.vector_extent = ""

    def write(self) -> str:
        structure, function = self.structure, self.function
        extents, tile, pieces = (self._words(structure.rank) for _ in range(3))
        accesses: list[_Access] = []
        for number, (position, read) in enumerate(self.body.reads.items()):
            accesses.append(self._access(number, read.dtype, structure.motions[number]))
            if read.indirect:
                self.body.indirect_axes[position] = self._words(2 * len(read.indirect))
        for number, write in enumerate(structure.writes, len(accesses)):
            accesses.append(self._access(number, write.dtype, structure.motions[number]))
        self._read_numbers()
        if structure.rank:
            self._tiles(accesses, extents, tile, pieces)
        else:
            with tasks(function, "1"):
                self._one_element([access.stream for access in accesses])
        return function.kernel_text(*self.vectors.helpers.values())

    def _one_element(self, streams: Sequence[Stream]) -> None:
        """Every load comes before every store."""
        self.body.compute(streams)
        targets = streams[len(self.body.stream_of) :]
        for write, target in zip(self.structure.writes, targets, strict=True):
            self.memory.store(target, self.body.values[write.statement])

    def _tiles(
        self,
        accesses: list[_Access],
        extents: Sequence[str],
        tile: Sequence[str],
        pieces: Sequence[str],
    ) -> None:
        structure, function = self.structure, self.function
        self.body.compute([access.stream for access in accesses], ("fixed",))
        self.vector_extent = extents[structure.vector]
        with tasks(function, function.product(pieces)) as number:
            self._find_box(number, extents, tile, pieces)
            if not structure.finishes:
                piece = function.integer("urem", number, function.product(pieces[structure.kept :]))
                accesses[-1] = self._moved(accesses[-1], piece, accesses[-1].per_piece)
            self._loops(0, accesses, [])
            if structure.row_ends == "aligned":  # or another thread might not see those stores yet
                function.do("fence seq_cst")

    def _words(self, count: int) -> list[str]:
        start, self.position = self.position, self.position + 8 * count
        return [self.function.word("%parameters", at) for at in range(start, self.position, 8)]

    def _access(self, number: int, dtype: DType, motion: Motion) -> _Access:
        per_piece, ahead, *strides = self._words(2 + self.structure.rank)
        pointer = self.function.array(number)
        if strides and motion in STEPS:
            strides[self.structure.vector] = str(STEPS[motion] * dtype.itemsize)
        stream = Stream(dtype, motion, pointer, strides[self.structure.vector] if strides else "0")
        return _Access(stream, strides, per_piece, ahead)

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

        count = self.memory.broadcast(*self._words(1))
        types = [self.vectors.type_of(dtype) for dtype in (dt.int64, dt.float64)]
        self.count = self.function.value(f"sitofp {types[0]} {count} to {types[1]}")
        for position, statement in enumerate(self.structure.statements):
            if isinstance(statement, Number):
                self.body.values[position] = number(statement.dtype)
            elif isinstance(statement, Apply):
                wanted = [each for each in statement.code.instructions if each.name == "argument"]
                self.body.arguments[position] = [number(each.dtype) for each in wanted]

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
            stop = function.least(function.add(start, size), extent)
            self.box.insert(0, (start, stop))

    def _loops(self, axis: int, accesses: Sequence[_Access], state: State) -> State:
        """The loops from `axis` in. Takes and returns the state of the accumulator."""
        structure, streams = self.structure, [access.stream for access in accesses]
        if axis == structure.rank:
            return self._vector_step(streams, state)
        if axis == structure.rank - 2:
            accesses = [
                self._transposed(a) if a.stream.motion == "transposed" else a for a in accesses
            ]
        accumulator = self.accumulator if axis == structure.kept else None
        if accumulator:
            state = accumulator.start()
        if axis == structure.vector == structure.rank - 1:
            accesses = self._on_indirect_rows(accesses) if self.body.indirect_axes else accesses
            self.body.compute(streams, ("fixed", "still"))

        start, stop = self.box[axis]
        aligns = structure.row_ends == "aligned" and axis == structure.vector
        step = self.function.later() if aligns else self.lanes if axis == structure.vector else 1
        types = self.accumulator.types if self.accumulator and state else []
        firsts = zip(types, state, strict=True)
        with self.function.loop(start, stop, step, firsts) as (counter, carried):
            if axis < structure.rank - 1:  # or LLVM takes long to rework the outer loops, in vain
                counter = self.function.value(f"freeze i64 {counter}")
            if structure.kept <= axis == structure.rank - 2:  # a tile of a reduction may be huge
                self._poll_now_and_then(counter)
            if axis == structure.vector and structure.row_ends == "overlapping":
                last = self.function.sub(self.vector_extent, self.lanes)
                counter, self.left = self.function.least(counter, last), str(self.lanes)
            elif axis == structure.vector:
                self.left = self.function.value(f"sub i64 {stop}, {counter}")
            else:
                self.row = counter
            moved = [self._moved(access, counter, access.strides[axis]) for access in accesses]
            if aligns:
                self.function.define(str(step), self.memory.lanes_to_align(moved[-1].stream))
                self.left = self.function.least(self.left, step)
            if axis == structure.rank - 1:
                self._prefetch(moved[:-1] if self.accumulator or aligns else moved)
            carried[:] = self._loops(axis + 1, moved, list(carried))
        if not accumulator:
            return carried

        if structure.vector >= structure.kept:
            carried = accumulator.across_lanes(carried)
            result = accumulator.result(carried, self.count, structure.finishes)
            self.memory.store_first(streams[-1], result)
        else:
            result = accumulator.result(carried, self.count, structure.finishes)
            with self.staging.staged([], streams[-1:], self.left) as (_, [target]):
                self.memory.store(target, result)
        return []

    def _poll_now_and_then(self, row: str) -> None:
        function = self.function
        last = _ROWS_PER_POLL - 1
        due = function.test("eq", function.integer("and", row, last), last)
        with function.seldom(due):
            stop_if_interrupted(function)

    def _transposed(self, access: _Access) -> _Access:
        dtype, _, pointer, stride = access.stream
        size = dtype.itemsize
        way = 1 if self.structure.vector == self.structure.rank - 1 else -1
        spans = self.box[-2:][::way]
        pointer, pitch = transpose_onto_stack(self.vectors, size, pointer, stride, *spans)
        strides = [*access.strides[:-2], *[str(pitch), str(size)][::way]]
        stream = Stream(dtype, "forward", pointer, str(size))
        return access._replace(stream=stream, strides=strides, ahead="")

    def _on_indirect_rows(self, accesses: Sequence[_Access]) -> list[_Access]:
        """Resolve each indirect load of whole rows, and have it prefetch one of its next few."""
        function, body, placed = self.function, self.body, list(accesses)
        left = function.sub(self.box[-2][1], self.row)
        steps = function.least(function.sub(left, 1), _ROWS_AHEAD)
        later = body.indirect_rows_at(
            [self._moved(a, steps, a.strides[-2]).stream for a in accesses]
        )
        body.compute([access.stream for access in accesses], ("fixed", "still"))
        for position, pointer in later.items():
            access = accesses[i := body.stream_of[position]]
            stream = body.placed(position, access.stream)
            ahead = function.distance(stream.pointer, pointer)
            placed[i] = access._replace(stream=stream, ahead=ahead)
        return placed

    def _prefetch(self, accesses: Sequence[_Access]) -> None:
        indirect = [self.body.stream_of[position] for position in self.body.indirect_axes]
        # Many more lines can be on their way to the second level than to the first.
        level = 1 if any(read.indirect for read in self.body.reads.values()) else 2
        for i, access in enumerate(accesses):
            if i not in indirect and access.ahead:
                self.memory.prefetch(access.stream, access.ahead, self.row, level)

    def _vector_step(self, streams: Sequence[Stream], state: State) -> State:
        structure, reads = self.structure, len(self.body.stream_of)
        plain = streams[reads : -1 if self.accumulator else None]
        sources, gathered = list(streams[:reads]), {}
        if self.body.indirect_axes:
            self.body.compute(sources, ("fixed", "still"))
        for position in list(self.body.indirect_axes):
            i = self.body.stream_of[position]
            if self.body.can_place(position):
                sources[i] = self.body.placed(position, sources[i])
            else:  # a gather clamps its own lanes at the row's end
                gathered[i], sources[i] = sources[i], sources[i]._replace(motion="still")
        with self.staging.staged(sources, plain, self.left) as (sources, targets):
            sources = [gathered.get(i, each) for i, each in enumerate(sources)]
            self.body.compute(sources, left=self.left)
            for write, target in zip(structure.writes, targets, strict=False):
                value = self.body.values[write.statement]
                if structure.row_ends == "aligned" and target is targets[-1]:
                    self.memory.store_past_cache(target, value, self.left)
                else:
                    self.memory.store(target, value)
        if not self.accumulator:
            return []
        # In a reduced vector loop, the lanes past the end must add nothing.
        left = self.left if structure.vector >= structure.kept else None
        return self.accumulator.add(state, self.body.values[structure.writes[-1].statement], left)
