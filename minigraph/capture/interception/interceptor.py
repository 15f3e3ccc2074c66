"""`Interceptor`: gives a trace a substitute for each outside value, and journals the reads."""

from __future__ import annotations

import dataclasses
import functools
import operator
import sys
import types
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigraph.capture.arguments import is_array
from minigraph.capture.interception import code, containers, entries
from minigraph.capture.interception.code import is_substitute
from minigraph.capture.interception.containers import ContainerProxy, DictProxy, ListProxy
from minigraph.capture.interception.entries import Entries
from minigraph.capture.interception.exports import Exporter
from minigraph.capture.interception.inputs import LiveInputs, Snapshots
from minigraph.capture.interception.journal import MISSING, Journal, Reach, ReadOrigin
from minigraph.capture.interception.libraries import Libraries, LibraryFunction
from minigraph.capture.interception.outputs import LiveExporter
from minigraph.capture.interception.ownership import ATOMS, Ownership, is_value, module_of
from minigraph.capture.interception.proxies import Proxy, ProxyParts, attributes_of, proxy_for
from minigraph.capture.interception.scipy_calls import has_version, is_covered
from minigraph.capture.interception.stores import carry
from minigraph.capture.interception.wrappers import BoundTransparent, Transparent
from minigraph.capture.stand_ins import is_generator, proxied, real_of
from minigraph.capture.statements.attempts import ItemSlot, fresh
from minigraph.capture.texts import Texts, resolved
from minigraph.core.base.by_name import compat
from minigraph.core.base.errors import DTypeError, Error, TraceError
from minigraph.core.base.explain import explain
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.gradients.leaves import leaf_of
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.sizes import Size
from minigraph.core.graph.trees import MAX_DEPTH
from minigraph.core.tensors.tensor import (
    Tensor,
    array_of,
    as_plain,
    data_of,
    form_of,
    is_eager,
    is_live,
)
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.regions import RegionBuilder

_NAMED = (type, types.FunctionType, types.ModuleType)
_LONGEST_PATH = 200
_FEW_ITEMS = 16  # a longer list of constants is guarded as a whole, until it changes


_METHODS = (types.MethodType, types.BuiltinMethodType, BoundTransparent)


class Interceptor:
    """With `LiveInputs`, each call replays the journal. Otherwise `apply_stores` plays it once."""

    def __init__(self, function: Any, journal: Journal, inputs: Snapshots) -> None:
        self.journal, self.inputs = journal, inputs
        self.ownership = Ownership(None if has_version(function) else function)
        self.is_open, self.is_live = True, isinstance(inputs, LiveInputs)
        self.exporter = (LiveExporter if self.is_live else Exporter)(self)
        self.code, self.libraries = code.UserCode(self), Libraries(self)
        self.stores: list[Any] = []  # everything that defers writes
        self.generators: dict[ReadOrigin, Tensor] = {}  # the state of each bit generator
        self.has_tensor_arguments = False
        self.compares_arrays = False  # whether the function may compare arrays with `is`
        self.proxy_types: dict[type, type[Proxy]] = {}
        self._substitutes: dict[int, tuple[ReadOrigin, Any]] = {}  # by the original's id
        self._origins: dict[int, tuple[ReadOrigin, Any]] = {}  # by the substitute's id
        self._items: dict[int, DictProxy] = {}  # by register
        self._paths: Counter[str] = Counter()

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Call a function's substitute on the substitutes for its arguments."""
        try:
            return function(*map(self._own, args), **{k: self._own(v) for k, v in kwargs.items()})
        except (ValueError, TypeError, IndexError) as error:
            # NumPy hides what `__float__` raised behind "setting an array element with a sequence".
            if not isinstance(error, Error) and isinstance(error.__cause__, TraceError):
                raise error.__cause__ from None
            raise

    def _own(self, value: Any) -> Any:
        """A dataclass that was rebuilt round its leaves gets a proxy, for its methods' sake."""
        is_bare = dataclasses.is_dataclass(type(value)) and not issubclass(type(value), Proxy)
        return self.owned(value) if is_bare else value

    def owned(self, instance: Any) -> Any:
        """The proxy for an object that the trace has made."""
        if not self.ownership.of_instance(instance) or issubclass(type(instance), Proxy | tuple):
            return instance
        return fresh(proxy_for(ProxyParts(instance, self, None, attributes_of(instance))))

    def unique(self, path: str) -> str:
        self._paths[path] += 1
        return path if self._paths[path] == 1 and path else f"{path} {self._paths[path]}"

    def root(self, value: Any, path: str) -> ReadOrigin:
        return ReadOrigin(self.journal.constant(value), path, Reach.OUTSIDE)

    def substitute(self, value: Any) -> Any:
        """The substitute for an outside value that is the same object on every call."""
        if not self.is_open or type(value) in ATOMS or is_substitute(value):
            return value
        name = value.__name__ if isinstance(value, _NAMED) else type(value).__name__
        return self.substitute_at(self.root(value, self.unique(name)))

    def follow(
        self, parent: ReadOrigin, get: Callable[[Any], Any], path: str
    ) -> tuple[ReadOrigin, Any]:
        """Read something from an outside object, now and on every call."""
        if parent.reach is not Reach.ARGUMENT:
            path = path[-_LONGEST_PATH:]
        elif path.count(".") > MAX_DEPTH:
            raise DTypeError(f"containers are nested more than {MAX_DEPTH} deep")
        register = self.journal.read(get, parent.register)
        origin = ReadOrigin(register, self.unique(path), parent.reach)
        return origin, self.substitute_at(origin)

    def part(self, parent: ReadOrigin, get: Callable[[Any], Any], path: str) -> Any:
        """Read what cannot change, such as a tuple's item. If its whole is fixed, so is it."""
        if not self.journal.is_fixed(parent.register):
            return self.follow(parent, get, path)[1]
        register = self.journal.constant(get(self.journal.values[parent.register]))
        return self.substitute_at(ReadOrigin(register, self.unique(path), parent.reach))

    def observe(self, parent: ReadOrigin, get: Callable[[Any], Any], label: str) -> Any:
        """Read a plain fact about an outside object. Later calls must find the same."""
        register = self.journal.read(get, parent.register)
        self.journal.require_value(register)
        value = self.journal.values[register]
        self.inputs.note_static(label, exact_key(value))
        return value

    def origin_of(self, substitute: Any) -> ReadOrigin | None:
        return self._origins.get(id(substitute), (None,))[0]

    def original(self, value: Any) -> Any:
        origin = self.origin_of(value)
        return self.journal.values[origin.register] if origin else proxied(real_of(value))

    def for_numpy(self, value: Any) -> Any:
        """The value to pass to code that is not intercepted."""
        if issubclass(type(value), ContainerProxy):
            return compat().calls.mapped(self.for_numpy, value.whole())
        if type(value) is LibraryFunction and is_covered(real_of(value)):
            return value  # as in `np.apply_along_axis(logsumexp, ...)`
        return resolved(real_of(value))

    def as_array(self, value: Any) -> Any:
        return value.as_array() if type(value) is ListProxy else value

    def as_key(self, key: Any) -> Any:
        """The plain value of a dict key, on which the trace is then specialised."""
        if type(key) is tuple:
            return tuple(map(self.as_key, key))
        if issubclass(type(key), Tensor | Size) and not (isinstance(key, Tensor) and is_live(key)):
            tensor = key.as_tensor() if isinstance(key, Size) else key
            return as_plain(data_of(tensor, "a dict key"), form_of(tensor))
        if origin := self.origin_of(key):
            self.journal.require_same(origin.register)
        return resolved(self.original(key))

    def substitute_key(self, key: Any) -> Any:
        return key if is_value(key) or type(key) is tuple else self.substitute(key)

    def dict_proxy(self, attributes: Entries) -> DictProxy:
        return DictProxy(self, attributes, dict)

    def items_proxy(self, origin: ReadOrigin) -> DictProxy:
        """The items of an instance of the user's subclass of `dict`."""
        if origin.register not in self._items:
            items = Entries(self, origin, entries.DICT_ITEMS)
            self._items[origin.register] = self.dict_proxy(items)
        return self._items[origin.register]

    def assigning(self, owner: Any, attributes: Any, name: str) -> None:
        carry(ItemSlot(f"the attribute {name}", attributes, name), owner)

    def refuse_in_function_region(self, what: str) -> None:
        builder = current_builder()
        if self.is_live and isinstance(builder, RegionBuilder) and builder.function_depth:
            problem = f"a function given to cond, while_loop or scan {what}"
            way_out = "Move that out of it, or write Python's own loop or branch."
            raise TraceError(located(f"{problem}, which cannot happen as it runs.\n  {way_out}"))

    def items_of(self, origin: ReadOrigin, known: dict[int, Any] | None = None) -> list[Any]:
        """All the items of an outside list, tuple, deque or set."""
        real = self.journal.values[origin.register]
        is_long = len(real) > _FEW_ITEMS and origin.reach is not Reach.ARGUMENT
        is_table = is_long and _are_constants(real) and not self.inputs.has_changed(origin)
        if type(real) is set or is_table:
            self.journal.require(origin.register, containers.contents_guard(real))
            self.inputs.note_static(origin.path, hash(exact_key(list(real))))
            return list(map(self.substitute_key, real))
        count, known = self.observe(origin, len, f"len({origin.path})"), known or {}
        names: Any = getattr(real, "_fields", range(count))
        return [
            known[i]
            if i in known
            else self.follow(origin, operator.itemgetter(i), f"{origin.path}.{name}")[1]
            for i, name in enumerate(names)
        ]

    def substitute_at(self, origin: ReadOrigin) -> Any:
        """The substitute for what a register holds. This adds the guards that keep it valid."""
        value = self.journal.values[origin.register]
        is_numpy_number = isinstance(value, np.generic) and dt.within(value.dtype, dt.ALL)
        if type(value) in dt.DEFAULTS or is_numpy_number:
            number = self.inputs.number(value, origin)
            return value if number is value else self._remember(origin, number)
        if value is MISSING or value is sys.modules or is_substitute(value):
            return self._same(origin, value)
        if is_value(value) and not isinstance(value, type):
            self.journal.require_value(origin.register)
            self.inputs.note_static(origin.path, exact_key(value))
            return value
        if isinstance(value, tuple) and (type(value) is tuple or hasattr(value, "_fields")):
            self.journal.require(origin.register)
            if self.journal.is_fixed(origin.register):
                getters = map(operator.itemgetter, range(len(value)))
                items = [self.part(origin, get, origin.path) for get in getters]
            else:
                items = self.items_of(origin)
            is_same = all(map(operator.is_, items, value))
            return value if is_same else self._remember(origin, tuple.__new__(type(value), items))
        if issubclass(type(value), _METHODS) and (bound := self._method(value, origin)):
            return bound
        if id(value) not in self._substitutes:
            self._substitutes[id(value)] = origin, value  # for what holds itself
            made = self._remember(origin, self._new_substitute(value, origin))
            self._substitutes[id(value)] = origin, made
        first, substitute = self._substitutes[id(value)]
        if first.register != origin.register:
            self.journal.require_alias(origin.register, first.register)
        return substitute

    def register_early(self, value: Any, substitute: Any) -> None:
        """Register a value's substitute while that is still being made."""
        self._substitutes[id(value)] = self._substitutes[id(value)][0], substitute

    def _remember(self, origin: ReadOrigin, substitute: Any) -> Any:
        self._origins.setdefault(id(substitute), (origin, substitute))
        return substitute

    def _same(self, origin: ReadOrigin, substitute: Any) -> Any:
        self.journal.require_same(origin.register)
        value = self.journal.values[origin.register]
        is_kept = origin.reach is Reach.OUTSIDE and value is not MISSING
        self.inputs.note_static(origin.path, id(value), is_kept_alive=is_kept)
        return substitute

    def _mutable(self, origin: ReadOrigin, substitute: Any) -> Any:
        self.journal.require(origin.register)
        self.journal.distinct.append(origin.register)
        return substitute

    def _method(self, method: Any, origin: ReadOrigin) -> Any:
        """A bound method is a new object each time that it is made, so it is read in its parts."""
        owner, name = method.__self__, getattr(method, "__name__", "")
        is_of_library = isinstance(owner, type) and not self.ownership.of_class(owner)
        if owner is None or isinstance(owner, types.ModuleType | np.ufunc) or is_of_library:
            return None
        self.journal.require(origin.register)
        target = self.part(origin, operator.attrgetter("__self__"), f"{origin.path}.__self__")
        function = getattr(method, "__func__", None)
        if self.code.is_users_function(function) or isinstance(function, Transparent):
            function = self.part(origin, operator.attrgetter("__func__"), origin.path)
            return self._remember(origin, types.MethodType(function, target))
        self.observe(origin, operator.attrgetter("__name__"), origin.path)
        return self.code.callee(getattr(target, name))

    def _new_substitute(self, value: Any, origin: ReadOrigin) -> Any:
        kind = type(value)
        if isinstance(value, Tensor) or (
            self._is_array(value, origin) and not isinstance(value, type)
        ):
            return self._array(value, origin)
        if kind in containers.DICTS:
            items = Entries(self, origin, entries.ITEMS)
            return self._mutable(origin, DictProxy(self, items, kind))
        if kind in (list, deque, set):
            return self._mutable(origin, ListProxy(self, origin))
        if self.is_live and is_generator(value) and module_of(kind).startswith("numpy"):
            from minigraph.capture.interception.generators import traced_generator

            return traced_generator(self, origin)
        if kind is functools.partial:
            parts = ("func", "args", "keywords")
            self.journal.require(origin.register)
            function, args, keywords = (
                self.part(origin, operator.attrgetter(n), f"{origin.path}.{n}") for n in parts
            )
            return functools.partial(function, *args, **keywords)
        if (substitute := self.code.substitute(value)) is not MISSING:
            return self._same(origin, substitute)
        if self.ownership.of_instance(value) and not isinstance(value, BaseException):
            if origin.reach is Reach.ARGUMENT and not dataclasses.is_dataclass(value):
                origin = origin._replace(reach=Reach.BEHIND_ARGUMENT)
            attributes = Entries(self, origin, entries.ATTRIBUTES)
            return self._mutable(origin, proxy_for(ProxyParts(value, self, origin, attributes)))
        is_ours = kind.__module__.startswith("minigraph.")
        if not (self.is_live or is_covered(value)) or is_ours or isinstance(value, BaseException):
            return self._same(origin, value)
        if origin.reach is Reach.ARGUMENT:
            origin = origin._replace(reach=Reach.BEHIND_ARGUMENT)
        return self._mutable(origin, proxy_for(ProxyParts(value, self, origin, None)))

    def _is_array(self, value: Any, origin: ReadOrigin) -> bool:
        if origin.reach is not Reach.ARGUMENT:
            return isinstance(value, np.ndarray)
        with _blaming(origin):
            return is_array(value)

    def _array(self, value: Any, origin: ReadOrigin) -> Any:
        if origin.reach is Reach.ARGUMENT:
            self.has_tensor_arguments |= isinstance(value, Tensor)
            if isinstance(value, Parameter):
                return self._same(origin, value)  # a Parameter is state, wherever it is found
        elif isinstance(value, Tensor):
            if is_live(value) or leaf_of(value) or not is_eager(value):
                if not is_live(value) and is_eager(value):
                    self.journal.require_equal(self.journal.read(array_of, origin.register))
                return self._same(origin, value)
        elif type(value) not in (np.ndarray, np.memmap) or not dt.within(value.dtype, dt.ALL):
            # No tensor can stand for it, so it is a constant.
            self.journal.require_equal(origin.register)
            read_only = value.view()
            if value.dtype == object:
                items = self.follow(origin, lambda x: tuple(x.flat), origin.path)[1]
                read_only = np.fromiter(items, object, value.size).reshape(value.shape)
            read_only.flags.writeable = False
            return read_only
        with _blaming(origin):
            self.journal.require(origin.register)
            return self.inputs.array(value, origin)

    def export_stores(self) -> None:
        for each in self.stores:  # which may grow meanwhile
            each.export(self.exporter)

    def apply_stores(self) -> None:
        """Make the deferred writes, once."""
        self.export_stores()
        self.exporter.write_arrays()
        if self.journal.steps and not self.exporter.unknown:
            self.journal.run_steps()

    @contextmanager
    def active(self) -> Iterator[Interceptor]:
        """Afterwards, any substitute that is left acts as its original does."""
        try:
            with in_mode(interceptor=self):
                yield self
        finally:
            self.is_open = False
            self.code.close()
            for held in (self._substitutes, self._origins, self.stores):
                held.clear()


@contextmanager
def intercepting(function: Any, made_in: Interceptor | None) -> Iterator[tuple[Interceptor, Any]]:
    """The active interceptor or else a new one, and the function's substitute.

    A wrapper that was `made_in` that interceptor was given a substitute already.
    """
    if (interceptor := current_mode().interceptor) is not None:
        yield interceptor, function if made_in is interceptor else interceptor.substitute(function)
        return
    builder = current_builder()
    while (outer := getattr(builder, "outer", None)) is not None:
        builder = outer
    if builder and builder.show is None:
        builder.show = Texts()
    with Interceptor(function, Journal(), Snapshots(builder)).active() as interceptor:
        yield interceptor, interceptor.substitute(function)
        interceptor.apply_stores()


@contextmanager
def _blaming(origin: ReadOrigin) -> Iterator[None]:
    try:
        yield
    except Error as error:
        explain(error, f"argument {origin.path!r}", [])
        raise


def _are_constants(items: Any) -> bool:
    return all(type(x) in ATOMS or (type(x) is tuple and _are_constants(x)) for x in items)
