"""What a trace read outside itself and what it is to do there, as steps over numbered registers.

A call of a `jit` function makes the reads again. If their guards hold, it runs the graph on the
arrays that they found, and then takes the steps.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from operator import itemgetter
from typing import Any, NamedTuple

from minigraph.core.attrs import exact_key

GONE: Any = object()  # what a read finds where there is nothing
_UNFIXED = object()

# The first registers. `CALLS` has the results of the library calls that this call has made.
ARGS, KWARGS, CALLS, OUTPUTS = range(4)
ALL = slice(None)


class Reach(Enum):
    ARGUMENT = auto()  # an argument, or inside its containers and dataclasses
    BEHIND_ARGUMENT = auto()  # in some other object that was passed
    OUTSIDE = auto()
    RETURNED = auto()  # by a library, during the call


class Origin(NamedTuple):
    """Where a value was found. `path` is how the user would write that, such as `self.u`."""

    register: int
    path: str
    reach: Reach


class Read(NamedTuple):
    """With a `kind`, the value must be `fixed` itself, or be of that type and pass `holds`."""

    register: int
    get: Callable[[Any], Any]
    source: int | slice
    fixed: Any = _UNFIXED
    kind: Any = None
    holds: Callable[[Any], Any] | None = None


class Step(NamedTuple):
    register: int
    function: Callable[..., Any]
    operands: tuple[int, ...]


def _itself(value: Any) -> Any:
    return value


def _never(_: Any) -> bool:
    return False


class Journal:
    def __init__(self, args: Any = (), kwargs: Any = None, calls: Any = None) -> None:
        self.values: list[Any] = [args, kwargs or {}, calls, None]  # of the call being traced
        self.steps: list[Step] = []
        self.distinct: list[int] = []  # the objects that must be different ones on every call
        self.constants: set[int] = set()
        self.reads: dict[int, Read] = {}
        self.aliases: list[tuple[int, int]] = []

    def add(self, value: Any = None) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def constant(self, value: Any) -> int:
        self.constants.add(register := self.add(value))
        return register

    def read(self, get: Callable[[Any], Any], source: int | slice) -> int:
        register = self.add(get(self.values[source]))
        self.reads[register] = Read(register, get, source)
        return register

    def forget(self, register: int) -> None:
        del self.reads[register]

    def watch(self, read: Callable[[], Any], value: Any) -> None:
        """Later calls must get this very value from `read`."""
        register = self.add(value)
        self.reads[register] = Read(register, lambda _: read(), CALLS, value, type(value), _never)

    def step(self, function: Callable[..., Any], *operands: int) -> int:
        self.steps.append(Step(register := self.add(), function, operands))
        return register

    def require(self, register: int, holds: Callable[[Any], Any] | None = None) -> None:
        """Later calls must find a value of the same type, which passes `holds`."""
        if register in self.constants and holds is None:
            return
        read = self.reads.get(register) or Read(register, _itself, register)
        if (earlier := read.holds) and (later := holds):
            holds = lambda value: earlier(value) and later(value)  # noqa: E731
        self.reads[register] = read._replace(
            kind=type(self.values[register]), holds=holds or earlier
        )

    def require_same(self, register: int) -> None:
        """Later calls must find this very object."""
        if register not in self.constants:
            self.require(register, _never)
            self.reads[register] = self.reads[register]._replace(fixed=self.values[register])

    def require_equal(self, register: int, key: Callable[[Any], Hashable] = exact_key) -> None:
        """Later calls must find the same contents."""
        expected = key(self.values[register])
        self.require(register, lambda value: key(value) == expected)

    def require_value(self, register: int) -> None:
        """`require_equal` for what cannot change, so that the same object needs no comparison."""
        if register not in self.constants:
            self.require_equal(register)
            self.reads[register] = self.reads[register]._replace(fixed=self.values[register])

    def require_alias(self, register: int, first: int) -> None:
        """Later calls must find one object in both places."""
        if register in self.constants:
            self.require_same(first)
        elif first in self.constants:
            self.require_same(register)
        else:
            self.aliases.append((register, first))


class Script:
    """A journal's reads, with its constants and nothing else of the call that was traced."""

    def __init__(self, journal: Journal) -> None:
        values = journal.values
        self._blank = [x if i in journal.constants else None for i, x in enumerate(values)][
            OUTPUTS:
        ]
        self._count, self._keywords = len(values[ARGS]), tuple(values[KWARGS])
        self._reads: list[Any] = [(*read,) for read in journal.reads.values()]
        self._aliases = journal.aliases
        self._distinct = itemgetter(*journal.distinct) if len(journal.distinct) > 1 else None

    def read(self, args: Any, kwargs: Any, calls: Any) -> list[Any] | None:
        """The registers of a call, or None if the trace does not hold for it."""
        if len(args) != self._count or (
            (kwargs or self._keywords) and (*kwargs,) != self._keywords
        ):
            return None
        registers = [args, kwargs, calls, *self._blank]
        for register, get, source, fixed, kind, holds in self._reads:
            registers[register] = value = get(registers[source])
            if value is fixed or kind is None:
                continue
            if type(value) is not kind or (holds is not None and not holds(value)):
                return None
        for register, first in self._aliases:
            if registers[register] is not registers[first]:
                return None
        if self._distinct and len(set(map(id, found := self._distinct(registers)))) < len(found):
            return None
        return registers


def play(steps: Sequence[Step], registers: list[Any]) -> None:
    for register, function, operands in steps:
        if len(operands) == 1:
            registers[register] = function(registers[operands[0]])
        else:
            registers[register] = function(*itemgetter(*operands)(registers) if operands else ())
