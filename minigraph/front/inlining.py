"""Calling one graph while another is being built."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from minigraph.core import context
from minigraph.core.attrs import with_sizes
from minigraph.core.builder import Builder
from minigraph.core.cells import Cell
from minigraph.core.conditions import Condition, require_equal
from minigraph.core.dispatch import place_in
from minigraph.core.errors import FeedError
from minigraph.core.inference import infer
from minigraph.core.ir import Value, replaced
from minigraph.core.registry import get_op
from minigraph.core.sizes import Dim, Size, substitute, symbol_name
from minigraph.core.source import located
from minigraph.core.tensor import PYTHON_NUMBER, Tensor, traced
from minigraph.ops.casts import asarray


def inline(builder: Builder, callee: Builder, feed: Mapping[str, Any]) -> list[Tensor]:
    """Append the nodes of `callee` to `builder`, with its symbols set to the caller's sizes."""
    if feed.keys() != callee.inputs.keys():
        raise FeedError(located(f"expected the inputs {list(callee.inputs)}, but got {list(feed)}"))
    values = {v: _argument(builder, v, feed[name]) for name, v in callee.inputs.items()}
    sizes: dict[Hashable, Dim] = {}
    for declared, given in values.items():
        _bind(sizes, declared, given)
    for declared, given in values.items():
        values[declared] = _with_shape_checked(builder, declared, given, sizes)
    for node in tuple(callee.nodes):
        attrs = {name: with_sizes(value, sizes) for name, value in node.attrs.items()}
        outputs = builder.emit(node.op, replaced(node.inputs, values), attrs, node.location)
        values.update(zip(node.outputs, outputs, strict=True))
        if node.binds:
            for declared, given in zip(node.outputs, outputs, strict=True):
                _bind(sizes, declared, given)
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


def _bind(sizes: dict[Hashable, Dim], declared: Value, given: Value) -> None:
    for size, actual in zip(declared.shape, given.shape, strict=True):
        if isinstance(size, Size) and (name := symbol_name(size)) is not None:
            sizes.setdefault(name, actual)


def _with_shape_checked(
    builder: Builder, declared: Value, given: Value, sizes: Mapping[Hashable, Dim]
) -> Value:
    """`given`, behind a node that carries the conditions which cannot be decided yet, if any."""
    conditions: list[Condition] = []
    problem = located("an input of the called graph has size {} where it expects {}")
    problem = problem.replace("{", "{{").replace("}", "}}").replace("{{}}", "{}", 2)
    with context.setting(context.conditions, conditions):
        for size, actual in zip(declared.shape, given.shape, strict=True):
            require_equal(actual, substitute(size, sizes), problem, FeedError)
    if not conditions:
        return given
    op = get_op("reshape")
    shape = with_sizes(declared.shape, sizes)
    call = infer(op, [given.shape], [given.dtype], {"shape": shape})
    return builder.append(op, [given], call._replace(conditions=tuple(conditions)))[0]
