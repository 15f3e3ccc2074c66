"""The globals and built-ins of a viewed function."""

from __future__ import annotations

import builtins
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.tensor import ARRAY, NUMPY_SCALAR, Tensor
from minigraph.front.viewing.proxies import proxied
from minigraph.front.viewing.stand_ins import real_of
from minigraph.ops.python_numbers.functions import extreme

if TYPE_CHECKING:
    from minigraph.front.viewing.viewer import Viewer

# Python reads these straight from the dict, without asking `__missing__`.
_READ_DIRECTLY = ("__name__", "__file__", "__package__", "__spec__", "__loader__")


class Globals(dict[str, Any]):
    """Reads go through the viewer. What the function assigns stays here until `write_back`."""

    def __init__(self, real: dict[str, Any], viewer: Viewer) -> None:
        super().__init__({name: real[name] for name in _READ_DIRECTLY if name in real})
        self.real, self.viewer = real, viewer
        self["__builtins__"] = _Builtins(self)

    def __missing__(self, name: str) -> Any:
        return self.viewer.read_global(self.real, name)

    def write_back(self) -> None:
        for name in [name for name in self if not name.startswith("__")]:
            self.real[name] = self.viewer.unview(self.pop(name))


class _Builtins(dict[str, Any]):
    def __init__(self, owner: Globals) -> None:
        def import_viewed(*args: Any, **kwargs: Any) -> Any:
            return owner.viewer.view(builtins.__import__(*args, **kwargs))

        def super_viewed(*args: Any) -> _Super:
            return _Super(
                super(*map(proxied, args[:1]), *args[1:]) if args else _implicit_super(),
                owner.viewer,
            )

        own: dict[str, Any] = {"isinstance": _isinstance, "issubclass": _issubclass}
        own |= {"max": partial(extreme, max), "min": partial(extreme, min)}
        own |= {"__import__": import_viewed, "super": super_viewed}
        super().__init__(vars(builtins) | own)
        self.owner = owner

    def __missing__(self, name: str) -> Any:
        """A class body looks for globals directly, and comes here when it finds none."""
        return self.owner[name]


def _implicit_super() -> Any:
    """What `super()` means in the method that called our stand-in for it."""
    frame = sys._getframe(2)
    return super(frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])


class _Super:
    """`super()`, with the methods that it finds viewed too."""

    def __init__(self, real: Any, viewer: Viewer) -> None:
        self.parts = real, viewer

    def __getattribute__(self, name: str) -> Any:
        real, viewer = object.__getattribute__(self, "parts")
        return viewer.view(getattr(real, name))


def _real_classes(classes: Any) -> Any:
    return (
        tuple(map(_real_classes, classes)) if type(classes) is tuple else proxied(real_of(classes))
    )


def _isinstance(value: Any, classes: Any, /) -> bool:
    """A tensor also passes for what it would be without the trace."""
    classes = _real_classes(classes)
    if not issubclass(type(value), Tensor):
        return isinstance(proxied(real_of(value)), classes)
    plain: Any = {ARRAY: np.ndarray, NUMPY_SCALAR: value.dtype.type}.get(value._form)
    # A scalar has a tensor's `__iter__` and `__len__`, but is no Iterable for that.
    as_tensor = isinstance(value, classes) and (value._form == ARRAY or not isinstance([], classes))
    return as_tensor or issubclass(plain or dt.python_type(value.dtype), classes)


def _issubclass(kind: Any, classes: Any, /) -> bool:
    return issubclass(_real_classes(kind), _real_classes(classes))
