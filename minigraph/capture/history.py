"""What has changed from one trace of a jit function to the next."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from enum import IntEnum

from minigraph.core.base.locations import user_frame

RETRACES_BEFORE_WARNING = 16
_MOST_PATHS = 100_000


class Generality(IntEnum):
    """How much a trace leaves to the run. Each level has those below it too."""

    FIXED = 0  # only arguments: outside arrays are constants, whose contents are compared
    ARRAYS = 1  # outside arrays
    STATE = 2  # numbers that the function changes, floats that have changed, and branches on them
    INTS = 3  # ints that keep changing
    SIZES = 4  # sizes that keep changing


class History:
    """What has changed between a function's traces, keyed by path, such as `self.u`."""

    def __init__(self, title: str) -> None:
        self._title, self._has_warned = title, False
        self.state: set[str] = set()  # the numbers that the function itself replaces
        self.retraces: Counter[str] = Counter()  # how often each guarded value has changed
        self._static: dict[str, Hashable] = {}
        self._numbers: dict[str, tuple[Hashable, int]] = {}
        self._shapes: dict[str, tuple[tuple[int, ...], int, frozenset[int]]] = {}

    def changes_of(self, path: str, key: Hashable) -> int:
        """Note a number, and say how often it has changed."""
        last, changes = self._numbers.get(path, (key, 0))
        self._numbers[path] = key, changes + (key != last)
        return self._numbers[path][1]

    def changes_of_shape(self, path: str, shape: tuple[int, ...]) -> tuple[int, frozenset[int]]:
        """Note a shape, and say how often it has changed, and on which axes."""
        last, changes, axes = self._shapes.get(path, (shape, 0, frozenset()))
        if len(last) != len(shape):
            last, changes, axes = shape, 0, frozenset()
        axes |= {axis for axis, size in enumerate(shape) if size != last[axis]}
        self._shapes[path] = shape, changes + (shape != last), axes
        return self._shapes[path][1:]

    def note_trace(self, static: Mapping[str, Hashable]) -> set[str]:
        """Return the guarded paths that have changed. Warn, once, if one keeps changing."""
        changed = {path for path, key in static.items() if self._static.get(path, key) != key}
        for table in (self._static, self._numbers, self._shapes):
            if len(table) > _MOST_PATHS:
                table.clear()
        self._static |= static
        self.retraces.update(changed)
        names = sorted(repr(n) for n in changed if self.retraces[n] >= RETRACES_BEFORE_WARNING)
        if names and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self._title} is traced again and again because {', '.join(names[:4])} keeps "
                "changing. Make it a number or an array whose value Python does not look at.",
                RuntimeWarning,
                stacklevel=user_frame()[1],
            )
        return changed
