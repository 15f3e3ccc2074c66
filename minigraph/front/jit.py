"""`jit`: a function's cache of traces, the search for one whose guards hold, and pickling."""

from __future__ import annotations

import functools
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any, overload

import numpy as np

from minigraph.capture.history import Generality, History
from minigraph.capture.interception.interceptor import intercepting
from minigraph.capture.interception.wrappers import BoundTransparent, Transparent
from minigraph.capture.statements.handlers import Handled, refuse_if_handled
from minigraph.core.base.errors import CallError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.core.base.locks import cached_property, fork_safe_lock
from minigraph.core.base.mode import EAGER, current_mode
from minigraph.core.graph.arrays import is_lazy
from minigraph.executor.executor import Executor
from minigraph.executor.plan import Plan
from minigraph.executor.profile import Profile
from minigraph.front.graph import Graph
from minigraph.front.jit_recording import JitCall, record
from minigraph.front.jit_traces import Miss, Trace, refuse_lazily
from minigraph.front.tracing import graph_of_call, warn_if_unrolled

MOST_TRACES = 128  # for each function
_MOST_HINTS = 256
_MOST_GENERAL = max(Generality)
_TWIN = "_undecorated"  # the attribute of a jit function that holds `_twin_of` its function
_lock = fork_safe_lock()  # held briefly, to change a function's list of traces
_Run = Callable[[Trace, list[Any], JitCall], Any]  # from the call's registers; it may give a `Miss`


def _hint(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A cheap key of a call's arguments. It only decides which trace is tried first."""
    return tuple(
        [
            (x.shape, x.dtype)
            if type(x) is np.ndarray
            else x
            if type(x) in (int, str, bool)
            else type(x)
            for x in (*args, *kwargs.values())
        ]
    )


def _profile(trace: Trace, registers: list[Any], call: JitCall) -> Profile | Miss:
    return trace.profile(registers, functools.partial(trace.read, *call[1:]))


class Jitted(Transparent):
    """A function that runs as a graph. See `jit`."""

    def __init__(self, function: Callable[..., Any], executor: Executor, check: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._executor, self._check = function, executor, check
        interceptor = current_mode().interceptor
        self._made_in = weakref.ref(interceptor) if interceptor else None
        self._traces: list[Trace] = []  # the newest first
        self._latest: Trace | None = None
        self._hints: dict[Hashable, Trace] = {}
        self._history = History(getattr(function, "__name__", "a jit function"))
        self._handled: Handled = {}
        self._unrolls = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (mode := current_mode()) is not EAGER and (
            mode.builder is not None or (mode.interceptor and not any(map(is_lazy, args)))
        ):
            made_in = self._made_in() if self._made_in else None
            with intercepting(self._function, made_in) as (_, function):
                return function(*args, **kwargs)
        trace, results, most = self._latest, {}, _MOST_GENERAL  # type: ignore[var-annotated]
        try:
            if trace and (registers := trace.read(args, kwargs, results)) is not None:
                if type(result := trace.run(registers)) is not Miss:
                    return result
                most = result.most
            call = JitCall(self._function, args, kwargs, results)
            return self._search(call, most, trace, self._run)
        except Exception as error:
            refuse_if_handled(error, self._handled)
            raise

    def _candidates(
        self, call: JitCall, hint: Hashable, tried: Trace | None
    ) -> Iterator[tuple[Trace, list[Any]]]:
        """The traces whose guards hold, each with the call's registers."""
        hinted = self._hints.get(hint)
        for trace in (hinted, *(each for each in self._traces if each is not hinted)):
            if trace and trace is not tried and (registers := trace.read(*call[1:])):
                yield trace, registers

    def _search(self, call: JitCall, most: Generality, tried: Trace | None, run: _Run) -> Any:
        hint = _hint(call.args, call.kwargs)
        for trace, registers in self._candidates(call, hint, tried):
            if trace.recording.generality <= most:
                if type(result := run(trace, registers, call)) is not Miss:
                    break
                most = min(most, result.most)
        else:
            trace, result = self._trace_and_run(call, most, run)
        with _lock:
            self._hints[hint], self._latest = trace, None if self._check else trace
            if len(self._hints) > _MOST_HINTS:
                del self._hints[next(iter(self._hints))]
        return result

    def _trace_and_run(self, call: JitCall, most: Generality, run: _Run) -> tuple[Trace, Any]:
        while True:
            recording, registers = record(call, self._history, most)
            trace = Trace(recording, self._executor)
            self._handled |= recording.handled
            # A second try is kept only if it does better, since it serves fewer calls.
            if is_first_try := most is _MOST_GENERAL:
                self._keep(trace)
            if type(result := run(trace, registers, call)) is not Miss:
                if not is_first_try:
                    self._keep(trace)
                return trace, result
            most = trace.less_general.most

    def _run(self, trace: Trace, registers: list[Any], call: JitCall) -> Any:
        if not self._check:
            return trace.run(registers)
        from minigraph.front.checking import run_checked

        if trace.recording.is_lazy:
            problem = "check=True would have to compute the results"
            refuse_lazily(f"{problem}; check on a NumPy sample instead")
        plain = functools.partial(self._function, *call.args, **call.kwargs)
        return run_checked(plain, trace, registers)

    def _keep(self, trace: Trace) -> None:
        """A trace that holds on to an object or an array which has been replaced is dropped."""
        changed = self._history.note_trace(trace.recording.static)
        with _lock:
            kept = [each for each in self._traces if changed.isdisjoint(each.recording.kept_alive)]
            if len(kept) < len(self._traces) or len(kept) == MOST_TRACES:
                self._hints, self._latest = {}, None
            self._traces = [trace, *kept[: MOST_TRACES - 1]]
        self._unrolls = self._unrolls or warn_if_unrolled(trace.recording.graph.nodes)

    def _trace_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Trace:
        call = JitCall(self._function, args, kwargs, {})
        for trace, registers in self._candidates(call, None, None):
            if trace.sizes_of(registers) is not None:
                return trace
        recording, _ = record(call, self._history, _MOST_GENERAL)
        self._handled |= recording.handled
        self._keep(trace := Trace(recording, self._executor))
        return trace

    def graph(self, /, *args: Any, **kwargs: Any) -> Graph:
        """The graph of a call with these arguments, with a snapshot of all else that it reads."""
        trace = self._trace_for(args, kwargs)
        graph = trace.snapshot or graph_of_call(self._function, args, kwargs)
        if trace.recording.generality is Generality.FIXED:  # so its guards cover the snapshot
            trace.snapshot = graph
        return graph

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """The steps that a call with these arguments takes."""
        graph = self._trace_for(args, kwargs).recording.graph
        return self._executor.plan(graph, list(graph.outputs))

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """The time and memory of each step of a call with these arguments. Print it, or draw it.

        It has none of the call's effects: arguments, state and generators stay as they are.
        """
        if (mode := current_mode()).builder is not None or mode.differentiating is not None:
            problem = "profile needs data to run on, so call it outside jit, grad or a Graph"
            raise TraceError(located(problem))
        call = JitCall(self._function, args, kwargs, {})
        try:
            found: Profile = self._search(call, _MOST_GENERAL, None, _profile)
        except Exception as error:
            refuse_if_handled(error, self._handled)
            raise
        return found

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else _BoundJitted(self, instance)

    def __reduce__(self) -> Any:
        settings = self._executor.backend, self._check
        if _named_as(self) is not self:
            return restore, (self._function, *settings)
        if not isinstance(self._function, types.FunctionType):
            return self.__qualname__
        return restore, (self._undecorated, *settings)

    @cached_property
    def _undecorated(self) -> types.FunctionType:
        return _twin_of(self._function)

    def __repr__(self) -> str:
        return f"jit({self._function!r})"


# One is made for each call of a jit method, so it does no more than it must.
class _BoundJitted(BoundTransparent):
    __slots__ = ("__func__", "__self__")

    def __init__(self, jitted: Jitted, instance: Any) -> None:
        self.__func__, self.__self__ = jitted, instance

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in ("graph", "plan", "profile"):
            return types.MethodType(getattr(self.__func__, name), self.__self__)
        if name == "__wrapped__":
            return types.MethodType(self.__func__._function, self.__self__)
        return getattr(self.__func__, name)

    __doc__ = property(lambda self: self.__func__.__doc__)

    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundJitted, (self.__func__, self.__self__)


@overload
def jit(fn: Callable[..., Any], *, backend: str = ..., check: bool = ...) -> Jitted: ...
@overload
def jit(*, backend: str = ..., check: bool = ...) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(fn: Any = None, *, backend: str = "native", check: bool = False) -> Any:
    """Make `fn` run as a compiled graph. Use it as `@jit` or `@jit(backend=..., check=...)`.

    Each call reads and changes what the plain function would: arguments, attributes, globals and
    random generators. `check=True` also runs the plain function each time, and compares.
    With a Dask array among the arguments, the results are lazy Dask arrays.
    """
    executor = Executor(backend)
    if fn is None:
        return functools.partial(jit, backend=backend, check=check)
    if not callable(fn):
        raise CallError(located(f"jit: expected a function, not {describe(fn)}"))
    return Jitted(fn, executor, check)


def restore(function: Any, backend: str, check: bool) -> Any:

    name, _, last = getattr(function, "__qualname__", "").rpartition(".")
    if last == _TWIN:
        owner = _named_as(function, name)
        if getattr(owner, "__dict__", {}).get(_TWIN) is function:
            return owner  # with the traces that it has here
        function.__qualname__ = name
    return jit(function, backend=backend, check=check)


def _named_as(function: Any, name: str | None = None) -> Any:
    path = (name or getattr(function, "__qualname__", "")).split(".")
    module = sys.modules.get(getattr(function, "__module__", ""))
    return functools.reduce(lambda holder, part: getattr(holder, part, None), path, module)


def _twin_of(function: Any) -> types.FunctionType:
    """A copy with a name that leads to it, since the decorator took the function's own.

    Each pickler can then choose as usual between sending the name and sending the code.
    """
    twin = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    for attribute in ("__module__", "__name__", "__doc__", "__kwdefaults__", "__dict__"):
        setattr(twin, attribute, getattr(function, attribute))
    twin.__qualname__ = f"{function.__qualname__}.{_TWIN}"
    return twin
