"""`try` and `with` in a trace. A handler runs while tracing, and cannot run in the graph."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from minigraph.capture.state import capture_state, in_capture_state
from minigraph.capture.statements import raising
from minigraph.capture.statements.attempts import (
    Abandon,
    abandon,
    innermost,
    reason_for,
    with_nested,
)
from minigraph.core.base.errors import Error, TraceError
from minigraph.core.base.locations import Location
from minigraph.core.graph.ir import Node
from minigraph.core.tracing.builder import current_builder

# The lines that can fail when the graph runs, with the classes that a `try` around each catches.
Handled = dict[Location, tuple[Any, ...]]


def _failing(nodes: Iterable[Node]) -> set[Location]:
    can_fail = (node for node in with_nested(nodes) if node.pinned or node.op.kind == "opaque")
    return {node.location for node in can_fail if node.location}


@contextmanager
def catching(classes: Callable[[], Any]) -> Iterator[None]:
    """Around the body of a `try`."""
    builder = current_builder()
    if builder is None:
        yield
        return
    first = len(builder.nodes)
    with in_capture_state(handlers=(*capture_state().handlers, classes)):
        try:
            yield
        except Exception as error:
            if innermost() and not raising.is_raised_by_user(error):
                abandon(reason_for(error) if isinstance(error, Error) else "it catches an error")
            raise
        finally:
            if (lines := capture_state().handled) is not None:
                for line in _failing(builder.nodes[first:]):
                    lines[line] = (*lines.get(line, ()), classes())
        if innermost() and raising.may_be_caught(builder.nodes[first:]):
            abandon("it has a `try` for an error that only the data can tell")


def _refusal_in(error: BaseException | None) -> BaseException | None:
    """NumPy hides what `__float__` raised behind a ValueError of its own."""
    found = (error, error and not isinstance(error, Error) and error.__cause__)
    refusals = (each for each in found if isinstance(each, TraceError | Abandon))
    return next(refusals, None) if current_builder() else None


def _names_ours(classes: Any) -> bool:
    if isinstance(classes, tuple):
        return any(map(_names_ours, classes))
    return isinstance(classes, type) and issubclass(classes, Error)


def handling(classes: Any) -> None:
    """As a handler begins. The plain function would not get here by a refusal of ours."""
    if (refusal := _refusal_in(sys.exc_info()[1])) and not _names_ours(classes):
        raise refusal


class Unsuppressed:
    """Around a `with`, and again around its body, so that it cannot suppress a refusal."""

    def __init__(self) -> None:
        self._refusal: BaseException | None = None

    def __enter__(self) -> Unsuppressed:
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if error is None and self._refusal:
            raise self._refusal
        self._refusal = _refusal_in(error)


def refuse_if_handled(error: Exception, lines: Mapping[Location, tuple[Any, ...]]) -> None:
    """For an error of a run, at which the plain function would have gone on in a handler."""
    line: Any = vars(error).get("_location")
    if line in lines and isinstance(error, lines[line]) and not isinstance(error, TraceError):
        raise TraceError(
            f"a handler would catch this {type(error).__name__}, but cannot run in a graph.\n"
            "  Test for the case with `if`, or put the `try` around the call of the function.\n"
            f"  at {line.quote()}"
        ) from error
