"""Exceptions in regions. They become checks, which raise when the data lead there."""

import dis
import traceback
from collections.abc import Iterable, Iterator
from typing import Any

from minigraph.capture.state import capture_state
from minigraph.capture.statements.attempts import abandon, with_nested
from minigraph.capture.syntax.source import REWRITTEN
from minigraph.capture.texts import formatted, is_pending, pieces_of
from minigraph.core.base.errors import IntOverflowError, RangeError, ShapeError, TraceError
from minigraph.core.base.locations import Location
from minigraph.core.base.mode import in_mode
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, as_plain, constant_data, form_of
from minigraph.ops.checks.assertions import CHECK, ERRORS

# What the same path raises in plain Python too. A wrong shape or type is reported at once.
_OF_THE_PROGRAM = (IndexError, KeyError, ArithmeticError, UnboundLocalError, AssertionError)
_OF_THE_TRACE = (TraceError, RangeError, IntOverflowError)


def is_traced(value: Any) -> bool:
    return isinstance(value, Size) or (isinstance(value, Tensor) and constant_data(value) is None)


def plain(value: Any) -> Any:
    """A constant tensor as what it stands for."""
    if not isinstance(value, Tensor) or (data := constant_data(value)) is None:
        return value
    return as_plain(data, form_of(value))


def _origin(error: BaseException) -> tuple[Location | None, bool]:
    """The user's line that an error came from, and whether that is a `raise`."""
    where, is_raise, entry = None, False, error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        if is_users := code in REWRITTEN:
            where = Location(code.co_filename, entry.tb_lineno)
        is_raise = is_users and dis.opname[code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"
        entry = entry.tb_next
    return where, is_raise or type(error) is AssertionError


def is_raised_by_user(error: BaseException) -> bool:
    return _origin(error)[1] and not isinstance(error, _OF_THE_TRACE)


def can_wait(error: Exception) -> bool:
    expected = isinstance(error, _OF_THE_PROGRAM) and not isinstance(error, _OF_THE_TRACE)
    is_of_no_values = isinstance(error, ShapeError) and "has size 0;" in str(error)
    return expected or is_of_no_values or is_raised_by_user(error)


def raise_when_run(error: Exception) -> None:
    """Have the graph raise `error` if it gets here."""
    if _is_caught(type(error)):
        abandon(f"a `try` would have to catch its {type(error).__name__}")
    shown: list[Tensor] = []

    def piece(value: Any, *how: str) -> Any:
        if not (how or is_traced(value)):
            return tuple(value) if isinstance(value, list) else plain(value)
        shown.append(as_tensor(value))
        return [form_of(shown[-1]) == PYTHON_NUMBER, *how]

    def pieces(text: str) -> Iterator[Any]:
        for each in pieces_of(text):
            if isinstance(each, str):
                yield each
            elif each.function is formatted and isinstance(each.arguments[0], Tensor):
                yield piece(*each.arguments)
            else:
                abandon("its message shows a traced value other than in an f-string")

    args = tuple(tuple(pieces(arg)) if is_pending(arg) else (piece(arg),) for arg in error.args)
    name, (where, is_raise) = type(error).__name__, _origin(error)
    traceback.clear_frames(error.__traceback__)
    kind = name if ERRORS.get(name) is type(error) else error.with_traceback(None)
    with in_mode(location=where, profile=None):
        apply(CHECK, False, *shown, error=kind, args=args, own=not is_raise)


def _is_caught(kind: type) -> bool:
    return any(issubclass(kind, caught()) for caught in capture_state().handlers)


def failures_of(nodes: Iterable[Node]) -> Iterator[type]:
    for node in with_nested(nodes):
        if node.op is CHECK:
            error = node.attrs["error"]
            yield ERRORS[error] if isinstance(error, str) else type(error)
        elif node.op.can_fail and node.op.can_fail(**node.attrs):
            yield from (IndexError, ValueError, OverflowError)
        yield from (condition.error for condition in node.conditions)


def may_be_caught(nodes: Iterable[Node]) -> bool:
    """Whether an enclosing `try` is for an error that these nodes can raise when they run."""
    kinds = failures_of(nodes) if capture_state().handlers else ()
    return any(_is_caught(kind) for kind in kinds if not issubclass(kind, _OF_THE_TRACE))
