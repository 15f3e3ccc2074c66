"""A small loop nest inlined in a program's code: a vector loop, then a scalar remainder loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Atom, Dim, bounds
from minigraph.executor.commands.tree import InlineNest
from minigraph.executor.llvm.accumulators import Accumulator
from minigraph.executor.llvm.frame import Frame
from minigraph.executor.llvm.kernel import lanes_for
from minigraph.executor.llvm.memory import Memory, Stream
from minigraph.executor.llvm.scalars import ScalarMemory
from minigraph.executor.llvm.structure import structure_of
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.nest import Constant, Load

# LLVM is told to leave these loops as they are, which saves it much time.
_NO_VECTORISING = "!llvm.loop !3"
LOOP_METADATA = (
    '!3 = distinct !{!3, !4, !5}\n!4 = !{!"llvm.loop.vectorize.width", i32 1}\n'
    '!5 = !{!"llvm.loop.interleave.count", i32 1}'
)

_MOST_UNROLLED, _MOST_UNROLLED_INSTRUCTIONS = 16, 320  # so that tiny arrays can stay in registers
_LONG = 48  # steps, from which a reduction gains by a second register of sums
_WORTH_GATHERING = 6  # instructions for each strided access

Lanes = Memory | ScalarMemory
State = list[str]
Body = Callable[[str, State], State]  # from the counter and the accumulator's state


class InlineWriter:
    def __init__(self, frame: Frame, command: InlineNest) -> None:
        self.frame, self.f, self.command = frame, frame.f, command
        self.nest, self.tiling = command.nest, command.tiling
        self.kept = sum(not loop.reduced for loop in self.tiling.loops)
        self._known: dict[Atom, str] = {}
        size = self._size
        self.lengths = [size(loop.length) for loop in self.tiling.loops]
        self.steps = [[size(step) for step in loop.steps] for loop in self.tiling.loops]
        self.indirect_axes = [[size(word) for word in words] for words in command.indirect_axes]
        self.count = size(command.count) if self.nest.reduction else ""
        self.unrolls = self._is_tiny()
        self.wide = self._wide_lanes()

    def _size(self, size: Dim) -> str:
        return self.frame.size(size, self._known, is_stride=True)

    def _is_tiny(self) -> bool:
        elements = 1.0
        for loop in self.tiling.loops:
            elements *= loop.length if isinstance(loop.length, int) else float("inf")
        cost = sum(code.cost for code in self.nest.codes) + len(self.nest.accesses)
        fits = elements <= _MOST_UNROLLED and elements * cost <= _MOST_UNROLLED_INSTRUCTIONS
        return fits and self.frame.module.optimised

    def _wide_lanes(self) -> Memory | None:
        if not self.tiling.loops or not self.frame.module.optimised or any(self.indirect_axes):
            return None
        loop, vector_bytes = self.tiling.loops[self.tiling.vector], self.frame.module.vector_bytes
        chains = 2 if loop.reduced and loop.extent >= _LONG else 1
        lanes = lanes_for(structure_of(self.nest, self.tiling), chains * vector_bytes)
        while lanes > 4 and lanes > loop.extent:
            lanes //= 2
        strided = self.tiling.motions.count("strided")
        gains = self.nest.work >= _WORTH_GATHERING * strided or (loop.reduced and loop.extent >= 16)
        if lanes < 2 or bounds(loop.length)[1] < lanes or not gains:
            return None
        vectors = Vectors(self.f, lanes)
        vectors.helpers = self.frame.module.definitions  # type: ignore[assignment]
        return Memory(vectors, fast_masks=vector_bytes == 64)

    def write(self) -> None:
        pointers = [self.frame.pointer(each, self._known) for each in self.command.pointers]
        self._loops(0, pointers, self.frame.memory, [])

    def _loops(self, axis: int, pointers: Sequence[str], lanes: Lanes, state: State) -> State:
        """The loops from `axis` in. Takes and returns the state of the accumulator."""
        if axis == len(self.tiling.loops):
            return self._element(pointers, lanes, state)
        if axis == self.kept:
            self._reduce(pointers, lanes)
            return []
        return self._loop(axis, pointers, lanes, state)

    def _loop(self, axis: int, pointers: Sequence[str], lanes: Lanes, state: State) -> State:
        length = self.tiling.loops[axis].length

        def body(some: Lanes) -> Body:
            def step(counter: str, state: State) -> State:
                strides = zip(pointers, self.steps[axis], strict=True)
                moved = [self.f.advance(pointer, counter, stride) for pointer, stride in strides]
                return self._loops(axis + 1, moved, some, state)

            return step

        if axis != self.tiling.vector or not self.wide:
            types = [*self._types(self.wide), *self._types(lanes)][-len(state) :] if state else []
            return self._repeat("0", self.lengths[axis], 1, types, state, body(lanes))
        width = self.wide.lanes
        if self.tiling.may_repeat and not self.unrolls:
            return self._overlapping(self.lengths[axis], width, body(self.wide), body(lanes))
        if isinstance(length, int):
            whole = str(length & -width)
        else:
            whole = self.f.integer("and", self.lengths[axis], -width)
        types, half = self._types(self.wide) if state else [], len(state) // 2
        first = self._repeat("0", whole, width, types, state[:half], body(self.wide))
        types = self._types(lanes) if state else []
        return first + self._repeat(whole, self.lengths[axis], 1, types, state[half:], body(lanes))

    def _overlapping(self, length: str, width: int, vector: Body, scalar: Body) -> State:
        """Whole vectors, of which the last ends with the row. Only a shorter row takes scalars."""
        f = self.f
        if length.isdigit():  # `_wide_lanes` has seen that it is long enough
            long, short = length, "0"
        else:
            short = f.value(f"select i1 {f.test('slt', length, width)}, i64 {length}, i64 0")
            long = f.sub(length, short)
        last = f.sub(length, width)
        self._repeat("0", long, width, [], [], lambda at, _: vector(f.least(at, last), []))
        return self._repeat("0", short, 1, [], [], scalar)

    def _repeat(
        self,
        start: str,
        stop: str,
        step: int,
        types: Sequence[str],
        state: State,
        body: Body,
    ) -> State:
        f = self.f
        if start.isdigit() and stop.isdigit():
            counters = range(int(start), int(stop), step)
            if len(counters) < 2 or self.unrolls:
                for number in counters:
                    state = body(str(number), state)
                return state
        firsts = zip(types, state, strict=True)
        with (
            f.when(f.test("slt", start, stop)) as branch,
            f.loop(start, stop, step, firsts, _NO_VECTORISING) as (counter, carried),
        ):
            carried[:] = body(counter, list(carried))
        return [branch.merge(*each) for each in zip(types, carried, state, strict=True)]

    def _accumulator(self, lanes: Lanes) -> Accumulator:
        assert self.nest.reduction
        return Accumulator(lanes.vectors, self.nest.reduction)

    def _types(self, lanes: Lanes | None) -> list[str]:
        return self._accumulator(lanes).types if lanes else []

    def _reduce(self, pointers: Sequence[str], lanes: Lanes) -> None:
        """Along a reduced vector loop, the lanes and the rest each have a state of their own."""
        f, accumulator = self.f, self._accumulator(lanes)
        wide = (
            self._accumulator(self.wide) if self.wide and self.tiling.vector >= self.kept else None
        )
        state = [*(wide.start() if wide else ()), *accumulator.start()]
        state = self._loop(self.kept, pointers, lanes, state)
        if wide:
            vectors, state = state[: len(wide.types)], state[len(wide.types) :]
            with f.when(f.test("sge", self.lengths[-1], wide.vectors.lanes)) as branch:
                pairs = zip(wide.types, wide.across_lanes(vectors), strict=True)
                firsts = [f.value(f"extractelement {type_} {part}, i32 0") for type_, part in pairs]
                merged = accumulator.merge(firsts, state)
            state = [
                branch.merge(*each) for each in zip(accumulator.types, merged, state, strict=True)
            ]
        count = lanes.broadcast(self.count) if isinstance(lanes, Memory) else self.count
        types = [lanes.vectors.type_of(dtype) for dtype in (dt.int64, dt.float64)]
        result = accumulator.result(
            state, f.value(f"sitofp {types[0]} {count} to {types[1]}"), True
        )
        self._store(len(pointers) - 1, pointers, lanes, result)

    def _stream(self, access: int, pointer: str) -> Stream:
        stride = self.steps[self.tiling.vector][access] if self.steps else "0"
        dtype = self.nest.accesses[access].value.dtype
        return Stream(dtype, self.tiling.motions[access], pointer, stride)

    def _store(self, access: int, pointers: Sequence[str], lanes: Lanes, value: str) -> None:
        with self.frame.accessing(self.command.pointers[access].slot):
            lanes.store(self._stream(access, pointers[access]), value)

    def _element(self, pointers: Sequence[str], lanes: Lanes, state: State) -> State:
        """Every load comes before every store."""
        values: list[str] = []
        access = 0

        def number(value: np.generic) -> str:
            return lanes.load(Stream(value.dtype, "fixed", self.frame.constant(value), "0"))

        for statement in self.nest.statements:
            if isinstance(statement, Load):
                pointer = pointers[access]
                if indirect := [values[given] for _, given in statement.indirect]:
                    offset = self.frame.memory.offset_of(indirect, self.indirect_axes[access])
                    pointer = self.f.offset(pointer, offset)
                with self.frame.accessing(self.command.pointers[access].slot):
                    values.append(lanes.load(self._stream(access, pointer)))
                access += 1
            elif isinstance(statement, Constant):
                values.append(number(statement.number))
            else:
                code, arguments = statement.formula
                operands = [values[i] for i in statement.operands]
                values.append(lanes.vectors.run(code, operands, list(map(number, arguments))))
        for i, store in enumerate(self.nest.stores, access):
            if store.reduction:
                return self._accumulator(lanes).add(state, values[store.statement], None)
            self._store(i, pointers, lanes, values[store.statement])
        return []
