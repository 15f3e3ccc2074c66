"""Commands: the small tree that one native program is made from.

Sizes in it are expressions in symbols, which the program works out as it runs.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from minigraph.core.graph.sizes import Dim, Size
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.loops.nest import Nest
from minigraph.executor.loops.tiling import Tiling


class Time(NamedTuple):
    """Rough nanoseconds on one thread: they only have to tell when threads or polls pay."""

    usual: float
    worst: float


class Pointer(NamedTuple):
    slot: Slot
    offset: Dim


@dataclass(eq=False)
class Command:
    def bodies(self) -> Sequence[list[Command]]:
        return ()


@dataclass(eq=False)
class InlineNest(Command):
    """A loop nest that is part of the program's own code. It has a pointer for each access."""

    nest: Nest
    tiling: Tiling
    pointers: list[Pointer]
    indirect_axes: list[Sequence[Dim]]  # per access: each such axis's size and stride
    count: Dim  # of the values that a reduction accumulates
    time: Time


@dataclass(eq=False)
class Launch(Command):
    """A call of a kernel or a routine. Each of the threads has a row of `scratch`."""

    kernel: Callable[[], Any]
    words: Sequence[Dim]
    pointers: Sequence[Pointer | MemRef]
    time: Time
    threads: Dim = 1
    scratch: MemRef | None = None


@dataclass(eq=False)
class For(Command):
    """Rounds for an index in a range, for as long as the bool `goes_on`, if any, is true."""

    index: Hashable
    start: Dim
    stop: Dim | None
    step: int
    body: list[Command]
    time: Time
    goes_on: MemRef | None = None
    is_users: bool = False  # as opposed to one over bands or rows, whose rounds are only calls
    # With `scratch` the rounds are shared out. Each thread has its `private` slots in a row of it.
    threads: Dim = 1
    private: Sequence[Slot] = ()
    written: Collection[Slot] = ()
    scratch: MemRef | None = None

    def bodies(self) -> Sequence[list[Command]]:
        return (self.body,)


@dataclass(eq=False)
class If(Command):
    """The test is a bool in memory, or a size, which passes if it is not negative."""

    test: MemRef | Dim
    then: list[Command]
    otherwise: list[Command] = field(default_factory=list)
    is_seldom: bool = False  # it passes too seldom to count, and has no `otherwise`

    def bodies(self) -> Sequence[list[Command]]:
        return self.then, self.otherwise


@dataclass(eq=False)
class PythonCall(Command):
    """`function(run, sizes, arrays)` returns an array for each result, then an int for each symbol.

    A 0-d result is copied to its memref. Any other becomes the memory of its slot.
    """

    function: Callable[..., Sequence[Any]]
    sizes: Sequence[Dim] = ()
    operands: Sequence[MemRef] = ()
    results: Sequence[MemRef] = ()
    binds: Sequence[Hashable] = ()


@dataclass(eq=False)
class Check(Command):
    """Unless the test, which is as an `If`'s, passes, `failure` raises and the program ends."""

    test: MemRef | Dim
    failure: PythonCall


@dataclass(eq=False)
class Locate(Command):
    """Bind a symbol to where an integer lies on an axis, as the op `position` does."""

    name: Hashable
    index: MemRef
    size: Dim
    step: int | None
    failure: PythonCall | None = None


@dataclass(eq=False)
class Let(Command):
    """Bind symbols, all at once: to sizes, or to integers in memory."""

    sizes: dict[Hashable, Dim | MemRef]


@dataclass(eq=False)
class Assign(Command):
    """Store a size as an integer or a bool."""

    target: MemRef
    size: Dim


@dataclass(eq=False)
class Reserve(Command):
    """Make a slot large enough for `memref`, by calling `growth` if it is not."""

    memref: MemRef
    growth: PythonCall


@dataclass(eq=False)
class Swap(Command):
    """Two slots exchange their memory."""

    first: Slot
    second: Slot


@dataclass(eq=False)
class Overwrite(Command):
    """Marks that this part of an argument is about to be written; see `binding/undo.py`."""

    part: MemRef


@dataclass(eq=False)
class Commit(Command):
    """From here on nothing fails, and Ctrl-C waits."""


@dataclass(eq=False)
class Tally(Command):
    """For a profile: add a size to a counter, or raise the counter to it."""

    counter: int
    size: Dim
    is_peak: bool = False


@dataclass(eq=False)
class Timed(Command):
    """For a profile: add the nanoseconds that the body takes to a counter."""

    counter: int
    body: list[Command]

    def bodies(self) -> Sequence[list[Command]]:
        return (self.body,)


def walk(commands: Sequence[Command]) -> Iterator[Command]:
    for command in commands:
        yield command
        for body in command.bodies():
            yield from walk(body)


_PYTHON_CALL, _TEST = Time(10_000, 10_000), Time(0.2, 1)


def time_of(commands: Sequence[Command]) -> Time:
    usual = worst = 0.0
    for command in commands:
        if isinstance(command, InlineNest | Launch | For):
            time = command.time
        elif isinstance(command, If) and command.is_seldom:
            time = _TEST
        elif bodies := [time_of(body) for body in command.bodies()]:
            mean = sum(t.usual for t in bodies) / len(bodies)
            time = Time(1 + mean, 1 + max(t.worst for t in bodies))
        else:
            time = _PYTHON_CALL if isinstance(command, PythonCall) else _TEST
        usual, worst = usual + time.usual, worst + time.worst
    return Time(usual, worst)


COMMITTED = -1  # in place of a message's site: the last writes have begun, and none is undone


def carried_sizes(memref: MemRef) -> list[Size]:
    """What a message tells of an array, after its address."""
    return [size for size in (*memref.shape, *memref.strides) if isinstance(size, Size)]


def message_words(call: PythonCall) -> int:
    operands = sum(2 + len(carried_sizes(operand)) for operand in call.operands)
    return 1 + len(call.sizes) + operands + 2 * len(call.results) + len(call.binds)
