"""What decides a kernel's code, and what is passed to it when it runs."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigraph.core.dtypes import DType
from minigraph.executor.loops.formulas import Code, Reduction
from minigraph.executor.loops.layout import Layout, Motion
from minigraph.executor.loops.nest import Compute, Constant, Load, Nest, Store

NUMBER_BYTES = 16
_COSTLY = 12  # instructions for each element


class Read(NamedTuple):
    dtype: DType
    picks: tuple[int, ...]  # the statements that give positions


class Number(NamedTuple):
    dtype: DType


class Apply(NamedTuple):
    code: Code
    operands: tuple[int, ...]


class Write(NamedTuple):
    dtype: DType
    statement: int


class Structure(NamedTuple):
    """The key under which a kernel is cached."""

    statements: tuple[Read | Number | Apply, ...]
    writes: tuple[Write, ...]
    motions: tuple[Motion, ...]  # of the reads, then of the writes
    rank: int
    kept: int  # loops that are not reduced
    vector: int
    reduction: Reduction | None  # which the last write stores
    finishes: bool  # or else it stores each tile's partial result
    # For the one element of a loop's body that loops by itself: which write gives each read that
    # is carried from one iteration to the next.
    carries: tuple[tuple[int, int], ...] | None = None


class Target(NamedTuple):
    """Where an access starts: in which of the arrays, and how far in, in bytes."""

    array: int
    offset: int
    per_band: int = 0
    per_piece: int = 0  # of a reduction that is cut into tiles
    picked: tuple[int, ...] = ()  # the size and the stride of each axis that is picked from


def picked_axes(
    access: Load | Store, shape: Sequence[int], strides: Sequence[int]
) -> tuple[int, ...]:
    return tuple(word for axis, _ in access.picks for word in (shape[axis], strides[axis]))


def structure_of(nest: Nest, layout: Layout) -> Structure:
    statements: list[Read | Number | Apply] = []
    for statement in nest.statements:
        match statement:
            case Load(value, _, picks):
                statements.append(Read(value.dtype, tuple(given for _, given in picks)))
            case Constant(number):
                statements.append(Number(number.dtype))
            case Compute(formula, operands):
                statements.append(Apply(formula.code, operands))
    writes = [Write(store.value.dtype, store.statement) for store in nest.stores]
    if nest.reduction and layout.pieces > 1:
        writes[-1] = writes[-1]._replace(dtype=nest.reduction.partial_dtype)
    kept = sum(not loop.reduced for loop in layout.loops)
    shape = len(layout.loops), kept, layout.vector
    finishes = layout.pieces == 1
    return Structure(
        tuple(statements), tuple(writes), layout.motions, *shape, nest.reduction, finishes
    )


def pack_parameters(nest: Nest, layout: Layout, targets: Sequence[Target], count: int) -> bytes:
    """Loops, accesses, the `count` of values that a reduction gathers, then the numbers."""
    extents = [loop.extent for loop in layout.loops]
    pieces = [-(-extent // size) for extent, size in zip(extents, layout.tile, strict=True)]
    words = [*extents, *layout.tile, *pieces]
    for i, target in enumerate(targets):
        strides = [loop.strides[i] for loop in layout.loops]
        # A costly stage has time to fetch the next band, which a cheap one would wait for.
        ahead = (nest.work > _COSTLY and target.per_band) or layout.ahead(i)
        words += [*target[:-1], ahead, *strides, *target.picked]
    numbers: list[np.generic] = [np.float64(count)]
    for statement in nest.statements:
        if isinstance(statement, Constant):
            numbers.append(statement.number)
        elif isinstance(statement, Compute):
            numbers += statement.formula.arguments
    packed = [np.asarray(number).tobytes().ljust(NUMBER_BYTES, b"\0") for number in numbers]
    return b"".join([struct.pack(f"{len(words)}q", *words), *packed])
