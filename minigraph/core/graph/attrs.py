"""Attributes: the static arguments of an op, their checks, and their identity."""

import math
import numbers
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.by_name import FUNCTIONS
from minigraph.core.base.errors import AttrError, AxisError, CallError, ShapeError
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.dtypes import DType, as_dtype
from minigraph.core.graph.sizes import Dim, Shape, Size
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.substitution import substitute

REQUIRED: Any = type("Required", (), {"__repr__": lambda _: "required"})()


def anything(name: str, value: Any, *operands: Spec) -> Any:
    return value


class Attr(NamedTuple):
    """`check(name, value, *operand_specs)` raises, or returns the value in its canonical form."""

    check: Callable[..., Any] = anything
    default: Any = REQUIRED


def optional(check: Callable[..., Any]) -> Callable[..., Any]:
    return lambda name, value, *operands: None if value is None else check(name, value, *operands)


def flag(name: str, value: Any, *_: Spec) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise CallError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: Any, *_: Spec) -> int:
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise CallError(f"{name} must be an integer, not {value!r}")


def dim(name: str, value: Any, *_: Spec) -> Dim:
    """An integer that may be symbolic."""
    if getattr(value, "_place", None) and value.dtype.kind in "iu":
        return FUNCTIONS["integer_as_size"](value)
    return value if isinstance(value, Size) else integer(name, value)


def finite(name: str, value: Any, *_: Spec) -> float:
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Size):
        raise CallError(f"{name} must be a real number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise AttrError(f"{name} must be finite, not {number}")
    return number


def dtype(name: str, value: Any, *_: Spec) -> DType:
    return as_dtype(value)


def sequence(value: Any) -> tuple[Any, ...]:
    """A lone value or several, as a tuple."""
    several = isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) > 0
    return tuple(value) if several else (value,)


def shape(name: str, value: Any, *_: Spec) -> Shape:
    sizes = tuple(dim(f"each size in {name}", size) for size in sequence(value))
    for size in sizes:
        require_at_least(size, 0, "a size must not be negative, but is {}", ShapeError)
    return sizes


def axis_within(name: str, value: Any, rank: int) -> int:
    index = integer(name, value)
    if not -rank <= index < rank:
        valid = f"[{-rank}, {rank - 1}]" if rank else "none, as the operand is 0-d"
        raise AxisError(f"{name} {index} is out of range; expected {valid}")
    return index % rank


def axes_within(name: str, value: Any, rank: int) -> tuple[int, ...]:
    chosen = tuple(axis_within(name, each, rank) for each in sequence(value))
    if len(set(chosen)) < len(chosen):
        raise AttrError(f"{name} names an axis twice: {value!r}")
    return chosen


def axis(name: str, value: Any, x: Spec, *_: Spec) -> int:
    return axis_within(name, value, x.ndim)


def axes(name: str, value: Any, x: Spec, *_: Spec) -> tuple[int, ...]:
    """Some axes of the first operand, in order. None means all."""
    return tuple(range(x.ndim) if value is None else sorted(axes_within(name, value, x.ndim)))


class _Identity:
    """Stands for an unhashable object in a key, and keeps its id from being reused."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.target is self.target


def exact_key(value: Any) -> Hashable:
    """A key that tells apart what `==` does not: 1, True and 1.0, or 0.0 and -0.0."""
    kind: Any = type(value)
    if isinstance(value, float | complex):
        return kind, repr(value)
    if isinstance(value, tuple | list):
        return kind, *map(exact_key, value)
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(exact_key, value))
    if isinstance(value, dict):
        return kind, *map(exact_key, value.items())
    if isinstance(value, slice | range):
        return kind, *map(exact_key, (value.start, value.stop, value.step))
    if isinstance(value, np.ndarray | np.generic):
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, Size):
        return kind, value.key
    try:
        hash(value)
    except TypeError:
        return _Identity(value)
    return kind, value


def sizes_in(value: Any) -> Iterator[Size]:
    if isinstance(value, Size):
        yield value
    elif isinstance(value, slice):
        yield from sizes_in((value.start, value.stop, value.step))
    elif type(value) in (tuple, list):  # not a region, whose symbols are its own
        for item in value:
            yield from sizes_in(item)


def with_sizes(value: Any, sizes: Mapping[Any, Dim]) -> Any:
    """An attribute's value with its symbols replaced."""
    if isinstance(value, slice):
        return slice(*with_sizes((value.start, value.stop, value.step), sizes))
    if type(value) in (tuple, list):
        return type(value)(with_sizes(item, sizes) for item in value)
    return substitute(value, sizes)
