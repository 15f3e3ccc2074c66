"""Assignments that reach beyond a function's variables. An attempt carries them, or gives up."""

import operator
import sys
from collections.abc import Callable
from typing import Any

from minigraph.capture.interception.containers import ContainerProxy, ListProxy, unwrapped
from minigraph.capture.interception.proxies import Proxy
from minigraph.capture.statements import attempts
from minigraph.capture.statements.attempts import ItemSlot, abandon, assigning, innermost, is_shared
from minigraph.capture.statements.joins import Maybe, is_numeric
from minigraph.capture.statements.lists import GrowingList
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode
from minigraph.core.tensors.tensor import Tensor


def read_unlisted(value: Any) -> Any:
    """What a variable holds, which may be a `GrowingList`."""
    if type(value) is Maybe:
        value = value.checked()
    return value.listed if type(value) is GrowingList and value.listed is not None else value


def read(value: Any) -> Any:
    value = read_unlisted(value)
    return value.as_list() if type(value) is GrowingList else value


def augmented(value: Any) -> Any:
    """The target of `+=` and its like, which change a container in place."""
    is_mutable = hasattr(type(value), "__setitem__") or isinstance(value, set)
    if is_mutable and not isinstance(value, Tensor | Proxy | ContainerProxy) and is_shared(value):
        abandon(f"it changes a {type(value).__name__} that was made outside it")
    return value


def rebinding(name: str, reader: Callable[[], Any] | None) -> None:
    """Before a name is assigned that is global, or nonlocal and read by `reader`."""
    if reader is None:
        carry(ItemSlot(f"the global {name}", sys._getframe(1).f_globals, name), rebinding)
    for variable in attempts.variables_of(reader).values() if reader else ():
        assigning(variable)


def carry(item: ItemSlot, owner: Any) -> None:
    """Have the attempt carry a slot. Only an array or an immutable value can be restored."""
    if innermost() is None:
        return
    try:
        held = item.get()
    except (LookupError, TypeError):
        held = item
    if is_numeric(held) or held is None or type(held) in (tuple, str):
        assigning(item, owner)
    elif is_shared(owner):
        abandon(f"it assigns to {item.name}, which was made outside it")


class _Items:
    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, key: Any) -> Any:
        return augmented(self._container[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        container = self._container
        if isinstance(container, list) and not isinstance(key, slice):
            key = range(len(container))[operator.index(key)]
        name = f"an item of a {type(container).__name__}"
        carry(ItemSlot(name, container, None if isinstance(key, slice) else key), container)
        container[key] = value

    def __delitem__(self, key: Any) -> None:
        del augmented(self._container)[key]


def container(target: Any) -> Any:
    """The hook for `target` in `target[key] = value`."""
    if innermost() is None or isinstance(target, Tensor) or issubclass(type(target), Proxy):
        return target
    if type(target) in (list, dict) or issubclass(type(target), ContainerProxy):
        return _Items(unwrapped(target) if type(target) is ListProxy else target)
    return target if type(target).__module__.startswith("minigraph.") else augmented(target)


def owner(target: Any, name: str) -> Any:
    """The hook for `target` in `target.name = value`."""
    if issubclass(type(target), type) and (interceptor := current_mode().interceptor):
        target = interceptor.substitute(target)
        if interceptor.is_live and issubclass(type(target), type):
            problem = f"a store to the attribute {name!r} of {target.__name__} cannot be followed"
            way_out = "Keep the state in an object of a plain class."
            raise TraceError(located(f"{problem}.\n  {way_out}"))
    is_part = isinstance(target, Tensor) and name in ("real", "imag", "flat")
    if not is_part and not issubclass(type(target), Proxy):  # which sees to this by itself
        carry(ItemSlot(f"the attribute {name}", getattr(target, "__dict__", {}), name), target)
    return target
