"""A loop nest: what one native kernel computes, free of strides, vector widths and threads."""

from typing import NamedTuple

import numpy as np

from minigraph.core.graph.ir import Value
from minigraph.core.graph.lowering import Index
from minigraph.core.graph.sizes import Dim
from minigraph.executor.loops.formulas import Code, Formula, Reduction

INDIRECT_LOAD_COST = 16  # in instructions; more than fusion would ever repeat


class Load(NamedTuple):
    """Each of `indirect` is an axis, where `at` has 0, and the statement that gives its index."""

    value: Value
    at: Index
    indirect: tuple[tuple[int, int], ...] = ()


class Constant(NamedTuple):
    number: np.generic


class Compute(NamedTuple):
    """`operands` are the positions of earlier statements."""

    formula: Formula
    operands: tuple[int, ...]


class Store(NamedTuple):
    """A store writes no element twice. A `reduction` accumulates over the reduced loops."""

    value: Value
    at: Index
    statement: int
    reduction: Reduction | None = None
    into: Value | None = None  # what `value` holds wherever nothing is stored

    @property
    def indirect(self) -> tuple[tuple[int, int], ...]:
        return ()


Statement = Load | Constant | Compute


class Nest(NamedTuple):
    """For every combination of the loop variables: run the statements, then the stores.

    A loop variable is a symbol whose name is an int, which no size's name can be.
    """

    extents: dict[int, Dim]
    statements: tuple[Statement, ...]
    stores: tuple[Store, ...]  # at most one reduces, and that is the last
    reduced: frozenset[int] = frozenset()

    @property
    def loads(self) -> list[Load]:
        return [statement for statement in self.statements if isinstance(statement, Load)]

    @property
    def accesses(self) -> list[Load | Store]:
        return [*self.loads, *self.stores]

    @property
    def reduction(self) -> Reduction | None:
        return self.stores[-1].reduction

    @property
    def work(self) -> int:
        """Instructions for each element."""
        own = sum(code.work for code in self.codes)
        own += INDIRECT_LOAD_COST * sum(bool(load.indirect) for load in self.loads)
        return own + (self.reduction.work if self.reduction else 0)

    @property
    def codes(self) -> list[Code]:
        return [each.formula.code for each in self.statements if isinstance(each, Compute)]

    @property
    def reads(self) -> list[Value]:
        """The values that must be in memory for it."""
        into = [store.into for store in self.stores if store.into]
        return [*into, *(load.value for load in self.loads)]
