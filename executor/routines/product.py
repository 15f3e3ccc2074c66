"""Matrix products on our own thread pool, so that BLAS's threads do not compete with it."""

from functools import partial
from typing import Any

from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import (
    Dim,
    limited,
    never_negative,
    product,
    same,
    symbol,
    unsimplified,
)
from minigraph.core.graph.spec import Spec
from minigraph.executor.binding.binder import Binder
from minigraph.executor.binding.nests import clear, copied, copy, sum_first_axis
from minigraph.executor.commands.memory import ALIGNMENT, MemRef
from minigraph.executor.commands.tree import For, Launch, Time, time_of
from minigraph.executor.llvm.compiler import host, routine
from minigraph.executor.llvm.product import LONGEST_STRETCH, Microkernel, Words, product_text
from minigraph.executor.llvm.transposing import CHUNK_BYTES
from minigraph.executor.loops.addresses import dense_strides
from minigraph.executor.loops.caches import second_level_bytes
from minigraph.executor.loops.tiling import evenly, parts_of, within
from minigraph.ops.linalg.matmul_kernel import LARGEST_SMALL, LONGEST_WHOLE, PIECE

_PANELS_IN_CACHE = 4  # the packed part of `b` stays in the second level, beside `a` and `c`
_MOST_TASK_ROWS = 1536
_FEWEST_TASK_ROWS = 48
_TASKS_PER_THREAD = 4
_MOST_STREAMING_ROWS = 16
_LEG = 16
_FEWEST_COLUMNS_PACKED = 64
_BAND = 48  # rows, which is a multiple of every tile's
_STREAMED_BYTES = 4 << 20  # of a `b` that comes from memory
_EACH = Time(0.25, 2)  # multiplication of a vector


def _below(size: Dim, limit: int) -> bool:
    return isinstance(size, int) and size < limit


def refusal(a: Spec, b: Spec, **_: Any) -> str:
    if a.dtype.kind not in "fiu" or a.dtype.itemsize < 4:
        return f"{a.dtype} runs on the NumPy kernel"
    if any(_below(size, 1) for size in (*a.shape, *b.shape)):
        return "it is empty"
    if a.dtype.kind == "f" and not host().multiplies_well:
        return "BLAS is quicker on this processor"
    return ""


def _microkernel(dtype: DType, rows: Dim, columns: int, **how: bool) -> Microkernel:
    """As many sums as there are registers for, but no wider than the result needs."""
    lanes, widest = host().vector_bytes // dtype.itemsize, 4 if host().vector_bytes == 64 else 2
    padded = {n: -(-columns // (n * lanes)) * n for n in (4, 2, 1) if n <= widest}
    vectors = min(padded, key=lambda n: padded[n] * (1 + 0.25 / n))
    wastes_less = isinstance(rows, int) and rows <= _MOST_STREAMING_ROWS and -rows % 4 < -rows % 6
    height = 8 if vectors < widest else 4 if wastes_less else 6
    return Microkernel(dtype, lanes, height, vectors, **how)


def bind(w: Binder, node: Node, a: MemRef, b: MemRef) -> list[MemRef]:
    result = w.new_memory(node.outputs[0])
    a = a if len(a.shape) > 1 else a._replace(shape=(1, *a.shape), strides=(0, *a.strides))
    b = b if len(b.shape) > 1 else b._replace(shape=(*b.shape, 1), strides=(*b.strides, 0))
    with w.unless_empty([*result.shape, a.shape[-1]]) as otherwise:
        rows = product(a.shape[:-1]) if len(b.shape) == 2 else a.shape[-2]
        if same(rows, 1) or same(b.shape[-1], 1):
            _sum_terms(w, a, b, result)
        else:
            (_in_pieces if _is_long_and_thin(a, b, result) else _multiply)(w, a, b, result)
        if w.guess.least(a.shape[-1]) < 1:
            with w.collecting(otherwise):
                clear(w, result)
    return [result]


def _sum_terms(w: Binder, a: MemRef, b: MemRef, result: MemRef) -> None:
    """With one row or one column, each element is read once, so there is nothing to pack."""
    batch = result.shape[: max(len(a.shape), len(b.shape)) - 2]
    shape = (a.shape[-1], *batch, a.shape[-2], b.shape[-1])
    left = a.strides[-1], *_batch_strides(a, len(batch)), a.strides[-2], 0
    right = b.strides[-2], *_batch_strides(b, len(batch)), 0, b.strides[-1]
    spread = a._replace(shape=shape, strides=left), b._replace(shape=shape, strides=right)
    sum_first_axis(w, MemRef.dense(result.slot, shape[1:], result.dtype), *spread)


def _is_long_and_thin(a: MemRef, b: MemRef, result: MemRef) -> bool:
    """Whether each matrix of the result is small, and the sums of pieces take little memory."""
    depth, each = a.shape[-1], a.shape[-2] * b.shape[-1]
    if _below(depth, LONGEST_WHOLE + 1) or not _below(each, LARGEST_SMALL + 1):
        return False
    held = product(a.shape) + product(b.shape)
    return isinstance(depth, int) and never_negative(held - depth // PIECE * product(result.shape))


def _in_pieces(w: Binder, a: MemRef, b: MemRef, result: MemRef) -> None:
    """Pieces of the inner axis are a batch, which threads share. Their sum does not drift."""
    depth: Any = a.shape[-1]
    whole, rank = depth // PIECE, len(result.shape) - 2
    parts = w.allocate((parts_of(depth, PIECE), *result.shape), result.dtype, movable=True)

    def pieces(x: MemRef, axis: int, first: int, count: int, length: int) -> MemRef:
        x = x.part(len(x.shape) + axis, first * PIECE, length)
        strides = PIECE * x.strides[axis], *_batch_strides(x, rank), *x.strides[-2:]
        return x._replace(shape=(count, *result.shape[:-2], *x.shape[-2:]), strides=strides)

    for first, count, length in (0, whole, PIECE), (whole, 1, depth % PIECE):
        if length:
            left, right = (pieces(*each, first, count, length) for each in ((a, -1), (b, -2)))
            _multiply(w, left, right, parts.part(0, first, count))
    sum_first_axis(w, result, parts, exactly=True)
    w.release(parts)


def _multiply(w: Binder, a: MemRef, given: MemRef, result: MemRef) -> None:
    """The order of each sum depends on the inner size alone."""
    size, (rows, depth), columns = a.dtype.itemsize, a.shape[-2:], given.shape[-1]
    batch = result.shape[: max(len(a.shape), len(given.shape)) - 2]
    stretch = evenly(depth, LONGEST_STRETCH, 1)
    by_rows = same(given.strides[-1], size) or same(columns, 1)
    by_columns = not by_rows and same(given.strides[-2], size) and _has_whole_chunks(w, depth, size)
    b = given if by_rows or by_columns else copied(w, given)
    c = dense_strides((*batch, rows, columns), range(len(batch) + 2), size)
    strides = [_batch_strides(each, len(batch)) for each in (a, b)]
    axes = [axis for axis in zip(batch, *strides, c, strict=False) if not same(axis[0], 1)]
    per_row = a.strides[-2]
    # Matrices that follow each other, and share `b`, are one tall matrix.
    while axes and same(axes[-1][2], 0) and (same(rows, 1) or same(axes[-1][1], rows * per_row)):
        count, stride, *_ = axes.pop()
        rows, per_row = rows * count, stride if same(rows, 1) else per_row

    streams = not by_columns and _below(rows, _MOST_STREAMING_ROWS + 1)
    streams &= w.guess(depth * columns) * size >= _STREAMED_BYTES
    packs_a = not same(a.strides[-1], size) and w.guess(columns) >= _FEWEST_COLUMNS_PACKED
    how = {"packs_a": packs_a, "b_by_columns": by_columns, "streams": streams}
    micro = _microkernel(a.dtype, rows, w.guess(columns) or 1, **how)
    matrices = product(axis[0] for axis in axes)
    vectors = matrices * rows * depth * parts_of(columns, micro.lanes)
    threads = w.threads_for(vectors, _EACH.usual)
    leg = _LEG if streams else stretch
    height, width = _task_size(w, micro, matrices, rows, columns, leg, threads)
    tasks = matrices * parts_of(rows, height) * parts_of(columns, width)
    threads = within(1, threads, tasks)
    axes = axes[::-1] or [(1, 0, 0, 0)]
    band = _BAND if not batch and _is_symmetric(a, given) else 0
    sizes = (tasks, len(axes), rows, columns, depth, height, width, stretch, leg, band)
    words = [*Words[Dim](*sizes, per_row, a.strides[-1], b.strides[by_columns - 2], c[-2])]
    words += (word for axis in axes for word in axis)
    most = (leg if isinstance(leg, int) else LONGEST_STRETCH) + height * streams
    scratch = w.scratch(threads, most * width * size + ALIGNMENT)
    kernel = partial(routine, product_text, micro)
    w.emit(Launch(kernel, words, [a, b, result], w.time(vectors, _EACH), threads, scratch))
    w.release(scratch, b)
    if band:
        _mirror(w, result)


def _transposed(x: MemRef) -> MemRef:
    return x._replace(shape=x.shape[::-1], strides=x.strides[::-1], is_whole=False)


def _is_symmetric(a: MemRef, b: MemRef) -> bool:
    """Whether this is `x @ x.T`, and large enough for half of the work to be worth saving."""
    return isinstance(a.shape[0], int) and a.shape[0] >= 4 * _BAND and a.is_same(_transposed(b))


def _mirror(w: Binder, c: MemRef) -> None:
    """Fill what lies below each band's own square, from what lies to its right."""
    size: Any = c.shape[0]
    index = limited(f"?band.{len(w.arena.slots)}", count := (size - 1) // _BAND)
    top = symbol(index) * _BAND

    def beside(x: MemRef) -> MemRef:
        return x.part(0, top, _BAND).part(1, top + _BAND, size - top - _BAND)

    with w.collecting() as body:
        copy(w, beside(c), beside(_transposed(c)))
    w.emit(For(index, 0, count, 1, body, w.time(count, time_of(body))))


def _has_whole_chunks(w: Binder, depth: Dim, size: int) -> bool:
    """Whether even the last stretch is as long as the chunks that are transposed."""
    if isinstance(depth, int):
        shortest = (depth - 1) % evenly(depth, LONGEST_STRETCH, 1) + 1
        return shortest * size >= CHUNK_BYTES
    return False


def _batch_strides(x: MemRef, rank: int) -> list[Dim]:
    own = [0 if same(n, 1) else stride for n, stride in zip(x.shape[:-2], x.strides, strict=False)]
    return [*[0] * (rank - len(own)), *own]


def _task_size(
    w: Binder, micro: Microkernel, matrices: Dim, rows: Dim, columns: Dim, leg: Dim, threads: Dim
) -> tuple[Dim, Dim]:
    """The rows and columns of a task. Each packs `b` anew, so tall ones are better."""
    longest = leg if isinstance(leg, int) else LONGEST_STRETCH
    widest = min(1024, second_level_bytes() // _PANELS_IN_CACHE // (longest * micro.dtype.itemsize))
    each = 1 if micro.streams else _TASKS_PER_THREAD
    workers = threads if isinstance(threads, int) else w.thread_limit
    wanted = 1 if same(threads, 1) else each * workers
    count, all_rows, all_columns = (max(w.guess(n), 1) for n in (matrices, rows, columns))
    height: Any = evenly(all_rows, _MOST_TASK_ROWS, micro.rows)
    width: Any = evenly(all_columns, widest, micro.columns)
    while count * parts_of(all_rows, height) * parts_of(all_columns, width) < wanted:
        narrows, shortens = width > micro.columns, height >= 2 * _FEWEST_TASK_ROWS
        if shortens and isinstance(rows, int) and (height > 2 * width or not narrows):
            height = evenly(height, parts_of(height, 2), micro.rows)
        elif narrows:
            width = evenly(width, parts_of(width, 2), micro.columns)
        else:
            break
    if not isinstance(rows, int):  # the run then cuts them into as many parts as are still wanted
        others = unsimplified("max", matrices * parts_of(columns, width), 1)
        parts = unsimplified("max", parts_of(wanted, others), 1)
        most = within(_FEWEST_TASK_ROWS, parts_of(rows, parts), _MOST_TASK_ROWS)
        height = evenly(rows, most, micro.rows)
    return height, width
