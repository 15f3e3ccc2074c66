"""Substitutes for the user's functions, classes and modules."""

from __future__ import annotations

import dataclasses
import datetime
import dis
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.capture.interception import entries, hooks, scipy_calls
from minigraph.capture.interception.calls import class_of
from minigraph.capture.interception.containers import ContainerProxy, DictProxy
from minigraph.capture.interception.entries import Accessor, Entries, contents
from minigraph.capture.interception.exports import Exporter
from minigraph.capture.interception.journal import MISSING
from minigraph.capture.interception.namespaces import Globals
from minigraph.capture.interception.ownership import is_pure, is_scipys, is_value, is_wholly_pure
from minigraph.capture.interception.proxies import Proxy, ProxyParts, proxy_for
from minigraph.capture.interception.wrappers import Transparent
from minigraph.capture.stand_ins import StandIn, stand_in_for
from minigraph.capture.statements.attempts import UNBOUND, Variable
from minigraph.capture.syntax.nodes import HOOKS
from minigraph.capture.syntax.source import rewritten
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import Location, located
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.tensor import Tensor, place_of
from minigraph.core.tracing.builder import current_builder

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor

_DESCRIPTORS = (
    *(staticmethod, classmethod, property, functools.cached_property),
    *(types.MemberDescriptorType, types.GetSetDescriptorType),
    *(types.WrapperDescriptorType, types.MethodDescriptorType),
)
_CODE = operator.attrgetter("__code__")


class _PolledStore:
    """A closure cell or a function's attributes. Writes to them are unseen, so `now` reads them."""

    def __init__(
        self,
        interceptor: Interceptor,
        real: Any,
        path: str,
        access: Accessor,
        now: Callable[[], Any],
    ) -> None:
        self._now = now
        interceptor.stores.append(self)
        self.entries = Entries(interceptor, interceptor.root(real, path), access)

    def export(self, _: Exporter) -> None:
        self.entries.sync_from(self._now())


class UserCode:
    """Makes the substitutes for functions, classes and modules, once for each trace."""

    def __init__(self, interceptor: Interceptor) -> None:
        self._interceptor, self._ownership = interceptor, interceptor.ownership
        self._globals: dict[int, Globals] = {}
        self._classes: dict[type, Entries] = {}
        self._cells: dict[int, tuple[types.CellType, Entries | None]] = {}  # by the original's id
        self._refills: list[tuple[types.CellType, Any]] = []

    def callee(self, function: Any) -> Any:
        """The substitute for a callee that was not read from outside, such as a tuple's method."""
        interceptor = self._interceptor
        if not interceptor.is_open or is_substitute(function):
            return function
        if type(function) is types.MethodType and self.is_users_function(function.__func__):
            return types.MethodType(interceptor.substitute(function.__func__), function.__self__)
        owner = getattr(function, "__self__", None)
        if self.is_users_function(function):
            return interceptor.substitute(function)
        if isinstance(function, type):
            if self._ownership.of_class(function) or issubclass(function, BaseException | tuple):
                return function
        elif owner is None or not is_value(owner) or isinstance(owner, str):
            return function
        return self._library_function(function)

    def _library_function(self, function: Any) -> Any:
        """Under `jit`, one that may have an effect is called again on every call."""
        is_followed = self._interceptor.is_live and not is_pure(function)
        is_followed = is_followed or scipy_calls.is_covered(function)
        return self._interceptor.libraries.function(function) if is_followed else function

    def is_users_function(self, value: Any) -> bool:
        return type(value) is types.FunctionType and self._ownership.of_namespace(value.__globals__)

    def class_attribute(self, kind: type, name: str) -> Any:
        if not self._ownership.of_class(kind) or not self._interceptor.is_open:
            return vars(kind).get(name, MISSING)
        return self._class_entries(kind).get(name)

    def _class_entries(self, kind: type) -> Entries:
        if kind not in self._classes:
            origin = self._interceptor.root(kind, kind.__name__)
            self._classes[kind] = Entries(self._interceptor, origin, entries.CLASS_ATTRIBUTES)
        return self._classes[kind]

    def substitute(self, value: Any) -> Any:
        """The substitute for a module, a class or a function. `MISSING` for anything else."""
        interceptor = self._interceptor
        if (stand_in := stand_in_for(value)) is not value:
            return stand_in
        if isinstance(value, types.ModuleType):
            is_followed = interceptor.is_live and not is_wholly_pure(value.__name__)
            if is_followed or value is dataclasses or self._ownership.of_namespace(vars(value)):
                return self._proxy(value, self._globals_for(vars(value)).entries)
            return scipy_calls.Package(interceptor, value) if is_scipys(value) else value
        if isinstance(value, type):
            is_clock = interceptor.is_live and value in (datetime.date, datetime.datetime)
            if not is_clock and not self._ownership.of_plain_class(value):
                return value
            return self._proxy(value, None if is_clock else self._class_entries(value))
        if isinstance(value, Transparent):
            return interceptor.substitute(value._function)
        if self.is_users_function(value):
            return self._copy_function(value)
        if type(value) is types.FunctionType:
            if str(value.__globals__.get("__name__")).startswith("minigraph."):
                return value
            if self.is_users_function(inspect.unwrap(value)):
                return self._copy_decorator(value)
        if value is dataclasses.replace:
            return lambda *args, **kwargs: interceptor.owned(value(*args, **kwargs))
        if type(value) in _DESCRIPTORS:
            return value
        if isinstance(value, functools._lru_cache_wrapper):
            if interceptor.is_live:
                return interceptor.libraries.function(value)
            return functools.partial(self._call_cache, value)
        return self._library_function(value) if _is_function(value) else MISSING

    def _proxy(self, value: Any, attributes: Entries | None) -> Proxy:
        origin = self._interceptor.root(value, value.__name__)
        return proxy_for(ProxyParts(value, self._interceptor, origin, attributes))

    def _copy_decorator(self, wrapper: Any) -> Any:
        """A library's wrapper, as from `contextmanager`, around a copy of the user's function."""
        interceptor, cells = self._interceptor, wrapper.__closure__ or ()
        holders = [contents(cell) is wrapper.__wrapped__ for cell in cells]
        if hasattr(wrapper, "dispatch") and hasattr(wrapper, "registry"):  # `singledispatch`
            return functools.partial(self._dispatch, wrapper)
        if not any(holders):
            return interceptor.libraries.function(wrapper) if interceptor.is_live else wrapper
        inner = types.CellType(interceptor.substitute(wrapper.__wrapped__))
        closure = tuple(inner if held else cell for cell, held in zip(cells, holders, strict=True))
        remade = types.FunctionType(
            wrapper.__code__, wrapper.__globals__, None, wrapper.__defaults__, closure
        )
        remade.__kwdefaults__ = wrapper.__kwdefaults__
        return functools.update_wrapper(remade, wrapper)

    def _dispatch(self, generic: Any, first: Any, /, *args: Any, **kwargs: Any) -> Any:
        kind = self._interceptor.original(class_of(first))
        return self._interceptor.substitute(generic.dispatch(kind))(first, *args, **kwargs)

    def _call_cache(self, helper: Any, /, *args: Any, **kwargs: Any) -> Any:
        """An `lru_cache` keeps its results, so it must make real arrays."""
        as_key = self._interceptor.as_key
        result = helper(*as_key(args), **{name: as_key(x) for name, x in kwargs.items()})
        return self._interceptor.substitute(result)

    def _globals_for(self, namespace: dict[str, Any]) -> Globals:
        if id(namespace) not in self._globals:
            self._globals[id(namespace)] = Globals(namespace, self._interceptor)
        return self._globals[id(namespace)]

    def _copy_function(self, function: types.FunctionType) -> Any:
        interceptor, journal = self._interceptor, self._interceptor.journal
        unread: list[tuple[types.CellType, Entries]] = []
        names, cells = function.__code__.co_freevars, function.__closure__ or ()
        shared = {n: self._copy_cell(n, c, unread) for n, c in zip(names, cells, strict=True)}
        code = _code_for(function)
        interceptor.compares_arrays |= code is function.__code__
        shared |= {HOOKS: types.CellType(hooks)} if HOOKS in code.co_freevars else {}
        closure = tuple(shared.get(name, types.CellType()) for name in code.co_freevars)
        remade = types.FunctionType(code, self._globals_for(function.__globals__), closure=closure)
        functools.update_wrapper(remade, function, updated=())
        # Before its closure is read, which may hold the function itself.
        interceptor.register_early(function, remade)
        origin = interceptor.root(function, function.__name__)
        # A notebook's autoreload gives a function new code.
        journal.require_same(journal.read(_CODE, origin.register))
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                _, found = interceptor.follow(
                    origin, operator.attrgetter(name), f"{origin.path}.{name}"
                )
                setattr(remade, name, found.whole() if type(found) is DictProxy else found)
        for twin, found in unread:
            if (value := found.get("")) is not MISSING:
                twin.cell_contents = value
        now = functools.partial(_own_attributes, remade)
        own = _PolledStore(interceptor, vars(function), origin.path, entries.ITEMS, now)
        interceptor.observe(own.entries.origin, len, f"the attributes of {origin.path}")
        vars(remade).update({n: own.entries[n] for n in _own_attributes(function)})
        return remade

    def _copy_cell(self, name: str, cell: types.CellType, unread: list[Any]) -> types.CellType:
        if id(cell) not in self._cells and name == "__class__":
            self._cells[id(cell)] = cell, None
        elif id(cell) not in self._cells:
            twin = types.CellType()
            shared = _PolledStore(
                self._interceptor, cell, name, entries.CELL, lambda: {"": contents(twin)}
            )
            self._cells[id(cell)] = twin, shared.entries
            unread.append((twin, shared.entries))
        return self._cells[id(cell)][0]

    def prepare_callback(self, function: Any) -> None:
        """Prepare a function that the graph will call after interception has ended."""
        interceptor, journal = self._interceptor, self._interceptor.journal
        outside = {id(twin): found for twin, found in self._cells.values() if found}
        for cell in _reachable_cells(function, set()):
            if found := outside.get(id(cell)):
                journal.require_same(journal.read(contents, found.origin.register))
                self._refills.append((cell, contents(found.real)))
            elif isinstance(held := contents(cell), Tensor) and (place := place_of(held)):
                needed = place.cell.builder.depends_on(place.read())
                if Dependence.SCALARS < needed < Dependence.RUN_TIME:
                    raise TraceError(located("a callback cannot capture a traced tensor"))
            elif origin := interceptor.origin_of(held):
                journal.require_same(origin.register)
        if origin := interceptor.origin_of(getattr(function, "__self__", function)):
            journal.require_same(origin.register)

    def close(self) -> None:
        for cell, value in self._refills:
            Variable("", cell).set(UNBOUND if value is MISSING else value)
        for namespace in self._globals.values():
            for name in [name for name in namespace if not name.startswith("__")]:
                del namespace[name]


def is_substitute(value: Any) -> bool:
    kind = type(value)
    if kind is types.FunctionType:
        return isinstance(value.__globals__, Globals)
    return issubclass(kind, Proxy | ContainerProxy | StandIn | Size)


def _own_attributes(function: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(function).items() if not name.startswith("__")}


def _is_function(value: Any) -> bool:
    """As opposed to an object that can be called, and holds state."""
    is_dispatcher = isinstance(value, np.ufunc | types.BuiltinFunctionType | types.MethodType)
    return is_dispatcher or (callable(value) and hasattr(value, "__qualname__"))


def _code_for(function: types.FunctionType) -> types.CodeType:
    """A function runs with its statements rewritten, if its source is at hand.

    That goes for an eager `grad` too, since a `vmap` inside it traces the same copies.
    """
    code, builder = function.__code__, current_builder()
    if (found := rewritten(function)) is not None:
        return found
    if builder and any(each.opname == "JUMP_BACKWARD" for each in dis.get_instructions(code)):
        where = Location(code.co_filename, code.co_firstlineno)
        builder.unrolled[where] = f"the source of {code.co_name} cannot be found"
    return code


def _reachable_cells(function: Any, seen: set[int]) -> Iterator[types.CellType]:
    """The closure cells of a function, and of the functions that those hold."""
    function = getattr(function, "__func__", getattr(function, "func", function))
    if isinstance(function, types.FunctionType) and id(function) not in seen:
        seen.add(id(function))
        for cell in function.__closure__ or ():
            yield cell
            yield from _reachable_cells(contents(cell), seen)
