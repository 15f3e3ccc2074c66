"""A loop nest as one LLVM function: `void kernel(parameters, arrays, counter, band)`.

- `parameters` holds all that may differ between runs of the same code; see `pack_parameters`.
- `arrays` is a Python tuple of NumPy arrays. Reading their data pointers here saves microseconds
  for each operand over asking Python for them.
- `counter` is an int64 that hands out tiles to the threads that call the kernel together, or null.
- `band` says which band of rows to work on.
"""

from collections.abc import Sequence
from typing import NamedTuple

from minigraph.core import dtypes as dt
from minigraph.core.dtypes import DType
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, Function
from minigraph.executor.llvm.gathering import Gathering
from minigraph.executor.llvm.memory import Memory, Stream
from minigraph.executor.llvm.structure import NUMBER_BYTES, Apply, Number, Read, Structure
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.layout import Motion

_TUPLE_ITEMS = tuple.__basicsize__
_ARRAY_DATA = object.__basicsize__  # `data` is the first field of NumPy's PyArrayObject
_PREFETCH_BYTES = 1024  # a long formula keeps the processor from looking this far ahead itself

State = list[str]


class _Access(NamedTuple):
    stream: Stream  # at the current position of the loops around
    strides: Sequence[str]
    per_piece: str


def kernel_text(structure: Structure, vector_bytes: int) -> str:
    lanes = _lanes(structure, vector_bytes) if structure.rank else 1
    return _KernelWriter(structure, lanes).write()


def _lanes(structure: Structure, vector_bytes: int) -> int:
    """Two registers of the widest element, so that two chains of dependent work overlap."""
    dtypes = [write.dtype for write in structure.writes[: -1 if structure.reduction else None]]
    for statement in structure.statements:
        if isinstance(statement, Apply):
            dtypes += [each.dtype for each in statement.code.instructions]
        else:
            dtypes.append(statement.dtype)
    widest = max(dt.real_part(dtype).itemsize for dtype in dtypes)
    most = 8 if "strided" in structure.motions else 16 if structure.reduction else 32
    return min(2 * vector_bytes // widest, most)


class _KernelWriter:
    def __init__(self, structure: Structure, lanes: int) -> None:
        self.structure, self.lanes = structure, lanes
        self.function = Function()
        self.vectors = Vectors(self.function, lanes)
        self.memory = Memory(self.vectors)
        self.gathering = structure.reduction and Gathering(self.vectors, structure.reduction)
        self.position = 0  # in the parameters
        self.values: dict[int, str] = {}
        self.arguments: dict[int, list[str]] = {}
        reads = [i for i, s in enumerate(structure.statements) if isinstance(s, Read)]
        self.stream_of = {statement: stream for stream, statement in enumerate(reads)}
        self.box: list[tuple[str, str]] = []
        self.count = self.left = ""

    def write(self) -> str:
        structure, function = self.structure, self.function
        extents, tile, pieces = (self._words(structure.rank) for _ in range(3))
        dtypes = [s.dtype for s in structure.statements if isinstance(s, Read)]
        dtypes += [write.dtype for write in structure.writes]
        accesses = list(map(self._access, dtypes, structure.motions))
        self._read_numbers()
        if structure.rank:
            self._tiles(accesses, extents, tile, pieces)
        else:
            self._one_element([access.stream for access in accesses])
        function.do("ret void")
        parts = [function.text(HEADER), *self.vectors.helpers.values(), *function.declarations]
        return "\n".join([*parts, BRANCH_WEIGHTS])

    def _one_element(self, streams: Sequence[Stream]) -> None:
        """Every load comes before every store."""
        with self.function.seldom(self.function.value("icmp ne ptr %counter, null")):
            drawn = self.function.value("atomicrmw add ptr %counter, i64 1 monotonic")
            self.function.return_if(self.function.value(f"icmp ne i64 {drawn}, 0"))
        self._compute(streams)
        for write, target in zip(
            self.structure.writes, streams[len(self.stream_of) :], strict=True
        ):
            self.memory.store(target, self.values[write.statement])

    def _tiles(
        self,
        accesses: list[_Access],
        extents: Sequence[str],
        tile: Sequence[str],
        pieces: Sequence[str],
    ) -> None:
        structure, function = self.structure, self.function
        self._compute([access.stream for access in accesses], ("fixed",))
        with function.tickets(function.product(pieces)) as number:
            self._find_box(number, extents, tile, pieces)
            if not structure.finishes:
                piece = function.value(
                    f"urem i64 {number}, {function.product(pieces[structure.kept :])}"
                )
                accesses[-1] = self._moved(accesses[-1], piece, accesses[-1].per_piece)
            self._loops(0, accesses, [])

    def _words(self, count: int) -> list[str]:
        start, self.position = self.position, self.position + 8 * count
        return [self.function.word("%parameters", at) for at in range(start, self.position, 8)]

    def _access(self, dtype: DType, motion: Motion) -> _Access:
        function = self.function
        array, offset, per_band, per_piece, *strides = self._words(4 + self.structure.rank)
        item = function.advance(function.offset("%arrays", _TUPLE_ITEMS), array, 8)
        field = function.offset(function.value(f"load ptr, ptr {item}"), _ARRAY_DATA)
        pointer = function.offset(function.value(f"load ptr, ptr {field}"), offset)
        pointer = function.advance(pointer, "%band", per_band)
        if not strides:
            return _Access(Stream(dtype, motion, pointer, "0"), strides, per_piece)
        size, vector = dtype.itemsize, self.structure.vector
        strides[vector] = str(
            {"forward": size, "backward": -size, "still": 0}.get(motion, strides[vector])
        )
        return _Access(Stream(dtype, motion, pointer, strides[vector]), strides, per_piece)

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
                if motions is None or stream.motion in motions:
                    self.values[position] = self.memory.load(stream)
            elif isinstance(statement, Apply) and all(i in self.values for i in statement.operands):
                operands = [self.values[i] for i in statement.operands]
                arguments = self.arguments[position]
                self.values[position] = self.vectors.run(statement.code, operands, arguments)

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
            stop = function.value(f"add i64 {start}, {size}")
            stop = function.call("i64", "llvm.smin.i64", ("i64", stop), ("i64", extent))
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
            self._compute(streams, ("still",))
        elif axis == structure.vector < structure.kept and not structure.finishes:
            self._warm([*range(structure.kept, structure.rank), axis], accesses)

        (start, stop), step = self.box[axis], self.lanes if axis == structure.vector else 1
        types = self.gathering.types if self.gathering and state else []
        with self.function.loop(start, stop, step, zip(types, state, strict=True)) as (
            counter,
            carried,
        ):
            if axis == structure.vector:
                self.left = self.function.value(f"sub i64 {stop}, {counter}")
            moved = [self._moved(access, counter, access.strides[axis]) for access in accesses]
            if axis == structure.vector == structure.rank - 1:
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
            with self.memory.staged([], streams[-1:], self.left) as (_, [target]):
                self.memory.store(target, result)
        return []

    def _prefetch(self, accesses: Sequence[_Access]) -> None:
        for access in accesses[: -1 if self.gathering else None]:
            if access.stream.motion == "forward":
                self.function.prefetch(self.function.offset(access.stream.pointer, _PREFETCH_BYTES))

    def _warm(self, order: Sequence[int], accesses: Sequence[_Access]) -> None:
        """Touch a tile row by row: memory is several times slower if read column by column."""
        if not order:
            for access in accesses[: len(self.stream_of)]:
                if access.stream.motion == "forward":
                    self.function.value(f"load volatile i8, ptr {access.stream.pointer}")
            return
        axis, step = order[0], 1 if len(order) > 1 else self.lanes
        with self.function.loop(*self.box[axis], step) as (counter, _):
            self._warm(order[1:], [self._moved(a, counter, a.strides[axis]) for a in accesses])

    def _vector_step(self, streams: Sequence[Stream], state: State) -> State:
        structure, reads = self.structure, len(self.stream_of)
        plain = streams[reads : -1 if self.gathering else None]
        with self.memory.staged(streams[:reads], plain, self.left) as (sources, targets):
            self._compute(sources)
            for write, target in zip(structure.writes, targets, strict=False):
                self.memory.store(target, self.values[write.statement])
        if not self.gathering:
            return []
        # In a reduced vector loop, the lanes past the end must add nothing.
        left = self.left if structure.vector >= structure.kept else None
        return self.gathering.add(state, self.values[structure.writes[-1].statement], left)
