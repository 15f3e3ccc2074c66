"""An attempt to record Python code as a region. It leaves no effect behind in Python."""

from __future__ import annotations

import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn, TypeVar

from minigraph.capture.state import capture_state, in_capture_state
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import in_mode
from minigraph.core.graph.ir import Node
from minigraph.core.tensors.tensor import Tensor, place_of
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.regions import RegionBuilder

T = TypeVar("T")

UNBOUND: Any = object()  # what a variable without a value holds


class Abandon(BaseException):
    """The code cannot be a region. Not an `Exception`, so the user's handlers let it pass."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason, self.location = reason, user_location()


class Variable(NamedTuple):
    name: str
    cell: types.CellType

    @property
    def key(self) -> Hashable:
        return id(self.cell)

    def get(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            self.cell.cell_contents = None
            del self.cell.cell_contents
        else:
            self.cell.cell_contents = value


class ItemSlot(NamedTuple):
    """A place in a list or a dict, such as the dict of an object's attributes."""

    name: str
    container: Any
    at: Hashable

    @property
    def key(self) -> Hashable:
        return id(self.container), self.at

    def get(self) -> Any:
        return self.container[self.at]

    def set(self, value: Any) -> None:
        self.container[self.at] = value


Slot = Variable | ItemSlot


def variables_of(function: Any, names: Iterable[str] | None = None) -> dict[str, Variable]:
    """Variables that an inner function shares with the function that it is in."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return {name: Variable(name, cells[name]) for name in (cells if names is None else names)}


class Attempt:
    def __init__(self, outer: Builder, slots: Iterable[Slot]) -> None:
        self.region = RegionBuilder(outer, of_statement=True)
        # The slots that it may assign, with what they held before it, and at its end.
        self.before: dict[Hashable, tuple[Slot, Any]] = {s.key: (s, s.get()) for s in slots}
        self.after: dict[Hashable, Any] = {}
        self.made: dict[int, Any] = {}  # the mutable objects that are its own, by their id
        self.abandoned: Abandon | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with in_capture_state(attempts=(*capture_state().attempts, self)), self.recording():
                yield
            if self.abandoned:  # a bare `except` caught it
                raise self.abandoned
        finally:
            for key, (slot, value) in self.before.items():
                self.after[key] = slot.get()
                slot.set(value)

    def recording(self) -> Any:
        return in_mode(builder=self.region)

    def owns(self, value: Any) -> bool:
        place = place_of(value) if type(value) is Tensor else None
        return place.cell.builder is self.region if place else id(value) in self.made


def innermost() -> Attempt | None:
    attempts = capture_state().attempts
    return attempts[-1] if attempts else None


def abandon(reason: str) -> NoReturn:
    error = Abandon(reason)
    if attempt := innermost():
        attempt.abandoned = error
    raise error


def effect(reason: str) -> None:
    """Abandon the attempt, if any, as Python is about to do something that cannot be undone."""
    if innermost():
        abandon(reason)


def fresh(value: T) -> T:
    """Note an object that was just made. The attempts under way may change it freely."""
    for attempt in capture_state().attempts:
        attempt.made[id(value)] = value
    return value


def is_shared(value: Any) -> bool:
    """Whether changing it would outlast the attempt under way."""
    attempt = innermost()
    return attempt is not None and not attempt.owns(value)


def assigning(slot: Slot, owner: Any = None) -> None:
    """Note a slot that is about to be assigned, so that it can be restored."""
    for attempt in capture_state().attempts:
        if owner is None or not attempt.owns(owner):
            attempt.before.setdefault(slot.key, (slot, slot.get()))


def with_nested(nodes: Iterable[Node]) -> Iterator[Node]:
    """Each node, followed by all those in its regions."""
    for node in nodes:
        yield node
        for region in node.regions.values():
            yield from with_nested(region.nodes)


def reason_for(failure: BaseException) -> str:
    if isinstance(failure, Abandon):
        return failure.reason
    first_line = str(failure).partition("\n")[0].rstrip(".")
    kind = "" if isinstance(failure, TraceError) else f"{type(failure).__name__}: "
    return kind + first_line


def refusal(what: str, way_out: str, failure: BaseException) -> Exception:
    """The error for a statement that can neither be a region nor run in Python."""
    if isinstance(failure, Exception):
        return failure
    assert isinstance(failure, Abandon)
    return TraceError(
        f"{what} depends on traced values, but cannot be compiled, because {failure.reason}.\n"
        f"  {way_out}\n  at {failure.location.quote()}"
    )


def unbound_as_local(function: Callable[..., T], *arguments: Any) -> T:
    """Call the body of a statement, to which its function's variables are free ones."""
    try:
        return function(*arguments)
    except NameError as error:
        if type(error) is not NameError or "free variable" not in str(error):
            raise
        local = UnboundLocalError(unbound_message(error.name))
        raise local.with_traceback(error.__traceback__) from None


def unbound_message(name: str | None) -> str:
    return f"cannot access local variable {name!r} where it is not associated with a value"
