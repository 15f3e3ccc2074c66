"""Transposes in registers, for operands that are contiguous along the wrong axis."""

from collections.abc import Sequence

from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.tiling import CACHE_LINE, SMALLEST_TRANSPOSED, transposed_tile

CHUNK_BYTES = 16  # vector units shuffle quickly within this many

Span = tuple[str, str]


def transposed(vectors: Vectors, element: str, size: int, sources: Sequence[str]) -> list[str]:
    """A chunk from each source, as one vector for each position in the chunks."""
    lanes, chunk, shuffle, rows = len(sources), CHUNK_BYTES // size, vectors.shuffle, []
    for n in range(chunk):
        count, emit = chunk, vectors.function.value
        parts = [emit(f"load <{count} x {element}>, ptr {p}, align 1") for p in sources[n::chunk]]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(f"<{count} x {element}>", x, range(2 * count), y) for x, y in pairs]
            count *= 2
        rows += parts
    half, type_ = chunk // 2, f"<{lanes} x {element}>"
    low = [n - n % chunk + n % chunk // 2 + n % 2 * lanes for n in range(lanes)]
    for _ in range(half.bit_length()):
        rows = [
            shuffle(type_, rows[n], [lane + upper for lane in low], rows[n + half])
            for n in range(half)
            for upper in (0, half)
        ]
    return rows


def transpose_onto_stack(
    vectors: Vectors, size: int, pointer: str, stride: str, rows: Span, columns: Span
) -> tuple[str, int]:
    """Copy a tile whose columns are contiguous, `stride` apart, into contiguous rows.

    Gives where row 0 and column 0 would lie in the copy, and the stride of its rows.
    """
    f, element, chunk = vectors.function, f"i{8 * size}", CHUNK_BYTES // size
    lanes = min(SMALLEST_TRANSPOSED, CACHE_LINE // size)
    height, width = transposed_tile(size)
    pitch = width * size + CACHE_LINE  # a power of two would crowd a few places in the cache
    # The last block of either loop overlaps the one before, or the tile before.
    last_row, last_column = f.sub(rows[1], chunk), f.sub(columns[1], lanes)
    origin = f.advance(f.buffer(height * pitch), f.least(rows[0], last_row), -pitch)
    origin = f.advance(origin, f.least(columns[0], last_column), -size)
    with f.loop(*columns, lanes) as (column, _):
        column = f.least(column, last_column)
        first, target = f.advance(pointer, column, stride), f.advance(origin, column, size)
        with f.loop(*rows, chunk) as (row, _):
            row = f.least(row, last_row)
            sources = [f.advance(first, row, size)]
            for _ in range(lanes - 1):
                sources.append(f.offset(sources[-1], stride))
            # In the steps that use up a line of each column, fetch one of each of the next.
            per_step = lanes * CHUNK_BYTES // CACHE_LINE
            phase = f.integer("and", f.integer("udiv", row, chunk), lanes // per_step - 1)
            ahead = f.advance(sources[-1], f.mul(phase, per_step), stride)
            for _ in range(per_step):
                f.prefetch(ahead := f.offset(ahead, stride), level=2)
            for n, line in enumerate(transposed(vectors, element, size, sources)):
                place = f.offset(f.advance(target, row, pitch), n * pitch)
                f.do(f"store <{lanes} x {element}> {line}, ptr {place}, align 1")
    return origin, pitch
