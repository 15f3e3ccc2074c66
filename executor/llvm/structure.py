"""A kernel's cache key, `Structure`, and its calling convention, `parameters_of`."""

import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.sizes import Dim, Shape, same
from minigraph.executor.loops.formulas import Code, Reduction
from minigraph.executor.loops.nest import Compute, Constant, Load, Nest
from minigraph.executor.loops.tiling import Motion, Tiling

NUMBER_BYTES = 16


class Read(NamedTuple):
    dtype: DType
    indirect: tuple[int, ...]  # the statements that give indirect indices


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
    # A row's last vector is partial, or overlaps the one before. Or its first is partial too, so
    # that the others are aligned, and the last write bypasses the cache with non-temporal stores.
    row_ends: Literal["partial", "overlapping", "aligned"] = "partial"
    vector_bytes: int = 0  # of a register; an inline nest has no use for it
    chains: int = 2  # registers in a step, whose work is independent and so can overlap


def structure_of(nest: Nest, tiling: Tiling) -> Structure:
    statements: list[Read | Number | Apply] = []
    for statement in nest.statements:
        match statement:
            case Load(value, _, indirect):
                statements.append(Read(value.dtype, tuple(given for _, given in indirect)))
            case Constant(number):
                statements.append(Number(number.dtype))
            case Compute(formula, operands):
                statements.append(Apply(formula.code, operands))
    writes = [Write(store.value.dtype, store.statement) for store in nest.stores]
    finishes = same(tiling.pieces, 1)
    if nest.reduction and not finishes:
        writes[-1] = writes[-1]._replace(dtype=nest.reduction.partial_dtype)
    kept = sum(not loop.reduced for loop in tiling.loops)
    shape = len(tiling.loops), kept, tiling.vector
    return Structure(
        tuple(statements), tuple(writes), tiling.motions, *shape, nest.reduction, finishes
    )


class Access(NamedTuple):
    """The parameters of a load or a store, apart from its strides."""

    ahead: Dim  # how far to prefetch
    per_piece: Dim = 0  # of a reduction that is cut into tiles
    indirect_axes: Shape = ()  # the size and the stride of each axis with an indirect index


def parameters_of(nest: Nest, tiling: Tiling, accesses: Sequence[Access], count: Dim) -> list[Dim]:
    """Loops, accesses, the `count` of values that a reduction accumulates, then the numbers."""
    words = [*(loop.length for loop in tiling.loops), *tiling.tile, *tiling.tiles]
    for i, (ahead, per_piece, indirect_axes) in enumerate(accesses):
        words += [per_piece, ahead, *(loop.steps[i] for loop in tiling.loops), *indirect_axes]
    words.append(count)
    for statement in nest.statements:
        if isinstance(statement, Constant):
            words += words_of(statement.number)
        elif isinstance(statement, Compute):
            words += (word for number in statement.formula.arguments for word in words_of(number))
    return words


def words_of(number: np.generic) -> tuple[int, ...]:
    return struct.unpack("2q", np.asarray(number).tobytes().ljust(NUMBER_BYTES, b"\0"))
