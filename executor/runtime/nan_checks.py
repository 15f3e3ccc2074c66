"""Runs a graph under `debug_nans`: unoptimised, with each node's results checked for NaN."""

from typing import Any

from minigraph.core.base.mode import set_mode
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value, remove_dead_code
from minigraph.core.runtime.interpreter import Sizes
from minigraph.core.tensors.state import LiveState
from minigraph.core.tracing.nan_checks import interpret_checked
from minigraph.executor.runtime.interpreted import InterpretedProgram


class NaNCheckingProgram(InterpretedProgram):
    def __init__(self, block: Block, threads: int, state: LiveState) -> None:
        super().__init__(block, threads, state)
        self._recorded = remove_dead_code(block)

    def compute(self, arrays: dict[Value, Any], sizes: Sizes, *, fed: bool = True) -> list[Array]:
        set_mode(threads=self.threads)
        self.check_feed(sizes, fed=fed)
        given = [arrays.get(value) for value in self._recorded.inputs]
        return interpret_checked(self._recorded, given, sizes)
