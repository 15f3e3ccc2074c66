"""Fitting a loop nest to the arrays of a run: loop order, merged axes, tiles and bounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from minigraph.core.dtypes import Array
from minigraph.core.indices import Index
from minigraph.core.sizes import affine_parts, concrete, substitute
from minigraph.executor.loops.nest import Nest

# How an access moves along the innermost loop. "fixed" does not move in any loop.
Motion = Literal["fixed", "still", "forward", "backward", "strided"]

_TILE = 1 << 14  # elements that a thread takes at a time
_SHORT = 8  # an innermost loop below this leaves most of a vector idle
_CACHE_LINE = 64


class Access(NamedTuple):
    """The address of an element, in bytes from an array's start: offset + Σ stride · variable."""

    offset: int
    strides: tuple[int, ...]
    motion: Motion


class Layout(NamedTuple):
    extents: tuple[int, ...]  # outermost first
    tile: tuple[int, ...]
    accesses: tuple[Access, ...]  # the loads, then the stores
    shape: tuple[int, ...]  # of every output
    axes: tuple[int, ...]  # the outputs' axes, from the one with the largest stride to the smallest


class _Loop(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # one for each access


def lay_out(nest: Nest, arrays: Sequence[Array], sizes: Mapping[Any, int]) -> Layout:
    """`arrays` holds the array of each load."""
    extents = {name: substitute(extent, sizes) for name, extent in nest.extents.items()}
    shape = concrete(nest.stores[0].value.shape, sizes)
    axes = tuple(range(len(shape)))
    if 0 in shape:
        return Layout((0,), (1,), (), shape, axes)

    places = [
        _address(load.at, array.shape, array.strides, extents, sizes)
        for load, array in zip(nest.loads, arrays, strict=True)
    ]
    order = list(extents)
    if len(order) == len(shape):
        order = _agreed_order(extents, [strides for _, strides in places])
        axes = tuple(order)
    itemsizes = [array.itemsize for array in arrays]
    for store in nest.stores:
        itemsizes.append(store.value.dtype.itemsize)
        strides = dense_strides(shape, axes, itemsizes[-1])
        places.append(_address(store.at, shape, strides, extents, sizes))

    loops = _merged([_Loop(extents[n], tuple(s.get(n, 0) for _, s in places)) for n in order])
    loops = loops or [_Loop(1, tuple(itemsizes))]
    longest = max(range(len(loops)), key=lambda i: (loops[i].extent, i))
    if loops[-1].extent < _SHORT:
        loops.append(loops.pop(longest))
    if len(loops) == 1:  # so that one row, and many, share a kernel
        loops.insert(0, _Loop(1, (0,) * len(places)))

    accesses = []
    for i, ((offset, moving), itemsize) in enumerate(zip(places, itemsizes, strict=True)):
        strides = tuple(loop.strides[i] for loop in loops)
        motions: dict[int, Motion] = {0: "still", itemsize: "forward", -itemsize: "backward"}
        fixed = not moving and i < len(arrays)
        accesses.append(
            Access(offset, strides, "fixed" if fixed else motions.get(strides[-1], "strided"))
        )
    loop_extents = tuple(loop.extent for loop in loops)
    return Layout(loop_extents, _tile(loop_extents, accesses), tuple(accesses), shape, axes)


def dense_strides(shape: tuple[int, ...], axes: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    strides = [0] * len(shape)
    for axis in reversed(axes):
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)


def _address(
    index: Index,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    extents: Mapping[Any, int],
    sizes: Mapping[Any, int],
) -> tuple[int, dict[Any, int]]:
    """The offset of an access, and its stride for each loop variable that it depends on.

    This is where native code is proved to stay inside its arrays, whatever inference believed.
    """
    offset = 0
    per_loop: dict[Any, int] = {}
    for position, size, stride in zip(index, shape, strides, strict=True):
        start, steps = affine_parts(substitute(position, sizes))
        reaches = [step * (extents[name] - 1) for name, step in steps.items()]
        lowest = start + sum(reach for reach in reaches if reach < 0)
        highest = start + sum(reach for reach in reaches if reach > 0)
        if lowest < 0 or highest >= size:
            raise AssertionError(f"a kernel would reach index {lowest} to {highest} of {size}")
        offset += start * stride
        for name, step in steps.items():
            per_loop[name] = per_loop.get(name, 0) + step * stride
    return offset, per_loop


def _agreed_order(extents: Mapping[int, int], loads: Sequence[Mapping[int, int]]) -> list[int]:
    """The order in which all full-sized operands lie in memory. C order, if they differ."""
    moving = [name for name, extent in extents.items() if extent > 1]
    orders = {
        tuple(sorted(moving, key=lambda name: -abs(strides[name])))
        for strides in loads
        if all(strides.get(name) for name in moving)
    }
    agreed = iter(orders.pop() if len(orders) == 1 else moving)
    return [next(agreed) if extent > 1 else name for name, extent in extents.items()]


def _merged(loops: Sequence[_Loop]) -> list[_Loop]:
    """Without loops of one step, and with two loops as one where every access runs straight on."""
    merged: list[_Loop] = []
    for loop in loops:
        if loop.extent == 1:
            continue
        if merged and merged[-1].strides == tuple(s * loop.extent for s in loop.strides):
            loop = _Loop(merged.pop().extent * loop.extent, loop.strides)
        merged.append(loop)
    return merged


def _tile(extents: tuple[int, ...], accesses: Sequence[Access]) -> tuple[int, ...]:
    """A box of about `_TILE` elements. Strided accesses get one whose cache lines are all used."""
    strided = [access.strides for access in accesses if access.motion == "strided"]
    outer = list(reversed(range(len(extents) - 1)))
    longest = _TILE
    if strided and math.prod(extents[:-1]) > 1:
        outer.sort(key=lambda axis: min(abs(strides[axis]) for strides in strided))
        longest = 64 if max(abs(strides[-1]) for strides in strided) >= _CACHE_LINE else 512
    tile = [1] * len(extents)
    tile[-1] = min(extents[-1], longest)
    for axis in outer:
        tile[axis] = max(1, min(extents[axis], _TILE // math.prod(tile)))
    return tuple(tile)
