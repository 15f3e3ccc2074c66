"""`jit`: trace a function once for each kind of call, and run its graph from then on."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from typing import Any, overload

import numpy as np

from minigraph.core import context, tape, trees
from minigraph.core.cached import cached_property
from minigraph.core.dtypes import Array
from minigraph.core.errors import CallError
from minigraph.core.explain import describe
from minigraph.core.locks import fork_safe_lock
from minigraph.core.source import located
from minigraph.core.spec import spec_of
from minigraph.core.tensor import ARRAY, PYTHON_NUMBER, Tensor, released, with_form
from minigraph.core.writes import assign
from minigraph.executor.executor import Executor
from minigraph.executor.plan import Plan
from minigraph.front.checking import check_against_plain
from minigraph.front.containers import apply_edits
from minigraph.front.graph import Graph
from minigraph.front.jit_calls import Call, plain_call
from minigraph.front.jit_lazy import call_lazily
from minigraph.front.jit_pickling import reduced, twin_of
from minigraph.front.jit_traces import Repeat, Trace
from minigraph.front.retracing import Retraces
from minigraph.front.statements.handlers import Handled, refuse_if_handled
from minigraph.front.taped_runs import TapedRun
from minigraph.front.tracing import Recording, Returned, Stand, record
from minigraph.front.unrolling import warn_if_unrolled
from minigraph.front.viewing.viewer import Transparent, Viewer

MOST_TRACES = 128  # for each function
_MOST_VARIANTS = 3
_lock = fork_safe_lock()  # held briefly, to change a function's tables of traces


class Jitted(Transparent):
    """A function that runs as a graph. See `jit`."""

    def __init__(self, function: Callable[..., Any], executor: Executor, check: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._executor, self._check = function, executor, check
        # Each key's distinct sets of pinned scalars, and the traces by key and pinned values.
        self._pins: dict[Hashable, list[tuple[int, ...]]] = {}
        self._traces: dict[tuple[Hashable, tuple[int, ...], tuple[bytes, ...]], Trace] = {}
        self._repeats: dict[Hashable, Repeat] = {}
        self._handled: Handled = {}
        self._unrolls = False
        self._retraces = Retraces(function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if context.builder.get() is not None:
            with closing(Viewer(self._function)) as viewer:
                return viewer.view(self._function)(*args, **kwargs)
        plain = None if kwargs else plain_call(args)
        try:
            if plain and (repeat := self._repeats.get(plain[0])):
                for _, read, value in repeat.bindings:
                    if read() is not value:
                        break
                else:
                    if not repeat.written or repeat.may_write(plain[1]):
                        return repeat.call(args, plain[1], plain[2])
            return self._call_in_full(args, kwargs, plain)
        except Exception as error:
            refuse_if_handled(error, self._handled)
            raise

    def _call_in_full(self, args: tuple[Any, ...], kwargs: dict[str, Any], plain: Any) -> Any:
        call = Call(self._function, args, kwargs)
        trace = self._trace_for(call)
        recording, leaves = trace.recording, call.arguments.leaves
        if call.lazy:
            returned, edits = call_lazily(call, recording, self._executor.backend, self._check)
            apply_edits((args, kwargs), edits)
            return returned
        if recording.written:
            call.check_writable(recording)
        arrays = {value: call.arrays[position] for position, value in recording.inputs.items()}
        tensors = call.tensors or context.differentiating.get() is not None
        program = None
        if context.debugs_nans.get():
            program = trace.nan_checking_program
        elif recording.written and not (tensors or self._check) and call.holds_targets(recording):
            program = trace.in_place_program
        in_place = program is not None and not context.debugs_nans.get()
        program = program or trace.program
        state = program.state
        if state.read and (state.written or recording.written):
            call.check_apart_from_state(recording, state)
        if tensors:
            given = {value: leaves[position] for position, value in recording.inputs.items()}
            run = TapedRun(recording.graph._builder, given, arrays)
        if self._check:
            # Both must start from the same state, which then advances once.
            with state.undone():
                outputs = context.quietly(program.run, arrays, {})
            with context.setting(context.differentiating, None):
                check_against_plain(self._function, call.arguments, recording, outputs)
        else:
            outputs = context.quietly(program.run, arrays, {})
        results: Sequence[Any] = run.record(outputs) if tensors else outputs
        for position, output in () if in_place else recording.written.items():
            _write_back(recording, position, leaves[position], results[output])

        def result(item: Any) -> Any:
            if type(item) is not Returned:
                return item
            if item.is_of_argument(leaves):
                return item.of_argument(leaves)
            found = results[item.output]
            if item.form == PYTHON_NUMBER and not tape.is_tracked(found):
                return found.item()
            return with_form(found, item.form) if tensors else found

        returned, edits = trees.unflatten(recording.tree, map(result, recording.results))
        if edits:
            apply_edits((args, kwargs), edits)
        copies_back = recording.written and not in_place
        if plain and not (self._check or trace.pinned or copies_back or state.read):
            self._keep_for_repeats(trace, program, *plain[:2])
        return returned

    def _keep_for_repeats(
        self, trace: Trace, program: Any, key: Hashable, arrays: Sequence[Array]
    ) -> None:
        inputs = trace.recording.inputs.values()
        if any(x.dtype != value.dtype for x, value in zip(arrays, inputs, strict=True)):
            return  # another byte order
        repeat = Repeat(trace, program, arrays)
        with _lock:
            if len(self._repeats) >= MOST_TRACES:
                self._repeats.clear()
            self._repeats[key] = repeat

    def graph(self, /, *args: Any, **kwargs: Any) -> Graph:
        """The graph that a call with these arguments runs."""
        return self._trace_for(Call(self._function, args, kwargs)).recording.graph

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """The steps that a call with these arguments takes."""
        graph = self.graph(*args, **kwargs)
        return self._executor.plan(graph, list(graph.outputs))

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else _BoundJitted(self, instance)

    def __reduce__(self) -> Any:
        return reduced(self)

    @cached_property
    def _undecorated(self) -> types.FunctionType:
        return twin_of(self._function)

    def __repr__(self) -> str:
        return f"jit({self._function!r})"

    def _trace_for(self, call: Call) -> Trace:
        key = call.key()
        rebound: list[str] = []
        variants: list[Trace] = []
        for pinned in self._pins.get(key, ()):
            if latest := self._traces.get((key, pinned, call.values_of(pinned))):
                for trace in (latest, *latest.variants):
                    if all(each.holds() for each in trace.recording.bindings):
                        return trace
                stale = [each for each in latest.recording.bindings if not each.holds()]
                if all(type(each.value) is bool for each in stale):
                    variants = [latest, *latest.variants][:_MOST_VARIANTS]
                else:
                    rebound += [each.name for each in stale]
        stands = {
            position: Stand(
                spec_of(array.shape, array.dtype),
                form := call.forms[position],
                call.is_ordered(position) or array.ndim < 2,
                None if form == ARRAY else array.copy(),
                has_gaps=not call.is_ordered(position),
            )
            for position, array in call.arrays.items()
        }
        trace = Trace(
            record(self._function, call.arguments, stands, write_back=True), self._executor
        )
        with _lock:
            self._handled |= trace.recording.handled
            trace.variants = variants
            for variant in variants:
                variant.variants = []
            if rebound or len(self._traces) >= MOST_TRACES:
                self._repeats.clear()
            if rebound:
                self._traces.clear()
            elif len(self._traces) >= MOST_TRACES:
                del self._traces[next(iter(self._traces))]
            self._traces[key, trace.pinned, call.values_of(trace.pinned)] = trace
            pins: dict[Hashable, dict[tuple[int, ...], None]] = {}
            for each, pinned, _ in self._traces:
                pins.setdefault(each, {})[pinned] = None
            self._pins = {each: list(found) for each, found in pins.items()}
        self._retraces.note(call, trace, rebound)
        self._unrolls = self._unrolls or warn_if_unrolled(trace.recording.graph.nodes)
        return trace


def _write_back(recording: Recording, position: int, argument: Any, new: Any) -> None:
    if not isinstance(argument, Tensor):
        data = released(new, "a write to a NumPy array") if isinstance(new, Tensor) else new
        np.copyto(np.asarray(argument), data)
        return
    builder = recording.graph._builder
    last = list(builder.outputs.values())[recording.written[position]]
    under_no_grad = builder.history_of.get(last) is recording.inputs[position]
    with context.setting(context.gradients, context.gradients.get() and not under_no_grad):
        assign(argument, new)


class _BoundJitted:
    """A jit method of one object."""

    def __init__(self, jitted: Jitted, instance: Any) -> None:
        self._call = types.MethodType(jitted, instance)
        self.graph = types.MethodType(jitted.graph, instance)
        self.plan = types.MethodType(jitted.plan, instance)
        functools.update_wrapper(self, types.MethodType(jitted._function, instance), updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundJitted, (self._call.__func__, self._call.__self__)


@overload
def jit(fn: Callable[..., Any], *, backend: str = ..., check: bool = ...) -> Jitted: ...
@overload
def jit(*, backend: str = ..., check: bool = ...) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(fn: Any = None, *, backend: str = "native", check: bool = False) -> Any:
    """Make `fn` run as a compiled graph. Use it as `@jit` or `@jit(backend=..., check=...)`.

    Arrays, floats and NumPy scalars are run-time inputs; a new shape, dtype or value of any other
    argument traces again. `check=True` also runs the plain function each time, and compares.
    With a Dask array among the arguments, the results are lazy Dask arrays.
    """
    executor = Executor(backend)
    if fn is None:
        return functools.partial(jit, backend=backend, check=check)
    if not callable(fn):
        raise CallError(located(f"jit: expected a function, not {describe(fn)}"))
    return Jitted(fn, executor, check)
