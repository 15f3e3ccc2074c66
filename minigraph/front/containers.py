"""Changes that a traced function makes to the lists, dicts and dataclasses it was passed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from minigraph.core import trees


class Edit(NamedTuple):
    """What to do to one container, which `path` leads to from the call's arguments."""

    path: tuple[int, ...]
    removed: tuple[Any, ...]
    assigned: Any  # a dict of the entries that changed, or all of a list


def _mutable(value: Any, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    if (parts := trees.parts(value)) is not None:
        if not isinstance(value, tuple):
            yield path, value
        for position, item in enumerate(parts[1]):
            yield from _mutable(item, (*path, position))


def _entries(container: Any) -> dict[Any, Any]:
    keys, items = trees.parts(container) or (None, ())
    return dict(enumerate(items) if keys is None else zip(keys, items, strict=True))


class Snapshot:
    def __init__(self, arguments: Any) -> None:
        self._before = [(path, each, _entries(each)) for path, each in _mutable(arguments)]

    def edits(self) -> list[Edit]:
        edits = []
        for path, container, before in self._before:
            now = _entries(container)
            assigned = {k: v for k, v in now.items() if k not in before or before[k] is not v}
            removed = tuple(key for key in before if key not in now)
            if assigned or removed:
                whole = isinstance(container, list)
                edits.append(Edit(path, removed, list(container) if whole else assigned))
        return edits


def apply_edits(arguments: Any, edits: list[Edit]) -> None:
    containers = dict(_mutable(arguments))
    for path, removed, assigned in edits:
        container = containers[path]
        if isinstance(container, list):
            container[:] = assigned
            continue
        is_dict = isinstance(container, dict)
        for key in removed:
            container.pop(key) if is_dict else delattr(container, key)
        for key, value in assigned.items():
            container.__setitem__(key, value) if is_dict else object.__setattr__(
                container, key, value
            )
