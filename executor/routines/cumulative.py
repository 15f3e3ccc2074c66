"""Running sums and products: each thread takes whole rows, or strips of columns."""

from functools import partial
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Dim, product, same, unsimplified
from minigraph.core.graph.spec import Spec
from minigraph.executor.binding.binder import Binder
from minigraph.executor.binding.nests import copied
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import Launch, Time
from minigraph.executor.llvm.compiler import host, routine
from minigraph.executor.llvm.cumulative import Strip, Words, cumulative_text
from minigraph.executor.loops.tiling import TILE, parts_of, within

_DTYPES = (dt.float32, dt.float64, dt.int64, dt.uint64)
_EACH = Time(0.5, 10)  # element


def refusal(x: Spec, *, dtype: DType | None, repeated: bool, **_: Any) -> str:
    if x.dtype not in _DTYPES or (dtype is not None and dtype != x.dtype):
        return f"{x.dtype} runs on the NumPy kernel"
    return "it is small" if isinstance(x.size, int) and x.size < TILE and not repeated else ""


def bind(operator: str, w: Binder, node: Node, x: MemRef, *, axis: int, **_: Any) -> list[MemRef]:
    result = w.new_memory(node.outputs[0])
    source = x if x.has_strides(result.strides) else copied(w, x)
    length, inner, elements = x.shape[axis], product(x.shape[axis + 1 :]), product(x.shape)
    lanes = host().vector_bytes // x.dtype.itemsize
    lanes = 1 if same(inner, 1) else lanes if w.guess(inner) <= 2 * lanes else 4 * lanes
    across = parts_of(inner, lanes)
    strips = product(x.shape[:axis]) * across
    per_task = parts_of(TILE, unsimplified("max", length * lanes, 1))
    tasks = parts_of(strips, unsimplified("max", per_task, 1))
    words = Words[Dim](tasks, strips, per_task, across, length, inner)
    kernel = partial(routine, cumulative_text, Strip(x.dtype, operator, lanes))
    threads = within(1, w.threads_for(elements, _EACH.usual), words.tasks)
    with w.unless_empty(x.shape):
        w.emit(Launch(kernel, words, [source, result], w.time(elements, _EACH), threads))
    w.release(source)
    return [result]
