"""Noticing that a library has drawn, kept state or written to its arguments."""

import random
import sys
import types
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from minigraph.capture.interception.entries import contents
from minigraph.capture.interception.ownership import is_value
from minigraph.core.base.by_name import compat
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.graph.attrs import exact_key


def global_draws() -> Any:
    legacy = sys.modules.get("numpy.random")
    return random.getstate(), legacy and legacy.get_state(legacy=False)


def undo_draws(before: Any) -> bool:
    """Put the global generators back as they were, and say whether one had moved on."""
    (python, legacy), now = before, global_draws()
    if python == now[0] and (legacy is None or exact_key(legacy) == exact_key(now[1])):
        return False
    random.setstate(python)
    if legacy:
        np.random.set_state(legacy)
    return True


def mutable_parts(value: Any) -> Hashable:
    """A key that changes if a function writes to the arrays or the containers that it is given."""
    return exact_key(
        compat().calls.mapped(lambda x: x if type(x) is np.ndarray or is_value(x) else id(x), value)
    )


def without_writes(name: str, call: Callable[..., Any], function: Any, *given: Any) -> Any:
    before, result = mutable_parts(given), call(function, *given)
    if mutable_parts(given) != before:
        problem = f"{name} changes its argument, which a trace cannot follow"
        raise TraceError(located(f"{problem}.\n  Call it outside the function, or in mg.callback."))
    return result


def state_key(value: Any, depth: int = 4) -> Any:
    """A key of what a library's object holds, as far as Python can see it."""
    if type(value) is np.ndarray or is_value(value) or not depth:
        return exact_key(value) if depth else None
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else value
        return tuple([state_key(item, depth - 1) for item in items])
    if isinstance(value, types.FunctionType) and depth == 4:
        named = [value.__globals__.get(name) for name in value.__code__.co_names]
        return state_key([*map(contents, value.__closure__ or ()), *named], depth - 1)
    is_code = isinstance(value, types.ModuleType) or (callable(value) and depth < 4)
    if is_code or not hasattr(value, "__dict__"):
        return type(value)
    return type(value), *(state_key(item, depth - 1) for item in vars(value).values())
