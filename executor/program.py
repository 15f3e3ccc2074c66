"""A block made ready to run: optimised, fused and scheduled."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core import context, pool
from minigraph.core.attrs import sizes_in
from minigraph.core.buffers import ALIGNMENT, SMALLEST_KEPT
from minigraph.core.conditions import Condition
from minigraph.core.dtypes import Array
from minigraph.core.interpreter import Sizes, blame, check_conditions
from minigraph.core.ir import Block, Node, Value
from minigraph.core.sizes import symbols_in
from minigraph.core.state import LiveState, is_writing
from minigraph.executor.copying import copied
from minigraph.executor.loops.fusion import Unfused, fuse
from minigraph.executor.loops.stages import in_runs
from minigraph.executor.native_step import NativeStep
from minigraph.executor.passes import PASSES
from minigraph.executor.passes.dead_code import remove_dead_code
from minigraph.executor.routine_step import RoutineStep
from minigraph.executor.scheduler import Wave, buffers_of, schedule
from minigraph.executor.steps import NumpyStep, ReshapeStep, Step


class Program:
    """Make and run it with `context.quietly`. Several threads may run it at once."""

    def __init__(
        self, block: Block, backend: str, threads: int, state: LiveState | None = None
    ) -> None:
        context.threads.set(threads)  # folding constants runs kernels
        # What a feed must satisfy is read off the user's own nodes, so that the backends agree.
        block = written = remove_dead_code(block)
        read = {value for node in written.nodes for value in node.inputs}.union(written.outputs)
        self.state = state or LiveState([])
        self.required = [v for v in block.inputs if v in read and v not in self.state.read]
        fed = symbols_in(size for value in block.inputs for size in value.shape)
        attrs = [tuple(node.attrs.values()) for node in written.nodes if node.sized_by]
        self.required_symbols = fed & symbols_in(sizes_in(attrs))

        for each in PASSES[backend]:
            block = each(block)
        self.block, self.backend, self.threads = block, backend, threads
        used = {value for node in block.nodes for value in node.needs}.union(block.outputs)
        steps = _steps(block, backend, used, partial(Program, backend=backend, threads=threads))
        self.waves = schedule(steps, block.outputs, threads)
        self._constants = {value: value.constant for value in used if value.constant is not None}

        # Conditions on fed sizes are checked before any work; the rest just before their step.
        self._feed_conditions: dict[Condition, Node] = {}
        for node in (*written.nodes, *block.nodes):
            for condition in node.conditions:
                if condition.symbols <= fed:
                    self._feed_conditions.setdefault(condition, node)
        self._step_conditions: dict[Step, list[tuple[Node, Condition]]] = {}
        for step in steps:
            for node, condition in ((n, c) for n in step.nodes for c in n.conditions):
                if condition not in self._feed_conditions:
                    self._step_conditions.setdefault(step, []).append((node, condition))
        self._owners = _owners(steps, block.outputs)

    def run(self, arrays: dict[Value, Any], sizes: Sizes) -> list[Array]:
        """The outputs, for inputs that are known to match. This empties `arrays` as it goes."""
        if not self.state.read:
            return self.compute(arrays, sizes)

        def with_state(present: dict[Value, Array]) -> list[Array]:
            arrays.update(present)
            return self.compute(arrays, sizes)

        return self.state.around(with_state)

    def compute(self, arrays: dict[Value, Any], sizes: Sizes, *, fed: bool = True) -> list[Array]:
        """The outputs from all the inputs, states among them. A region's are not `fed`."""
        context.threads.set(self.threads)
        if self._feed_conditions:
            check_conditions(((n, c) for c, n in self._feed_conditions.items()), sizes, fed=fed)
        arrays.update(self._constants)
        for wave in self.waves:
            if len(wave.steps) == 1:
                self._run_step(wave.steps[0], arrays, sizes)
            else:
                self._run_wave(wave, arrays, sizes)
            for value in wave.frees:
                arrays.pop(value, None)  # an input that only names a size may not be fed
        results = []
        for value, owner in zip(self.block.outputs, self._owners, strict=True):
            try:
                results.append(_own(arrays[value], owner, self.backend))
            except MemoryError as error:
                for node in self.block.nodes:
                    if value in node.outputs:
                        blame(error, node)
                raise
        arrays.clear()
        return results

    def _run_step(self, step: Step, arrays: dict[Value, Array], sizes: Sizes) -> None:
        if step in self._step_conditions:
            check_conditions(self._step_conditions[step], sizes)
        results = step.run([arrays[value] for value in step.inputs], sizes)
        arrays.update(zip(step.outputs, results, strict=True))

    def _run_wave(self, wave: Wave, arrays: dict[Value, Array], sizes: Sizes) -> None:
        durations = []

        def timed(step: Step) -> None:
            start = time.perf_counter_ns()
            self._run_step(step, arrays, sizes)
            durations.append(time.perf_counter_ns() - start)

        # On another thread, a user's kernel could wait for a state that this one holds.
        alone = not wave.side_by_side or (is_writing() and any(map(_may_run_users, wave.steps)))
        pool.for_each(timed, wave.steps, 1 if alone else self.threads)
        wave.side_by_side = sum(durations) - max(durations) > pool.NANOSECONDS_PER_THREAD


def _may_run_users(step: Step) -> bool:
    return bool(step.regions) or not step.nodes[0].op.built_in


def _steps(block: Block, backend: str, used: set[Value], inner: Any) -> list[Step]:
    if backend != "native":
        return [NumpyStep(node, "", used, inner) for node in block.nodes]
    parts = list(in_runs(fuse(block)))
    wanted = set(block.outputs)
    for part in parts:
        if isinstance(part, Unfused):
            wanted.update(part.node.needs)
        else:
            read = {load.value for stage in part.stages for load in stage.nest.loads}
            read.update(v for stage in part.stages for n in stage.group.nodes() for v in n.sized_by)
            wanted |= read - part.made

    def unfused(node: Node, reason: str) -> Step:
        if node.op.routine:
            return RoutineStep(node, used, inner)
        return (ReshapeStep if node.op.name == "reshape" else NumpyStep)(node, reason, used, inner)

    steps = [unfused(*p) if isinstance(p, Unfused) else NativeStep(p, wanted) for p in parts]
    # A fetched view of a feed is copied in the end, so a reshape that may copy had better do it.
    buffers, fetched = buffers_of(steps), set(block.outputs)
    for step in steps:
        if isinstance(step, ReshapeStep) and step.outputs[0] in fetched:
            step.is_view = buffers[step.outputs[0]] is not None
    return steps


def _owners(steps: Sequence[Step], fetched: Sequence[Value]) -> list[str]:
    """Whether each result is new memory, a view of new memory that is its alone, or shared."""
    buffers = buffers_of(steps)
    claimed: set[Value | None] = {None}
    owners = []
    for value in fetched:
        root = buffers.get(value)
        owners.append("shared" if root in claimed else "new" if root is value else "view")
        claimed.add(root)
    return owners


def _own(array: Array, owner: str, backend: str) -> Array:
    """An array that is the caller's alone, and keeps no larger buffer alive."""
    if owner == "view":
        whole = array.base if isinstance(array.base, np.ndarray) else array
        fills = whole.nbytes - array.nbytes in (0, ALIGNMENT * (whole.nbytes >= SMALLEST_KEPT))
        owner = "new" if array.flags.writeable and fills else "shared"
    if owner == "new":
        return array
    return copied(array) if backend == "native" else np.array(array, order="C")
