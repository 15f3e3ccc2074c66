"""Calling one graph while another is being built, and writing loops out round by round."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minigraph.core.base import context
from minigraph.core.base.errors import FeedError
from minigraph.core.base.locations import located
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.ir import Value, replaced
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, traced
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell, store
from minigraph.core.tracing.regions import sizes_from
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
    values |= {use.initial: builder.cell_of(use.state).read() for use in uses}
    for node in tuple(callee.nodes):
        attrs = {name: with_sizes(value, sizes) for name, value in node.attrs.items()}
        with context.setting(context.gradients, context.gradients.get() and node.tracked):
            outputs = builder.emit(node.op, replaced(node.inputs, values), attrs, node.location)
        if builder.nodes and builder.nodes[-1].outputs is outputs:  # it was not folded
            builder.nodes[-1] = builder.nodes[-1]._replace(pinned=node.pinned)
        values.update(zip(node.outputs, outputs, strict=True))
        if node.binds:
            sizes = sizes_from(node.outputs, outputs) | sizes
    for use in uses:
        if use.written:
            store(builder.cell_of(use.state), *replaced([use.cell.read()], values))
    return [traced(Cell(builder, value)) for value in replaced(callee.outputs.values(), values)]


def _argument(builder: Builder, declared: Value, given: Any) -> Value:
    typed = isinstance(given, np.ndarray | np.generic) or (
        isinstance(given, Tensor) and given._form != PYTHON_NUMBER
    )
    value = place_in(builder, asarray(given, dtype=None if typed else declared.dtype)).read()
    if value.dtype != declared.dtype or len(value.shape) != len(declared.shape):
        problem = f"input {declared.name!r} is declared as {declared.spec}, but got {value.spec}"
        raise FeedError(located(problem))
    return value
