"""Pickling a jit function as its plain function would be pickled. Traces do not travel."""

import functools
import sys
import types
from typing import Any

_TWIN = "_undecorated"  # the attribute of a jit function that holds `twin_of` its function


def reduced(jitted: Any) -> Any:
    function, settings = jitted._function, (jitted._executor.backend, jitted._check)
    if _named_as(jitted) is not jitted:
        return restore, (function, *settings)
    if not isinstance(function, types.FunctionType):
        return jitted.__qualname__
    return restore, (jitted._undecorated, *settings)


def restore(function: Any, backend: str, check: bool) -> Any:
    from minigraph.front.jit import jit

    name, _, last = getattr(function, "__qualname__", "").rpartition(".")
    if last == _TWIN:
        owner = _named_as(function, name)
        if getattr(owner, "__dict__", {}).get(_TWIN) is function:
            return owner  # with the traces that it has here
        function.__qualname__ = name
    return jit(function, backend=backend, check=check)


def _named_as(function: Any, name: str | None = None) -> Any:
    path = (name or getattr(function, "__qualname__", "")).split(".")
    module = sys.modules.get(getattr(function, "__module__", ""))
    return functools.reduce(lambda holder, part: getattr(holder, part, None), path, module)


def twin_of(function: Any) -> types.FunctionType:
    """A copy with a name that leads to it, since the decorator took the function's own.

    Each pickler can then choose as usual between sending the name and sending the code.
    """
    twin = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    for attribute in ("__module__", "__name__", "__doc__", "__kwdefaults__", "__dict__"):
        setattr(twin, attribute, getattr(function, attribute))
    twin.__qualname__ = f"{function.__qualname__}.{_TWIN}"
    return twin
