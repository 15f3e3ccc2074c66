"""The `native` backend: one native program for each layout of the inputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.mode import quietly
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value
from minigraph.core.runtime.interpreter import Sizes
from minigraph.core.tensors.state import LiveState
from minigraph.executor.binding.inputs import Signature, growing_sizes
from minigraph.executor.binding.program import Bound, bind_program
from minigraph.executor.passes import optimise_natively
from minigraph.executor.routines import ROUTINES
from minigraph.executor.runtime.program import Program
from minigraph.executor.runtime.runner import Runner
from minigraph.executor.schedule.native import native_schedule
from minigraph.executor.schedule.scheduler import Schedule
from minigraph.executor.schedule.steps import Step

_MOST_RUNNERS = 64


class NativeProgram(Program):
    backend = "native"

    def __init__(
        self,
        block: Block,
        threads: int,
        state: LiveState | None = None,
        written: Mapping[int, Value] | None = None,
    ) -> None:
        """Each output in `written` goes into the array of an input, which nothing may overlap."""
        super().__init__(block, threads, state)
        self._inputs, self._growing = block.inputs, growing_sizes(block)
        self._written = {i: block.inputs.index(value) for i, value in (written or {}).items()}
        self._runners: dict[Signature, Runner] = {}

    def _scheduled(self, block: Block) -> Schedule:
        return native_schedule(optimise_natively(block), self.threads, ROUTINES)

    def bind(self, signature: Signature, measured: Mapping[Step, int] | None = None) -> Bound:
        return bind_program(
            self.schedule, signature, self.threads, self.feed_conditions, self._written, measured
        )

    def prepare(self, arrays: Mapping[Value, Any], sizes: Sizes) -> tuple[Signature, list[Any]]:
        """The kind of call that this is, and the runner's arguments for it."""
        arguments = list(map(arrays.get, self._inputs))
        signature = Signature.of(self._inputs, arguments, sizes, self._growing)
        if sizes and (numbers := signature.sizes(arguments, sizes)):
            arguments.append(np.array(numbers, np.int64))
        return signature, arguments

    def _runner(self, signature: Signature) -> Runner:
        if (runner := self._runners.get(signature)) is None:
            if len(self._runners) >= _MOST_RUNNERS:
                self._runners.clear()
            runner = self._runners[signature] = Runner(self.bind(signature), self.threads)
        return runner

    def compute(self, arrays: dict[Value, Any], sizes: Sizes, *, fed: bool = True) -> list[Array]:
        self.check_feed(sizes)
        signature, arguments = self.prepare(arrays, sizes)
        return self._runner(signature).for_sizes(arguments)(arguments)

    def for_arrays_like(
        self, example: Mapping[Value, Array], sizes: Sizes
    ) -> Callable[[Sequence[Array]], Sequence[Array]]:
        if self.state.read:
            return super().for_arrays_like(example, sizes)
        assert tuple(example) == self._inputs
        signature, arguments = self.prepare(example, sizes)
        runner = quietly(self._runner, signature).for_sizes(arguments)
        numbers = arguments[len(example) :]
        return (lambda arrays: runner([*arrays, *numbers])) if numbers else runner

    def notes(self) -> Mapping[Step, str]:
        """For inputs in C order. This also settles which steps write over their operands."""
        return self.bind(Signature.usual(self._inputs, sorted(self.fed_symbols, key=str))).notes
