"""A step that runs a fused group as native code."""

import ctypes
import math
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from minigraph.core import pool
from minigraph.core.dtypes import Array, DType
from minigraph.core.interpreter import Sizes, blame
from minigraph.core.ir import Value
from minigraph.core.sizes import symbols_in
from minigraph.executor.llvm.compiler import Kernel, compiled
from minigraph.executor.llvm.kernel import Apply, Number, Read, Structure, Write, pack_parameters
from minigraph.executor.loops.groups import Group
from minigraph.executor.loops.layout import dense_strides, lay_out
from minigraph.executor.loops.nest import Compute, Constant, Load
from minigraph.executor.steps import Step

_MOST_LAUNCHES = 64
# A rough time for each element, which only has to tell when threads pay.
_NANOSECONDS_PER_INSTRUCTION = 0.02
_NANOSECONDS_PER_BYTE = 0.025


class _Launch(NamedTuple):
    """How to run the kernel on operands of particular shapes and strides."""

    kernel: Kernel | None  # None if the outputs are empty
    parameters: bytes
    shape: tuple[int, ...]
    strides: Sequence[tuple[int, ...]]  # of each output
    reuses: Sequence[int | None]  # for each output, the input that it is written over
    nanoseconds: float


def _allocate(shape: tuple[int, ...], dtype: DType, strides: tuple[int, ...]) -> Array:
    return np.ndarray(shape, dtype, strides=strides)


class NativeStep(Step):
    backend = "native"

    def __init__(self, group: Group) -> None:
        self.nest = nest = group.nest()
        loads = nest.loads
        slots = {value: i for i, value in enumerate(dict.fromkeys(load.value for load in loads))}
        super().__init__(group.nodes(), list(slots), [s.value for s in nest.stores], group.reason)
        self._slots = slots
        used = symbols_in([*nest.extents.values(), *(i for load in loads for i in load.at)])
        self._symbols = [name for name in used if name not in group.extents]
        self._launches: dict[Hashable, _Launch] = {}

    def take_over(self, dead: Collection[Value]) -> None:
        """An element may be written once it is read, if no other step of the loop reads it."""
        at, shape = self.nest.stores[0].at, self.outputs[0].shape
        elsewhere = {load.value for load in self.nest.loads if load.at != at}
        free = [v for v in self.inputs if v in dead and v not in elsewhere and v.shape == shape]
        for position, output in enumerate(self.outputs):
            if donor := next((value for value in free if value.dtype == output.dtype), None):
                free.remove(donor)
                self.reuses[position] = self._slots[donor]

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Array]:
        key = (*[(a.shape, a.strides) for a in arrays], *[sizes[name] for name in self._symbols])
        if (launch := self._launches.get(key)) is None:
            if len(self._launches) >= _MOST_LAUNCHES:
                self._launches.clear()
            launch = self._launches[key] = self._prepare(arrays, sizes)
        kernel, parameters, shape, strides, reuses, nanoseconds = launch
        try:
            results = [
                _allocate(shape, value.dtype, each) if reused is None else arrays[reused]
                for value, each, reused in zip(self.outputs, strides, reuses, strict=True)
            ]
        except (MemoryError, OverflowError, ValueError) as error:
            blame(error, self.nodes[-1])
            raise
        if kernel:
            operands = (*arrays, *results)
            if (threads := pool.threads_for(nanoseconds)) == 1:
                kernel.call(parameters, operands, None)
            else:
                counter = ctypes.byref(ctypes.c_int64())
                pool.run_together(lambda: kernel.call(parameters, operands, counter), threads)
        return results

    def _prepare(self, arrays: Sequence[Array], sizes: Sizes) -> _Launch:
        nest = self.nest
        assert all(a.dtype == v.dtype for a, v in zip(arrays, self.inputs, strict=True))
        layout = lay_out(nest, [arrays[self._slots[load.value]] for load in nest.loads], sizes)
        strides = [dense_strides(layout.shape, layout.axes, v.dtype.itemsize) for v in self.outputs]
        reuses = [
            donor
            if (donor := self.reuses.get(i)) is not None
            and (arrays[donor].shape, arrays[donor].strides) == (layout.shape, strides[i])
            else None
            for i in range(len(strides))
        ]
        elements = math.prod(layout.extents)
        if not elements or elements > np.iinfo(np.intp).max // 16:
            # Nothing to compute, or so much that allocating the outputs is sure to fail.
            return _Launch(None, b"", layout.shape, strides, reuses, 0)

        statements: list[Read | Number | Apply] = []
        numbers: list[np.generic] = []
        for statement in nest.statements:
            match statement:
                case Load(value, _):
                    statements.append(Read(value.dtype, self._slots[value]))
                case Constant(number):
                    statements.append(Number(number.dtype))
                    numbers.append(number)
                case Compute(formula, operands):
                    statements.append(Apply(formula.code, operands))
                    numbers += formula.arguments
        writes = tuple(
            Write(store.value.dtype, len(arrays) + i, store.statement)
            for i, store in enumerate(nest.stores)
        )
        motions = tuple(access.motion for access in layout.accesses)
        kernel = compiled(Structure(tuple(statements), writes, motions, len(layout.extents)))
        moved = sum(value.dtype.itemsize for value in (*self.inputs, *self.outputs))
        each = nest.work * _NANOSECONDS_PER_INSTRUCTION + moved * _NANOSECONDS_PER_BYTE
        parameters = pack_parameters(layout, numbers)
        return _Launch(kernel, parameters, layout.shape, strides, reuses, each * elements)
