"""Noticing that a jit function is traced again and again."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from minigraph.core.source import user_frame
from minigraph.front.jit_calls import Call
from minigraph.front.jit_traces import Trace

RETRACES_BEFORE_WARNING = 16


class Retraces:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._last_static: dict[str, Hashable] = {}
        self._changes: Counter[str] | None = Counter()  # None after the warning

    def note(self, call: Call, trace: Trace, rebound: list[str]) -> None:
        """Warn, once, of a static argument that keeps changing. New shapes are to be expected."""
        if (changes := self._changes) is None:
            return
        static = {
            name: call.values_of([i]) if i in trace.pinned else call.parts[i]
            for i, name in enumerate(call.arguments.names(self._function))
            if i in trace.pinned or i not in call.arrays
        }
        changes.update(
            name for name in static if self._last_static.get(name, static[name]) != static[name]
        )
        changes.update(rebound)
        self._last_static = static
        if names := [repr(n) for n, count in changes.items() if count >= RETRACES_BEFORE_WARNING]:
            self._changes = None
            title = getattr(self._function, "__name__", "a jit function")
            warnings.warn(
                f"{title} is traced again and again because "
                f"{', '.join(names)} keeps changing. Pass it as an argument that is a NumPy "
                "scalar or an array, and keep Python from looking at its value.",
                RuntimeWarning,
                stacklevel=user_frame()[1],
            )
