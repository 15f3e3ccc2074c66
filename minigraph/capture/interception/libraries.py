"""Calls of installed code under `jit`. No trace sees into it, so it is called on every call.

A call whose result is used is a read: it is made before the graph runs. One that is made for its
effect is a step, after the run. Only packages that are known to be pure run once, in the trace.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
import types
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigraph.capture.interception import call_sites, fingerprints, scipy_calls
from minigraph.capture.interception.call_sites import from_here, through
from minigraph.capture.interception.containers import ContainerProxy
from minigraph.capture.interception.fingerprints import mutable_parts, state_key, without_writes
from minigraph.capture.interception.journal import ALL, CALLS, Reach, ReadOrigin
from minigraph.capture.interception.ownership import is_value, module_of
from minigraph.capture.interception.proxies import Proxy, parts_of
from minigraph.capture.interception.unfollowed import Unfollowed, refusal
from minigraph.capture.stand_ins import StandIn, is_generator, real_of
from minigraph.capture.statements.attempts import effect
from minigraph.capture.texts import is_pending, placeholders, resolved, watching
from minigraph.core.base.by_name import compat
from minigraph.core.base.errors import GradientError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode
from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.tensor import (
    ARRAY,
    Tensor,
    as_plain,
    form_of,
    place_of,
    released,
    traced,
    traced_data,
)
from minigraph.core.tracing.builder import current_builder

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor

_CLOCKS = ("time", "timeit")
_UNFOLLOWED_MODULES = (*_CLOCKS, "random", "_random", "secrets", "uuid")
_UNFOLLOWED_NAMES = ("now", "utcnow", "today", "urandom", "input")
# Python demands a plain value of these special methods.
_CONVERSIONS = {
    *("array", "bool", "bytes", "complex", "contains", "float", "format", "fspath", "hash"),
    *("index", "int", "len", "repr", "str"),
}
_LOG_LEVELS = ("debug", "info", "warning", "error", "critical", "exception", "log")


class _Register(NamedTuple):
    """An argument that each call takes from one of its registers."""

    number: int


class _Raised(NamedTuple):
    error: Exception


class _IsTraced(Exception):
    """An argument exists only in the trace."""


class _NeedsData(Exception):
    """A library cannot do with a traced tensor."""

    def __init__(self, error: TraceError) -> None:
        self.error = error


class LibraryFunction(StandIn):
    """An installed function, or a method of the object at `receiver`."""

    def __init__(self, libraries: Libraries, real: Any, receiver: ReadOrigin | None = None) -> None:
        super().__init__(real)
        self._libraries, self._receiver = libraries, receiver

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._real, name)
        return found if name.startswith("_") else self._libraries.interceptor.substitute(found)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        binds = instance is not None and hasattr(type(self._real), "__get__")
        return types.MethodType(self, instance) if binds else self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._libraries.interceptor.is_open:
            return self._real(*args, **kwargs)
        is_unused = _is_discarded(sys._getframe(1))
        return self._libraries.call(self._real, self._receiver, args, kwargs, is_unused)


def _is_discarded(frame: types.FrameType) -> bool:
    """Whether the call that a frame is making is a statement of its own."""
    following = (each for each in dis.get_instructions(frame.f_code) if each.offset > frame.f_lasti)
    return next(following).opname == "POP_TOP"


def _method_named(name: str, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(receiver, name)(*args, **kwargs)


class Libraries:
    def __init__(self, interceptor: Interceptor) -> None:
        self.interceptor, self._journal = interceptor, interceptor.journal
        self._numbers = itertools.count()
        # The objects, by register, and the packages that a step will change.
        self._changed: set[Hashable] = set()
        self.may_fail = False  # whether a step can raise, after the graph has run
        self._stdout, self._filters = sys.stdout, warnings.filters

    def function(self, real: Any) -> Any:
        return LibraryFunction(self, real)

    def numpy_call(self, real: Any, args: Any, kwargs: Any) -> Any:
        """One of NumPy's functions for files or for random numbers."""
        name = real.__name__
        if module_of(real).startswith("numpy.random"):
            if name in ("seed", "ranf", "sample"):
                generator = self.interceptor.substitute(np.random.mtrand._rand)
                return getattr(generator, name)(*args, **kwargs)
            if name == "default_rng" and args and is_generator(real_of(args[0])):
                return args[0]
        return self.call(real, None, args, kwargs, name.startswith("save"))

    def attribute(self, origin: Any, name: str) -> Any:
        real = self._journal.values[origin.register]
        member = getattr(type(real), name, None)
        if callable(member) and not isinstance(member, type):
            return LibraryFunction(self, getattr(real, name), origin)
        if origin.register in self._changed:
            return self.postponed(getattr, [_Register(origin.register), name], {}, f".{name}")
        get = functools.partial(_outcome, lambda target: getattr(target, name))
        register = self._journal.read(get, origin.register)
        return self._result(register, f"{origin.path}.{name}", origin.reach)

    def change(self, origin: Any, hook: str, args: Any) -> None:
        method = getattr(self._journal.values[origin.register], hook)
        self.call(method, origin, args, {}, True, hook)

    def special_method(self, origin: ReadOrigin, name: str, args: Any, kwargs: Any) -> Any:
        real, is_outside = self._journal.values[origin.register], origin.reach is not Reach.RETURNED
        if name in ("__enter__", "__exit__") and is_outside:  # a lock is not held between calls
            result = getattr(real, name)(*args)
            return self.interceptor.substitute(real) if result is real else result
        if name in ("__iter__", "__next__") and isinstance(real, Iterator) and is_outside:
            source = f"the iterator {origin.path}"
            effect("it takes items from an iterator that was made outside it")
            if name == "__iter__":
                raise refusal(source)
            return self.postponed(next, [_Register(origin.register)], {}, source)
        changes = name in ("__setitem__", "__delitem__") or (name == "__exit__" and args[0] is None)
        return self.call(getattr(real, name), origin, args, kwargs, changes, name)

    def call(
        self,
        real: Any,
        receiver: ReadOrigin | None,
        args: Any,
        kwargs: Any,
        is_unused: bool,
        name: str = "",
    ) -> Any:
        name = name or getattr(real, "__name__", type(real).__name__)
        as_library = functools.partial(self._call, real, receiver, args, kwargs, is_unused, name)
        if receiver and receiver.register in self._changed:
            return as_library()
        given = args, kwargs
        result = scipy_calls.covered_call(self.interceptor, real, receiver, name, given, as_library)
        return as_library() if result is NotImplemented else result

    def _call(
        self,
        real: Any,
        receiver: ReadOrigin | None,
        args: Any,
        kwargs: Any,
        is_unused: bool,
        name: str,
    ) -> Any:
        if not scipy_calls.only_reads(real):
            effect(f"it calls {name}, which may have an effect in Python")
        if not self.interceptor.is_live:
            return real(*args, **kwargs)
        package = module_of(real).partition(".")[0]
        subject = receiver.register if receiver else package
        function, given = real, list(args)
        if receiver:
            function = functools.partial(_method_named, name)
            given.insert(0, _Register(receiver.register))
        if real is print or real is warnings.warn or (package == "logging" and name in _LOG_LEVELS):
            return self._show(function, given, kwargs, name)
        if package in _UNFOLLOWED_MODULES or (name in _UNFOLLOWED_NAMES and not receiver):
            builder = current_builder()
            if package in _CLOCKS and not args and builder and not builder.nodes:
                # A clock that is read ahead of all the work is read before the run.
                return Unfollowed(self, self._journal.read(lambda _: real(), CALLS), f"{name}()")
            return self.postponed(function, given, kwargs, f"{name}()")
        if subject in self._changed:
            return self.postponed(function, given, kwargs, f"{name}(), after an earlier call,")
        is_own = receiver is not None and receiver.reach is Reach.RETURNED
        if not is_unused or is_own:
            with suppress(_IsTraced):
                return self._read(function, given, kwargs, name)
        if not is_unused:
            try:
                return self._in_the_trace(real, receiver, args, kwargs, name)
            except _NeedsData as failure:
                return self.postponed(function, given, kwargs, failure.error)
        if not receiver and package != "numpy" and _has_arrays((args, kwargs)):
            with suppress(_NeedsData):
                return self._for_its_writes(real, args, kwargs, name)
        self._changed.add(subject)
        self._step(functools.partial(without_writes, name, from_here()), function, given, kwargs)
        return None

    def _for_its_writes(self, real: Any, args: Any, kwargs: Any, name: str) -> None:
        """A function that may write to its arrays. It must not keep them, nor show them."""
        lent: list[weakref.ref[Tensor]] = []

        def lend(value: Any) -> Any:
            if type(value) is Tensor and (place := place_of(value)):
                lent.append(weakref.ref(value := traced(place, form_of(value))))
            return value

        shown = placeholders()
        self._in_the_trace(real, None, _mapped(lend, args), _mapped(lend, kwargs), name)
        if placeholders() > shown or any(each() is not None for each in lent):
            problem = f"{name} keeps or shows a traced array, which has no data yet"
            raise TraceError(located(f"{problem}.\n  Return the array, and call it outside."))

    def _show(self, function: Any, args: Any, kwargs: Any, name: str) -> None:
        """`print`, a warning or a log record. The user's objects are shown as they are now."""
        if function is print and sys.stdout is not self._stdout and "file" not in kwargs:
            return print(*(resolved(watching(str, each)) for each in args), **kwargs)
        shown = [
            watching(str, x)
            if _is_users(x) or (isinstance(x, BaseException) and name != "warn")
            else x
            for x in args
        ]
        call = from_here()
        if name == "warn" and warnings.filters is not self._filters:
            call = functools.partial(call_sites.with_filters, list(warnings.filters), call)
        if name == "warn":
            call = functools.partial(call_sites.warn_of_callers, call)
        self._step(call, function, shown, kwargs)
        return None

    def _step(self, call: Any, function: Any, args: Any, kwargs: Any) -> int:
        self.interceptor.refuse_in_function_region("has an effect in Python")
        exporter = self.interceptor.exporter
        # A bare call site is that of `print` or of a logger.
        self.may_fail |= isinstance(call, functools.partial)

        def exported(value: Any) -> int:
            return value.number if type(value) is _Register else exporter.as_it_is_now(value)

        registers, callee = list(map(exported, args)), self._journal.constant(function)
        if type(function) is functools.partial and function.func is _method_named:
            name = self._journal.constant(*function.args)  # no frame of ours may lie between
            callee = self._journal.step(getattr, registers.pop(0), name)
        operands = callee, self._journal.step(lambda *items: items, *registers), exported(kwargs)
        return self._journal.step(call, *operands)

    def postponed(
        self, function: Any, args: Any, kwargs: Any, source: str | TraceError
    ) -> Unfollowed:
        """A computation on values that are known only after the run."""
        name = source if isinstance(source, str) else "a library"
        effect(f"it uses the value of {name}")
        call = functools.partial(without_writes, name, through)
        return Unfollowed(self, self._step(call, function, args, kwargs), source)

    def _portable(self, value: Any, takes_objects: bool) -> Any:
        """An argument in a form that later calls can pass too."""
        origin = self.interceptor.origin_of(value)
        if isinstance(value, Tensor | Size):
            tensor = value.as_tensor() if isinstance(value, Size) else value
            if origin and form_of(tensor) != ARRAY and not current_mode().differentiating:
                return _Register(origin.register)
            most = Dependence.STORED if takes_objects else Dependence.SCALARS
            inputs = self.interceptor.inputs
            if traced_data(tensor, most) is None and not inputs.is_unchanging(origin):
                raise _IsTraced
            try:
                return as_plain(released(tensor, "a library").copy(), form_of(tensor))
            except GradientError:
                raise _IsTraced from None
        if issubclass(type(value), ContainerProxy):
            return compat().calls.mapped(lambda x: self._portable(x, takes_objects), value.whole())
        if type(value) is _Register or type(value) is np.ndarray or is_value(value):
            if is_pending(value) and not takes_objects:
                raise _IsTraced
            return resolved(value)
        if is_generator(real_of(value)):
            raise TraceError(located("a library cannot draw from a generator that a trace follows"))
        if origin and issubclass(type(value), Proxy) and (takes_objects or not _is_users(value)):
            if origin.register not in self._changed:
                return _Register(origin.register)
        elif isinstance(value, StandIn):
            return real_of(value)
        raise _IsTraced

    def _read(self, function: Any, args: Any, kwargs: Any, name: str) -> Any:
        # A cache hashes its arguments, and a generator or a file is made from plain ones.
        is_cache = isinstance(function, functools._lru_cache_wrapper)
        needs_data = is_cache or module_of(function).startswith("numpy") or name == "open"
        numbers: list[int] = []

        def portable(value: Any) -> Any:
            return self._portable(value, needs_data)

        template = _mapped(portable, (list(args), kwargs))
        _mapped(lambda x: numbers.append(x.number) if type(x) is _Register else None, template)
        constants = mutable_parts(_mapped(lambda x: None if type(x) is _Register else x, template))
        identity = next(self._numbers), name, constants

        def get(registers: list[Any]) -> Any:
            # A call may try several traces, and must reach the library once.
            found = (registers[number] for number in numbers)
            key = identity, *(exact_key(x) if is_value(x) else id(x) for x in found)
            if key not in (made := registers[CALLS]):
                given = _mapped(
                    lambda x: registers[x.number] if type(x) is _Register else x, template
                )
                call = functools.partial(without_writes, name, through, function)
                made[key] = _outcome(call, *given)
            return made[key]

        draws = fingerprints.global_draws()
        register = self._journal.read(get, ALL)
        if not is_cache and fingerprints.undo_draws(draws):
            self._journal.forget(register)
            self._journal.values[CALLS].popitem()
            return self.postponed(function, args, kwargs, f"{name}(), which draws random numbers,")
        if name.strip("_") in _CONVERSIONS and name.startswith("__"):
            return self._result(register, name, None)
        return self._result(register, f"{name}()", Reach.RETURNED)

    def _result(self, register: int, path: str, reach: Reach | None) -> Any:
        """Without a `reach`, the result stays plain, and later calls must give an equal one."""
        value = self._journal.values[register]
        if type(value) is _Raised:
            kind = type(value.error)
            self._journal.require(register, lambda raised: type(raised.error) is kind)
            raise value.error
        if reach is None:
            self._journal.require_equal(register)
            return value
        origin = ReadOrigin(register, self.interceptor.unique(path), reach)
        return self.interceptor.substitute_at(origin)

    def _in_the_trace(
        self, real: Any, receiver: ReadOrigin | None, args: Any, kwargs: Any, name: str
    ) -> Any:
        """Call a library on the traced tensors, and guard on the state of the objects it gets."""
        proxies = [self.interceptor.substitute_at(receiver)] if receiver else []

        def original(value: Any) -> Any:
            if issubclass(type(value), Proxy) and not _is_users(value):
                proxies.append(value)
                return parts_of(value).real
            return self.interceptor.for_numpy(value) if not isinstance(value, StandIn) else value

        args, kwargs = _mapped(original, (args, kwargs))
        origins = (parts_of(each).origin for each in proxies)
        lasting = [each for each in origins if each and each.reach is not Reach.RETURNED]
        if hasattr(real, "__wrapped__"):  # it may call a function of the user's, out of our sight
            lasting.append(self.interceptor.root(real.__wrapped__, name))
        values = self._journal.values
        held = [(each.register, state_key(values[each.register])) for each in lasting]
        draws = fingerprints.global_draws()
        try:
            result = real(*args, **kwargs)
        except (TraceError, TypeError, ValueError) as error:
            cause = error if isinstance(error, TraceError) else error.__cause__
            if not isinstance(cause, TraceError) and "Tensor" not in str(error):
                if _has_arrays((args, kwargs)):
                    error.add_note(located(f"{name} got a traced tensor, which it may not take."))
                raise
            problem = f"{name} needs the data of a traced tensor ({error})"
            own = TraceError(located(f"{problem}.\n  Run it as one step, with mg.callback."))
            raise _NeedsData(cause if isinstance(cause, TraceError) else own) from None
        if fingerprints.undo_draws(draws) or any(state_key(values[i]) != key for i, key in held):
            problem = f"{name} draws random numbers or keeps state, which a trace cannot follow"
            way_out = "Call it outside the function, and pass the result in."
            raise TraceError(located(f"{problem}.\n  {way_out}"))
        for register, _ in held:
            self._journal.require_equal(register, state_key)
        return result


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Unlike `compat.calls.mapped`, this treats slices and named tuples (`_Register`) as leaves."""
    if type(value) in (list, tuple):
        return type(value)([_mapped(change, item) for item in value])
    if type(value) is dict:
        return {key: _mapped(change, item) for key, item in value.items()}
    return change(value)


def _outcome(function: Callable[..., Any], /, *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        return _Raised(error)


def _is_users(value: Any) -> bool:
    return issubclass(type(value), Proxy) and parts_of(value).attributes is not None


def _has_arrays(value: Any) -> bool:
    tensors = compat().calls.tensors_in(value)
    return any(isinstance(each, Tensor) and form_of(each) == ARRAY for each in tensors)
