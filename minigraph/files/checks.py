"""The attributes of a `check` in a document, which can name an error but hold no class."""

from collections.abc import Mapping
from typing import Any

from minigraph.core.base.errors import GraphFileError
from minigraph.ops.checks.assertions import ERRORS

# These cannot be made from just any arguments.
_PARTICULAR = (ExceptionGroup, UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError)


def error_name(error: Exception) -> str:
    """The nearest of its classes that a file can name."""
    bases = (kind for kind in type(error).__mro__ if kind not in _PARTICULAR)
    return next(kind.__name__ for kind in bases if ERRORS.get(kind.__name__) is kind)


def require_message(attrs: Mapping[str, Any], shown: int) -> None:
    """Inference leaves the message alone, which only a failure would put together."""
    args = attrs["args"]
    if type(args) not in (tuple, list) or any(type(each) not in (tuple, list) for each in args):
        raise GraphFileError("args must hold the pieces of each of the error's arguments")
    slots = [piece for pieces in args for piece in pieces if type(piece) is list]
    if len(slots) > shown or not all(map(_is_slot, slots)):
        raise GraphFileError("a piece of args shows no operand, or shows it in an unknown way")
    if type(attrs["own"]) is not bool:
        raise GraphFileError("own must be a boolean")


def _is_slot(piece: list[Any]) -> bool:
    match piece:
        case [_] | [_, "" | "s" | "r" | "a", str()]:
            return True
    return False
