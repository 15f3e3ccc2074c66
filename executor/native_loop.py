"""A loop whose body is all native code, and which goes round without Python."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from minigraph.core.cached import cached_property
from minigraph.core.dtypes import Array, DType
from minigraph.core.interpreter import Sizes
from minigraph.core.ir import Value
from minigraph.core.regions import Loop
from minigraph.core.substitution import concrete, substitute
from minigraph.executor.llvm.compiler import Kernel, compiled, loop_driver
from minigraph.executor.llvm.driver import GOES_ON, pack_stages
from minigraph.executor.llvm.structure import (
    Structure,
    Target,
    pack_parameters,
    picked_axes,
    structure_of,
)
from minigraph.executor.loops.addresses import address_of
from minigraph.executor.loops.iteration import Iteration, followed_by, iteration_of
from minigraph.executor.loops.layout import TILE, lay_out
from minigraph.executor.loops.nest import Nest

if TYPE_CHECKING:
    from minigraph.executor.steps import Region

_MOST_LAUNCHES = 16
# About how long native code runs before Python has a chance to see Ctrl-C.
_NANOSECONDS_PER_CALL = 4_000_000


class _Place(NamedTuple):
    """Where a value lies in the first iteration, and its shape and strides."""

    target: Target
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Launch(NamedTuple):
    parameters: bytes
    kernels: list[Kernel]  # the first loops; its parameters hold only the addresses of the others
    temporaries: list[tuple[tuple[int, ...], DType]]  # the shape and dtype of each
    iterations_per_call: int


def _allocate(shape: tuple[int, ...], dtype: DType) -> Array:
    return np.empty(shape, dtype)


class NativeLoop:
    """The kernels get the inputs, the stacks, the control words, constants, then temporaries."""

    def __init__(self, loop: Loop, regions: Mapping[str, "Region"]) -> None:
        self._loop, self._regions = loop, regions
        self._launches: dict[Hashable, _Launch | None] = {}

    @cached_property
    def _iteration(self) -> Iteration | str:
        loop, body = self._loop, self._regions[self._loop.body].program.block
        if self._regions[loop.body].program.backend != "native":
            return "the backend is numpy"
        block = followed_by(body, self._regions[loop.test].program.block) if loop.test else body
        return block if isinstance(block, str) else iteration_of(block, loop.carried)

    @cached_property
    def _constants(self) -> dict[Value, Array]:
        assert isinstance(self._iteration, Iteration)
        loaded = (load.value for nest in self._iteration.nests for load in nest.loads)
        return {value: value.constant for value in loaded if value.constant is not None}

    def __str__(self) -> str:
        """How the loop will run."""
        if isinstance(self._iteration, str):
            return f"Python drives the loop, because {self._iteration}"
        counts = [math.prod(nest.extents.values()) for nest in self._iteration.nests]
        if any(isinstance(count, int) and count > TILE for count in counts):
            return "Python drives the loop, because its arrays are large enough for threads"
        if all(isinstance(count, int) for count in counts):
            return "it loops natively"
        return f"it loops natively if no kernel has more than {TILE} elements"

    def run(
        self, arrays: Sequence[Array], stacks: Sequence[Array], sizes: Sizes, length: int | None
    ) -> list[Array] | None:
        """See `Runnable.repeat`."""
        if isinstance(self._iteration, str):
            return None
        carried, fixed = self._loop.carried, self._loop.carried + self._loop.xs
        assert all(len(rows) == length for rows in (*arrays[carried:fixed], *stacks))
        carry = [_allocate(array.shape, array.dtype) for array in arrays[:carried]]
        control = np.array([0, -1], np.int64)
        operands = [*carry, *arrays[carried:], *stacks]
        moving = {*range(carried, fixed), *range(len(arrays), len(operands))}
        key = (
            *[(a.shape[i in moving :], a.strides) for i, a in enumerate(operands)],
            *sizes.values(),
        )
        operands += [control, *self._constants.values()]
        try:
            launch = self._launches[key]
        except KeyError:
            if len(self._launches) >= _MOST_LAUNCHES:
                self._launches.clear()
            launch = self._launches[key] = self._prepare(operands, moving, sizes)
        if launch is None:
            return None

        for own, first in zip(carry, arrays, strict=False):
            own[...] = first
        everything = (*operands, *(_allocate(*each) for each in launch.temporaries))
        call, address, start = launch.kernels[0].call, control.ctypes.data, 0
        while control.view(np.uint8)[GOES_ON] and (length is None or start < length):
            stop = start + launch.iterations_per_call
            control[0] = stop = stop if length is None else min(stop, length)
            call(launch.parameters, everything, address, start)
            start = stop
        return carry

    def _prepare(self, operands: Sequence[Array], moving: set[int], sizes: Sizes) -> _Launch | None:
        """None leaves it to Python: to use threads, or to raise an error where it belongs."""
        iteration = self._iteration
        assert isinstance(iteration, Iteration)
        for region in self._regions.values():
            nodes = (*region.block.live_nodes(), *region.program.block.nodes)
            if any(each.failure(sizes) for node in nodes for each in node.conditions):
                return None
        places = self._places(iteration, operands, moving)
        if any(concrete(value.shape, sizes) != place.shape for value, place in places.items()):
            return None

        temporaries: list[tuple[tuple[int, ...], DType]] = []
        stages, nanoseconds = [], 5
        for nest in iteration.nests:
            extents = {name: substitute(extent, sizes) for name, extent in nest.extents.items()}
            if (count := math.prod(extents.values())) > TILE or (nest.reduction and not count):
                return None
            for value in dict.fromkeys(s.value for s in nest.stores if s.value not in places):
                like = np.empty(concrete(value.shape, sizes), value.dtype)
                target = Target(len(operands) + len(temporaries), 0)
                places[value] = _Place(target, like.shape, like.strides)
                temporaries.append((like.shape, like.dtype))
            if not count:
                continue
            if (stage := _stage(nest, extents, places, sizes)) is None:
                return None
            stages.append(stage)
            nanoseconds += 5 + (nest.work + len(nest.accesses)) * (1 + count // 16)
        per_call = max(1, _NANOSECONDS_PER_CALL // nanoseconds)
        return _Launch(*_looped(stages), temporaries, per_call)

    def _places(
        self, iteration: Iteration, operands: Sequence[Array], moving: set[int]
    ) -> dict[Value, _Place]:
        inputs = self._regions[self._loop.body].block.inputs
        control = len(operands) - len(self._constants) - 1
        stacked = iteration.others[: control - len(inputs)]
        slots = {value: i for i, value in enumerate((*inputs, *stacked))} | iteration.carry
        slots |= {value: i for i, value in enumerate(self._constants, control + 1)}
        places = {}
        for value, i in slots.items():
            array, moves = operands[i], i in moving
            assert array.dtype == value.dtype
            target = Target(i, 0, array.strides[0] if moves else 0)
            places[value] = _Place(target, array.shape[moves:], array.strides[moves:])
        if self._loop.test:
            places[iteration.others[-1]] = _Place(Target(control, GOES_ON), (), ())
        return places


class _Stage(NamedTuple):
    structure: Structure
    parameters: bytes
    targets: list[Target]


def _stage(
    nest: Nest, extents: Mapping[int, int], places: Mapping[Value, _Place], sizes: Sizes
) -> _Stage | None:
    addresses, targets = [], []
    for access in nest.accesses:
        (target, shape, strides), size = places[access.value], access.value.dtype.itemsize
        addresses.append(address_of(access.at, shape, strides, size, extents, sizes))
        offset, picked = target.offset + addresses[-1].offset, picked_axes(access, shape, strides)
        targets.append(target._replace(offset=offset, picked=picked))
    layout = lay_out(nest, extents, addresses, whole=False)
    if layout.pieces > 1:  # NumPy combines the pieces of a long reduction
        return None
    count = math.prod(extents[name] for name in nest.reduced)
    return _Stage(
        structure_of(nest, layout), pack_parameters(nest, layout, targets, count), targets
    )


def _looped(stages: Sequence[_Stage]) -> tuple[bytes, list[Kernel]]:
    """A body without loops of its own goes round by itself. Any other needs the driver."""
    if len(stages) == 1 and not stages[0].structure.rank:
        [(structure, parameters, targets)] = stages
        reads = len(targets) - len(structure.writes)
        writes = {target: i for i, target in enumerate(targets[reads:]) if not target.per_band}
        carries = tuple((i, writes[t]) for i, t in enumerate(targets[:reads]) if t in writes)
        return parameters, [compiled(structure._replace(carries=carries))]
    kernels = [compiled(stage.structure) for stage in stages]
    table = [(k.address, stage.parameters, b"") for k, stage in zip(kernels, stages, strict=True)]
    return pack_stages(0, table), [loop_driver(), *kernels]
