"""The current mode: one immutable record of all that decides what a call does."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import Context, ContextVar, Token
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")


class Mode(NamedTuple):
    """A field's type is `Any` where it is defined by a layer above this one."""

    # Whether ops pass gradients back. False under `no_grad`.
    gradients: bool = True
    # While `grad` runs a function: the builder that it records in, if any, and where it began.
    differentiating: tuple[Any, int] | None = None
    # The `Interceptor` that the user's function is running under.
    interceptor: Any = None
    # The `Location` to blame instead of the caller's: in a backward pass, the forward op's.
    location: Any = None
    # The running executor's limit on threads. None means the default.
    threads: int | None = None
    # While shapes are inferred: collects each `Condition` that only known sizes can decide.
    conditions: list[Any] | None = None
    # Errors that are held back: until it is known whether their NaN is masked, and while a loop's
    # body is traced, until its carry has its final dtypes.
    held_nans: list[Exception] | None = None
    held_mismatches: list[Exception] | None = None

    # The fields from here on change what an op does. Add a new mode at the end: fast paths then
    # leave it to `dispatch`, and `jit` traces again for it.

    # The `Builder` that ops are appended to. None means that they run at once.
    builder: Any = None
    # The dtypes that the innermost `dtype_profile` leaves to each op that it narrows.
    profile: Mapping[str, tuple[str, ...]] | None = None
    debugs_nans: bool = False

    @property
    def op_settings(self) -> tuple[Any, ...]:
        return self[_FIRST_OP_SETTING:]

    @property
    def is_plain(self) -> bool:
        """Whether an op only runs its kernel, unless an operand is on the tape."""
        return self[_FIRST_OP_SETTING:] == _PLAIN


EAGER = Mode()
_FIRST_OP_SETTING = Mode._fields.index("builder")
_PLAIN = EAGER.op_settings
_mode = ContextVar("mode", default=EAGER)
current_mode, reset_mode = _mode.get, _mode.reset


def is_tracing() -> bool:
    """Whether ops are recorded in a graph instead of being run."""
    return current_mode().builder is not None


def _with(record: Any, changes: Mapping[str, Any]) -> Any:
    """As `_replace`, in a third of its time."""
    values = list(record)
    for name, value in changes.items():
        values[record._fields.index(name)] = value
    return tuple.__new__(type(record), values)


def set_mode(**changes: Any) -> Token[Mode]:
    """Change the mode until `reset_mode`, or for the rest of a `quietly` call."""
    return _mode.set(_with(current_mode(), changes))


def in_mode(**changes: Any) -> AbstractContextManager[None]:
    return changing(_mode, changes)


@contextmanager
def changing(variable: ContextVar[Any], changes: Mapping[str, Any]) -> Iterator[None]:
    """Within the `with` block, some fields of the named tuple in `variable` have other values."""
    before = variable.get()
    during, token = _with(before, changes), variable.set(before)
    try:
        variable.set(during)  # inside the `try`, wherever Ctrl-C comes
        yield
    finally:
        now = variable.get()
        try:
            variable.reset(token)
            if now is not during:  # blocks need not nest, as where a generator yields inside one
                variable.set(_with(now, {name: getattr(before, name) for name in changes}))
        except ValueError:  # Ctrl-C abandoned this generator, in a context that is gone
            pass


# NumPy keeps its error state in a context variable too. Entering a copy of this context is far
# cheaper than `np.errstate`, and also gives the kernels that run in it the default mode.
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")
quiet_context = _QUIET.copy


def quietly(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function` in the default mode, with no floating-point warnings."""
    return quiet_context().run(function, *args, **kwargs)
