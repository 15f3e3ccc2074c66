"""Proxies for the user's own objects, classes and modules, which view what is read from them."""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any

from minigraph.core.errors import TraceError
from minigraph.core.source import located
from minigraph.core.tensor import Tensor, constant_data

if TYPE_CHECKING:
    from minigraph.front.viewing.viewer import Viewer

# Python looks special methods up on the type, so a proxy's type repeats all but these.
_OWN_METHODS = {
    *("__new__", "__init__", "__del__", "__init_subclass__", "__class_getitem__"),
    *("__getattribute__", "__getattr__", "__setattr__", "__delattr__"),
}
_DATACLASS_MARKS = ("__dataclass_fields__", "__dataclass_params__")


class Proxy:
    __slots__ = ("__dict__", "__weakref__", "_parts")

    def __getattribute__(self, name: str) -> Any:
        real, viewer, lasts = _parts(self)
        if name.startswith("__") and name.endswith("__"):
            return getattr(real, name)
        defined = next((vars(c)[name] for c in type(real).__mro__ if name in vars(c)), None)
        if isinstance(defined, property) and defined.fget:
            return viewer.view(defined.fget)(self)
        if isinstance(real, types.ModuleType) and name in vars(real):
            return viewer.read_global(vars(real), name)
        found = getattr(real, name)
        if not lasts and type(found) in (list, dict):
            return found  # the trace's own, so changes to it must land in the object
        return viewer.view(found, made_here=not lasts and name in getattr(real, "__dict__", ()))

    def __setattr__(self, name: str, value: Any) -> None:
        real, viewer, lasts = _parts(self)
        if not lasts:
            setattr(real, name, value)
        elif isinstance(value, Tensor) and constant_data(value) is None:
            raise TraceError(
                located(
                    f"a traced value cannot be stored in the attribute {name!r} of an object from "
                    "outside the trace: later calls would not update it.\n  Return the value, or "
                    "keep the state in a dataclass or dict that is passed as an argument."
                )
            )
        else:
            setattr(real, name, viewer.unview(value))

    def __delattr__(self, name: str) -> None:
        delattr(_parts(self)[0], name)

    def __eq__(self, other: object) -> Any:
        return _parts(self)[0] == proxied(other)

    def __hash__(self) -> int:
        return hash(_parts(self)[0])

    def __repr__(self) -> str:
        return repr(_parts(self)[0])


class ClassProxy(Proxy):
    """Calling it makes an instance whose `__init__` already runs in the view."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        real, viewer, _ = _parts(self)
        if real.__new__ is not object.__new__ or not real.__dictoffset__:
            return viewer.view(real(*args, **kwargs), made_here=True)
        instance = viewer.view(object.__new__(real), made_here=True)
        viewer.view(real.__init__)(instance, *args, **kwargs)
        return instance

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (_parts(self)[0],)

    def __getattribute__(self, name: str) -> Any:
        own = name == "__mro_entries__"
        return (object if own else Proxy).__getattribute__(self, name)

    def __or__(self, other: Any) -> Any:
        return _parts(self)[0] | proxied(other)

    __ror__ = __or__


def _parts(proxy: Proxy) -> tuple[Any, Viewer, bool]:
    return object.__getattribute__(proxy, "_parts")


def proxied(value: Any) -> Any:
    return _parts(value)[0] if issubclass(type(value), Proxy) else value


def outlives_trace(value: Any) -> bool:
    return issubclass(type(value), Proxy) and _parts(value)[2]


def proxy_for(real: Any, viewer: Viewer, *, outlives_trace: bool) -> Proxy:
    proxy = object.__new__(
        ClassProxy if isinstance(real, type) else _proxy_type(type(real), viewer)
    )
    object.__setattr__(proxy, "_parts", (real, viewer, outlives_trace))
    if type(getattr(real, "__dict__", None)) is dict:
        # A frozen dataclass sets its fields behind our back.
        object.__setattr__(proxy, "__dict__", real.__dict__)
    return proxy


def _proxy_type(kind: type, viewer: Viewer) -> type[Proxy]:
    if kind not in viewer.proxy_types:
        members = {
            name: member for base in kind.__mro__[::-1] for name, member in vars(base).items()
        }
        special = {
            name: viewer.view(member)
            for name, member in members.items()
            if name.startswith("__") and name not in _OWN_METHODS
            if isinstance(member, types.FunctionType)
        }
        special |= {name: members[name] for name in _DATACLASS_MARKS if name in members}
        # So that `type(self)(...)` makes a real instance.
        special["__new__"] = lambda _, *args, **kwargs: viewer.view(kind)(*args, **kwargs)
        special["__init__"] = lambda *args, **kwargs: None
        viewer.proxy_types[kind] = type(kind.__name__, (Proxy,), special)
    return viewer.proxy_types[kind]
