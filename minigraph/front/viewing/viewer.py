"""`Viewer`: one trace's view of the user's program."""

import abc
import copy
import dataclasses
import dis
import functools
import operator
import os
import sys
import types
import typing
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core import context
from minigraph.core import dtypes as dt
from minigraph.core.arrays import as_array
from minigraph.core.builder import Binding
from minigraph.core.errors import Error, TraceError
from minigraph.core.source import Location
from minigraph.core.tensor import ARRAY, Tensor, constant_data, eager
from minigraph.front.numpy_hooks import compat
from minigraph.front.statements import hooks
from minigraph.front.statements.source import rewritten
from minigraph.front.statements.syntax import HOOKS
from minigraph.front.viewing.namespaces import Globals
from minigraph.front.viewing.proxies import Proxy, proxied, proxy_for
from minigraph.front.viewing.stand_ins import real_of, stand_in_for

_ATOMS = {int, float, complex, bool, str, bytes, type(None)}
_PLAIN_BASES = (object, abc.ABC, typing.Generic, typing.Protocol)
_CONTAINERS = (list, tuple, dict, OrderedDict, defaultdict, deque)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_GONE = object()


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _GONE


class Viewer:
    def __init__(self, function: Any) -> None:
        self.proxy_types: dict[type, type[Proxy]] = {}
        self._package = str(getattr(function, "__module__", "")).partition(".")[0]
        # By the original's id. The pair keeps the original alive.
        self._views: dict[int, tuple[Any, Any]] = {}
        self._originals: dict[int, Any] = {}  # by the view's id
        self._globals: dict[int, Globals] = {}
        self._bindings: dict[tuple[int, str], Binding] = {}
        self._write_backs: list[Callable[[], None]] = []
        self._open = True

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call `function` in the view, on arguments that are the trace's own."""
        try:
            return self.view(function)(
                *map(self._view_argument, args),
                **{k: self._view_argument(v) for k, v in kwargs.items()},
            )
        except (ValueError, TypeError, IndexError) as error:
            # NumPy hides what `__float__` raised behind "setting an array element with a sequence".
            if not isinstance(error, Error) and isinstance(error.__cause__, TraceError):
                raise error.__cause__ from None
            raise

    def _view_argument(self, value: Any) -> Any:
        """The leaves are viewed already. A dataclass also gets a proxy, for its methods' sake."""
        if dataclasses.is_dataclass(type(value)):
            return self.view(value, made_here=True)
        return value

    def view(self, value: Any, *, made_here: bool = False) -> Any:
        if (
            type(value) in _ATOMS
            or issubclass(type(value), Tensor)
            or id(value) in self._originals
            or not self._open
        ):
            return value
        if id(value) not in self._views:
            self._views[id(value)] = (value, value)  # for a container that holds itself
            self._remember(value, self._make_view(value, made_here))
        return self._views[id(value)][1]

    def unview(self, value: Any) -> Any:
        """A value fit to outlive the trace. Constant tensors become the arrays they stand for."""

        def plain(item: Any) -> Any:
            if id(item) in self._originals:
                return self._originals[id(item)]
            if type(item) is Tensor and item._place and (data := constant_data(item)) is not None:
                return data.copy() if item._form == ARRAY else data[()]
            return proxied(real_of(item))

        if id(value) in self._originals:
            return self._originals[id(value)]
        return compat().calls.mapped(plain, value)

    def read_global(self, namespace: dict[str, Any], name: str) -> Any:
        value = namespace[name]
        read = functools.partial(namespace.get, name, _GONE)
        self._bindings.setdefault((id(namespace), name), Binding(name, read, value))
        return self.view(value)

    def close(self) -> list[Binding]:
        """Pass on what the function assigned, and return the bindings that the trace rests on.

        A variable that the function itself changes, such as a counter, is not among them.
        """
        for write_back in self._write_backs:
            write_back()
        bindings = [binding for binding in self._bindings.values() if binding.holds()]
        self._open = False
        self._views.clear()
        self._originals.clear()
        return bindings

    def _remember(self, value: Any, viewed: Any) -> None:
        self._views[id(value)] = (value, viewed)
        if viewed is not value:
            self._originals[id(viewed)] = value

    def _make_view(self, value: Any, made_here: bool) -> Any:
        if (stand_in := stand_in_for(value)) is not value:
            return stand_in
        if type(value) in (np.ndarray, np.memmap):
            return _captured(value)
        if type(value) in _CONTAINERS or (isinstance(value, tuple) and hasattr(value, "_fields")):
            return self._view_container(value)
        if value is copy.copy or value is copy.deepcopy or value is dataclasses.replace:
            return functools.partial(self._copy_object, value)
        if isinstance(value, types.FunctionType):
            return self._view_function(value) if self._is_users(value.__globals__) else value
        if isinstance(value, types.MethodType):
            return types.MethodType(self.view(value.__func__), self.view(value.__self__))
        if type(value) is functools.partial:
            return functools.partial(
                self.view(value.func), *self.view(value.args), **self.view(value.keywords)
            )
        if isinstance(value, Transparent):
            return self.view(value._function)
        if isinstance(value, functools._lru_cache_wrapper):
            # It keeps its results, so it must make real arrays; they count as captured.
            return lambda *a, **k: self.view(value(*self.unview(a), **self.unview(k)))
        if value is copy or value is dataclasses or self._gets_proxy(value):
            return proxy_for(value, self, outlives_trace=not made_here)
        return value

    def _copy_object(self, copier: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A copy of one of the user's objects is the trace's own, and is in the view too."""
        if (real := proxied(original)) is original:
            return copier(original, *args, **kwargs)
        made = copier(real, *args, **kwargs)
        if copier is copy.deepcopy:  # so its arrays are its own, and may be written
            for name, held in getattr(made, "__dict__", {}).items():
                vars(made)[name] = compat().calls.mapped(compat().calls.adopt, held)
        return self.view(made, made_here=True)

    def _is_users(self, namespace: dict[str, Any]) -> bool:
        """Whether code is the user's: not installed, or in the traced function's own package."""
        package = str(namespace.get("__name__")).partition(".")[0]
        if package in ("minigraph", "numpy"):
            return False
        if not (file := namespace.get("__file__")):
            return package not in sys.stdlib_module_names
        if "-packages" + os.sep in file:
            return package == self._package
        return not file.startswith(_STANDARD_LIBRARY)

    def _gets_proxy(self, value: Any) -> bool:
        if isinstance(value, types.ModuleType):
            return self._is_users(vars(value))
        kind = value if isinstance(value, type) else type(value)
        if type(value) is types.SimpleNamespace or type(value).__module__ == "argparse":
            return True
        if kind is not value and getattr(kind, "_holds_users_code", False):
            return True
        bases = [base for base in kind.__mro__ if base not in _PLAIN_BASES]
        homes = (
            getattr(sys.modules.get(b.__module__), "__dict__", {"__name__": b.__module__})
            for b in bases
        )
        return bool(bases) and type(kind) in (type, abc.ABCMeta) and all(map(self._is_users, homes))

    def _view_container(self, container: Any) -> Any:
        is_dict = isinstance(container, dict)
        items = list(container.values() if is_dict else container)
        viewed = [self.view(item) for item in items]
        if all(map(operator.is_, items, viewed)):
            return container
        if isinstance(container, tuple):
            return tuple.__new__(type(container), viewed)
        twin = container.copy()
        twin.clear()
        twin.update(zip(container, viewed, strict=True)) if is_dict else twin.extend(viewed)

        def write_back() -> None:
            now = list(twin.values() if is_dict else twin)
            if len(now) != len(viewed) or not all(map(operator.is_, now, viewed)):
                changed = self.unview(dict(twin) if is_dict else list(twin))
                container.clear()
                (container.update if is_dict else container.extend)(changed)

        self._write_backs.append(write_back)
        return twin

    def _view_function(self, function: types.FunctionType) -> Any:
        namespace = function.__globals__
        if isinstance(namespace, Globals):
            return function  # defined during a trace, so it sees through a view already
        if id(namespace) not in self._globals:
            self._globals[id(namespace)] = Globals(namespace, self)
            self._write_backs.append(self._globals[id(namespace)].write_back)
        unfilled: list[tuple[types.CellType, types.CellType]] = []
        names, cells = function.__code__.co_freevars, function.__closure__ or ()
        shared = {n: self._view_cell(n, c, unfilled) for n, c in zip(names, cells, strict=True)}
        code = _code_for(function)
        shared |= {HOOKS: types.CellType(hooks)} if HOOKS in code.co_freevars else {}
        closure = tuple(shared.get(name, types.CellType()) for name in code.co_freevars)
        remade = types.FunctionType(code, self._globals[id(namespace)], closure=closure)
        functools.update_wrapper(remade, function)
        self._remember(function, remade)  # before its closure, which may hold the function itself
        remade.__defaults__ = self.view(function.__defaults__)
        remade.__kwdefaults__ = self.view(function.__kwdefaults__)
        for cell, twin in unfilled:
            twin.cell_contents = viewed = self.view(cell.cell_contents)
            self._write_backs.append(functools.partial(self._write_cell_back, cell, twin, viewed))
        return remade

    def _view_cell(self, name: str, cell: types.CellType, unfilled: list[Any]) -> types.CellType:
        if id(cell) not in self._views:
            value = _contents(cell)
            self._bindings[id(cell), name] = Binding(
                name, functools.partial(_contents, cell), value
            )
            shared = value is _GONE or name == "__class__"
            self._views[id(cell)] = (cell, cell if shared else types.CellType())
            if not shared:
                unfilled.append(self._views[id(cell)])
        return self._views[id(cell)][1]

    def _write_cell_back(self, cell: types.CellType, twin: types.CellType, viewed: Any) -> None:
        if (now := _contents(twin)) is not viewed and now is not _GONE:
            cell.cell_contents = self.unview(now)


def _code_for(function: types.FunctionType) -> types.CodeType:
    """Under a trace, a function runs with its statements rewritten, if its source is at hand."""
    code = function.__code__
    if (builder := context.builder.get()) is None:
        return code
    if (found := rewritten(function)) is not None:
        return found
    if any(each.opname == "JUMP_BACKWARD" for each in dis.get_instructions(code)):
        where = Location(code.co_filename, code.co_firstlineno)
        builder.unrolled[where] = f"the source of {code.co_name} cannot be found"
    return code


class Transparent:
    """A wrapper, such as a jit function, that a trace looks straight through."""

    _function: Callable[..., Any]


def _captured(array: dt.Array) -> Any:
    if not dt.within(array.dtype, dt.ALL):
        return array
    frozen = as_array(array).view()
    frozen.flags.writeable = False
    return eager(frozen)
