"""Interprets a block for `debug_nans`: as it was recorded, with each node's results checked."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value
from minigraph.core.runtime.interpreter import Sizes, blame, evaluate
from minigraph.core.runtime.nans import fault_of, has_nan
from minigraph.core.tracing.regions import Runnable


def with_checked_regions(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: Runnable(x, partial(interpret_checked, x)) if isinstance(x, Block) else x
        for name, x in attrs.items()
    }


def interpret_checked(block: Block, arrays: Sequence[Any], sizes: Sizes) -> list[Array]:
    """Raises for the first node whose NaN leaves its call."""
    known, sizes = dict(zip(block.inputs, arrays, strict=True)), dict(sizes)
    nodes, exposed = block.live_nodes(), _exposed(block)
    last_reader = {value: node for node in nodes for value in node.inputs}
    held: dict[Value, Exception] = {}

    def data(value: Value) -> Any:
        return known[value] if value.constant is None else value.constant

    for node in nodes:
        operands = [data(value) for value in node.inputs]
        results = evaluate(node._replace(attrs=with_checked_regions(node.attrs)), operands, sizes)
        fault = next((held[value] for value in node.inputs if value in held), None)
        if not (fault or node.regions) and (
            fault := fault_of(node.op, operands, node.attrs, results)
        ):
            blame(fault, node)
        for value, result in zip(node.outputs, results, strict=True):
            known[value] = result
            if fault and has_nan(result):
                if value in exposed:
                    raise fault
                held[value] = fault
        for value in node.inputs:
            if last_reader[value] is node and value not in block.outputs:
                known.pop(value, None)
    return [np.array(data(value), order="C") for value in block.outputs]


def _exposed(block: Block) -> set[Value]:
    """The values that leave the call that made them.

    The nodes of one gradient rule or composite function share one `Location` object.
    """
    made_at = {value: node.location for node in block.nodes for value in node.outputs}
    read = (v for node in block.nodes for v in node.inputs if made_at.get(v) is not node.location)
    return {*block.outputs, *read}
