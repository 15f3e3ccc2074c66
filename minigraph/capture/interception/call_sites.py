"""Making a call after the run as if from the user's own line."""

import types
import warnings
from collections.abc import Callable
from typing import Any

from minigraph.core.base.locations import user_frame

# It is one line of code, so that a copy can claim to be any line.
through = lambda function, args, kwargs: function(*args, **kwargs)  # noqa: E731


def warn_of_callers(call: Callable[..., Any], function: Any, args: Any, kwargs: Any) -> None:
    """A `stacklevel` does not count the frames of a `jit` call."""
    if (level := kwargs.get("stacklevel", 1)) > 1:
        kwargs = kwargs | {"stacklevel": level + user_frame()[1] - 1}
    call(function, args, kwargs)


def with_filters(filters: list[Any], call: Callable[..., Any], *given: Any) -> None:
    """For a warning inside `catch_warnings`, which has ended by the time that it is given."""
    with warnings.catch_warnings():
        warnings.filters[:] = filters  # type: ignore[index]
        call(*given)


def from_here() -> Callable[..., Any]:
    """Makes a call as if from the user's present line, which warnings and log records name."""
    frame = user_frame()[0]
    where = {"co_filename": frame.f_code.co_filename, "co_firstlineno": frame.f_lineno}
    code = through.__code__.replace(co_name=frame.f_code.co_name, **where)  # type: ignore[arg-type]
    return types.FunctionType(code, getattr(frame.f_globals, "real", frame.f_globals))
