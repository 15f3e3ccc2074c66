"""Adds NumPy's dispatch protocols and the methods of `ndarray` to `Tensor`.

`minigraph.compat` does the work. It is slow to import, so each hook loads it when called.
"""

from typing import Any

import numpy as np

from minigraph.core.base.by_name import compat
from minigraph.core.tensors.members import add_members
from minigraph.core.tensors.tensor import Tensor

METHODS = (
    *("sum", "mean", "std", "var", "min", "max", "prod", "any", "all", "argmax", "argmin"),
    *("cumsum", "cumprod", "clip", "round", "conjugate", "dot", "trace", "diagonal"),
    *("ravel", "flatten", "reshape", "squeeze", "swapaxes", "repeat", "copy", "astype", "fill"),
    *("take", "put", "nonzero", "compress", "choose", "view"),
    *("sort", "argsort", "partition", "argpartition", "searchsorted"),
)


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


def takes_tensors(name: str) -> bool:
    """Whether NumPy has a function of this name that hands a call on a tensor to us."""
    found = vars(np).get(name)
    return isinstance(found, np.ufunc | type(np.sum)) and not name.startswith("save")


def _array_function(_: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    return compat().calls.array_function(function, types, args, kwargs)


def _array_ufunc(_: Tensor, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    return compat().ufunc_methods.array_ufunc(ufunc, method, args, kwargs)


add_members(
    **{name: _method(name) for name in METHODS},
    real=_part("real"),
    imag=_part("imag"),
    itemsize=property(lambda x: x.dtype.itemsize, doc="The bytes in one element."),
    nbytes=property(lambda x: x.size * x.dtype.itemsize, doc="The bytes in all elements."),
    __round__=lambda x, ndigits=None: compat().methods.rounded(x, ndigits),
    __array_function__=_array_function,
    __array_ufunc__=_array_ufunc,
)
