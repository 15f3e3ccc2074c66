"""Where in memory a nest's loads and stores fall."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minigraph.core.indices import Index
from minigraph.core.sizes import affine_parts
from minigraph.core.substitution import substitute


class Address(NamedTuple):
    """In bytes from an array's start: offset + Σ stride · variable."""

    offset: int
    strides: dict[Any, int]  # for each loop variable that it depends on
    itemsize: int


def address_of(
    index: Index,
    shape: Sequence[int],
    strides: Sequence[int],
    itemsize: int,
    extents: Mapping[Any, int],
    sizes: Mapping[Any, int],
) -> Address:
    """Here native code is proved to stay inside its arrays, whatever inference believed."""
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
    return Address(offset, per_loop, itemsize)


def dense_strides(shape: Sequence[int], axes: Sequence[int], itemsize: int) -> tuple[int, ...]:
    """`axes` run from the one with the largest stride to the one with the smallest."""
    strides = [0] * len(shape)
    for axis in reversed(axes):
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)


def agreed_order(extents: Mapping[int, int], addresses: Sequence[Address]) -> list[int]:
    """The order in which all full-sized operands lie in memory. C order, if they differ."""
    moving = [name for name, extent in extents.items() if extent > 1]
    orders = {
        tuple(sorted(moving, key=lambda name: -abs(strides[name])))
        for _, strides, _ in addresses
        if all(strides.get(name) for name in moving)
    }
    agreed = iter(orders.pop() if len(orders) == 1 else moving)
    return [next(agreed) if extent > 1 else name for name, extent in extents.items()]
