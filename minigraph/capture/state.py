"""What the tracer of Python knows of the statements around the one that is running."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, NamedTuple

from minigraph.core.base.mode import changing


class CaptureState(NamedTuple):
    attempts: tuple[Any, ...] = ()  # each `Attempt` under way, the innermost last
    # For each enclosing `try`, a function that gives the classes that it catches.
    handlers: tuple[Callable[[], Any], ...] = ()
    handled: Any = None  # the lines that have run under a handler: see `handlers.Handled`
    # Why no loop may become a region, while a function is traced again for that.
    unrolls_all: str = ""
    # Whether what is being formatted will end in a `Text`, which notices when it is read.
    is_watched: bool = False


_OUTSIDE = CaptureState()
_state = ContextVar("capture", default=_OUTSIDE)
capture_state = _state.get


def in_capture_state(**changes: Any) -> AbstractContextManager[None]:
    return changing(_state, changes)


def set_capture_state(**changes: Any) -> None:
    """Change the state for the rest of a trace, which has a context of its own."""
    _state.set(capture_state()._replace(**changes))
