"""Emits callbacks to Python: for steps that run on NumPy kernels, and to raise a check's error."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import compress

from minigraph.core.graph.attrs import sizes_in
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.inference import infer
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Dim, symbol, symbol_name, symbols_in
from minigraph.executor.binding import python_calls
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import PythonCall
from minigraph.executor.passes.scopes import symbols_of
from minigraph.executor.schedule.scheduler import Wave


def _sizes(w: Writer, names: Iterable[Hashable]) -> tuple[list[Hashable], list[Dim]]:
    names = sorted(names, key=str)
    return names, [w.sized(symbol(name)) for name in names]


def size_failure(w: Writer, node: Node, condition: Condition) -> PythonCall:
    blamed = node.attrs["of"].node if "of" in node.attrs and node.op.built_in else node
    names, sizes = _sizes(w, condition.symbols)
    return PythonCall(partial(python_calls.refuse_sizes, blamed, condition, names), sizes)


def failure(w: Writer, node: Node) -> PythonCall:
    """A callback that runs the node's NumPy kernel, to raise that kernel's own error."""
    names, sizes = _sizes(w, symbols_in(sizes_in(tuple(node.attrs.values()))))
    operands = list(map(w.memref, node.inputs))
    return PythonCall(partial(python_calls.refuse_operands, node, names), sizes, operands)


def _new_symbols(node: Node) -> Sequence[Hashable]:
    if not node.binds:
        return ()
    shapes, dtypes = [v.shape for v in node.inputs], [v.dtype for v in node.inputs]
    specs = infer(node.op, shapes, dtypes, node.attrs).results
    return [
        symbol_name(size)
        for value, spec in zip(node.outputs, specs, strict=True)
        for size, inferred in zip(value.shape, spec.shape, strict=True)
        if inferred is None
    ]


def run_wave(w: Writer, wave: Wave) -> None:
    nodes = [step.nodes[0] for step in wave.steps]
    binds = [name for node in nodes for name in _new_symbols(node)]
    names, sizes = _sizes(w, {name for node in nodes for name in symbols_of(node)} - set(binds))
    reads = list(dict.fromkeys(v for node in nodes for v in node.inputs if v.constant is None))
    makes = [value for step in wave.steps for value in compress(step.outputs, step.wanted)]
    operands, results = list(map(w.memref, reads)), []
    for value in makes:
        if value.shape:
            w.scope.adopt(slot := w.arena.growing())
            results.append(MemRef.dense(slot, w.sized(value.shape), value.dtype))
            w.arena.held[slot] = results[-1].nbytes
            w.allocated.append(results[-1].nbytes)
        else:
            results.append(w.allocate((), value.dtype))
        w.scope.define(value, results[-1])
    run = python_calls.WaveCall(wave, w.thread_limit, names, reads, makes, binds)
    w.emit(PythonCall(run, sizes, operands, results, binds))
