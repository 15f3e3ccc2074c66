"""The `numpy` backend: Python takes the steps, one NumPy kernel each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.mode import set_mode
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.runtime.buffers import ALIGNMENT, SMALLEST_KEPT
from minigraph.core.runtime.interpreter import Sizes, blame, check_conditions
from minigraph.core.tensors.state import LiveState
from minigraph.core.tracing.regions import Runnable
from minigraph.executor.passes import run_passes
from minigraph.executor.runtime.program import Program
from minigraph.executor.schedule.scheduler import Schedule, schedule
from minigraph.executor.schedule.steps import NumpyStep, Step


class InterpretedProgram(Program):
    backend = "numpy"

    def __init__(
        self, block: Block, threads: int, state: LiveState | None = None, *, is_region: bool = False
    ) -> None:
        self._is_region = is_region
        super().__init__(block, threads, state)
        block, steps = self.schedule.block, self.schedule.steps
        used = {value for node in block.nodes for value in node.needs}.union(block.outputs)
        self._constants = {value: value.constant for value in used if value.constant is not None}
        self._step_conditions: dict[Step, list[tuple[Node, Condition]]] = {}
        for step in steps:
            [node] = step.nodes
            if own := [(node, c) for c in node.conditions if c not in self.feed_conditions]:
                self._step_conditions[step] = own
        self._owners = _owners(steps, block.outputs)
        _plan_overwrites(self.schedule)

    def _scheduled(self, block: Block) -> Schedule:
        block = run_passes(block, "numpy", in_region=self._is_region)
        used = {value for node in block.nodes for value in node.needs}.union(block.outputs)
        steps = [NumpyStep(node, "", used) for node in block.nodes]
        for step in steps:
            programs = {
                name: InterpretedProgram(b, self.threads, is_region=True)
                for name, b in step.node.regions.items()
            }
            step.regions = {name: program.schedule for name, program in programs.items()}
            if programs:
                attrs = {
                    name: Runnable(step.node.attrs[name], p._run_region)
                    for name, p in programs.items()
                }
                step.node = step.node._replace(attrs={**step.node.attrs, **attrs})
        return schedule(block, steps, self.threads)

    def _run_region(self, arrays: Sequence[Array], sizes: Sizes) -> list[Array]:
        inputs = dict(zip(self.schedule.block.inputs, arrays, strict=True))
        return self.compute(inputs, dict(sizes), fed=False)

    def compute(self, arrays: dict[Value, Any], sizes: Sizes, *, fed: bool = True) -> list[Array]:
        set_mode(threads=self.threads)
        self.check_feed(sizes, fed=fed)
        arrays.update(self._constants)
        run_step, block = partial(self._run_step, arrays, sizes), self.schedule.block
        for wave in self.schedule.waves:
            wave.run(run_step, self.threads)
            for value in wave.frees:
                arrays.pop(value, None)  # an input that only names a size may not be fed
        results = []
        for value, owner in zip(block.outputs, self._owners, strict=True):
            try:
                results.append(_own(arrays[value], owner))
            except MemoryError as error:
                for node in block.nodes:
                    if value in node.outputs:
                        blame(error, node)
                raise
        arrays.clear()
        return results

    def _run_step(self, arrays: dict[Value, Array], sizes: Sizes, step: Step) -> None:
        assert isinstance(step, NumpyStep)
        if step in self._step_conditions:
            check_conditions(self._step_conditions[step], sizes)
        results = step.run([arrays[value] for value in step.inputs], sizes)
        arrays.update(zip(step.outputs, results, strict=True))


def _buffers_of(steps: Iterable[Step]) -> dict[Value, Value | None]:
    """For each result, the one whose new memory it lies in. None for a feed's or a constant's."""
    buffers: dict[Value, Value | None] = {}
    for step in steps:
        for value in step.outputs:
            buffers[value] = buffers.get(step.inputs[0]) if step.is_view else value
    return buffers


def _plan_overwrites(schedule: Schedule) -> None:
    """A buffer can be written over by its last reader, if no view of it is read then or later."""
    buffers = _buffers_of(schedule.steps)
    taken = {buffers.get(value) for value in schedule.block.outputs}
    for wave in reversed(schedule.waves):
        reads = Counter(buffers.get(value) for step in wave.steps for value in step.inputs)
        for step in (step for step in wave.steps if step.nodes[0].op.overwriting_kernel):
            target = step.inputs[0]
            if buffers.get(target) is target and reads[target] == 1 and target not in taken:
                step.reuses = {0: 0}
        taken.update(reads)


def _owners(steps: Sequence[Step], fetched: Sequence[Value]) -> list[str]:
    """Whether each result is new memory, a view of new memory that is its alone, or shared."""
    buffers = _buffers_of(steps)
    claimed: set[Value | None] = {None}
    owners = []
    for value in fetched:
        root = buffers.get(value)
        owners.append("shared" if root in claimed else "new" if root is value else "view")
        claimed.add(root)
    return owners


def _own(array: Array, owner: str) -> Array:
    """An array that is the caller's alone, and keeps no larger buffer alive."""
    if owner == "view":
        whole = array.base if isinstance(array.base, np.ndarray) else array
        fills = whole.nbytes - array.nbytes in (0, ALIGNMENT * (whole.nbytes >= SMALLEST_KEPT))
        owner = "new" if array.flags.writeable and fills else "shared"
    return array if owner == "new" else np.array(array, order="C")
