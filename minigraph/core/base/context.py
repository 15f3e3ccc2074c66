"""The ambient state that decides what a call does."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from minigraph.core.base.locations import Location
    from minigraph.core.graph.conditions import Condition
    from minigraph.core.tracing.builder import Builder

T = TypeVar("T")

# The graph that ops are appended to. None means that they run at once.
builder: contextvars.ContextVar[Builder | None] = contextvars.ContextVar("builder", default=None)
# Set while shapes are inferred: collects what can only be checked once sizes are known.
conditions: contextvars.ContextVar[list[Condition] | None] = contextvars.ContextVar(
    "conditions", default=None
)
# The dtypes that the innermost `dtype_profile` leaves to each op that it narrows.
profile: contextvars.ContextVar[Mapping[str, tuple[str, ...]] | None] = contextvars.ContextVar(
    "profile", default=None
)
# Whether ops pass gradients back. False under `no_grad`.
gradients: contextvars.ContextVar[bool] = contextvars.ContextVar("gradients", default=True)
# While `grad` runs a function: the graph that it records in, if any, and where it began.
differentiating: contextvars.ContextVar[tuple[Builder | None, int] | None] = contextvars.ContextVar(
    "differentiating", default=None
)
# The line to blame in place of the caller's: in a backward pass, that of the forward op.
location: contextvars.ContextVar[Location | None] = contextvars.ContextVar("location", default=None)
# Whether `debug_nans` is on, and the errors that wait to see if their NaN is masked.
debugs_nans: contextvars.ContextVar[bool] = contextvars.ContextVar("debugs_nans", default=False)
held_nans: contextvars.ContextVar[list[Exception] | None] = contextvars.ContextVar(
    "held_nans", default=None
)
# The running executor's limit on threads. None means the default.
threads: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)

# NumPy keeps its error state in a context variable too. Entering a copy of this context is far
# cheaper than `np.errstate`, and also hides any trace or profile from the kernels run in it.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


def quietly(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function` outside any trace or profile, with no floating-point warnings."""
    return _QUIET.copy().run(function, *args, **kwargs)


@contextmanager
def setting(variable: contextvars.ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(variable.get())  # the change is inside the `try`, wherever Ctrl-C comes
    try:
        variable.set(value)
        yield
    finally:
        try:  # noqa: SIM105
            variable.reset(token)
        except ValueError:  # Ctrl-C abandoned this generator, in a context that is gone
            pass
