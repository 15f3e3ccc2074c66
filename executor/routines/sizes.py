"""Conversions between symbolic sizes and integers."""

from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Dim, bounds, limited, symbol
from minigraph.executor.binding import python_steps
from minigraph.executor.binding.binder import Binder
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import Assign, For, Locate, Time

_EACH = Time(0.5, 2)  # element of a range


def bind_size(w: Binder, node: Node, *, size: Dim) -> list[MemRef]:
    w.emit(Assign(target := w.allocate((), node.outputs[0].dtype), size))
    return [target]


def bind_position(
    w: Binder, node: Node, index: MemRef, *, size: Dim, step: int | None
) -> list[MemRef]:
    [result], failure = node.outputs, python_steps.failure(w, node) if step is None else None
    w.emit(Locate(result.symbol, index, size, step, failure))
    is_read = w.scope.last_use[result] > w.scope.now
    return bind_size(w, node, size=result.sizes[0]) if is_read else []


def refusal_to_count(*, start: Any, stop: Any, step: Any, dtype: dt.DType, **_: Any) -> str:
    if dtype != dt.int64 or float in map(type, (start, stop, step)):
        return "it counts in floating point" if dtype == dt.int64 else f"it counts in {dtype}"
    return "" if abs(step) < 1 << 63 else "its step does not fit 64 bits"


def bind_arange(w: Binder, node: Node, *, start: Dim, step: int, **_: Any) -> list[MemRef]:
    result = w.new_memory(node.outputs[0])
    [count] = result.shape
    index = limited(f"?element.{len(w.arena.slots)}", bounds(count)[1])
    element = result.part(0, symbol(index), 1)._replace(shape=(), strides=())
    write = Assign(element, start + step * symbol(index))
    w.emit(For(index, 0, count, 1, [write], w.time(count, _EACH)))
    return [result]
