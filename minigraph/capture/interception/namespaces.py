"""The globals and built-ins of an intercepted function."""

from __future__ import annotations

import builtins
from functools import partial
from sys import _getframe
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.capture.interception.entries import ITEMS, Entries
from minigraph.capture.interception.proxies import Proxy, inherited
from minigraph.capture.stand_ins import proxied, real_of
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.tensor import ARRAY, NUMPY_SCALAR, Tensor, form_of
from minigraph.ops.python_numbers.functions import extreme

if TYPE_CHECKING:
    from minigraph.capture.interception.exports import Exporter
    from minigraph.capture.interception.interceptor import Interceptor

# Python reads these straight from the dict, without asking `__missing__`.
_READ_DIRECTLY = ("__name__", "__file__", "__package__", "__spec__", "__loader__")


class Globals(dict[str, Any]):
    """Python stores straight into this dict, so it is where its entries' writes wait."""

    def __init__(self, real: dict[str, Any], interceptor: Interceptor) -> None:
        super().__init__({name: real[name] for name in _READ_DIRECTLY if name in real})
        self.real, self.interceptor = real, interceptor
        self["__builtins__"] = _Builtins(self)
        interceptor.stores.append(self)
        self.entries = Entries(interceptor, interceptor.root(real, ""), ITEMS)
        self.entries.written = self

    def __missing__(self, name: str) -> Any:
        if name not in self.real and hasattr(builtins, name):
            raise KeyError(name)
        return self.entries[name]

    def export(self, _: Exporter) -> None:
        assigned = [name for name in self if not name.startswith("__")]
        self.entries.written = {name: self.pop(name) for name in assigned}


class _Builtins(dict[str, Any]):
    def __init__(self, owner: Globals) -> None:
        interceptor = owner.interceptor

        def intercepted_import(*args: Any, **kwargs: Any) -> Any:
            return interceptor.substitute(builtins.__import__(*args, **kwargs))

        own: dict[str, Any] = {"isinstance": _isinstance, "issubclass": _issubclass}
        own |= {"max": partial(extreme, max), "min": partial(extreme, min)}
        own |= {"__import__": intercepted_import, "super": partial(_Super, interceptor)}
        own |= {f.__name__: interceptor.substitute(f) for f in (print, builtins.open, input)}
        super().__init__(vars(builtins) | own)
        self.owner = owner

    def __missing__(self, name: str) -> Any:
        """A class body looks for globals directly, and comes here when it finds none."""
        return self.owner[name]


class _Super:
    """`super()`, which gives the substitute for what it finds."""

    def __init__(self, interceptor: Interceptor, *args: Any) -> None:
        if not args:
            frame = _getframe(1)
            args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
        self.parts = interceptor, proxied(args[0]), *args[1:]

    def __getattribute__(self, name: str) -> Any:
        interceptor, kind, *target = object.__getattribute__(self, "parts")
        if target and issubclass(type(target[0]), Proxy):
            return inherited(target[0], name, kind)
        return interceptor.code.callee(getattr(super(kind, *target), name))


def _real_classes(classes: Any) -> Any:
    if type(classes) is tuple:
        return tuple(map(_real_classes, classes))
    return proxied(real_of(classes))


def plain_type(value: Tensor | Size) -> Any:
    """The type that the value would have without the trace."""
    if isinstance(value, Size):
        return int
    plain = {ARRAY: np.ndarray, NUMPY_SCALAR: value.dtype.type}.get(form_of(value))
    return plain or dt.python_type(value.dtype)


def _isinstance(value: Any, classes: Any, /) -> bool:
    """A tensor also passes for what it would be without the trace."""
    classes = _real_classes(classes)
    if not issubclass(type(value), Tensor | Size):
        return isinstance(proxied(real_of(value)), classes)
    # A scalar has a tensor's `__iter__` and `__len__`, but is no Iterable for that.
    is_array = isinstance(value, Tensor) and form_of(value) == ARRAY
    as_tensor = isinstance(value, classes) and (is_array or not isinstance([], classes))
    return as_tensor or issubclass(plain_type(value), classes)


def _issubclass(kind: Any, classes: Any, /) -> bool:
    return issubclass(_real_classes(kind), _real_classes(classes))
