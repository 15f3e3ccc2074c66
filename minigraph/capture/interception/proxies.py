"""Proxies for objects, classes and modules. They follow Python's rules for attribute lookup."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from minigraph.capture.interception.entries import ATTRIBUTES, slot_names
from minigraph.capture.interception.journal import MISSING, ReadOrigin
from minigraph.capture.stand_ins import BaseProxy, proxied

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor

# Python looks special methods up on the type, so a proxy's type repeats all but these.
_OWN_METHODS = {
    *("__new__", "__init__", "__del__", "__init_subclass__", "__class_getitem__"),
    *("__getattribute__", "__getattr__", "__setattr__", "__delattr__", "__subclasshook__"),
}
_MARKS = ("__dataclass_fields__", "__dataclass_params__", "__match_args__")
_IN_C = (types.WrapperDescriptorType, types.MethodDescriptorType)
_BUFFERS = ("__array_interface__", "__array_struct__", "__buffer__")  # which no read would guard


class ProxyParts(NamedTuple):
    real: Any
    interceptor: Interceptor
    origin: ReadOrigin | None  # None for an object that the trace made
    # `Entries` for an outside object, and a dict for the trace's own. None for a library's.
    attributes: Any


class Proxy(BaseProxy):
    __slots__ = ("__dict__", "__weakref__")

    def __getattribute__(self, name: str) -> Any:
        real, interceptor, origin, attributes = parts_of(self)
        if name == "__class__" or (origin and not interceptor.is_open):
            return getattr(real, name)
        if name in _BUFFERS:
            raise AttributeError(name)
        if name in ("__copy__", "__deepcopy__") and attributes is not None:
            return object.__getattribute__(self, name)
        if name == "__dict__" and attributes is not None and hasattr(real, name):
            return interceptor.dict_proxy(attributes) if origin else attributes
        if _is_special(name) and not callable(getattr(type(real), name, None)):
            return getattr(real, name)
        if attributes is None:
            return interceptor.libraries.attribute(origin, name)
        try:
            return _attribute(self, name)
        except AttributeError:
            if isinstance(real, types.ModuleType):  # which may load its parts lazily
                return interceptor.libraries.attribute(origin, name)
            if (fallback := _member(interceptor, type(real).__mro__, "__getattr__")) is MISSING:
                raise
        return _bound(self, "__getattr__", fallback)(name)

    def __setattr__(self, name: str, value: Any) -> None:
        _call_hook(self, "__setattr__", name, value)

    def __delattr__(self, name: str) -> None:
        _call_hook(self, "__delattr__", name)

    def __eq__(self, other: object) -> Any:
        return True if parts_of(self).real is proxied(other) else NotImplemented

    def __hash__(self) -> int:
        return object.__hash__(parts_of(self).real)

    def __repr__(self) -> str:
        real, interceptor, origin, _ = parts_of(self)
        return str(interceptor.observe(origin, repr, origin.path)) if origin else repr(real)

    def __copy__(self) -> Any:
        return _copied(self, lambda value: value)

    def __deepcopy__(self, memo: Any) -> Any:
        return _copied(self, lambda value: copy.deepcopy(value, memo), memo)


class ClassProxy(Proxy):
    """Calling it makes an instance whose `__init__` is intercepted too."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        real, interceptor, _, attributes = parts_of(self)
        is_intercepted = attributes is not None and interceptor.is_open
        if not is_intercepted or not interceptor.ownership.of_all_bases(real):
            return real(*args, **kwargs)
        if real.__new__ is not object.__new__:
            return interceptor.owned(real(*args, **kwargs))
        instance = interceptor.owned(object.__new__(real))
        inherited(instance, "__init__")(*args, **kwargs)
        return instance

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (parts_of(self).real,)

    def __getattribute__(self, name: str) -> Any:
        real, interceptor, _, attributes = parts_of(self)
        if name == "__mro_entries__":
            return object.__getattribute__(self, name)
        is_intercepted = attributes is not None and interceptor.is_open
        if not is_intercepted or (_is_special(name) and name != "__init__"):
            return interceptor.code.callee(getattr(real, name))
        member = _member(interceptor, real.__mro__, name)
        return getattr(real, name) if member is MISSING else _bound(self, name, member)

    def __setattr__(self, name: str, value: Any) -> None:
        _store(self, name, value)

    def __delattr__(self, name: str) -> None:
        del parts_of(self).attributes[name]

    def __hash__(self) -> int:
        return hash(parts_of(self).real)

    def __or__(self, other: Any) -> Any:
        return parts_of(self).real | proxied(other)

    __ror__ = __or__


def parts_of(proxy: Any) -> ProxyParts:
    return object.__getattribute__(proxy, "_parts")


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _member(interceptor: Interceptor, classes: Iterable[type], name: str) -> Any:
    """The substitute for the member of this name, from the first of the classes that has one."""
    found = (interceptor.code.class_attribute(kind, name) for kind in classes)
    return next((each for each in found if each is not MISSING), MISSING)


def _defined(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def _takes_stores(member: Any) -> bool:
    """Whether it is a data descriptor other than a slot, which is an entry like any other."""
    return hasattr(type(member), "__set__") and type(member) is not types.MemberDescriptorType


def _attribute(proxy: Proxy, name: str) -> Any:
    real, interceptor, _, attributes = parts_of(proxy)
    defined = _defined(type(real), name)
    if not _takes_stores(defined) and (own := attributes.get(name, MISSING)) is not MISSING:
        return own
    member = _member(interceptor, type(real).__mro__, name)
    if member is MISSING or name in slot_names(type(real)):
        raise AttributeError(f"{type(real).__name__!r} object has no attribute {name!r}")
    return _bound(proxy, name, member)


def _bound(proxy: Proxy, name: str, member: Any) -> Any:
    """A class's member, as it is when it is reached through an instance or through the class."""
    real, interceptor, origin, attributes = parts_of(proxy)
    is_class, kind = isinstance(real, type), type(member)
    if kind is staticmethod:
        return interceptor.substitute(member.__func__)
    if kind is classmethod:
        function = interceptor.substitute(member.__func__)
        return types.MethodType(function, proxy if is_class else interceptor.substitute(type(real)))
    if is_class:
        return member
    if kind is property:
        return interceptor.substitute(member.fget)(proxy)
    if kind is functools.cached_property:
        attributes[name] = value = interceptor.substitute(member.func)(proxy)
        return value
    if kind in _IN_C and member.__objclass__ is object:
        return functools.partial(_OF_OBJECT.get(name, member), proxy)
    if kind in _IN_C and member.__objclass__ is dict and origin:
        return getattr(interceptor.items_proxy(origin), member.__name__)
    if kind in (*_IN_C, types.GetSetDescriptorType, types.MemberDescriptorType):
        return interceptor.libraries.attribute(origin, name) if origin else getattr(real, name)
    if not hasattr(kind, "__get__"):
        return member
    owner = interceptor.substitute(type(real)) if issubclass(kind, Proxy) else type(real)
    return member.__get__(proxy, owner)


def inherited(proxy: Proxy, name: str, after: type | None = None) -> Any:
    """A member of the object's classes, or of those that come `after` one, as `super` finds it."""
    real, interceptor, _, _ = parts_of(proxy)
    classes = (real if isinstance(real, type) else type(real)).__mro__
    later = classes[classes.index(after) + 1 :] if after else classes
    if (member := _member(interceptor, later, name)) is MISSING:
        raise AttributeError(f"'super' object has no attribute {name!r}")
    return _bound(proxy, name, member)


def _call_hook(proxy: Proxy, hook: str, *args: Any) -> None:
    real, interceptor, origin, attributes = parts_of(proxy)
    if origin and not interceptor.is_open:
        getattr(real, hook)(*args)
    elif attributes is None:
        interceptor.libraries.change(origin, hook, args)
    elif type(member := _defined(type(real), hook)) not in _IN_C or member.__name__ != hook:
        inherited(proxy, hook)(*args)
    else:
        _OF_OBJECT[hook](proxy, *args)


def _store(proxy: Proxy, name: str, value: Any) -> None:
    real, interceptor, _, attributes = parts_of(proxy)
    member = _defined(type(real), name)
    if type(member) is property and member.fset:
        interceptor.substitute(member.fset)(proxy, value)
    elif _takes_stores(member):
        _member(interceptor, type(real).__mro__, name).__set__(proxy, value)
    elif not hasattr(real, "__dict__") and member is None:
        raise AttributeError(f"{type(real).__name__!r} object has no attribute {name!r}")
    else:
        interceptor.assigning(proxy, attributes, name)
        attributes[name] = value


def _remove(proxy: Proxy, name: str) -> None:
    real, interceptor, _, attributes = parts_of(proxy)
    if type(member := _defined(type(real), name)) is property and member.fdel:
        interceptor.substitute(member.fdel)(proxy)
    elif name not in attributes:
        raise AttributeError(f"{type(real).__name__!r} object has no attribute {name!r}")
    else:
        del attributes[name]


_OF_OBJECT: dict[str, Any] = {
    "__setattr__": _store,
    "__delattr__": _remove,
    "__getattribute__": _attribute,
    "__init__": lambda _: None,
}


def _copied(proxy: Proxy, copier: Any, memo: Any = None) -> Any:
    """A copy is an object that the trace has made, so its writes are not deferred."""
    real, interceptor, _, attributes = parts_of(proxy)
    if not interceptor.is_open:
        return copy.copy(real) if memo is None else copy.deepcopy(real, memo)
    made = interceptor.owned(real.__new__(real.__class__))
    if memo is not None:
        memo[id(proxy)] = made
    for name in attributes.keys():  # noqa: SIM118
        parts_of(made).attributes[name] = copier(attributes[name])
    return made


def attributes_of(instance: Any) -> dict[str, Any]:
    """The object's own `__dict__`, unless it has slots, whose values are then copied out."""
    if not slot_names(type(instance)) and hasattr(instance, "__dict__"):
        return vars(instance)
    return {name: ATTRIBUTES.getter(instance, name)(instance) for name in ATTRIBUTES.keys(instance)}


def proxy_for(parts: ProxyParts) -> Proxy:
    real, interceptor, origin, attributes = parts
    is_class = isinstance(real, type)
    kind = ClassProxy if is_class else _proxy_type(type(real), interceptor, attributes is None)
    proxy = object.__new__(kind)
    object.__setattr__(proxy, "_parts", parts)
    if attributes is not None:  # a frozen dataclass stores by `object.__setattr__`, unseen
        object.__setattr__(proxy, "__dict__", attributes.written if origin else attributes)
    return proxy


def _forwarding(name: str) -> Any:
    def method(proxy: Proxy, /, *args: Any, **kwargs: Any) -> Any:
        real, interceptor, origin, _ = parts_of(proxy)
        if not (origin and interceptor.is_open):
            return getattr(real, name)(*args, **kwargs)
        if getattr(_defined(type(real), name), "__objclass__", None) is dict:
            return inherited(proxy, name)(*args, **kwargs)
        return interceptor.libraries.special_method(origin, name, args, kwargs)

    return method


def _proxy_type(kind: type, interceptor: Interceptor, of_library: bool) -> type[Proxy]:
    if kind not in interceptor.proxy_types:
        members = {n: member for base in kind.__mro__[-2::-1] for n, member in vars(base).items()}
        special: dict[str, Any] = {name: members[name] for name in _MARKS if name in members}
        for name, member in members.items():
            if not _is_special(name) or name in _OWN_METHODS or name in _BUFFERS:
                continue
            if isinstance(member, types.FunctionType) and not of_library:
                # A library's method of the user's class runs as it is, on the proxy.
                is_users = interceptor.code.is_users_function(member)
                special[name] = interceptor.substitute(member) if is_users else member
            elif callable(member) and not isinstance(member, type):
                special[name] = _forwarding(name)
            elif member is None and name != "__doc__":
                special[name] = None
        special.setdefault("__hash__", Proxy.__hash__)
        # So that `type(self)(...)` makes a real instance.
        special["__new__"] = lambda _, *args, **named: interceptor.substitute(kind)(*args, **named)
        special["__init__"] = lambda *args, **kwargs: None
        interceptor.proxy_types[kind] = type(kind.__name__, (Proxy,), special)
    return interceptor.proxy_types[kind]
