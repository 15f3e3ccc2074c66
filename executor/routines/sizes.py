"""Conversions between symbolic sizes and integer scalars."""

from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Dim
from minigraph.executor.binding import python_steps
from minigraph.executor.binding.binder import Binder
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import Assign, Locate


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
