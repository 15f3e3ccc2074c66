"""Reading and validating the fields of untrusted JSON."""

import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from minigraph.core.base.errors import Error, GraphFileError
from minigraph.core.graph import dtypes as dt

T = TypeVar("T")

_KINDS = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "a boolean"}


def expect(given: Any, kind: type[T], what: str) -> T:
    if type(given) is not kind:
        raise GraphFileError(f"{what} must be {_KINDS[kind]}, not {reprlib.repr(given)}")
    return given


def fields(given: Any, **wanted: Any) -> list[Any]:
    """The fields of an object, which may have no others.

    Each is wanted as a type, or as a pair of a type and a default. `object` admits anything.
    """
    if not expect(given, dict, "the entry").keys() <= wanted.keys():
        raise GraphFileError(f"unknown field {reprlib.repr(min(given.keys() - wanted.keys()))}")
    found = []
    for name, wish in wanted.items():
        kind = wish[0] if (optional := type(wish) is tuple) else wish
        if name in given:
            found.append(given[name] if kind is object else expect(given[name], kind, name))
        elif optional:
            found.append(wish[1])
        else:
            raise GraphFileError(f"the field {name!r} is missing")
    return found


def tagged(given: Any) -> tuple[str, Any]:
    """The name and value of an object's only field."""
    if type(given) is not dict or len(given) != 1:
        raise GraphFileError(f"expected an object with one field, not {reprlib.repr(given)}")
    return next(iter(given.items()))


def entry(table: Sequence[T], index: Any, what: str) -> T:
    if not 0 <= expect(index, int, f"the number of the {what}") < len(table):
        raise GraphFileError(f"there is no {what} {index}")
    return table[index]


def dtype_named(name: Any) -> dt.DType:
    if name not in dt.ALL:
        raise GraphFileError(f"unknown dtype {reprlib.repr(name)}")
    return dt.named(name)


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Say where a failure happened. An op's inference may answer nonsense with any exception."""
    try:
        yield
    except (MemoryError, OSError):
        raise
    except Exception as error:
        own = isinstance(error, GraphFileError)
        cause = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        raise GraphFileError(f"{place}: {cause}") from (error.__cause__ if own else error)
