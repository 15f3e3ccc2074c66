"""The named places of one outside object: a dict's items, attributes, globals or a closure cell."""

from __future__ import annotations

import operator
import types
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from minigraph.capture.interception.journal import MISSING, ReadOrigin

if TYPE_CHECKING:
    from minigraph.capture.interception.exports import Exporter
    from minigraph.capture.interception.interceptor import Interceptor


class Accessor(NamedTuple):
    """How to get at the places of one kind of object, without running any of the user's code."""

    getter: Callable[[Any, Any], Callable[[Any], Any]]  # (an example, key) -> object -> value
    keys: Callable[[Any], tuple[Any, ...]]
    store: Callable[[Any, Any, Any], None]
    remove: Callable[[Any, Any], Any]

    def storer(self, example: Any, key: Any) -> Callable[[Any, Any, Any], None]:
        """`store`, or a quicker function that does the same for this key."""
        is_plain = self is ATTRIBUTES and not hasattr(getattr(type(example), key, None), "__set__")
        return object.__setattr__ if is_plain else self.store


def slot_names(kind: type) -> list[str]:
    members = (pair for base in kind.__mro__ for pair in vars(base).items())
    declared = {base for base in kind.__mro__ if "__slots__" in vars(base)}
    return [
        name
        for name, member in members
        if type(member) is types.MemberDescriptorType and member.__objclass__ in declared
    ]


def _is_slot(target: Any, name: str) -> bool:
    return type(getattr(type(target), name, None)) is types.MemberDescriptorType


def _in_slot(name: str, target: Any) -> Any:
    try:
        return object.__getattribute__(target, name)
    except AttributeError:
        return MISSING


def _attribute_getter(example: Any, name: str) -> Callable[[Any], Any]:
    if _is_slot(example, name):
        return partial(_in_slot, name)
    if hasattr(example, "__dict__"):
        return lambda x: x.__dict__.get(name, MISSING)
    return lambda _: MISSING


def _attribute_names(target: Any) -> tuple[str, ...]:
    filled = (name for name in slot_names(type(target)) if _in_slot(name, target) is not MISSING)
    return *filled, *getattr(target, "__dict__", ())


def _store_attribute(target: Any, name: str, value: Any) -> None:
    if _is_slot(target, name):
        object.__setattr__(target, name, value)
    else:
        vars(target)[name] = value


def contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


ITEMS = Accessor(
    lambda _, key: operator.methodcaller("get", key, MISSING),
    tuple,
    operator.setitem,
    operator.delitem,
)
# For a subclass, whose own methods have already run on the proxy.
DICT_ITEMS = Accessor(
    lambda _, key: lambda items: dict.get(items, key, MISSING),
    lambda items: tuple(dict.keys(items)),
    dict.__setitem__,
    dict.__delitem__,
)
ATTRIBUTES = Accessor(_attribute_getter, _attribute_names, _store_attribute, object.__delattr__)
CLASS_ATTRIBUTES = Accessor(
    lambda _, name: lambda kind: vars(kind).get(name, MISSING),
    lambda kind: tuple(vars(kind)),
    type.__setattr__,
    type.__delattr__,
)
CELL = Accessor(
    lambda *_: contents,
    lambda _: ("",),
    lambda cell, _, value: setattr(cell, "cell_contents", value),
    lambda cell, _: delattr(cell, "cell_contents"),
)


class Entries:
    """One object's entries. Each is read on first use, and writes are deferred in `written`."""

    def __init__(self, interceptor: Interceptor, origin: ReadOrigin, access: Accessor) -> None:
        self._interceptor, self.origin, self.access = interceptor, origin, access
        self.real = interceptor.journal.values[origin.register]
        self.written: dict[Any, Any] = {}
        self._removed: dict[Any, None] = {}
        self._found: dict[Hashable, tuple[ReadOrigin, Any]] = {}
        self._keys: list[Any] | None = None
        interceptor.stores.append(self)

    def _path(self, key: Any) -> str:
        return ".".join(filter(None, (self.origin.path, str(key))))

    def get(self, key: Any, _: Any = MISSING) -> Any:
        """`MISSING` if there is no such place."""
        if not self._interceptor.is_open:
            return self.access.getter(self.real, key)(self.real)
        if key in self.written or key in self._removed:
            return self.written.get(key, MISSING)
        if key not in self._found:
            get = self.access.getter(self.real, key)
            self._found[key] = self._interceptor.follow(self.origin, get, self._path(key))
        return self._found[key][1]

    def __contains__(self, key: Any) -> bool:
        if key in self._found or key in self.written or key in self._removed:
            return self.get(key) is not MISSING
        get, path = self.access.getter(self.real, key), self._path(key)
        return bool(self._interceptor.observe(self.origin, lambda x: get(x) is not MISSING, path))

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key)) is MISSING:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._interceptor.is_open:
            self.written[key] = value
        else:
            self.access.store(self.real, key, value)

    def __delitem__(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self.written.pop(key, None)
        self._removed[key] = None

    def keys(self) -> list[Any]:
        if self._keys is None or not self._interceptor.is_open:
            label = f"the keys of {self.origin.path}"
            self._keys = list(self._interceptor.observe(self.origin, self.access.keys, label))
        staying = dict.fromkeys(key for key in self._keys if key not in self._removed)
        return list(staying | dict.fromkeys(self.written))

    def sync_from(self, now: dict[Any, Any]) -> None:
        """Record the writes and removals that would turn the entries into `now`."""
        for key, (_, first) in self._found.items():
            if first is not MISSING and now.get(key, MISSING) is MISSING:
                del self[key]
        self.written |= {key: value for key, value in now.items() if value is not MISSING}

    def _changes(self) -> Iterable[tuple[Any, Any]]:
        for key, value in self.written.items():
            origin, first = self._found.get(key, (None, MISSING))
            if value is not first or key in self._removed:
                if origin:
                    self._interceptor.inputs.note_replaced(origin, first, value)
                yield key, value

    def export(self, exporter: Exporter) -> None:
        """Add the steps that make the changes."""
        journal, access, target = self._interceptor.journal, self.access, self.origin.register
        for key in self._removed:
            journal.step(partial(_remove, access, key), target)
        for key, value in list(self._changes()):
            is_new_item = access is ITEMS and bool(self.origin.path) and key not in self.real
            stored = exporter.stored(value, self._path(key), replaces=not is_new_item)
            journal.step(access.storer(self.real, key), target, journal.constant(key), stored)


def _remove(access: Accessor, key: Any, target: Any) -> None:
    if access.getter(target, key)(target) is not MISSING:
        access.remove(target, key)
