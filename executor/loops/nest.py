"""A loop nest: what one native kernel computes, free of strides, vector widths and threads."""

from typing import NamedTuple

import numpy as np

from minigraph.core.indices import Index
from minigraph.core.ir import Value
from minigraph.core.sizes import Dim
from minigraph.executor.loops.formulas import Formula


class Load(NamedTuple):
    value: Value
    at: Index


class Constant(NamedTuple):
    number: np.generic


class Compute(NamedTuple):
    """`operands` are the positions of earlier statements."""

    formula: Formula
    operands: tuple[int, ...]


class Store(NamedTuple):
    """A store visits each element of its value once."""

    value: Value
    at: Index
    statement: int


Statement = Load | Constant | Compute


class Nest(NamedTuple):
    """For every combination of the loop variables: run the statements, then the stores.

    A loop variable is a symbol whose name is an int, which no size's name can be.
    """

    extents: dict[int, Dim]
    statements: tuple[Statement, ...]
    stores: tuple[Store, ...]

    @property
    def loads(self) -> list[Load]:
        return [statement for statement in self.statements if isinstance(statement, Load)]

    @property
    def work(self) -> int:
        """Instructions for each element."""
        return sum(s.formula.code.work for s in self.statements if isinstance(s, Compute))
