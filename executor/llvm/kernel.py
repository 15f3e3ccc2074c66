"""A loop nest as one LLVM function: `void kernel(parameters, arrays, counter)`.

- `parameters` holds all that may differ between runs of the same code; see `pack_parameters`.
- `arrays` is a Python tuple of NumPy arrays. Reading their data pointers here saves microseconds
  for each operand over asking Python for them.
- `counter` is an int64 that hands out tiles to the threads that call the kernel together, or null.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.dtypes import DType
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, Function
from minigraph.executor.llvm.memory import Memory
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.formulas import Code
from minigraph.executor.loops.layout import Layout, Motion

_TUPLE_ITEMS = tuple.__basicsize__
_ARRAY_DATA = object.__basicsize__  # `data` is the first field of NumPy's PyArrayObject
_NUMBER_BYTES = 16


class Read(NamedTuple):
    dtype: DType
    array: int


class Number(NamedTuple):
    dtype: DType


class Apply(NamedTuple):
    code: Code
    operands: tuple[int, ...]


class Write(NamedTuple):
    dtype: DType
    array: int
    statement: int


class Structure(NamedTuple):
    """All that decides a kernel's code, and so the key under which it is cached."""

    statements: tuple[Read | Number | Apply, ...]
    writes: tuple[Write, ...]
    motions: tuple[Motion, ...]  # of the reads, then of the writes
    rank: int


def pack_parameters(layout: Layout, numbers: Sequence[np.generic]) -> bytes:
    """Loops, accesses, then constants and formula arguments in the order of their statements."""
    pieces = [-(-extent // size) for extent, size in zip(layout.extents, layout.tile, strict=True)]
    words = [*layout.extents, *layout.tile, *pieces]
    for access in layout.accesses:
        words += [access.offset, *access.strides]
    packed = [np.asarray(number).tobytes().ljust(_NUMBER_BYTES, b"\0") for number in numbers]
    return b"".join([struct.pack(f"{len(words)}q", *words), *packed])


class _Stream(NamedTuple):
    """An access, with the LLVM values of its address in the current loop, and of its strides."""

    dtype: DType
    motion: Motion
    pointer: str
    strides: Sequence[str]


def kernel_text(structure: Structure, vector_bytes: int) -> str:
    return _KernelWriter(structure, _lanes(structure, vector_bytes)).write()


def _lanes(structure: Structure, vector_bytes: int) -> int:
    """Two registers of the widest element, so that two chains of dependent work overlap."""
    dtypes = [write.dtype for write in structure.writes]
    for statement in structure.statements:
        if isinstance(statement, Apply):
            dtypes += [each.dtype for each in statement.code.instructions]
    widest = max(dt.real_part(dtype).itemsize for dtype in dtypes)
    return min(2 * vector_bytes // widest, 8 if "strided" in structure.motions else 32)


class _KernelWriter:
    def __init__(self, structure: Structure, lanes: int) -> None:
        self.structure, self.lanes = structure, lanes
        self.function = Function()
        self.vectors = Vectors(self.function, lanes)
        self.memory = Memory(self.vectors)
        self.position = 0  # in the parameters
        self.values: dict[int, str] = {}
        self.arguments: dict[int, list[str]] = {}
        reads = [i for i, s in enumerate(structure.statements) if isinstance(s, Read)]
        self.stream_of = {statement: stream for stream, statement in enumerate(reads)}

    def write(self) -> str:
        structure, function = self.structure, self.function
        extents, tile, pieces = (self._words(structure.rank) for _ in range(3))
        accesses = [s for s in structure.statements if isinstance(s, Read)] + list(structure.writes)
        streams = list(map(self._stream, accesses, structure.motions))
        self._read_numbers()
        self._compute(streams, ("fixed",))

        alone = function.value("icmp eq ptr %counter, null")
        counter = function.value(f"select i1 {alone}, ptr {function.slot('i64')}, ptr %counter")
        count = "1"
        for each in pieces:
            count = function.value(f"mul i64 {count}, {each}")
        function.do("br label %take")
        function.enter("take")
        number = function.value(f"atomicrmw add ptr {counter}, i64 1 monotonic")
        function.do(
            f"br i1 {function.value(f'icmp slt i64 {number}, {count}')}, label %tile, label %done"
        )
        function.enter("tile")
        self._loops(self._box(number, extents, tile, pieces), streams)
        function.do("br label %take")
        function.enter("done")
        function.do("ret void")

        header = "define void @kernel(ptr %parameters, ptr %arrays, ptr %counter) nounwind"
        parts = [function.text(header), *self.vectors.helpers.values(), *function.declarations]
        return "\n".join([*parts, BRANCH_WEIGHTS])

    def _next_parameter(self, size: int) -> str:
        self.position += size
        return self.function.offset("%parameters", self.position - size)

    def _words(self, count: int) -> list[str]:
        addresses = [self._next_parameter(8) for _ in range(count)]
        return [self.function.value(f"load i64, ptr {each}, align 1") for each in addresses]

    def _stream(self, access: Read | Write, motion: Motion) -> _Stream:
        function = self.function
        offset, *strides = self._words(1 + self.structure.rank)
        item = function.offset("%arrays", _TUPLE_ITEMS + 8 * access.array)
        field = function.offset(function.value(f"load ptr, ptr {item}"), _ARRAY_DATA)
        pointer = function.offset(function.value(f"load ptr, ptr {field}"), offset)
        known = {"forward": access.dtype.itemsize, "backward": -access.dtype.itemsize}
        strides[-1] = str(known.get(motion, strides[-1]))
        return _Stream(access.dtype, motion, pointer, strides)

    def _read_numbers(self) -> None:
        def number(dtype: DType) -> str:
            return self.memory.load(dtype, "fixed", self._next_parameter(_NUMBER_BYTES))

        for position, statement in enumerate(self.structure.statements):
            if isinstance(statement, Number):
                self.values[position] = number(statement.dtype)
            elif isinstance(statement, Apply):
                wanted = [each for each in statement.code.instructions if each.name == "argument"]
                self.arguments[position] = [number(each.dtype) for each in wanted]

    def _compute(self, streams: Sequence[_Stream], motions: Sequence[Motion]) -> None:
        """Emit each statement that can be computed by now, so that it sits as far out as it can."""
        for position, statement in enumerate(self.structure.statements):
            if position in self.values:
                continue
            if isinstance(statement, Read):
                dtype, motion, pointer, strides = streams[self.stream_of[position]]
                if motion in motions:
                    self.values[position] = self.memory.load(dtype, motion, pointer, strides[-1])
            elif isinstance(statement, Apply) and all(i in self.values for i in statement.operands):
                operands = [self.values[i] for i in statement.operands]
                arguments = self.arguments[position]
                self.values[position] = self.vectors.run(statement.code, operands, arguments)

    def _box(self, number: str, *per_axis: Sequence[str]) -> list[tuple[str, str]]:
        """Where the tile of this number starts and stops along each loop."""
        function, box = self.function, []
        for extent, size, pieces in reversed(list(zip(*per_axis, strict=True))):
            piece = function.value(f"urem i64 {number}, {pieces}")
            number = function.value(f"udiv i64 {number}, {pieces}")
            start = function.value(f"mul i64 {piece}, {size}")
            stop = function.value(f"add i64 {start}, {size}")
            box.append(
                (start, function.call("i64", "llvm.smin.i64", ("i64", stop), ("i64", extent)))
            )
        return box[::-1]

    def _loops(self, box: Sequence[tuple[str, str]], streams: Sequence[_Stream]) -> None:
        (start, stop), innermost = box[0], len(box) == 1
        if innermost:
            self._compute(streams, ("still",))
        with self.function.loop(start, stop, self.lanes if innermost else 1) as counter:
            moved = [
                stream._replace(
                    pointer=self.function.advance(
                        stream.pointer, counter, stream.strides[-len(box)]
                    )
                )
                if stream.motion != "fixed"
                else stream
                for stream in streams
            ]
            if innermost:
                self._vector_step(self.function.value(f"sub i64 {stop}, {counter}"), moved)
            else:
                self._loops(box[1:], moved)

    def _vector_step(self, left: str, streams: Sequence[_Stream]) -> None:
        """One vector of work. The last of a row goes through the stack, so none is overrun."""
        function, reads = self.function, len(self.stream_of)
        partial = function.value(f"icmp slt i64 {left}, {self.lanes}")
        staged = {
            i: self._on_stack(s)
            for i, s in enumerate(streams)
            if s.motion not in ("fixed", "still")
        }
        with function.seldom(partial) as branch:
            self._copy_lanes(left, [(streams[i], s) for i, s in staged.items() if i < reads])
        active = list(streams)
        for i, stand_in in staged.items():
            pointer = branch.merge("ptr", stand_in.pointer, streams[i].pointer)
            stride = branch.merge("i64", stand_in.strides[-1], streams[i].strides[-1])
            active[i] = streams[i]._replace(pointer=pointer, strides=[stride])

        self._compute(active, ("forward", "backward", "strided"))
        for write, stream in zip(self.structure.writes, active[reads:], strict=True):
            value = self.values[write.statement]
            self.memory.store(write.dtype, stream.motion, value, stream.pointer, stream.strides[-1])
        with function.seldom(partial):
            self._copy_lanes(left, [(s, streams[i]) for i, s in staged.items() if i >= reads])

    def _on_stack(self, stream: _Stream) -> _Stream:
        pointer, stride = self.memory.slot(stream.dtype), stream.dtype.itemsize
        if stream.motion == "backward":
            pointer, stride = self.function.offset(pointer, (self.lanes - 1) * stride), -stride
        return stream._replace(pointer=pointer, strides=[str(stride)])

    def _copy_lanes(self, count: str, pairs: Sequence[tuple[_Stream, _Stream]]) -> None:
        with self.function.loop(0, count) as lane:
            for pair in pairs:
                source, target = (
                    self.function.advance(s.pointer, lane, s.strides[-1]) for s in pair
                )
                self.memory.copy_element(pair[0].dtype, source, target)
