"""Checks on what layers are given."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError, Error, ShapeError
from minigraph.core.base.explain import explain_call, name_caller
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Shape, differ
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.checks.assertions import checked

F = TypeVar("F", bound=Callable[..., Any])


def explained(function: F) -> F:
    """Give errors the name of the function, or of a constructor's class, and the user's line."""
    is_constructor = function.__name__ == "__init__"

    @functools.wraps(function)
    def named(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Error as error:
            name = args[0].__class__.__name__ if is_constructor else function.__qualname__
            explain_call(error, name, args)
            name_caller(error, name)
            raise

    return cast(F, named)


def count(name: str, value: Any, least: int = 0) -> int:
    if (number := attrs.integer(name, value)) < least:
        raise AttrError(f"{name} must be at least {least}, not {number}")
    return number


def per_axis(name: str, value: Any, rank: int, least: int = 1) -> tuple[int, ...]:
    if len(items := attrs.sequence(value)) not in (1, rank):
        several = " or a pair (height, width)" * (rank == 2)
        raise AttrError(f"{name} must be an integer{several}, not {value!r}")
    return tuple(count(name, item, least) for item in (items * rank)[:rank])


def fraction(name: str, value: Any) -> float:
    if not 0 <= (number := attrs.finite(name, value)) <= 1:
        raise AttrError(f"{name} must be from 0 to 1, not {number}")
    return number


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise AttrError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def floats(name: str, value: Any) -> Tensor:
    if not dt.within((tensor := as_tensor(value)).dtype, dt.FLOAT):
        raise DTypeError(f"{name} must hold real floats, not {tensor.dtype}; cast it with astype")
    return tensor


def widened(x: Tensor) -> Tensor:
    """Half types as float32, for a formula of several steps that should round once."""
    return mg.astype(x, dt.widened(x.dtype), copy=False)


def shaped(name: str, value: Any, shape: Shape) -> Tensor:
    """Check for exactly `shape`. A tensor that only broadcasts to it is most often a mistake."""
    tensor = as_tensor(value)
    if tensor.ndim != len(shape) or any(map(differ, tensor.shape, shape)):
        raise ShapeError(f"{name} has shape {tensor.shape}; expected {shape}")
    return tensor


def nonnegative(role: str, indices: Tensor) -> Tensor:
    """Check that no index is negative. Indexing itself refuses those that are too large."""
    return checked(indices, indices >= 0, f"{role} is out of range: it is negative")
