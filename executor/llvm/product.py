"""A matrix product, `c = a @ b`, as one LLVM function. Its arrays are a, b and c.

A task is a block of one matrix of `c`. For each stretch of the inner axis, it copies its part of
`b` into panels, and then goes over the block in tiles, each of which is summed in registers.

With few rows, the time goes into reading `b`, which is quick only along whole rows. So a task is
wide, and takes a stretch in short legs, between which its sums wait in memory.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple

from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function, Word
from minigraph.executor.llvm.tasks import stop_if_interrupted, task_part, tasks
from minigraph.executor.llvm.transposing import CHUNK_BYTES, transposed
from minigraph.executor.llvm.vectors import Vectors, element_type
from minigraph.executor.loops.tiling import CACHE_LINE

_ROWS_AHEAD = 12
_UNROLLED = 4
LONGEST_STRETCH = 256


class Microkernel(NamedTuple):
    """What a product kernel is specialised on, chiefly the shape of its register tile."""

    dtype: DType
    lanes: int
    rows: int  # of a tile
    vectors: int  # across a tile
    packs_a: bool  # its rows are not contiguous, so a tile would not stay in the cache
    b_by_columns: bool  # which way `b` is contiguous
    streams: bool  # `b` comes from memory, so the next leg is fetched while one is multiplied

    @property
    def columns(self) -> int:
        return self.lanes * self.vectors


class Words(NamedTuple, Generic[Word]):
    """The parameters, with strides in bytes. Each batch axis follows, as its size and 3 strides."""

    tasks: Word
    batch_axes: Word
    rows: Word
    columns: Word
    depth: Word
    task_rows: Word
    task_columns: Word
    stretch: Word
    leg: Word
    band: Word  # if not 0, each band of so many rows needs no column before its own first row
    a_per_row: Word
    a_per_step: Word
    b_stride: Word  # along the axis that is not contiguous
    c_per_row: Word


class _Leg(NamedTuple):
    depth: str
    next_b: str
    resumes: str  # the sums of the leg before
    pauses: str  # as its stretch goes on
    adds: str  # to the earlier stretches


def product_text(micro: Microkernel) -> str:
    return _ProductWriter(micro).write()


class _ProductWriter:
    def __init__(self, micro: Microkernel) -> None:
        self.micro, self.size = micro, micro.dtype.itemsize
        self.f = f = Function()
        self.vectors = Vectors(f, micro.lanes)
        self.type = self.vectors.type_of(micro.dtype)
        self.vector_bytes = micro.lanes * self.size
        self.panel_row = micro.columns * self.size
        self.given: Words[str] = Words._make(f.words(len(Words._fields)))
        self.tile_per_step = str(micro.rows * self.size) if micro.packs_a else self.given.a_per_step
        self.panels = f.aligned("%scratch", CACHE_LINE)

    def write(self) -> str:
        f, given, micro = self.f, self.given, self.micro
        with tasks(f, given.tasks) as number:
            number, left, width = task_part(f, number, given.columns, given.task_columns)
            number, top, height = task_part(f, number, given.rows, given.task_rows)
            height = self._needed_rows(top, height, f.add(left, width))
            a, b, c = self._matrices(number)
            b_per_step, b_per_column = (given.b_stride, self.size)[:: 1 - 2 * micro.b_by_columns]
            a, b = f.advance(a, top, given.a_per_row), f.advance(b, left, b_per_column)
            c = f.advance(f.advance(c, top, given.c_per_row), left, self.size)
            with (
                f.when(f.test("sgt", height, 0)),
                f.loop(0, given.depth, given.stretch) as (start, _),
            ):
                stop_if_interrupted(f)
                end = f.least(f.add(start, given.stretch), given.depth)
                with f.loop(start, end, given.leg) as (step, _):
                    rest = f.sub(end, step)
                    leg = _Leg(
                        depth=f.least(given.leg, rest),
                        next_b=f.advance(b, f.add(step, given.leg), b_per_step),
                        resumes=f.test("ne", step, start),
                        pauses=f.test("sgt", rest, given.leg),
                        adds=f.test("ne", start, 0),
                    )
                    pack = self._pack_columns if micro.b_by_columns else self._pack_rows
                    pack(f.advance(b, step, b_per_step), leg.depth, width)
                    a_part = f.advance(a, step, given.a_per_step)
                    self._block(a_part, c, top, left, height, width, leg)
        return f.kernel_text()

    def _matrices(self, number: str) -> list[str]:
        f = self.f
        firsts = [("i64", number), *(("ptr", f.array(i)) for i in range(3))]
        with f.loop(0, self.given.batch_axes, carried=firsts) as (axis, state):
            words = f.advance(f.offset("%parameters", 8 * len(Words._fields)), axis, 32)
            size, *strides = (f.word(words, 8 * i) for i in range(4))
            position = f.integer("urem", state[0], size)
            moved = [f.advance(p, position, s) for p, s in zip(state[1:], strides, strict=True)]
            state[:] = f.integer("udiv", state[0], size), *moved
        return state[1:]

    def _panel(self, column: str, depth: str) -> str:
        return self.f.advance(self.panels, self.f.mul(column, depth), self.size)

    def _load(self, pointer: str) -> str:
        return self.f.value(f"load {self.type}, ptr {pointer}, align 1")

    def _store(self, pointer: str, value: str) -> None:
        self.f.do(f"store {self.type} {value}, ptr {pointer}, align 1")

    def _load_some(self, pointer: str, count: str) -> str:
        """The first `count` lanes, if any, and zeros."""
        return self.vectors.load_first(self.type, pointer, self.f.least(count, self.micro.lanes))

    def _pack_rows(self, b: str, depth: str, width: str) -> None:
        f, micro = self.f, self.micro
        with f.loop(0, depth) as (step, _), f.loop(0, width, micro.columns) as (column, _):
            source = f.advance(f.advance(b, step, self.given.b_stride), column, self.size)
            target = f.advance(self._panel(column, depth), step, self.panel_row)
            for i in range(micro.vectors):
                at, left = i * self.vector_bytes, f.sub(width, column)
                if not micro.streams:
                    f.prefetch(f.advance(f.offset(source, at), _ROWS_AHEAD, self.given.b_stride))
                count = f.sub(left, i * micro.lanes)
                self._store(f.offset(target, at), self._load_some(f.offset(source, at), count))

    def _pack_columns(self, b: str, depth: str, width: str) -> None:
        """Columns past the edge repeat the last one, and the last chunk overlaps the one before."""
        f, micro, chunk = self.f, self.micro, CHUNK_BYTES // self.size
        last_column, last_step = f.sub(width, 1), f.sub(depth, chunk)
        with f.loop(0, width, micro.columns) as (column, _), f.loop(0, micro.vectors) as (i, _):
            first = f.add(column, f.mul(i, micro.lanes))
            columns = [f.least(f.add(first, n), last_column) for n in range(micro.lanes)]
            sources = [f.advance(b, each, self.given.b_stride) for each in columns]
            panel = f.advance(self._panel(column, depth), i, self.vector_bytes)
            with f.loop(0, depth, chunk) as (step, _):
                step = f.least(step, last_step)
                chunks = [f.advance(each, step, self.size) for each in sources]
                rows = transposed(self.vectors, element_type(micro.dtype), self.size, chunks)
                target = f.advance(panel, step, self.panel_row)
                for n, row in enumerate(rows):
                    self._store(f.offset(target, n * self.panel_row), row)

    def _block(
        self, a: str, c: str, top: str, left: str, height: str, width: str, leg: _Leg
    ) -> None:
        """Rows past the edge repeat the last one."""
        f, given, micro = self.f, self.given, self.micro
        waiting, count = self._panel(given.task_columns, given.leg), micro.rows * micro.vectors
        with f.loop(0, height, micro.rows) as (row, _):
            rows = [f.add(row, i) for i in range(micro.rows)]
            last, rows_left = f.sub(height, 1), f.sub(height, row)
            sources = [f.advance(a, f.least(each, last), given.a_per_row) for each in rows]
            sources = self._pack_tile(sources, leg.depth) if micro.packs_a else sources
            start = self._first_column(f.add(top, row), left)
            with f.loop(start, width, micro.columns) as (column, _):
                corner = f.advance(f.advance(c, row, given.c_per_row), column, self.size)
                tile = f.add(f.mul(row, given.task_columns), f.mul(column, micro.rows))
                first = f.advance(waiting, tile, self.size)
                places = [f.offset(first, i * self.vector_bytes) for i in range(count)]
                with f.when(f.value(f"xor i1 {leg.pauses}, true")):
                    for target in self._targets(corner):
                        f.prefetch(target)
                with f.when(leg.resumes) as branch:
                    held = list(map(self._load, places))
                sums = [branch.merge(self.type, each, "zeroinitializer") for each in held]
                sums = self._sums(sums, sources, column, leg)
                with f.either(leg.pauses) as otherwise:
                    for place, each in zip(places, sums, strict=True):
                        self._store(place, each)
                    otherwise()
                    self._put(sums, corner, rows_left, f.sub(width, column), leg.adds)

    def _band_start(self, row: str) -> str:
        f, band = self.f, self.given.band
        return f.product([f.integer("udiv", row, f.greatest(band, 1)), band])

    def _needed_rows(self, top: str, height: str, right: str) -> str:
        """How many rows from `top` on need a column before `right`."""
        f, band = self.f, self.given.band
        end = f.add(self._band_start(f.sub(right, 1)), band)
        needed = f.least(height, f.sub(end, top))
        return f.value(f"select i1 {f.test('eq', band, 0)}, i64 {height}, i64 {needed}")

    def _first_column(self, row: str, left: str) -> str:
        """That of the first tile which this row of `c` needs, counted from the task's `left`."""
        f, columns = self.f, self.micro.columns
        skipped = f.greatest(f.sub(self._band_start(row), left), 0)
        return f.integer("and", skipped, -columns)

    def _pack_tile(self, sources: Sequence[str], depth: str) -> list[str]:
        f, element = self.f, element_type(self.micro.dtype)
        tile = f.buffer(LONGEST_STRETCH * len(sources) * self.size)
        targets = [f.offset(tile, i * self.size) for i in range(len(sources))]
        with f.loop(0, depth) as (step, _):
            for source, target in zip(sources, targets, strict=True):
                source = f.advance(source, step, self.given.a_per_step)
                value = f.value(f"load {element}, ptr {source}, align 1")
                f.do(f"store {element} {value}, ptr {f.advance(target, step, self.tile_per_step)}")
            f.prefetch(f.advance(source, len(sources), self.given.a_per_row), 2)
        return targets

    def _targets(self, corner: str) -> list[str]:
        f, micro = self.f, self.micro
        starts = [f.advance(corner, i, self.given.c_per_row) for i in range(micro.rows)]
        return [f.offset(p, i * self.vector_bytes) for p in starts for i in range(micro.vectors)]

    def _sums(self, sums: list[str], sources: Sequence[str], column: str, leg: _Leg) -> list[str]:
        """Several steps at a time, and then the rest one by one."""
        f, panel = self.f, self._panel(column, leg.depth)
        ahead = f.advance(leg.next_b, column, self.size)
        whole = f.integer("and", leg.depth, -_UNROLLED)
        # Each tile fetches one of the rows of `a` that come next.
        tile = f.integer("udiv", column, self.micro.columns)
        rows_on = f.add(f.integer("urem", tile, self.micro.rows), 1)
        next_a = "" if self.micro.packs_a else f.advance(sources[-1], rows_on, self.given.a_per_row)
        for start, stop, count in (("0", whole, _UNROLLED), (whole, leg.depth, 1)):
            carried = [
                ("i64", f.product([start, self.tile_per_step])),
                ("ptr", f.advance(panel, start, self.panel_row)),
                ("ptr", f.advance(ahead, start, self.given.b_stride)),
                *((self.type, each) for each in sums),
            ]
            with (
                f.when(f.test("slt", start, stop)) as branch,
                f.loop(start, stop, count, carried) as (_, state),
            ):
                if next_a:
                    f.prefetch(f.offset(next_a, state[0]), 2)
                for _ in range(count):
                    state[:] = self._step(sources, *state)
            sums = [branch.merge(self.type, *each) for each in zip(state[3:], sums, strict=True)]
        return sums

    def _step(
        self, sources: Sequence[str], at: str, panel: str, ahead: str, *before: str
    ) -> list[str]:
        f, micro = self.f, self.micro
        if micro.streams:
            for line in range(0, self.panel_row, CACHE_LINE):
                f.prefetch(f.offset(ahead, line), 2)
            ahead = f.offset(ahead, self.given.b_stride)
        across = [self._load(f.offset(panel, i * self.vector_bytes)) for i in range(micro.vectors)]
        sums: list[str] = []
        for source in sources:
            factor = self.vectors.broadcast(micro.dtype, f.offset(source, at))
            for each in across:
                sums.append(self.vectors.multiply_add(micro.dtype, factor, each, before[len(sums)]))
        at = f.add(at, self.tile_per_step)
        return [at, f.offset(panel, self.panel_row), ahead, *sums]

    def _add(self, x: str, y: str) -> str:
        return self.f.value(f"{'f' * (self.micro.dtype.kind == 'f')}add {self.type} {x}, {y}")

    def _put(self, sums: list[str], corner: str, height: str, width: str, adds: str) -> None:
        """Store a tile, or add it to the earlier stretches'. An edge goes through the stack."""
        f, micro = self.f, self.micro
        short, narrow = f.test("slt", height, micro.rows), f.test("slt", width, micro.columns)
        stack = f.slot(f"[{len(sums)} x {self.type}]")
        with f.either(f.value(f"or i1 {short}, {narrow}")) as otherwise:
            for i, each in enumerate(sums):
                self._store(f.offset(stack, i * self.vector_bytes), each)
            with (
                f.loop(0, f.least(height, micro.rows)) as (row, _),
                f.loop(0, f.least(width, micro.columns), micro.lanes) as (column, _),
            ):
                source = f.advance(f.advance(stack, row, self.panel_row), column, self.size)
                target = f.advance(f.advance(corner, row, self.given.c_per_row), column, self.size)
                count = f.least(f.sub(width, column), micro.lanes)
                old = self._load_some(target, f.value(f"select i1 {adds}, i64 {count}, i64 0"))
                total = self._add(self._load(source), old)
                self.vectors.store_first(self.type, target, total, count)
            otherwise()
            with f.either(adds) as afresh:
                for target, each in zip(self._targets(corner), sums, strict=True):
                    self._store(target, self._add(self._load(target), each))
                afresh()
                for target, each in zip(self._targets(corner), sums, strict=True):
                    self._store(target, each)
