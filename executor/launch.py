"""Working out how to run a native step on operands of particular shapes and strides."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.arrays import cast
from minigraph.core.dtypes import Array, DType
from minigraph.core.interpreter import Sizes
from minigraph.core.ir import Value
from minigraph.core.scalar import Reducer
from minigraph.core.sizes import symbols_in
from minigraph.core.substitution import concrete, substitute
from minigraph.executor.llvm.compiler import Kernel, compiled, driver
from minigraph.executor.llvm.driver import pack_stages
from minigraph.executor.llvm.structure import Target, pack_parameters, picked_axes, structure_of
from minigraph.executor.loops.addresses import Address, address_of, agreed_order, dense_strides
from minigraph.executor.loops.layout import TILE, WITH_GAPS, Layout, lay_out, rereads
from minigraph.executor.loops.nest import Load, Nest, Store
from minigraph.executor.loops.stages import TINY, band_variable

# A rough time for each element, which only has to tell when threads pay.
_NANOSECONDS_PER_INSTRUCTION = 0.02
_NANOSECONDS_PER_BYTE = 0.025
_LONGEST_ROW = 4 * TILE  # a band of longer rows would not stay in the cache
_ALIGNMENT = 64


class Buffer(NamedTuple):
    """A value's memory: some way into one of the arrays that the kernels are given."""

    array: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType

    def within(self, arrays: Sequence[Array]) -> Array:
        return np.ndarray(self.shape, self.dtype, arrays[self.array], self.offset, self.strides)


class Call(NamedTuple):
    kernel: Kernel | None
    parameters: bytes
    nanoseconds: float
    then: Callable[[Sequence[Array]], None] | None = None


class Launch:
    """The kernels get the step's inputs, then its outputs, then one array of scratch bytes."""

    def __init__(
        self,
        nests: Sequence[Nest],
        inputs: Mapping[Value, Array],
        outputs: Sequence[Value],
        sizes: Sizes,
        rows: int | None,
    ) -> None:
        self._sizes, self._scratch_slot = sizes, len(inputs) + len(outputs)
        self._input_count = len(inputs)
        self._buffers = {
            value: Buffer(slot, 0, array.shape, array.strides, array.dtype)
            for slot, (value, array) in enumerate(inputs.items())
        }
        assert all(value.dtype == array.dtype for value, array in inputs.items())
        # Inputs to copy first, each with the axis that the copy has innermost.
        self.repacked: dict[int, int] = {}
        self.scratch_bytes = 0
        self._spare: dict[int, list[int]] = {}
        self._kernels: list[Kernel] = []  # the driver holds only their addresses

        extents = [{n: substitute(e, sizes) for n, e in nest.extents.items()} for nest in nests]
        counts = [math.prod(each.values()) for each in extents]
        self._band = self._band_rows(rows, counts) if len(nests) > 1 else None
        self._driven = len(nests) > 1 and all(counts) and bool(self._band or max(counts) <= TINY)
        self._band = self._band if self._driven else None
        self._rows = rows
        for slot, value in enumerate(outputs, len(inputs)):
            self._buffers[value] = self._new_buffer(value, slot, 0, nests, extents[0])
        self.outputs = [self._buffers[value] for value in outputs]
        self.calls: list[Call] = []
        # Outputs this large cannot be allocated, and their strides would overflow.
        if max(counts) < 1 << 58:
            self._plan_calls(nests, extents)

    @property
    def shares_scratch(self) -> bool:
        """Otherwise each thread needs its own, for the band that it works on."""
        return self._band is None

    @staticmethod
    def _band_rows(rows: int | None, counts: Sequence[int]) -> int | None:
        if not rows or not 0 < (longest := max(counts) // rows) <= _LONGEST_ROW:
            return None
        return min(rows, max(1, TILE // longest))

    def _new_buffer(
        self,
        value: Value,
        slot: int,
        offset: int,
        nests: Sequence[Nest],
        extents: Mapping[int, int],
    ) -> Buffer:
        """In C order, or in that of the operands if a lone elementwise kernel makes it."""
        shape = concrete(value.shape, self._sizes)
        axes: Sequence[int] = range(len(shape))
        if (
            len(nests) == 1
            and not nests[0].reduction
            and tuple(extents.values()) == shape
            and all(shape)
        ):
            axes = agreed_order(extents, [self._address(load, extents) for load in nests[0].loads])
        return Buffer(
            slot, offset, shape, dense_strides(shape, axes, value.dtype.itemsize), value.dtype
        )

    def _scratch(self, size: int) -> int:
        if self._spare.get(size):
            return self._spare[size].pop()
        offset = self.scratch_bytes
        self.scratch_bytes += -(-size // _ALIGNMENT) * _ALIGNMENT
        return offset

    def _scratch_size(self, value: Value) -> int:
        size = math.prod(concrete(value.shape, self._sizes)) * value.dtype.itemsize
        return size // self._rows * self._band if self._band and self._rows else size

    def _address(self, access: Load | Store, extents: Mapping[int, int]) -> Address:
        _, _, shape, strides, dtype = self._buffers[access.value]
        return address_of(access.at, shape, strides, dtype.itemsize, extents, self._sizes)

    def _plan_calls(self, nests: Sequence[Nest], all_extents: Sequence[dict[int, int]]) -> None:
        last_read = {load.value: i for i, nest in enumerate(nests) for load in nest.loads}
        for nest, extents in zip(nests, all_extents, strict=True):
            if all(extents.values()):
                self._repack(nest, extents)
        stages, nanoseconds = [], 0.0
        for i, (nest, extents) in enumerate(zip(nests, all_extents, strict=True)):
            for value in (s.value for s in nest.stores if s.value not in self._buffers):
                offset = self._scratch(self._scratch_size(value))
                self._buffers[value] = self._new_buffer(value, self._scratch_slot, offset, (), {})
            if self._driven:
                stages.append(self._stage(nest, extents))
                nanoseconds += _nanoseconds(nest, extents)
            elif all(extents.values()) or nest.reduction:
                self.calls.append(self._call(nest, extents))
            for value in dict.fromkeys(load.value for load in nest.loads):
                if last_read[value] == i and self._buffers[value].array == self._scratch_slot:
                    spare = self._spare.setdefault(self._scratch_size(value), [])
                    spare.append(self._buffers[value].offset)
        if self._driven:
            bands = -(-self._rows // self._band) if self._band and self._rows else 1
            self.calls.append(Call(driver(), pack_stages(bands, stages), nanoseconds * (bands > 1)))

    def _banded(self, nest: Nest, extents: Mapping[int, int]) -> dict[int, int]:
        name = band_variable(nest) if self._band else None
        return {n: self._band if n == name and self._band else e for n, e in extents.items()}

    def _repack(self, nest: Nest, extents: dict[int, int]) -> None:
        """Choose small inputs to transpose ahead, where that spares many strided loads."""
        given = {i: load for i, load in enumerate(nest.loads) if load.value in self._buffers}
        if math.prod(extents.values()) <= TILE or len(extents) < 2:
            return
        addresses = [self._address_or_dense(a, extents) for a in nest.accesses]
        movable = {
            i
            for i, load in given.items()
            if (buffer := self._buffers[load.value]).array < self._input_count
            and buffer.array not in self.repacked
            and math.prod(buffer.shape) * 8 <= math.prod(extents.values())
            and math.prod(buffer.shape) <= _LONGEST_ROW
            and rereads(addresses[i], extents)
        }
        if not movable:
            return
        layout = lay_out(nest, self._banded(nest, extents), addresses, whole=True, movable=movable)
        for i in (i for i in movable if layout.motions[i] in WITH_GAPS):
            buffer = self._buffers[given[i].value]
            name = layout.loops[layout.vector].names[-1]
            axes = [a for a, at in enumerate(given[i].at) if name in symbols_in([at])]
            if axes and buffer.array not in self.repacked:
                self.repacked[buffer.array] = axes[-1]
                order = [*(a for a in range(len(buffer.shape)) if a != axes[-1]), axes[-1]]
                strides = dense_strides(buffer.shape, order, buffer.dtype.itemsize)
                self._buffers[given[i].value] = buffer._replace(strides=strides)

    def _address_or_dense(self, access: Load | Store, extents: Mapping[int, int]) -> Address:
        if access.value in self._buffers:
            return self._address(access, extents)
        _, _, shape, strides, dtype = self._new_buffer(access.value, 0, 0, (), {})
        return address_of(access.at, shape, strides, dtype.itemsize, extents, self._sizes)

    def _accesses(
        self, nest: Nest, extents: Mapping[int, int]
    ) -> tuple[list[Address], list[Target]]:
        name = band_variable(nest) if self._band else None
        addresses, targets = [], []
        for access in nest.accesses:
            buffer = self._buffers[access.value]
            addresses.append(address := self._address(access, extents))
            moves = self._band and buffer.array != self._scratch_slot
            per_band = (self._band or 0) * address.strides.get(name, 0) if moves else 0
            picked = picked_axes(access, buffer.shape, buffer.strides)
            targets.append(
                Target(buffer.array, buffer.offset + address.offset, per_band, 0, picked)
            )
        return addresses, targets

    def _stage(self, nest: Nest, extents: Mapping[int, int]) -> tuple[int, bytes, bytes]:
        addresses, targets = self._accesses(nest, extents)
        last = layout = lay_out(nest, self._banded(nest, extents), addresses, whole=True)
        if self._band and self._rows and (left := self._rows % self._band):
            last = _shortened(layout, band_variable(nest), left, self._band)
        self._kernels.append(kernel := compiled(structure_of(nest, layout)))
        count = _gathered(nest, extents)
        usual, short = (pack_parameters(nest, each, targets, count) for each in (layout, last))
        return kernel.address, usual, short

    def _call(self, nest: Nest, extents: Mapping[int, int]) -> Call:
        count, result = _gathered(nest, extents), self._buffers[nest.stores[-1].value]
        if not all(extents.values()):
            return Call(None, b"", 0, self._combiner(nest, result, 0, count)[1])
        addresses, targets = self._accesses(nest, extents)
        layout, then = lay_out(nest, extents, addresses, whole=False), None
        if layout.pieces > 1:
            parts, then = self._combiner(nest, result, layout.pieces, count)
            size, store = parts.dtype.itemsize, nest.stores[-1]
            addresses[-1] = address_of(
                store.at, result.shape, parts.strides[1:], size, extents, self._sizes
            )
            targets[-1] = Target(parts.array, parts.offset, 0, parts.strides[0])
            moved = lay_out(nest, extents, addresses, whole=True)
            assert [loop.names for loop in moved.loops] == [loop.names for loop in layout.loops]
            layout = moved._replace(tile=layout.tile)
        kernel = compiled(structure_of(nest, layout))
        return Call(
            kernel, pack_parameters(nest, layout, targets, count), _nanoseconds(nest, extents), then
        )

    def _combiner(self, nest: Nest, result: Buffer, pieces: int, count: int) -> tuple[Buffer, Any]:
        """Room for the partial results of a reduction's tiles, and what finishes them."""
        assert nest.reduction
        dtype, shape = nest.reduction.partial_dtype, (pieces, *result.shape)
        offset = self._scratch(math.prod(shape) * dtype.itemsize)
        strides = dense_strides(shape, range(len(shape)), dtype.itemsize)
        parts = Buffer(self._scratch_slot, offset, shape, strides, dtype)
        return parts, partial(_combine, nest.reduction.reducer, parts, result, count)


def _combine(
    reducer: Reducer, parts: Buffer, result: Buffer, count: int, arrays: Sequence[Array]
) -> None:
    if all(result.shape):
        found = parts.within(arrays) if parts.shape[0] else np.empty(parts.shape, parts.dtype)
        total = np.asarray(reducer.finish(reducer.combine(found), np.float64(count)))
        result.within(arrays)[...] = cast(total, result.dtype)


def _shortened(layout: Layout, name: int | None, rows: int, band: int) -> Layout:
    loops = tuple(
        loop._replace(extent=loop.extent // band * rows) if name in loop.names else loop
        for loop in layout.loops
    )
    return layout._replace(loops=loops, tile=tuple(loop.extent for loop in loops))


def _gathered(nest: Nest, extents: Mapping[int, int]) -> int:
    return math.prod(extents[name] for name in nest.reduced)


def _nanoseconds(nest: Nest, extents: Mapping[int, int]) -> float:
    moved = sum(value.dtype.itemsize for value in {a.value for a in nest.accesses})
    each = nest.work * _NANOSECONDS_PER_INSTRUCTION + moved * _NANOSECONDS_PER_BYTE
    return each * math.prod(extents.values())
