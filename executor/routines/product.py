"""Matrix products on our own threads, which spares BLAS's and ours from fighting for the cores."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.buffers import ALIGNMENT, allocate
from minigraph.core.dtypes import Array, DType
from minigraph.core.sizes import Dim, product
from minigraph.core.spec import Spec
from minigraph.executor import crew
from minigraph.executor.copying import copied
from minigraph.executor.llvm.compiler import host, routine
from minigraph.executor.llvm.product import Tiling, Words, product_text
from minigraph.executor.llvm.transposing import CHUNK_BYTES
from minigraph.executor.loops.addresses import dense_strides

_FEWEST_PRODUCTS = 1 << 18  # below this BLAS keeps to one thread, and needs no compilation
_THINNEST = 4
_LONGEST_STRETCH = 256
_PANEL_BYTES = 256 << 10  # the packed part of `b` stays in the second-level cache
_MOST_TASK_ROWS = 1536
_FEWEST_TASK_ROWS = 48
_TASKS_PER_THREAD = 4
_NANOSECONDS_PER_VECTOR = 0.25


def _below(size: Dim, limit: int) -> bool:
    return isinstance(size, int) and size < limit


def refusal(a: Spec, b: Spec, **_: Any) -> str:
    if a.dtype.kind not in "fiu" or a.dtype.itemsize < 4:
        return f"{a.dtype} runs on the NumPy kernel"
    rows, columns = product(a.shape[:-1]), b.shape[-1] if b.ndim > 1 else 1
    if any(_below(size, 1) for size in (*a.shape, *b.shape)) or (
        _below(a.size * columns, _FEWEST_PRODUCTS)
        and _below(b.size * (a.shape[-2] if a.ndim > 1 else 1), _FEWEST_PRODUCTS)
    ):
        return "it is small"
    if a.dtype.kind != "f":
        return ""
    if not host().multiplies_well:
        return "BLAS is quicker on this processor"
    if _below(columns, _THINNEST) or _below(
        a.shape[-2] if b.ndim > 2 and a.ndim > 1 else rows, _THINNEST
    ):
        return "BLAS is quicker on vectors"
    return ""


def _tiling(dtype: DType, columns: int, b_by_columns: bool) -> Tiling:
    """As many sums as there are registers for, but no wider than the result needs."""
    lanes, widest = host().vector_bytes // dtype.itemsize, 4 if host().vector_bytes == 64 else 2
    padded = {n: -(-columns // (n * lanes)) * n for n in (4, 2, 1) if n <= widest}
    vectors = min(padded, key=lambda n: padded[n] * (1 + 0.25 / n))
    return Tiling(dtype, lanes, 6 if vectors == widest else 8, vectors, b_by_columns)


def _evenly(total: int, most: int, multiple: int) -> int:
    """The size of the fewest equal parts of about `most` at most."""
    return -(-total // (-(-total // most) * multiple)) * multiple


class Product:
    """`a @ b` for one layout. The order of each sum depends on the inner size alone."""

    def __init__(self, a: Array, b: Array) -> None:
        self._dtype, size = a.dtype, a.itemsize
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        self._shape = (*batch, *a.shape[-2:-1], *b.shape[-1:][: b.ndim - 1])
        self._strides = dense_strides(self._shape, range(len(self._shape)), size)
        a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
        (rows, depth), columns = a.shape[-2:], b.shape[-1]
        stretch = _evenly(depth, _LONGEST_STRETCH, 1)
        by_rows = b.strides[-1] == size or columns == 1
        shortest = (depth - 1) % stretch + 1
        by_columns = not by_rows and b.strides[-2] == size and shortest * size >= CHUNK_BYTES
        self._copies_b = not by_rows and not by_columns
        if self._copies_b:
            b = np.empty(b.shape, b.dtype)
        a, b = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
        c = dense_strides((*batch, rows, columns), range(len(batch) + 2), size)
        axes = [axis for axis in zip(batch, a.strides, b.strides, c, strict=False) if axis[0] > 1]
        per_row = a.strides[-2]
        # Matrices that follow each other, and share `b`, are one tall matrix.
        while axes and not axes[-1][2] and (rows == 1 or axes[-1][1] == rows * per_row):
            count, stride, *_ = axes.pop()
            rows, per_row = rows * count, stride // rows

        tiling = _tiling(a.dtype, columns, by_columns)
        self._kernel = routine(product_text, tiling)
        matrices = math.prod(axis[0] for axis in axes)
        vectors = matrices * rows * depth * -(-columns // tiling.lanes)
        self._nanoseconds = vectors * _NANOSECONDS_PER_VECTOR
        self._threads = crew.threads_for(self._nanoseconds)
        tasks, height, width = self._tasks(tiling, matrices, rows, columns, stretch)
        self._threads = min(self._threads, tasks)
        self._scratch = stretch * width * size + ALIGNMENT
        axes = axes[::-1] or [(1, 0, 0, 0)]
        sizes = (tasks, len(axes), rows, columns, depth, height, width, stretch)
        words = [*Words(*sizes, per_row, a.strides[-1], b.strides[by_columns - 2], c[-2])]
        words += (word for axis in axes for word in axis)
        self._parameters = struct.pack(f"{len(words)}q", *words)

    def _tasks(
        self, tiling: Tiling, matrices: int, rows: int, columns: int, stretch: int
    ) -> tuple[int, int, int]:
        """How many there are, and their size. Each packs `b` anew, so tall ones are better."""
        widest = min(1024, _PANEL_BYTES // (stretch * tiling.dtype.itemsize))
        height = _evenly(rows, _MOST_TASK_ROWS, tiling.rows)
        width = _evenly(columns, widest, tiling.columns)
        while True:
            tasks = matrices * -(-rows // height) * -(-columns // width)
            narrows, shortens = width > tiling.columns, height >= 2 * _FEWEST_TASK_ROWS
            if self._threads == 1 or tasks >= _TASKS_PER_THREAD * self._threads:
                return tasks, height, width
            if shortens and (height > 2 * width or not narrows):
                height = _evenly(height, -(-height // 2), tiling.rows)
            elif narrows:
                width = _evenly(width, -(-width // 2), tiling.columns)
            else:
                return tasks, height, width

    def __call__(self, a: Array, b: Array) -> Sequence[Array]:
        result = allocate(self._shape, self._dtype, self._strides)
        operands = (a, copied(b) if self._copies_b else b, result)
        crew.run(
            self._kernel,
            self._parameters,
            operands,
            self._threads,
            self._scratch,
            self._nanoseconds,
        )
        return [result]
