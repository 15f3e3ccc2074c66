"""What a trace read outside itself and what it is to do there, as steps over numbered registers.

A call of a `jit` function makes the reads again. If their guards hold, it runs the graph on the
arrays that they found, and then takes the steps.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from minigraph.core.graph.attrs import exact_key

MISSING: Any = object()  # what a read finds where there is nothing
_UNFIXED = object()

# The first registers. `CALLS` has the results of the library calls that this call has made.
ARGS, KWARGS, CALLS, OUTPUTS = range(4)
ALL = slice(None)


class Reach(Enum):
    ARGUMENT = auto()  # an argument, or inside its containers and dataclasses
    BEHIND_ARGUMENT = auto()  # in some other object that was passed
    OUTSIDE = auto()
    RETURNED = auto()  # by a library, during the call


class ReadOrigin(NamedTuple):
    """Where a value was found. `path` is how the user would write that, such as `self.u`."""

    register: int
    path: str
    reach: Reach


class GuardedRead(NamedTuple):
    """With a `kind`, the value must be `fixed` itself, or be of that type and pass `holds`."""

    register: int
    get: Callable[[Any], Any]
    source: int | slice
    fixed: Any = _UNFIXED
    kind: Any = None
    holds: Callable[[Any], Any] | None = None


class JournalStep(NamedTuple):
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
        self.steps: list[JournalStep] = []
        self.distinct: list[int] = []  # the objects that must be different ones on every call
        self.constants: set[int] = set()
        self.reads: dict[int, GuardedRead] = {}
        self.aliases: list[tuple[int, int]] = []

    def add(self, value: Any = None) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def constant(self, value: Any) -> int:
        self.constants.add(register := self.add(value))
        return register

    def is_fixed(self, register: int) -> bool:
        return register in self.constants

    def read(self, get: Callable[[Any], Any], source: int | slice) -> int:
        register = self.add(get(self.values[source]))
        self.reads[register] = GuardedRead(register, get, source)
        return register

    def forget(self, register: int) -> None:
        del self.reads[register]

    def watch(self, read: Callable[[], Any], value: Any) -> None:
        """Later calls must get this very value from `read`."""
        register = self.add(value)
        self.reads[register] = GuardedRead(
            register, lambda _: read(), CALLS, value, type(value), _never
        )

    def step(self, function: Callable[..., Any], *operands: int) -> int:
        self.steps.append(JournalStep(register := self.add(), function, operands))
        return register

    def run_steps(self) -> None:
        compiled_steps(self.steps, OUTPUTS)(self.values)

    def require(self, register: int, holds: Callable[[Any], Any] | None = None) -> None:
        """Later calls must find a value of the same type, which passes `holds`."""
        if register in self.constants and holds is None:
            return
        read = self.reads.get(register) or GuardedRead(register, _itself, register)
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


def compiled_reads(journal: Journal) -> Callable[[Any, Any, Any], list[Any] | None]:
    """A function from a call's `ARGS`, `KWARGS` and `CALLS` to its registers, or to None if a guard
    fails. It keeps the journal's constants, and nothing else of the call that was traced."""
    values, code = journal.values, _SourceWriter()
    blank = [x if i in journal.constants else None for i, x in enumerate(values)][OUTPUTS:]
    keywords = f"(*kwargs,) != {code.name((*values[KWARGS],))}" if values[KWARGS] else "kwargs"
    code.add(f"if len(args) != {len(values[ARGS])} or {keywords}: return None")
    code.add(f"r = [args, kwargs, calls, *{code.name(blank)}]")
    for register, get, source, fixed, kind, holds in journal.reads.values():
        code.add(
            f"r[{register}] = x = {code.name(get)}({'r' if source is ALL else f'r[{source}]'})"
        )
        if kind is not None:
            other = "" if fixed is _UNFIXED else f"x is not {code.name(fixed)} and "
            fails = f" or not {code.name(holds)}(x)" if holds else ""
            code.add(f"if {other}(type(x) is not {code.name(kind)}{fails}): return None")
    for register, first in journal.aliases:
        code.add(f"if r[{register}] is not r[{first}]: return None")
    if len(distinct := journal.distinct) > 1:
        ids = ", ".join(f"id(r[{register}])" for register in distinct)
        code.add(f"if len({{{ids}}}) < {len(distinct)}: return None")
    code.add("return r")
    return code.function("args, kwargs, calls")


def compiled_steps(steps: Sequence[JournalStep], result: int) -> Callable[[list[Any]], Any]:
    """A function that takes the steps on a call's registers, and gives the one that is `result`."""
    code = _SourceWriter()
    for register, function, operands in steps:
        code.add(f"r[{register}] = {code.name(function)}({', '.join(f'r[{i}]' for i in operands)})")
    code.add(f"return r[{result}]")
    return code.function("r")


class _SourceWriter:
    """Straight Python is twice as quick as a loop over the reads. No text of the user's gets in."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names: dict[str, Any] = {"__name__": __name__}

    def name(self, value: Any) -> str:
        self._names[name := f"c{len(self._names)}"] = value
        return name

    def add(self, line: str) -> None:
        self._lines.append(f"    {line}")

    def function(self, parameters: str) -> Any:
        exec("\n".join([f"def replay({parameters}):", *self._lines]), self._names)
        return self._names.pop("replay")
