"""Calling one graph while another is being built."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import FeedError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.ir import Node, Value
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, form_of, traced
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell, store
from minigraph.core.tracing.replay import replay, sizes_from
from minigraph.ops.casts import asarray


def inline(builder: Builder, callee: Builder, feed: Mapping[str, Any]) -> list[Tensor]:
    """Append the nodes of `callee` to `builder`, with its symbols set to the caller's sizes."""
    if feed.keys() != callee.inputs.keys():
        raise FeedError(located(f"expected the inputs {list(callee.inputs)}, but got {list(feed)}"))
    values = {v: _argument(builder, v, feed[name]) for name, v in callee.inputs.items()}
    sizes = sizes_from(list(values), list(values.values()))
    problem = located("an input of the called graph has size {} where it expects {}")
    problem = problem.replace("{", "{{").replace("}", "}}").replace("{{}}", "{}", 2)
    for declared, given in values.items():
        shape = with_sizes(declared.shape, sizes)
        values[declared] = builder.with_shape(given, shape, problem, FeedError)
    uses = list(callee.states.values())
    operands = [*values.values(), *(builder.cell_of(use.state).read() for use in uses)]

    def append(node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        with in_mode(gradients=current_mode().gradients and node.tracked):
            outputs = builder.emit(node.op, inputs, node.attrs)
        if builder.nodes and builder.nodes[-1].outputs is outputs:  # it was not folded
            builder.nodes[-1] = builder.nodes[-1]._replace(pinned=node.pinned)
        return outputs

    outputs, count = replay(callee.block(), operands, append, sizes), len(callee.outputs)
    for use, value in zip((use for use in uses if use.written), outputs[count:], strict=True):
        store(builder.cell_of(use.state), value)
    return [traced(Cell(builder, value)) for value in outputs[:count]]


def _argument(builder: Builder, declared: Value, given: Any) -> Value:
    typed = isinstance(given, np.ndarray | np.generic) or (
        isinstance(given, Tensor) and form_of(given) != PYTHON_NUMBER
    )
    value = place_in(builder, asarray(given, dtype=None if typed else declared.dtype)).read()
    if value.dtype != declared.dtype or len(value.shape) != len(declared.shape):
        problem = f"input {declared.name!r} is declared as {declared.spec}, but got {value.spec}"
        raise FeedError(located(problem))
    return value
