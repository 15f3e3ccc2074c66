"""Runs a graph under `debug_nans`: unoptimised, with each node's results checked for NaN."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.mode import set_mode
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value, remove_dead_code
from minigraph.core.runtime.interpreter import Sizes, blame, evaluate
from minigraph.core.runtime.nans import fault_of, has_nan
from minigraph.core.tensors.state import LiveState
from minigraph.core.tracing.regions import Runnable
from minigraph.executor.runtime.interpreted import InterpretedProgram


class NaNCheckingProgram(InterpretedProgram):
    def __init__(self, block: Block, threads: int, state: LiveState) -> None:
        super().__init__(block, threads, state)
        self._recorded = remove_dead_code(block)

    def compute(self, arrays: dict[Value, Any], sizes: Sizes, *, fed: bool = True) -> list[Array]:
        set_mode(threads=self.threads)
        self.check_feed(sizes, fed=fed)
        return _run(self._recorded, [arrays.get(value) for value in self._recorded.inputs], sizes)


def _run(block: Block, arrays: Sequence[Any], sizes: Sizes) -> list[Array]:
    known, sizes = dict(zip(block.inputs, arrays, strict=True)), dict(sizes)
    nodes, exposed = block.live_nodes(), _exposed(block)
    last_reader = {value: node for node in nodes for value in node.inputs}
    held: dict[Value, Exception] = {}

    def data(value: Value) -> Any:
        return known[value] if value.constant is None else value.constant

    for node in nodes:
        operands = [data(value) for value in node.inputs]
        regions = {name: Runnable(each, partial(_run, each)) for name, each in node.regions.items()}
        results = evaluate(node._replace(attrs={**node.attrs, **regions}), operands, sizes)
        fault = next((held[value] for value in node.inputs if value in held), None)
        if not (fault or regions) and (fault := fault_of(node.op, operands, node.attrs, results)):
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
