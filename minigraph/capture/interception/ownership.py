"""Whose code something is: the user's, which a trace sees into, or a library's."""

import abc
import datetime
import enum
import os
import sys
import types
import typing
from typing import Any

import numpy as np

ATOMS = {int, float, complex, bool, str, bytes, type(None)}

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_ROUTINES = (type, types.FunctionType, types.MethodType, types.BuiltinFunctionType)
_PLAIN_BASES = (object, abc.ABC, typing.Generic, typing.Protocol)
# The functions of these give the same result for the same arguments, and change nothing else.
_PURE = {
    *("abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses"),
    *("datetime", "decimal", "enum", "fractions", "functools", "heapq", "inspect", "itertools"),
    *("math", "numbers", "operator", "re", "statistics", "string", "struct", "sys", "textwrap"),
    *("types", "typing", "warnings", "collections_abc", "minigraph", "ml_dtypes", "numpy"),
    "py_warnings",  # since Python 3.14, where the functions of `warnings` are defined
    *(f"scipy.{name}" for name in ("constants", "fft", "integrate", "linalg", "signal", "special")),
}
_IMPURE = ("print", "input", "warn", "now", "utcnow", "today")
_VALUE_MODULES = ("decimal", "fractions", "pathlib", "re", "typing", "uuid")
_VALUES = (
    *(range, slice, frozenset, type(...), enum.Enum, np.dtype, np.generic, str, int, float),
    *(datetime.date, datetime.time, datetime.timedelta),
)


def module_of(value: Any) -> str:
    """Where a function, a class, or the class of a method's object is defined."""
    owner = getattr(value, "__self__", None)
    if owner is not None and not isinstance(owner, type(sys)):
        return (owner if isinstance(owner, type) else type(owner)).__module__
    home = getattr(value, "__objclass__", value)
    return str(getattr(home, "__module__", None) or type(value).__module__)


def is_scipys(value: Any) -> bool:
    """An object is judged by its class, since its own `__getattr__` could do anything."""
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        name = value.__name__
    else:
        name = module_of(value) if issubclass(kind, _ROUTINES) else kind.__module__
    return str(name).partition(".")[0] == "scipy"


def _is_pure_module(name: str) -> bool:
    package, *inner = name.lstrip("_").split(".")
    return package in _PURE or ".".join([package, *inner[:1]]) in _PURE


def is_wholly_pure(module: str) -> bool:
    """Whether a module holds no state, and no function with an effect."""
    with_state = ("builtins", "datetime", "sys", "warnings", "_py_warnings")
    return _is_pure_module(module) and module not in with_state


def is_pure(function: Any) -> bool:
    is_known = isinstance(function, np.ufunc) or _is_pure_module(module_of(function))
    return is_known and getattr(function, "__name__", "") not in _IMPURE


def is_value(value: Any) -> bool:
    """Whether it cannot change, so that an equal one is as good."""
    kind = type(value)
    if kind in ATOMS or issubclass(kind, _VALUES) or issubclass(kind, type):
        return True
    return kind.__module__.partition(".")[0] in _VALUE_MODULES


class Ownership:
    """The user's code is what is not installed, or is in the traced function's own package."""

    def __init__(self, function: Any) -> None:
        self._package = str(getattr(function, "__module__", "")).partition(".")[0]

    def of_namespace(self, namespace: dict[str, Any]) -> bool:
        package = str(namespace.get("__name__")).partition(".")[0]
        if package in ("minigraph", "numpy"):
            return False
        if not (file := namespace.get("__file__")):
            return package not in sys.stdlib_module_names
        if "-packages" + os.sep in file:
            return package == self._package
        return not file.startswith(_STANDARD_LIBRARY)

    def of_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        return self.of_namespace(getattr(module, "__dict__", {"__name__": kind.__module__}))

    def of_plain_class(self, kind: type) -> bool:
        """A user's class that can be proxied: not an exception, a named tuple or an enum."""
        is_plain = type(kind) in (type, abc.ABCMeta) and not issubclass(kind, BaseException | tuple)
        return is_plain and self.of_class(kind)

    def of_all_bases(self, kind: type) -> bool:
        return all(self.of_class(base) for base in kind.__mro__ if base not in _PLAIN_BASES)

    def of_instance(self, value: Any) -> bool:
        """An instance of a user's class, a plain bag of attributes, or a module of a network."""
        kind = type(value)
        if kind.__module__.startswith("minigraph."):
            return getattr(kind, "_holds_users_code", False)
        is_bag = kind.__name__ in ("SimpleNamespace", "Namespace")
        return is_bag or hasattr(kind, "__dataclass_fields__") or self.of_class(kind)
