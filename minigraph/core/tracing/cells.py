"""A traced tensor's place: a cell, which models its memory, or a chain of views of a cell.

The graph holds no mutation. A write gives the cell a new value, and every view of the cell is
recorded again when it is next read.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from minigraph.core.base.errors import TraceError, WriteError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph.ir import Value
from minigraph.core.graph.registry import Op
from minigraph.core.tracing.views import ViewLink, views_of, write_back

if TYPE_CHECKING:
    from minigraph.core.tracing.builder import Builder

_UNKNOWN_LAYOUT = (
    "a write went to an array, or to a reshape of it, whose memory layout is not known, so the "
    "other may or may not have changed.\n  Reshape with copy=True, or make the array C-contiguous "
    "first."
)


class UntraceableWriteError(TraceError, WriteError):
    """A write that a graph cannot follow: to a region's operand, or to an unknown layout."""


class Doubt(NamedTuple):
    """Cells that may alias. After a write to one, reading another raises `problem`."""

    cells: list[Cell]
    problem: str


@dataclass(eq=False)
class Leaf:
    """The `.grad` of a tensor that requires one. It is held in tensors that a graph can change."""

    total: Any
    present: Any  # a 0-d bool: whether there is a gradient
    # A write to the tensor is an update, as an optimiser makes, and not a part of the computation.
    updatable: bool
    wanted: bool = True


class Cell:
    """The memory of a traced array. It holds the array's latest value."""

    __slots__ = (
        "builder",
        "doubtful",
        "has_gaps",
        "is_state",
        "leaf",
        "ordered",
        "read_only",
        "source",
        "spoiled",
        "value",
        "version",
    )

    def __init__(
        self, builder: Builder, value: Value, *, ordered: bool = True, read_only: str = ""
    ) -> None:
        self.builder, self.value, self.version = builder, value, 0
        # Whether NumPy is sure to have laid this memory out in C order.
        self.ordered = ordered
        # Whether it is sure not to be C-contiguous, as a column of a table is not.
        self.has_gaps = False
        # Why it cannot be written, if it cannot.
        self.read_only = read_only
        self.doubtful: list[Doubt] = []
        # Why it cannot be read, if a write may or may not have reached it.
        self.spoiled = ""
        self.is_state = False
        # Under `jit`, the number of the input that it aliases, or -1. This may be a traced value.
        self.source: Any = None
        self.leaf: Leaf | None = None

    @property
    def cell(self) -> Cell:
        return self

    def read(self) -> Value:
        if self.spoiled:
            raise TraceError(located(self.spoiled))
        return self.value

    def may_alias(self, other: Cell, problem: str = _UNKNOWN_LAYOUT) -> None:
        """Note that the new cell `other` might be this one's memory, or a part of it."""
        if not self.doubtful:
            self.doubtful.append(Doubt([self], problem))
        for doubt in self.doubtful:
            if doubt.cells[-1] is not other:
                doubt.cells.append(other)
                other.doubtful.append(doubt)
        other.read_only = other.read_only or self.read_only


class View(ViewLink):
    __slots__ = ("__weakref__", "cell", "ordered", "read_only", "tracked", "value", "version")
    parent: Place

    def __init__(
        self, parent: Place, op: Op, attrs: Mapping[str, Any], value: Value, read_only: str = ""
    ) -> None:
        self.parent, self.op, self.attrs, self.value = parent, op, attrs, value
        self.read_only, self.tracked = read_only, current_mode().gradients
        self.cell: Cell = parent.cell
        self.version: int = self.cell.version
        self.ordered: bool = parent.ordered
        self.cell.builder.views.add(self)

    def read(self) -> Value:
        cell = self.cell
        cell.read()
        stale: list[View] = []
        place: Place = self
        while isinstance(place, View) and place.version != cell.version:
            stale.append(place)
            place = place.parent
        for view in reversed(stale):
            with in_mode(gradients=view.tracked):
                [view.value] = cell.builder.emit(view.op, [view.parent.value], view.attrs)
            view.version = cell.version
        return self.value


Place = Cell | View


def refusal_to_write(place: Place) -> Exception | None:
    """The error that a write gets, if `place` is read-only."""
    cell, chain = place.cell, views_of(place)
    if reason := next(filter(None, (view.read_only for view in chain)), cell.read_only):
        error = UntraceableWriteError if cell.builder.depth or cell.doubtful else WriteError
        return error(f"the target is read-only: {reason}")
    for view in chain:
        if view.op.write_back is None:
            return WriteError(f"the target is read-only: it is a view made by {view.op.name}")
    return None


def write(place: Place, value: Value, call: Callable[..., Value]) -> None:
    """Make `place` hold `value`. `call(rule, *values, **attrs)` records a view's rule."""
    if refusal := refusal_to_write(place):
        raise refusal
    cell, chain = place.cell, views_of(place)
    place.read()
    values = write_back(chain, [view.parent.value for view in chain], value, call)

    store(cell, values.pop())
    for view, new in zip(chain, values, strict=True):
        view.value, view.version = new, cell.version


def store(cell: Cell, value: Value) -> None:
    """Give the whole of a cell a new value."""
    cell.value, cell.version = value, cell.version + 1
    if cell.leaf:
        cell.builder.add_leaf(cell, cell.leaf)
    for others, problem in cell.doubtful:
        for other in others:
            other.spoiled = "" if other is cell else problem
    cell.doubtful = []
