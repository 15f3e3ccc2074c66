"""Where in memory a nest's loads and stores fall."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minigraph.core.graph.sizes import Dim, Shape, affine_parts, same, symbols_in
from minigraph.executor.loops.guesses import Guesses


class Address(NamedTuple):
    """In bytes from an array's start: offset + Σ stride · variable."""

    offset: Dim
    strides: dict[Any, Dim]  # for each loop variable that it depends on
    itemsize: int


def address_of(
    index: Sequence[Dim], shape: Shape, strides: Shape, itemsize: int, extents: Mapping[Any, Dim]
) -> Address:
    """Where all is known, native code is proved here to stay inside its arrays."""
    offset: Dim = 0
    per_loop: dict[Any, Dim] = {}
    runs = all(isinstance(extent, int) and extent for extent in extents.values())
    for position, size, stride in zip(index, shape, strides, strict=True):
        start, steps = affine_parts(position, extents)
        if runs and not symbols_in([size, start, *steps.values()]):
            reaches: list[Any] = [step * (extents[name] - 1) for name, step in steps.items()]
            lowest = start + sum(reach for reach in reaches if reach < 0)
            highest = start + sum(reach for reach in reaches if reach > 0)
            if lowest < 0 or highest >= size:
                raise AssertionError(f"a kernel would reach index {lowest} to {highest} of {size}")
        offset += start * stride
        for name, step in steps.items():
            per_loop[name] = per_loop.get(name, 0) + step * stride
    return Address(offset, per_loop, itemsize)


def dense_strides(shape: Shape, axes: Sequence[int], itemsize: Dim) -> Shape:
    """`axes` run from the one with the largest stride to the one with the smallest."""
    strides: list[Dim] = [0] * len(shape)
    for axis in reversed(axes):
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)


def agreed_order(
    extents: Mapping[int, Dim], addresses: Sequence[Address], guess: Guesses
) -> list[int]:
    """The order in which all full-sized operands lie in memory. C order, if they differ."""
    moving = [name for name, extent in extents.items() if guess(extent) > 1]
    orders = {
        tuple(sorted(moving, key=lambda name: -abs(guess(strides[name]))))
        for _, strides, _ in addresses
        if not any(same(strides.get(name, 0), 0) for name in moving)
    }
    agreed = iter(orders.pop() if len(orders) == 1 else moving)
    return [next(agreed) if name in moving else name for name in extents]
