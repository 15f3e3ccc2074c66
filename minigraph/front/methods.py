"""Where NumPy code reaches a tensor: NumPy's protocols, and the methods of `ndarray`.

`minigraph.compat` does the work. It is slow to import, so each hook loads it when called.
"""

from typing import Any, NoReturn

import numpy as np

from minigraph.core.base.by_name import compat
from minigraph.core.tensors.tensor import Tensor, become

METHODS = (
    *("sum", "mean", "std", "var", "min", "max", "prod", "any", "all", "argmax", "argmin"),
    *("cumsum", "cumprod", "clip", "round", "conjugate", "dot", "trace", "diagonal"),
    *("ravel", "flatten", "reshape", "squeeze", "swapaxes", "repeat", "copy", "astype", "fill"),
    *("take", "put", "nonzero", "compress", "choose", "view"),
    *("sort", "argsort", "partition", "argpartition", "searchsorted"),
)

_INSTEAD = {
    "resize": "a tensor keeps its shape; use x.reshape or np.pad",
    **dict.fromkeys(("strides", "flags", "base"), "a graph chooses its own memory layout"),
}

_only_item = Tensor.item


def _method(name: str) -> Any:
    def method(x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        return compat().methods.call_method(name, x, args, kwargs)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"As NumPy's `ndarray.{name}`."
    return method


def _part(name: str) -> property:
    return property(
        lambda x: getattr(compat().elementwise, name)(x),
        lambda x, value: compat().methods.write_part(name, x, value),
        doc=f"The {name} part, as a view.",
    )


def _item(x: Tensor, /, *index: Any) -> Any:
    """One element as a Python number: the only one, or that at a flat or a full index."""
    if not index:
        return _only_item(x)
    key = index[0] if len(index) == 1 else index
    return _only_item(x[key] if isinstance(key, tuple) else x.flat[key])


def _set_shape(x: Tensor, shape: Any) -> None:
    """The tensor becomes a view of its own memory."""
    view = compat().methods.call_method("reshape", x, (shape,), {"copy": False})
    become(x, view)


class _Lacking:
    """An attribute of `ndarray` that says why a tensor has none. `__getattr__` would slow all."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, x: Tensor | None, owner: type) -> NoReturn:
        instead = _INSTEAD.get(self.name, "it needs the data, which a traced tensor does not have")
        raise AttributeError(
            f"'Tensor' object has no attribute {self.name!r}, though a NumPy array has: {instead}. "
            "x.numpy() gives an eager tensor's array"
        )


def _dir(x: Tensor) -> list[str]:
    return [n for n in object.__dir__(x) if not isinstance(vars(Tensor).get(n), _Lacking)]


def takes_tensors(name: str) -> bool:
    """Whether NumPy has a function of this name that hands a call on a tensor to us."""
    found = vars(np).get(name)
    return isinstance(found, np.ufunc | type(np.sum)) and not name.startswith("save")


def _array_function(_: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    return compat().calls.array_function(function, types, args, kwargs)


def _array_ufunc(_: Tensor, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    return compat().ufunc_methods.array_ufunc(ufunc, method, args, kwargs)


def attach() -> None:
    """Call this once the ops are loaded: a method of NumPy's replaces an op's of the same name."""
    members = {name: _method(name) for name in METHODS} | {
        "real": _part("real"),
        "imag": _part("imag"),
        "shape": vars(Tensor)["shape"].setter(_set_shape),
        "itemsize": property(lambda x: x.dtype.itemsize, doc="The bytes in one element."),
        "nbytes": property(lambda x: x.size * x.dtype.itemsize, doc="The bytes in all elements."),
        "item": _item,
        "__dir__": _dir,
        "__round__": lambda x, ndigits=None: compat().methods.rounded(x, ndigits),
        "__array_function__": _array_function,
        "__array_ufunc__": _array_ufunc,
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
    for name in dir(np.ndarray):
        if not name.startswith("_") and not hasattr(Tensor, name):
            setattr(Tensor, name, _Lacking(name))
