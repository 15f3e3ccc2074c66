"""Callbacks: the Python functions that a native program calls while it runs."""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from minigraph.core.base.locks import uninterrupted
from minigraph.core.base.mode import quietly, set_mode
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.dtypes import Array, DType
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import Size
from minigraph.core.runtime import buffers
from minigraph.core.runtime.interpreter import blame, check_conditions, run_node
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import COMMITTED, PythonCall
from minigraph.executor.llvm.thread_pool import POOL
from minigraph.executor.schedule.scheduler import Wave
from minigraph.executor.schedule.steps import NumpyStep, Step

# All of memory as one buffer, so that an array at any address is one call of NumPy away.
_MEMORY: Any = (ctypes.c_char * (sys.maxsize - 1)).from_address(1)
_BYTES_PER_SAVE = 50_000  # a copy of so many takes as long as a call that saves a small part
_LEAST_ROOM = 1 << 13
_BYTE = np.dtype(np.uint8)

allocate = buffers.allocate


def _address(array: Array) -> int:
    return array.__array_interface__["data"][0]


class RunState:
    """The state of one run. Native code calls it with a `message`, and reads the reply there."""

    def __init__(
        self, sites: Sequence[PythonCall], words: int, arguments: Sequence[Array], threads: int
    ) -> None:
        self._threads = threads
        self._sites, self.message, self.arguments = sites, np.zeros(words, np.int64), arguments
        self.blocks: dict[int, Array] = {}  # the memory of the slots that are not in the arena
        self.large: list[Array] = []  # those of them that were allocated ahead, until a callback
        self.kept: Any = None  # all other memory that an operand may lie in
        self.delivered: dict[int, Array] = {}
        self.saved: list[tuple[Array, Array]] = []  # parts of arguments, and what they held
        self.saving_cost: dict[int, int] = {}

    def __call__(self) -> None:
        quietly(self._answer)

    def _answer(self) -> None:
        set_mode(threads=self._threads)
        while self.large:
            self.blocks[_address(self.large[-1])] = self.large[-1]
            self.large.pop()
        words = iter(self.message.tolist())
        call = self._sites[next(words)]
        sizes = [next(words) for _ in call.sizes]
        arrays = [_operand(operand, words) for operand in call.operands]
        for _ in (result for result in call.results if result.shape):
            self.blocks.pop(next(words), None)
        reply = call.function(self, sizes, arrays)
        for i, (result, array) in enumerate(zip(call.results, reply, strict=False)):
            if not result.shape:
                self.message[2 * i : 2 * i + 2].view(result.dtype)[0] = array
                continue
            if not (array.flags.c_contiguous and array.flags.writeable):
                array = np.array(array, order="C")
            self.blocks[address := _address(array)] = array
            self.message[2 * i : 2 * i + 2] = address, array.nbytes
        if call.binds:
            self.message[2 * len(call.results) :][: len(call.binds)] = reply[len(call.results) :]

    def undo(self) -> None:
        if self.message[0] == COMMITTED:  # Ctrl-C came too late, so the arguments are all new
            return
        with uninterrupted():
            for part, held in reversed(self.saved):
                np.copyto(part, held)


def _operand(memref: MemRef, words: Iterator[int]) -> Array:
    if not memref.shape:
        return np.array([next(words), next(words)], np.int64).view(memref.dtype)[:1].reshape(())
    address = next(words)
    shape: Any = [next(words) if isinstance(n, Size) else n for n in memref.shape]
    strides: Any = [next(words) if isinstance(n, Size) else n for n in memref.strides]
    if not all(shape):
        return np.empty(shape, memref.dtype)
    return np.ndarray(shape, memref.dtype, _MEMORY, address - 1, strides)


def grow(
    node: Node | None, dtype: DType, repeated: bool, run: RunState, shape: Sequence[int], _: Any
) -> list[Array]:
    """Allocate a slot's memory. In a loop it over-allocates, as the array may go on growing."""
    try:
        size = math.prod(shape) * dtype.itemsize
        return [allocate((max(size * 3 // 2, _LEAST_ROOM) if repeated else size,), _BYTE)]
    except (MemoryError, OverflowError, ValueError) as error:
        if node:
            blame(error, node)
        raise


def deliver(position: int, run: RunState, _: Any, arrays: Sequence[Array]) -> tuple[()]:
    """A result takes its slot's memory, unless that would keep more alive."""
    [array] = arrays
    block = run.blocks.get(_address(array))
    if block is None or block.nbytes != array.nbytes:
        result = array.copy("K")
    elif (block.shape, block.dtype, block.strides) == (array.shape, array.dtype, array.strides):
        result = block
    else:
        memory = block.reshape(-1).view(_BYTE)
        result = np.ndarray(array.shape, array.dtype, memory, 0, array.strides)
    run.delivered[position] = result
    return ()


def save(position: int, run: RunState, _: Any, parts: Sequence[Array]) -> list[Array]:
    """Keep what a part of an argument holds, or all of it. Says whether some is still unsaved."""
    whole = run.arguments[position]
    cost = run.saving_cost.get(position, 0) + sum(_BYTES_PER_SAVE + part.nbytes for part in parts)
    run.saving_cost[position], in_parts = cost, bool(parts) and cost < whole.nbytes
    part = parts[0] if in_parts else whole
    held = allocate(part.shape, part.dtype) if part.flags.c_contiguous else np.empty_like(part)
    np.copyto(held, part)
    run.saved.append((part, held))
    return [np.array(in_parts)]


def refuse_sizes(
    node: Node,
    condition: Condition,
    names: Sequence[Hashable],
    run: RunState,
    sizes: Sequence[int],
    _: Any,
) -> NoReturn:
    check_conditions([(node, condition)], dict(zip(names, sizes, strict=True)))
    raise blame(OverflowError("a size does not fit 64 bits"), node)


def refuse_operands(
    node: Node,
    names: Sequence[Hashable],
    run: RunState,
    sizes: Sequence[int],
    arrays: Sequence[Array],
) -> NoReturn:
    run_node(node, arrays, dict(zip(names, sizes, strict=True)))
    raise AssertionError(f"native code refused operands that {node.op} takes")


class _KeepAlive:
    """An array that keeps its run's memory alive, as a user's function may hold on to it."""

    def __init__(self, array: Array, run: RunState) -> None:
        interface = array.__array_interface__
        self.__array_interface__ = interface | {
            "typestr": f"|V{array.itemsize}",
            "descr": [("", f"|V{array.itemsize}")],
        }
        self._memory = run.kept, list(run.blocks.values()), array


@dataclass(frozen=True)
class WaveCall:
    """Steps that run on NumPy kernels."""

    wave: Wave
    threads: int
    names: Sequence[Hashable]
    reads: Sequence[Value]
    makes: Sequence[Value]
    binds: Sequence[Hashable]

    def __call__(self, run: RunState, given: Sequence[int], operands: Sequence[Array]) -> list[Any]:
        sizes = dict(zip(self.names, given, strict=True))
        arrays = dict(zip(self.reads, operands, strict=True))

        def run_step(step: Step) -> None:
            assert isinstance(step, NumpyStep)
            op = step.node.op
            inputs = [arrays[v] if v.constant is None else v.constant for v in step.inputs]
            if op.uses_all_cores:
                POOL.rest()
            if not op.built_in or op.name == "callback":
                inputs = [np.asarray(_KeepAlive(x, run)).view(x.dtype) for x in inputs]
            results = step.run(inputs, sizes)
            owned = map(np.array, results) if step.is_view else results
            arrays.update(zip(step.outputs, owned, strict=True))

        self.wave.run(run_step, self.threads)
        return [*(arrays[value] for value in self.makes), *(sizes[name] for name in self.binds)]
