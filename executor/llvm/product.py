"""A matrix product, `c = a @ b`, as one LLVM function. Its arrays are a, b and c.

A task is a block of one matrix of `c`. For each stretch of the inner axis, it copies its part of
`b` into panels, and then goes over the block in tiles, each of which is summed in registers.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple

from minigraph.core.dtypes import DType
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, Function, Word
from minigraph.executor.llvm.tasks import stop_if_interrupted, tasks
from minigraph.executor.llvm.transposing import CHUNK_BYTES, transposed
from minigraph.executor.llvm.vectors import Vectors, element_type
from minigraph.executor.loops.layout import CACHE_LINE

_ROWS_AHEAD = 12


class Tiling(NamedTuple):
    """What decides the code."""

    dtype: DType
    lanes: int
    rows: int  # of a tile
    vectors: int  # across a tile
    b_by_columns: bool  # which way `b` is contiguous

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
    a_per_row: Word
    a_per_step: Word
    b_stride: Word  # along the axis that is not contiguous
    c_per_row: Word


def product_text(tiling: Tiling) -> str:
    return _ProductWriter(tiling).write()


class _ProductWriter:
    def __init__(self, tiling: Tiling) -> None:
        self.tiling, self.size = tiling, tiling.dtype.itemsize
        self.f = f = Function()
        self.vectors = Vectors(f, tiling.lanes)
        self.type = self.vectors.type_of(tiling.dtype)
        self.vector_bytes = tiling.lanes * self.size
        self.panel_row = tiling.columns * self.size
        self.given: Words[str] = Words._make(f.words(len(Words._fields)))
        self.panels = f.aligned("%scratch", CACHE_LINE)

    def write(self) -> str:
        f, given, tiling = self.f, self.given, self.tiling
        with tasks(f, str(given.tasks)) as number:
            number, left, width = self._part(number, given.columns, given.task_columns)
            number, top, height = self._part(number, given.rows, given.task_rows)
            a, b, c = self._matrices(number)
            b_per_step, b_per_column = (given.b_stride, self.size)[:: 1 - 2 * tiling.b_by_columns]
            a, b = f.advance(a, top, given.a_per_row), f.advance(b, left, b_per_column)
            c = f.advance(f.advance(c, top, given.c_per_row), left, self.size)
            with f.loop(0, given.depth, given.stretch) as (start, _):
                stop_if_interrupted(f)
                depth = f.least(given.stretch, f.integer("sub", given.depth, start))
                pack = self._pack_columns if tiling.b_by_columns else self._pack_rows
                pack(f.advance(b, start, b_per_step), depth, width)
                adds = f.test("ne", start, 0)
                self._block(f.advance(a, start, given.a_per_step), c, depth, height, width, adds)
        f.do("ret void")
        return "\n".join([f.text(HEADER), *f.declarations, BRANCH_WEIGHTS])

    def _part(self, number: str, total: str, each: str) -> tuple[str, str, str]:
        """The rest of a task's number, and where its part of an axis starts, and how long it is."""
        f = self.f
        parts = f.integer("add", f.integer("udiv", f.integer("sub", total, 1), each), 1)
        start = f.integer("mul", f.integer("urem", number, parts), each)
        return (
            f.integer("udiv", number, parts),
            start,
            f.least(each, f.integer("sub", total, start)),
        )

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
        return self.f.advance(self.panels, self.f.integer("mul", column, depth), self.size)

    def _load(self, pointer: str) -> str:
        return self.f.value(f"load {self.type}, ptr {pointer}, align 1")

    def _store(self, pointer: str, value: str) -> None:
        self.f.do(f"store {self.type} {value}, ptr {pointer}, align 1")

    def _load_some(self, pointer: str, count: str) -> str:
        """The first `count` lanes, if any, and zeros."""
        return self.vectors.load_first(self.type, pointer, self.f.least(count, self.tiling.lanes))

    def _pack_rows(self, b: str, depth: str, width: str) -> None:
        f, tiling = self.f, self.tiling
        with f.loop(0, depth) as (step, _), f.loop(0, width, tiling.columns) as (column, _):
            source = f.advance(f.advance(b, step, self.given.b_stride), column, self.size)
            target = f.advance(self._panel(column, depth), step, self.panel_row)
            for i in range(tiling.vectors):
                at, left = i * self.vector_bytes, f.integer("sub", width, column)
                f.prefetch(f.advance(f.offset(source, at), _ROWS_AHEAD, self.given.b_stride))
                count = f.integer("sub", left, i * tiling.lanes)
                self._store(f.offset(target, at), self._load_some(f.offset(source, at), count))

    def _pack_columns(self, b: str, depth: str, width: str) -> None:
        """Columns past the edge repeat the last one, and the last chunk overlaps the one before."""
        f, tiling, chunk = self.f, self.tiling, CHUNK_BYTES // self.size
        last_column, last_step = f.integer("sub", width, 1), f.integer("sub", depth, chunk)
        with f.loop(0, width, tiling.columns) as (column, _), f.loop(0, tiling.vectors) as (i, _):
            first = f.integer("add", column, f.integer("mul", i, tiling.lanes))
            columns = [
                f.least(f.integer("add", first, n), last_column) for n in range(tiling.lanes)
            ]
            sources = [f.advance(b, each, self.given.b_stride) for each in columns]
            panel = f.advance(self._panel(column, depth), i, self.vector_bytes)
            with f.loop(0, depth, chunk) as (step, _):
                step = f.least(step, last_step)
                chunks = [f.advance(each, step, self.size) for each in sources]
                rows = transposed(self.vectors, element_type(tiling.dtype), self.size, chunks)
                target = f.advance(panel, step, self.panel_row)
                for n, row in enumerate(rows):
                    self._store(f.offset(target, n * self.panel_row), row)

    def _block(self, a: str, c: str, depth: str, height: str, width: str, adds: str) -> None:
        """Rows past the edge repeat the last one."""
        f, given, tiling = self.f, self.given, self.tiling
        with f.loop(0, height, tiling.rows) as (row, _):
            rows = [f.integer("add", row, i) for i in range(tiling.rows)]
            last, rows_left = f.integer("sub", height, 1), f.integer("sub", height, row)
            sources = [f.advance(a, f.least(each, last), given.a_per_row) for each in rows]
            with f.loop(0, width, tiling.columns) as (column, _):
                corner = f.advance(f.advance(c, row, given.c_per_row), column, self.size)
                for target in self._targets(corner):
                    f.prefetch(target)
                sums = self._sums(sources, self._panel(column, depth), depth)
                self._put(sums, corner, rows_left, f.integer("sub", width, column), adds)

    def _targets(self, corner: str) -> list[str]:
        f, tiling = self.f, self.tiling
        starts = [f.advance(corner, i, self.given.c_per_row) for i in range(tiling.rows)]
        return [f.offset(p, i * self.vector_bytes) for p in starts for i in range(tiling.vectors)]

    def _sums(self, sources: Sequence[str], panel: str, depth: str) -> list[str]:
        f, tiling, one = self.f, self.tiling, f"<1 x {element_type(self.tiling.dtype)}>"
        zeros = [(self.type, "zeroinitializer")] * (tiling.rows * tiling.vectors)
        with f.loop(0, depth, carried=[("i64", "0"), ("ptr", panel), *zeros]) as (_, state):
            at, panel, *before = state
            across = [
                self._load(f.offset(panel, i * self.vector_bytes)) for i in range(tiling.vectors)
            ]
            sums: list[str] = []
            for source in sources:
                factor = f.value(f"load {one}, ptr {f.offset(source, at)}, align 1")
                factor = self.vectors.shuffle(one, factor, [0] * tiling.lanes)
                for each in across:
                    sums.append(self._multiply_add(factor, each, before[len(sums)]))
            at = f.integer("add", at, self.given.a_per_step)
            state[:] = at, f.offset(panel, self.panel_row), *sums
        return sums

    def _multiply_add(self, x: str, y: str, total: str) -> str:
        if self.tiling.dtype.kind != "f":
            return self._add(self.f.value(f"mul {self.type} {x}, {y}"), total)
        name = f"llvm.fma.v{self.tiling.lanes}f{8 * self.size}"
        return self.f.call(self.type, name, *((self.type, each) for each in (x, y, total)))

    def _add(self, x: str, y: str) -> str:
        return self.f.value(f"{'f' * (self.tiling.dtype.kind == 'f')}add {self.type} {x}, {y}")

    def _put(self, sums: list[str], corner: str, height: str, width: str, adds: str) -> None:
        """Store a tile, or add it to the earlier stretches'. An edge goes through the stack."""
        f, tiling = self.f, self.tiling
        short, narrow = f.test("slt", height, tiling.rows), f.test("slt", width, tiling.columns)
        stack = f.slot(f"[{len(sums)} x {self.type}]")
        with f.either(f.value(f"or i1 {short}, {narrow}")) as otherwise:
            for i, each in enumerate(sums):
                self._store(f.offset(stack, i * self.vector_bytes), each)
            with (
                f.loop(0, f.least(height, tiling.rows)) as (row, _),
                f.loop(0, f.least(width, tiling.columns), tiling.lanes) as (column, _),
            ):
                source = f.advance(f.advance(stack, row, self.panel_row), column, self.size)
                target = f.advance(f.advance(corner, row, self.given.c_per_row), column, self.size)
                count = f.least(f.integer("sub", width, column), tiling.lanes)
                old = self._load_some(target, f.value(f"select i1 {adds}, i64 {count}, i64 0"))
                self.vectors.store_first(
                    self.type, target, self._add(self._load(source), old), count
                )
            otherwise()
            with f.either(adds) as afresh:
                for target, each in zip(self._targets(corner), sums, strict=True):
                    self._store(target, self._add(self._load(target), each))
                afresh()
                for target, each in zip(self._targets(corner), sums, strict=True):
                    self._store(target, each)
