"""Adding the methods that call ops to `Tensor`, which the core cannot import.

No member can be defined twice, so the order of imports does not matter.
"""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from minigraph.core.tensors.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])
_INSTEAD = {
    "resize": "a tensor keeps its shape; use x.reshape or np.pad",
    **dict.fromkeys(("strides", "flags", "base"), "a graph chooses its own memory layout"),
}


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


def add_members(**members: Any) -> None:
    for name, member in members.items():
        if name in vars(Tensor) and not isinstance(vars(Tensor)[name], _Lacking):
            raise AssertionError(f"Tensor.{name} is defined already")
        setattr(Tensor, name, member)


def method(function: F) -> F:
    """Make a function a method of `Tensor` as well."""
    add_members(**{function.__name__: function})
    return function


add_members(
    __dir__=_dir,
    **{n: _Lacking(n) for n in dir(np.ndarray) if not n.startswith("_") and not hasattr(Tensor, n)},
)
