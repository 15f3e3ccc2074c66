"""Calls in rewritten code: built-ins that take traced numbers, and those that an attempt allows."""

import builtins
import collections
import functools
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from minigraph.capture.interception.containers import ContainerProxy, ListProxy, unwrapped
from minigraph.capture.interception.namespaces import plain_type
from minigraph.capture.interception.proxies import Proxy
from minigraph.capture.stand_ins import StandIn, proxied, real_of, stand_in_for
from minigraph.capture.statements.attempts import abandon, fresh, innermost, is_shared
from minigraph.capture.statements.folds import ON_ARRAYS, Clauses, consumed
from minigraph.capture.statements.lists import taking_list
from minigraph.capture.statements.loops import iterated
from minigraph.capture.statements.raising import is_traced
from minigraph.capture.statements.rounds import header_call, traced_range
from minigraph.capture.syntax.source import REWRITTEN
from minigraph.capture.texts import Text, resolved, watching
from minigraph.core.base.errors import CallError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, is_tracing
from minigraph.core.base.spellings import SIZE_IS_CALLED
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.tensor import Tensor, is_eager
from minigraph.core.tracing.builder import current_builder
from minigraph.ops.python_numbers.functions import ON_TRACED_NUMBERS

_PURE_BUILT_INS = {
    *("abs", "all", "any", "bin", "bool", "callable", "chr", "complex", "dict", "divmod"),
    *("enumerate", "filter", "float", "frozenset", "getattr", "hasattr", "hex", "int", "iter"),
    *("len", "list", "map", "max", "min", "next", "object", "ord", "pow", "range", "reversed"),
    *("round", "set", "slice", "sorted", "sum", "tuple", "zip"),
}
_OF_REAL_LISTS = ("_heapq", "_bisect")
_PURE_MODULES = ("math", "cmath", "itertools")
_READING_METHODS = ("get", "keys", "values", "items", "index", "count", "copy")
_IMMUTABLE = (int, float, complex, str, bytes, tuple, frozenset, range, np.generic, np.dtype)
_CONTAINERS = (list, dict, set, collections.deque)
# What, in NumPy and in minigraph, changes something that is no tensor, or reads a file.
_WITH_EFFECTS = (
    *("save", "load", "fromfile", "tofile", "genfromtxt", "memmap", "seed", "set_", "seterr"),
    *("backward", "zero_grad", "step", "train", "eval", "requires_grad_", "input", "output"),
    *("array2string", "array_str", "array_repr"),
)


def _length(value: Any, /) -> Any:
    if type(value) is ListProxy:
        return value.length()
    return value.shape[0] if isinstance(value, Tensor) and value.ndim else len(value)


def _new_array(*args: Any, **kwargs: Any) -> Any:
    plain = len(args) < 3 and kwargs.keys() <= {"shape", "dtype", "order"}
    return (stand_in_for(np.empty) if plain else np.ndarray)(*args, **kwargs)


def class_of(value: Any) -> Any:
    """The class that a value has without the trace."""
    if not is_tracing() or (interceptor := current_mode().interceptor) is None:
        return value.__class__
    is_traced_array = issubclass(type(value), Tensor) and not is_eager(value)
    if type(value) is Size or (is_traced_array and not interceptor.has_tensor_arguments):
        return interceptor.substitute(plain_type(value))
    return str if type(value) is Text else interceptor.substitute(real_of(value).__class__)


def _type(*args: Any, **kwargs: Any) -> Any:
    return class_of(*args) if len(args) == 1 else type(*args, **kwargs)


_REPLACED: dict[int, Any] = {
    id(range): traced_range,
    id(len): _length,
    id(type): _type,
    id(np.ndarray): _new_array,
    **{id(function): partial(watching, function) for function in (str, repr, format)},
    **{id(real): replacement for real, replacement in (ON_TRACED_NUMBERS | ON_ARRAYS).items()},
}


def callee(function: Any) -> Any:
    if not is_tracing():
        return function
    if type(function) in (int, Size):
        raise CallError(located(f"an int is not callable. {SIZE_IS_CALLED}"))
    if id(function) in _REPLACED:
        return _REPLACED[id(function)]
    if type(function) is types.BuiltinMethodType and isinstance(function.__self__, str):
        if function.__name__ in ("format", "join"):
            return partial(watching, function)
        return lambda *args, **kwargs: function(*map(resolved, args), **kwargs)
    if interceptor := current_mode().interceptor:
        function = interceptor.code.callee(function)
    if innermost() is None:
        if type(function) is types.BuiltinFunctionType and function.__module__ in _OF_REAL_LISTS:
            return lambda *args, **kwargs: function(*map(unwrapped, args), **kwargs)
        return function
    if _is_guarded(function):
        return lambda *args, **kwargs: _noted(function, function(*args, **kwargs))
    _require_pure(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        for each in (*args, *kwargs.values()):
            if callable(iterated(each)) and not isinstance(each, type | Proxy):
                _require_pure(each)
        if _is_own_exception(function) and any(map(is_traced, (*args, *kwargs.values()))):
            abandon("it passes a traced value to an exception's own `__init__`")
        return _noted(function, function(*args, **kwargs))

    return call


def callee_of_list(function: Any) -> Any:
    return taking_list(function, callee(function))


def call_on_generator(function: Any, clauses: Clauses, generator: Callable[[], Any]) -> Any:
    return consumed(function, callee(function), clauses, generator)


def header(function: Any) -> Any:
    call = callee(function)
    return partial(header_call, function, call) if current_builder() else call


def _is_own_exception(function: Any) -> bool:
    is_exception = issubclass(type(function), type) and issubclass(function, BaseException)
    return is_exception and hasattr(function.__init__, "__code__")


def _noted(function: Any, result: Any) -> Any:
    """Note a result that is sure to be a new object."""
    name = getattr(function, "__name__", "")
    is_new = isinstance(proxied(function), type) or name in ("sorted", "copy", "iter", "tolist")
    is_generator = isinstance(result, types.GeneratorType) and result.gi_code.co_name == name
    return fresh(result) if (is_new or is_generator) and not isinstance(result, Tensor) else result


def _is_guarded(function: Any) -> bool:
    """Whether it is the user's code, rewritten, which reports its own effects."""
    if issubclass(type(function), Proxy):
        return isinstance(proxied(function), type) or _is_guarded(type(function).__call__)
    if isinstance(function, types.MethodType | partial):
        return _is_guarded(getattr(function, "__func__", None) or function.func)  # type: ignore[union-attr]
    return isinstance(function, types.FunctionType) and function.__code__ in REWRITTEN


def _require_pure(function: Any) -> None:
    if not _is_guarded(function) and not _is_pure(function):
        name = getattr(real_of(function), "__name__", type(function).__name__)
        abandon(f"it calls {name}, which may have an effect in Python")


def _is_pure(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    real = proxied(real_of(function))
    name, owner = getattr(real, "__name__", ""), getattr(real, "__self__", None)
    home = str(getattr(real, "__module__", None) or type(owner).__module__).partition(".")[0]
    if id(function) in _REPLACED or isinstance(owner, _IMMUTABLE):
        return True
    if issubclass(type(owner), ContainerProxy):  # which reports its own effects
        return True
    if isinstance(owner, _CONTAINERS):
        return name in _READING_METHODS or not is_shared(owner)
    if isinstance(owner, np.ndarray | Iterator):
        return False
    if home in ("minigraph", "numpy") or isinstance(function, StandIn) or isinstance(owner, Tensor):
        return not name.startswith(_WITH_EFFECTS)
    if isinstance(real, type) and issubclass(real, BaseException | tuple):
        return True
    if home == "_operator":
        return not name.startswith(("i", "set", "del")) or name in ("index", "invert")
    pure = (functools.reduce, partial, *_CONTAINERS)
    is_built_in = name in _PURE_BUILT_INS and real is getattr(builtins, name)
    return is_built_in or home in _PURE_MODULES or any(real is each for each in pure)
