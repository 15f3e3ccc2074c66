"""Adding the op, its operands and the user's line to an error."""

import re
import reprlib
from collections.abc import Iterable
from typing import Any, TypeVar

from minigraph.core.base.locations import Location, user_location
from minigraph.core.base.mode import quietly

E = TypeVar("E", bound=BaseException)

_MOST_OPERANDS = 4


def _is_array(operand: Any) -> bool:
    """Not so a dtype, which has a shape, nor a class such as `np.float32`, which has both names."""
    return hasattr(operand, "shape") and hasattr(operand, "dtype") and not isinstance(operand, type)


def describe(operand: Any) -> str:
    """An array's name, if any, with its shape and dtype; anything else as Python shows it."""
    if not _is_array(operand):
        return re.sub(r"\s*\n\s*", " ", quietly(reprlib.repr, operand))
    name = getattr(operand, "name", None)
    text = f"shape {tuple(operand.shape)}, dtype {operand.dtype}"
    return f"{name!r}, {text}" if isinstance(name, str) else text


def explain(
    error: E, op: str, operands: Iterable[tuple[str, Any]], where: Location | None = None
) -> E:
    """Extend the message of `error`, once. It keeps its type, so that callers can catch it."""
    if getattr(error, "_explained", False):
        return error
    lines = [f"  {role}: {describe(operand)}" for role, operand in operands]
    if len(lines) > _MOST_OPERANDS:
        lines[_MOST_OPERANDS - 1 :] = [f"  and {len(lines) - _MOST_OPERANDS + 1} more operands"]
    plain = len(error.args) <= 1 and str(error) == "".join(map(str, error.args))
    head, at, place = str(error).partition("\n  at ")
    lines.append(f"  at {place if at and not where else (where or user_location()).quote()}")
    if (
        plain
        and not getattr(error, "_verbatim", False)
        and all(isinstance(arg, str) for arg in error.args)
    ):
        error.args = ("\n".join([f"{op}: {head}", *lines]),)
    else:
        error.add_note("\n".join([f"in {op}:", *lines]))
    vars(error).update(_explained=True, _location=where)
    return error


def explain_call(error: Exception, function: str, args: Iterable[Any]) -> None:
    """Explain an error that a function raised itself, unless it already says where it happened."""
    if "\n  at " not in str(error):
        explain(error, function, [("operand", arg) for arg in args if _is_array(arg)])


def name_caller(error: Exception, function: str) -> None:
    """Start the message with the function that the user called, in place of any inner one."""
    message = vars(error).setdefault("_message", str(error))
    own = function.rpartition(".")[2]
    bare = message.removeprefix(f"{function}: ").removeprefix(f"{own}: ")
    error.args = (f"{function}: {bare}",)
