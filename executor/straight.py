"""A program bound to inputs of fixed shapes and strides, with its bookkeeping done ahead."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from minigraph.core import context
from minigraph.core.buffers import SMALLEST_KEPT
from minigraph.core.dtypes import Array
from minigraph.core.ir import Value
from minigraph.executor import crew
from minigraph.executor.launch import Launch
from minigraph.executor.native_step import NativeStep
from minigraph.executor.program import Program


def straight(
    program: Program, example: Mapping[Value, Array]
) -> Callable[[Sequence[Array]], Sequence[Array]]:
    """`program` as a function of arrays that are laid out exactly as those of `example`.

    It must have run on those, and have no state and no symbolic input.
    """
    inputs, fetched = list(example), program.block.outputs
    steps = [step for wave in program.waves for step in wave.steps]
    if len(steps) == 1 and type(step := steps[0]) is NativeStep and _makes_just(step, fetched):
        arrays = [example[v] if v.constant is None else v.constant for v in step.inputs]
        launch, _ = step.launch_for(arrays, {})
        if _is_brief(launch):
            return _BoundLaunch(step, launch, inputs, fetched).run
    return lambda arrays: context.quietly(
        program.compute, dict(zip(inputs, arrays, strict=True)), {}
    )


def _makes_just(step: NativeStep, fetched: Sequence[Value]) -> bool:
    return len(fetched) == len(step.outputs) and set(fetched) == set(step.outputs)


def _is_brief(launch: Launch) -> bool:
    """Whether it is nothing but kernel calls, each too short for threads, on small arrays."""
    sizes = [math.prod(each.shape) * each.dtype.itemsize for each in launch.outputs]
    if launch.repacked or max(launch.scratch_bytes, *sizes) >= SMALLEST_KEPT:
        return False
    return all(
        not call.then and call.nanoseconds < 2 * crew.NANOSECONDS_PER_THREAD
        for call in launch.calls
    )


class _BoundLaunch:
    def __init__(
        self, step: NativeStep, launch: Launch, inputs: Sequence[Value], fetched: Sequence[Value]
    ) -> None:
        self._launch = launch  # it keeps the kernels loaded
        self._calls = [(call.kernel.call, call.parameters) for call in launch.calls if call.kernel]
        constants = [value for value in step.inputs if value.constant is not None]
        self._constants = [value.constant for value in constants]
        buffers = (launch.outputs[step.outputs.index(value)] for value in fetched)
        self._layouts = [(each.shape, each.dtype, None, 0, each.strides) for each in buffers]
        slots = {value: slot for slot, value in enumerate((*inputs, *constants, *fetched))}
        self._in_order = operator.itemgetter(*map(slots.get, (*step.inputs, *step.outputs)), -1)

    def run(self, arrays: Sequence[Array]) -> Sequence[Array]:
        results: list[Array] = []
        for layout in self._layouts:
            results.append(np.ndarray(*layout))
        scratch = np.empty(size, np.uint8) if (size := self._launch.scratch_bytes) else None
        operands = self._in_order((*arrays, *self._constants, *results, scratch))
        for call, parameters in self._calls:
            call(parameters, operands, None, 0)
        return results
