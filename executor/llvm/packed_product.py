"""A product with weights that are packed in panels, and then an epilogue, as one LLVM function.

The rows of the left operand, and the terms of each sum, may lie along several axes. So the patches
of a convolution are read where they lie. A tile of the result is summed in registers, and goes
through the epilogue, such as a bias and an activation, as it is stored. A panel that is too deep
for the cache is taken in legs, between which the totals of all the task's tiles wait in memory.

Its arrays are the panels, the left operand, the result, and the epilogue's operands.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple

from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.sizes import Dim
from minigraph.executor.llvm.function import Function, Word
from minigraph.executor.llvm.tasks import stop_if_interrupted, task_part, tasks
from minigraph.executor.llvm.transposing import Span
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.tiling import CACHE_LINE
from minigraph.executor.schedule.epilogues import Operation

_UNROLLED = 4
PREFETCHES = 2  # for each `_UNROLLED` steps
LEFT, RESULT, FIRST_OPERAND = range(3)  # the arrays that have rows


class Variant(NamedTuple):
    """What the kernel is specialised on."""

    dtype: DType
    lanes: int
    vectors: int  # across a panel
    panels: int  # across a tile
    rows: int  # of a tile
    depthwise: bool  # each column has its own column of the left operand
    contiguous: bool  # the terms of a run lie side by side
    varies: tuple[bool, ...]  # whether each operand of the epilogue varies along a row
    epilogue: tuple[Operation, ...]

    @property
    def panel_columns(self) -> int:
        return self.lanes * self.vectors

    @property
    def arrays(self) -> int:
        return FIRST_OPERAND + len(self.varies)


class Words(NamedTuple, Generic[Word]):
    """The parameters, with strides in bytes.

    The axes of the rows follow, innermost first: each is a size and a stride for each array. Those
    of the groups come last among them. Then the axes of the runs follow, as a size and a stride.
    """

    tasks: Word
    rows: Word  # of each group
    columns: Word
    panels: Word  # the last one ends with the last column, so it may overlap the one before
    depth: Word
    run: Word  # terms that are evenly spaced
    step: Word  # between those
    stretch: Word  # terms that are summed before they are added to the total
    leg: Word  # whole stretches, or the depth. With several legs, a task is one tile wide
    task_rows: Word
    task_panels: Word
    prefetch_step: Word  # so that the next task's panels are fetched in the course of this one
    row_axes: Word
    run_axes: Word


def scratch_bytes(variant: Variant, task_rows: Dim, runs: Dim, has_legs: bool) -> Dim:
    """For the offset of each run, each row's place in each array, and then the totals."""
    totals = variant.rows + task_rows * has_legs
    row_bytes = variant.panels * variant.panel_columns * variant.dtype.itemsize
    return 8 * (runs + 1 + task_rows * variant.arrays) + CACHE_LINE + totals * row_bytes


def packed_product_text(variant: Variant) -> str:
    return _Writer(variant).write()


class _Writer:
    def __init__(self, variant: Variant) -> None:
        self.variant, self.size = variant, variant.dtype.itemsize
        self.f = f = Function()
        self.vectors = Vectors(f, variant.lanes)
        self.type = self.vectors.type_of(variant.dtype)
        self.vector_bytes = variant.lanes * self.size
        self.panel_row = variant.panel_columns * self.size
        self.across = variant.panels * variant.vectors
        self.given: Words[str] = Words._make(f.words(len(Words._fields)))
        self.row_axes = f.offset("%parameters", 8 * len(Words._fields))
        self.tile_row = self.across * self.vector_bytes
        self.ahead = f.slot("ptr")

    def write(self) -> str:
        f, given = self.f, self.given
        table = self._list_runs()
        panel_bytes = f.mul(given.depth, self.panel_row)
        with tasks(f, given.tasks) as number:
            number, first, count = task_part(f, number, given.panels, given.task_panels)
            group, top, height = task_part(f, number, given.rows, given.task_rows)
            self._list_rows(table, f.add(f.mul(group, given.rows), top), height)
            weights = f.advance(f.array(0), f.mul(group, given.panels), panel_bytes)
            end = f.add(first, count)
            last_panel = f.advance(weights, f.sub(end, 1), panel_bytes)
            with f.loop(0, given.depth, given.leg) as (start, _):
                stop = f.least(f.add(start, given.leg), given.depth)
                f.set_pointer(self.ahead, 0, f.advance(last_panel, stop, self.panel_row))
                self._tiles(table, height, weights, (first, end), (start, stop))
        return f.kernel_text(*self.vectors.helpers.values())

    def _tiles(self, table: str, height: str, weights: str, span: Span, leg: Span) -> None:
        """A tile that reaches past an edge repeats the last row, or the last of the `span`."""
        f, given, variant = self.f, self.given, self.variant
        panel_bytes, last = f.mul(given.depth, self.panel_row), f.sub(span[1], 1)
        last_column = f.sub(given.columns, variant.panel_columns)
        room = f.aligned(self._entry(table, given.task_rows), CACHE_LINE)
        has_legs = f.test("slt", given.leg, given.depth)
        per_row = f.value(f"select i1 {has_legs}, i64 {self.tile_row}, i64 0")
        run, done = (f.integer(operator, leg[0], given.run) for operator in ("udiv", "urem"))
        where = [("ptr", f.advance("%scratch", run, 8)), ("i64", done)]
        with f.loop(0, height, variant.rows) as (row, _):
            rows = [f.least(f.add(row, i), f.sub(height, 1)) for i in range(variant.rows)]
            sources = [f.pointer(self._entry(table, each)) for each in rows]
            totals = f.advance(room, row, per_row)
            with f.loop(*span, variant.panels) as (panel, _):
                chosen = [f.least(f.add(panel, i), last) for i in range(variant.panels)]
                columns = [f.mul(each, variant.panel_columns) for each in chosen]
                offsets = [f.mul(f.least(each, last_column), self.size) for each in columns]
                panels = [f.advance(weights, each, panel_bytes) for each in chosen]
                offset = offsets[0] if variant.depthwise else "0"
                self._sum(totals, sources, panels, offset, leg, where)
                with f.when(f.test("eq", leg[1], given.depth)):
                    self._store(totals, self._entry(table, row), f.sub(height, row), offsets)
            with f.seldom(f.test("sgt", given.depth, 1 << 16)):
                stop_if_interrupted(f)

    def _entry(self, table: str, row: str) -> str:
        return self.f.advance(table, row, 8 * self.variant.arrays)

    def _locate(self, number: str, axes: str, count: str, arrays: int) -> list[str]:
        """The offset of an element in each array, from its number along these axes."""
        f = self.f
        with f.loop(0, count, carried=[("i64", number), *[("i64", "0")] * arrays]) as (axis, state):
            words = f.advance(axes, axis, 8 * (1 + arrays))
            size, *strides = (f.word(words, 8 * i) for i in range(1 + arrays))
            position = f.integer("urem", state[0], size)
            moved = (f.add(x, f.mul(position, s)) for x, s in zip(state[1:], strides, strict=True))
            state[:] = f.integer("udiv", state[0], size), *moved
        return state[1:]

    def _list_runs(self) -> str:
        """Returns where the scratch space goes on."""
        f, given = self.f, self.given
        axes = f.advance(self.row_axes, given.row_axes, 8 * (1 + self.variant.arrays))
        runs = f.integer("udiv", given.depth, given.run)
        with f.loop(0, runs) as (number, _):
            [offset] = self._locate(number, axes, given.run_axes, 1)
            f.set_word(f.advance("%scratch", number, 8), 0, offset)
        return f.advance("%scratch", f.add(runs, 1), 8)

    def _list_rows(self, table: str, first: str, height: str) -> None:
        """Divides only where the innermost axis begins again."""
        f, arrays = self.f, self.variant.arrays
        size, *strides = (f.word(self.row_axes, 8 * i) for i in range(1 + arrays))
        with f.loop(0, height, length := f.later()) as (start, _):
            number = f.add(first, start)
            offsets = self._locate(number, self.row_axes, self.given.row_axes, arrays)
            rest = f.sub(size, f.integer("urem", number, size))
            f.define(length, f.least(rest, f.sub(height, start)))
            carried = [("ptr", f.offset(f.array(1 + i), x)) for i, x in enumerate(offsets)]
            with f.loop(start, f.add(start, length), carried=carried) as (row, places):
                entry = self._entry(table, row)
                for i, place in enumerate(places):
                    f.set_pointer(entry, 8 * i, place)
                places[:] = map(f.offset, places, strides)

    def _load(self, pointer: str) -> str:
        return self.f.value(f"load {self.type}, ptr {pointer}, align 1")

    def _put(self, pointer: str, value: str) -> None:
        self.f.do(f"store {self.type} {value}, ptr {pointer}, align 1")

    def _sum(
        self,
        totals: str,
        sources: Sequence[str],
        panels: Sequence[str],
        offset: str,
        leg: Span,
        where: Sequence[tuple[str, str]],
    ) -> None:
        """Add a leg to a tile's `totals`. The order of its sums depends on the depth alone.

        `where` has the run in which the leg starts, and how many terms of that are done.
        """
        f, given = self.f, self.given
        count = len(sources) * self.across
        places = [f.offset(totals, i * self.vector_bytes) for i in range(count)]
        zeros = [(self.type, "zeroinitializer")] * count
        with f.loop(*leg, given.stretch, where) as (start, outer):
            end = f.least(f.add(start, given.stretch), given.depth)
            carried = [("ptr", outer[0]), ("i64", outer[1]), *zeros]
            with f.loop(start, end, length := f.later(), carried) as (term, state):
                run, done, *sums = state
                f.define(length, f.least(f.sub(given.run, done), f.sub(end, term)))
                at = f.add(f.add(f.word(run, 0), offset), f.mul(done, given.step))
                sums = self._steps(sources, panels, at, term, length, sums)
                is_over = f.test("eq", done := f.add(done, length), given.run)
                run = f.value(f"select i1 {is_over}, ptr {f.offset(run, 8)}, ptr {run}")
                state[:] = run, f.value(f"select i1 {is_over}, i64 0, i64 {done}"), *sums
            outer[:] = state[:2]
            with f.either(f.test("eq", start, 0)) as otherwise:
                for place, each in zip(places, sums, strict=True):
                    self._put(place, each)
                otherwise()
                for place, each in zip(places, sums, strict=True):
                    self._put(place, f.value(f"fadd {self.type} {self._load(place)}, {each}"))

    def _steps(
        self,
        sources: Sequence[str],
        panels: Sequence[str],
        at: str,
        first: str,
        length: str,
        sums: list[str],
    ) -> list[str]:
        """Several terms at a time, and then the rest one by one."""
        f, step = self.f, self.size if self.variant.contiguous else self.given.step
        whole = f.integer("and", length, -_UNROLLED)
        parts = ("0", whole, _UNROLLED), (whole, length, 1)
        for start, stop, count in [("0", length, 1)] if self.variant.depthwise else parts:
            carried = [
                ("i64", f.add(at, f.mul(start, step))),
                ("i64", f.mul(f.add(first, start), self.panel_row)),
                ("ptr", f.pointer(self.ahead)),
                *((self.type, each) for each in sums),
            ]
            with f.when(f.test("slt", start, stop)) as branch:
                with f.loop(start, stop, count, carried) as (_, state):
                    left, right, ahead, *summed = state
                    for _ in range(count):
                        summed = self._step(sources, left, panels, right, summed)
                        left, right = f.add(left, step), f.add(right, self.panel_row)
                    for _ in range(PREFETCHES * self.variant.vectors // 2 * (count > 1)):
                        f.prefetch(ahead, 2)
                        ahead = f.offset(ahead, self.given.prefetch_step)
                    state[:] = left, right, ahead, *summed
                f.set_pointer(self.ahead, 0, ahead)
            sums = [branch.merge(self.type, *each) for each in zip(summed, sums, strict=True)]
        return sums

    def _step(
        self, sources: Sequence[str], left: str, panels: Sequence[str], right: str, sums: list[str]
    ) -> list[str]:
        f, variant, before = self.f, self.variant, iter(sums)
        within = [i * self.vector_bytes for i in range(variant.vectors)]
        weights = [self._load(f.offset(f.offset(p, right), i)) for p in panels for i in within]
        after = []
        for source in (f.offset(each, left) for each in sources):
            shared = "" if variant.depthwise else self.vectors.broadcast(variant.dtype, source)
            for i, weight in enumerate(weights):
                factor = shared or self._load(f.offset(source, within[i]))
                after.append(self.vectors.multiply_add(variant.dtype, factor, weight, next(before)))
        return after

    def _store(self, tile: str, entries: str, height: str, panel_offsets: Sequence[str]) -> None:
        f, variant = self.f, self.variant
        within = [i * self.vector_bytes for i in range(variant.vectors)]
        offsets = [f.add(panel, i) for panel in panel_offsets for i in within]
        with f.loop(0, f.least(height, variant.rows)) as (row, _):
            entry = self._entry(entries, row)
            target, *operands = (
                f.pointer(f.offset(entry, 8 * i)) for i in range(RESULT, variant.arrays)
            )
            totals = f.advance(tile, row, self.tile_row)
            for i, offset in enumerate(offsets):
                values = [self._load(f.offset(totals, i * self.vector_bytes))]
                for operand, varies in zip(operands, variant.varies, strict=True):
                    values.append(
                        self._load(f.offset(operand, offset))
                        if varies
                        else self.vectors.broadcast(variant.dtype, operand)
                    )
                for code, *positions in variant.epilogue:
                    given, arguments = ([values[k] for k in some] for some in positions)
                    values.append(self.vectors.run(code, given, arguments))
                self._put(f.offset(target, offset), values[-1 if variant.epilogue else 0])
