"""Stand-ins for NumPy's modules, functions, scalar types and random generators."""

import random
import sys
import types
from collections import deque
from typing import Any

import numpy as np

from minigraph.core.base.by_name import compat
from minigraph.core.base.errors import DTypeError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor

_INDEXERS = {id(getattr(np, name)): name for name in ("r_", "c_", "mgrid", "ogrid")}
_NO_DRAWS = ("seed", "spawn", "get_state", "set_state", "getstate", "setstate")
_FILES = ("save", "load", "fromfile", "genfromtxt", "memmap")
# NumPy's functions that make an array of a list before they do anything else.
OF_AN_ARRAY = (
    *(np.array, np.asarray, np.sum, np.prod, np.mean, np.median, np.std, np.var, np.max, np.min),
    *(np.argmax, np.argmin, np.sort, np.argsort, np.cumsum, np.diff),
)


def live_interceptor() -> Any:
    """The active interceptor, if it traces for `jit`, which repeats the reads on each call."""
    interceptor = current_mode().interceptor
    return interceptor if interceptor is not None and interceptor.is_live else None


class StandIn:
    """Acts as the real thing does, except during a trace."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_real"), name)
        return found if name.startswith("_") else stand_in_for(found)

    def __eq__(self, other: object) -> Any:
        return self._real == real_of(other)

    def __hash__(self) -> int:
        return hash(self._real)

    def __repr__(self) -> str:
        return repr(self._real)


def real_of(value: Any) -> Any:
    return value._real if isinstance(value, StandIn) else value


class BaseProxy:
    """Stands for one of the user's objects. `interception.proxies` gives it its behaviour."""

    __slots__ = ("_parts",)


def proxied(value: Any) -> Any:
    is_proxy = issubclass(type(value), BaseProxy)
    return object.__getattribute__(value, "_parts").real if is_proxy else value


class _FunctionStandIn(StandIn):
    def __init__(self, real: Any, name: str) -> None:
        super().__init__(real)
        self._name = name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(self._real, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self._call(self._real.__getitem__, (key,), {})

    def _call(self, real: Any, args: Any, kwargs: Any) -> Any:
        calls, interceptor = compat().calls, current_mode().interceptor
        if live_interceptor() and (self._name.startswith(_FILES) or _is_of_random(real)):
            return interceptor.libraries.numpy_call(real, args, kwargs)
        if live_interceptor() and args and any(real is each for each in OF_AN_ARRAY):
            args = interceptor.as_array(args[0]), *args[1:]
        plain = interceptor.for_numpy if interceptor else real_of
        args, kwargs = calls.mapped(plain, (args, kwargs))
        if not is_tracing() and current_mode().differentiating is None:
            return real(*args, **kwargs)
        args = tuple(list(each) if type(each) is deque else each for each in args)
        if any(True for _ in calls.tensors_in((args, kwargs))):
            return calls.call_numpy(self._name, real, args, kwargs)
        if self._name in compat().table.MAKERS:
            try:
                return calls.call_numpy(self._name, real, args, kwargs)
            except DTypeError:
                pass  # NumPy has more dtypes than we do, and says so itself if this is none
        result = calls.call_on_data(f"np.{self._name}", real, args, kwargs)
        return stand_in_for(result) if is_generator(result) else result


class _ScalarType(_FunctionStandIn):
    """`np.float32` and its like, which are dtypes and also casts."""

    @property
    def dtype(self) -> dt.DType:
        return np.dtype(self._real)

    def __or__(self, other: Any) -> Any:
        return self._real | real_of(other)

    __ror__ = __or__


class _DrawStandIn(StandIn):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        name = self._real.__name__
        if interceptor := live_interceptor():
            if isinstance(self._real.__self__, random.Random):
                return interceptor.libraries.function(self._real)(*args, **kwargs)
            return getattr(interceptor.substitute(self._real.__self__), name)(*args, **kwargs)
        if is_tracing() and name not in _NO_DRAWS:
            problem = f"the random draw {name}() would be frozen into the graph"
            way_out = "Use minigraph.random or mg.jit, or pass the numbers in."
            raise TraceError(located(f"{problem}, and repeat on every run.\n  {way_out}"))
        if name == "shuffle" and len(args) == 1 and not kwargs and isinstance(args[0], Tensor):
            # NumPy would swap views of its rows, and lose some.
            args[0][...] = args[0][self._real.__self__.permutation(len(args[0]))]
            return None
        return self._real(*args, **kwargs)


def is_generator(value: Any) -> bool:
    kinds: list[type] = [random.Random]
    if loaded := sys.modules.get("numpy.random"):
        kinds += [loaded.Generator, loaded.RandomState]
    return isinstance(value, tuple(kinds))


def _from_numpy(name: Any) -> bool:
    return isinstance(name, str) and name.partition(".")[0] == "numpy"


def _is_of_random(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("numpy.random")


def stand_in_for(value: Any) -> Any:
    """The stand-in for one of NumPy's objects. Anything else is returned as it is."""
    if isinstance(value, types.ModuleType):
        return StandIn(value) if _from_numpy(value.__name__) or value is random else value
    if is_generator(value):
        return StandIn(value)
    if id(value) in _INDEXERS:
        return _FunctionStandIn(value, _INDEXERS[id(value)])
    if not callable(value) or isinstance(value, StandIn):
        return value
    if isinstance(value, type):
        if issubclass(value, np.generic) and np.sctypeDict.get(value.__name__) is value:
            name = np.dtype(value).name
            return _ScalarType(value, name) if name in dt.ALL else value
        return _FunctionStandIn(value, value.__name__) if _is_of_random(value) else value
    owner: Any = getattr(value, "__self__", None)
    if is_generator(owner):
        return _DrawStandIn(value)
    if owner is not None and isinstance(owner, np.ufunc):
        return _FunctionStandIn(value, f"{owner.__name__}.{value.__name__}")
    if isinstance(value, np.ufunc) and compat().ufunc_ops.is_numpys(value):
        return _FunctionStandIn(value, value.__name__)
    # A wrapper may have copied the name and the module of one of NumPy's functions.
    home, title = getattr(value, "__module__", None), getattr(value, "__name__", "")
    routine = _from_numpy(home) and getattr(sys.modules.get(str(home)), str(title), None) is value
    return _FunctionStandIn(value, compat().calls.numpy_name(value)) if routine else value
