"""Running totals down the middle axis of a dense [outer, length, inner] array, as an LLVM function.

Its arrays are the operand and the result. Values are taken in turn, so it rounds as NumPy does.
"""

from typing import Generic, NamedTuple

from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function, Word
from minigraph.executor.llvm.tasks import task_ranges
from minigraph.executor.llvm.vectors import Vectors


class Strip(NamedTuple):
    """What the kernel is specialised on: it keeps the totals of `lanes` columns in registers."""

    dtype: DType
    operator: str  # "add" or "mul"
    lanes: int


class Words(NamedTuple, Generic[Word]):
    tasks: Word
    strips: Word  # in all
    per_task: Word
    across: Word  # strips in each outer position
    length: Word
    inner: Word


def cumulative_text(strip: Strip) -> str:
    f, size = Function(), strip.dtype.itemsize
    vectors = Vectors(f, strip.lanes)
    type_ = vectors.type_of(strip.dtype)
    operator = "f" * (strip.dtype.kind == "f") + strip.operator
    given: Words[str] = Words._make(f.words(len(Words._fields)))
    source, target = f.array(0), f.array(1)

    def load(at: str, width: str) -> str:
        if strip.lanes == 1:
            return f.value(f"load {type_}, ptr {f.advance(source, at, size)}, align 1")
        return vectors.load_first(type_, f.advance(source, at, size), width)

    def store(at: str, value: str, width: str) -> None:
        if strip.lanes == 1:
            f.do(f"store {type_} {value}, ptr {f.advance(target, at, size)}, align 1")
        else:
            vectors.store_first(type_, f.advance(target, at, size), value, width)

    ranges = task_ranges(f, given.tasks, given.per_task, given.strips)
    with ranges as (_, first, stop), f.loop(first, stop) as (number, _):
        column = f.mul(f.integer("urem", number, given.across), strip.lanes)
        width = f.least(f.sub(given.inner, column), strip.lanes)
        plane = f.mul(given.length, given.inner)
        start = f.mul(f.integer("udiv", number, given.across), plane)
        start = f.add(start, column)
        store(start, head := load(start, width), width)
        carried = [(type_, head)]
        span = f.add(start, given.inner), f.add(start, plane)
        with f.when(f.test("slt", *span)), f.loop(*span, given.inner, carried) as (at, total):
            total[0] = f.value(f"{operator} {type_} {total[0]}, {load(at, width)}")
            store(at, total[0], width)
    return f.kernel_text()
