"""Running sums and products: each thread takes whole rows, or strips of columns."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from minigraph.core import dtypes as dt
from minigraph.core.buffers import allocate
from minigraph.core.dtypes import Array, DType
from minigraph.core.sizes import same
from minigraph.core.spec import Spec
from minigraph.executor import crew
from minigraph.executor.copying import copied
from minigraph.executor.llvm.compiler import host, routine
from minigraph.executor.llvm.running import Strip, Words, running_text
from minigraph.executor.loops.addresses import dense_strides
from minigraph.executor.loops.layout import TILE

_DTYPES = (dt.float32, dt.float64, dt.int64, dt.uint64)
_NANOSECONDS_PER_ELEMENT = 0.5


def refusal(x: Spec, *, axis: int, dtype: DType | None, **_: Any) -> str:
    if x.dtype not in _DTYPES or (dtype is not None and dtype != x.dtype):
        return f"{x.dtype} runs on the NumPy kernel"
    small = isinstance(x.size, int) and x.size < TILE
    return "it is small" if small or same(x.shape[axis], 1) else ""


def bind(operator: str, x: Array, *, axis: int, **_: Any) -> Callable[[Array], Sequence[Array]]:
    shape, dtype = x.shape, x.dtype
    length, inner = shape[axis], math.prod(shape[axis + 1 :])
    lanes = host().vector_bytes // dtype.itemsize
    lanes = 1 if inner == 1 else lanes if inner <= 2 * lanes else 4 * lanes
    across = -(-inner // lanes)
    strips, per_task = math.prod(shape[:axis]) * across, -(-TILE // (length * lanes))
    words = Words(-(-strips // per_task), strips, per_task, across, length, inner)
    parameters = struct.pack(f"{len(words)}q", *words)
    kernel = routine(running_text, Strip(dtype, operator, lanes))
    threads = min(words.tasks, crew.threads_for(x.size * _NANOSECONDS_PER_ELEMENT))
    strides = dense_strides(shape, range(x.ndim), dtype.itemsize)

    def run(x: Array) -> Sequence[Array]:
        result = allocate(shape, dtype, strides)
        crew.run(kernel, parameters, (x if x.flags.c_contiguous else copied(x), result), threads)
        return [result]

    return run
