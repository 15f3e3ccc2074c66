"""Tracing one call of a jit function: its graph, and the reads before it and steps after it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from minigraph.capture.arguments import parameter_names
from minigraph.capture.history import Generality, History
from minigraph.capture.interception.containers import ListProxy
from minigraph.capture.interception.entries import Accessor, Entries
from minigraph.capture.interception.inputs import Input, LiveInputs
from minigraph.capture.interception.interceptor import Interceptor
from minigraph.capture.interception.journal import (
    ARGS,
    CALLS,
    KWARGS,
    OUTPUTS,
    Journal,
    JournalStep,
    Reach,
    ReadOrigin,
    compiled_reads,
)
from minigraph.capture.interception.outputs import LiveExporter
from minigraph.capture.state import capture_state
from minigraph.capture.statements import handlers
from minigraph.capture.statements.attempts import with_nested
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import EAGER, current_mode
from minigraph.core.graph.sizes import same_shape
from minigraph.core.tensors.tensor import unwrapped_array
from minigraph.front.graph import Graph
from minigraph.front.tracing import add_outputs, function_graph, in_own_context, outcome
from minigraph.ops.random.numpy_draws import restore


class MutableObject(NamedTuple):
    """An outside object that the function may change. `access` is for one with named entries."""

    register: int
    path: str
    access: Accessor | None = None


class Recording(NamedTuple):
    graph: Graph
    read: Callable[[Any, Any, Any], list[Any] | None]  # see `compiled_reads`
    inputs: list[Input]
    written: dict[int, int]  # for each input that was written to, the position of its new value
    generators: list[int]  # their registers
    steps: list[JournalStep]
    steps_without_effects: list[JournalStep]
    steps_may_fail: bool
    result: int  # its register
    mutables: list[MutableObject]
    is_taped: bool  # gradients may pass through a run, whose outputs are then tensors
    generality: Generality
    static: dict[str, Hashable]
    kept_alive: set[str]
    handled: handlers.Handled

    @property
    def is_lazy(self) -> bool:
        return any(each.is_lazy for each in self.inputs)


class JitCall(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    library_results: dict[Hashable, Any]


def record(call: JitCall, history: History, most: Generality) -> tuple[Recording, list[Any]]:
    """The most general trace that works, and the call's registers.

    A trace has no effects, so one that fails for being too general is just made again.
    """
    while True:
        tried: list[LiveInputs] = []
        try:
            found = in_own_context(partial(_record, call, history, most, tried))
        except Exception:
            if not tried or tried[-1].used is Generality.FIXED:
                raise
            most = Generality(tried[-1].used - 1)
        else:
            if not tried[-1].has_new_state:
                return found


def _settings(_: Any) -> Any:
    """What else a trace depends on. Usually that is a bool, which is quick to check."""
    mode = current_mode()
    if mode is EAGER or (mode.is_plain and mode.differentiating is None):
        return mode.gradients
    return mode.op_settings, mode.gradients, mode.differentiating is not None


def _arguments(call: JitCall, interceptor: Interceptor) -> tuple[list[Any], dict[str, Any]]:
    positional, named = (ReadOrigin(each, "", Reach.ARGUMENT) for each in (ARGS, KWARGS))
    names = enumerate(parameter_names(call.function, len(call.args)))
    args = [interceptor.follow(positional, itemgetter(i), name)[1] for i, name in names]
    return args, {key: interceptor.follow(named, itemgetter(key), key)[1] for key in call.kwargs}


def _record(call: JitCall, history: History, most: Generality, tried: list[LiveInputs]) -> Any:
    journal = Journal(call.args, call.kwargs, call.library_results)
    journal.require_value(journal.read(_settings, CALLS))
    with function_graph(keeps_failures=True) as graph:
        builder = graph._builder
        tried.append(inputs := LiveInputs(builder, journal, history, most))
        with Interceptor(call.function, journal, inputs).active() as interceptor:
            function = interceptor.substitute(call.function)
            args, kwargs = _arguments(call, interceptor)
            returned = outcome(builder, partial(interceptor.call, function, args, kwargs))
            for node in with_nested(builder.nodes):
                if node.op.name == "callback":
                    interceptor.code.prepare_callback(node.attrs["fn"])
            effects, exporter = {step.register for step in journal.steps}, interceptor.exporter
            assert isinstance(exporter, LiveExporter)
            interceptor.export_stores()
            result = exporter.result(returned)
            differentiates = current_mode().differentiating is not None
            gives_tensors = interceptor.has_tensor_arguments or differentiates
            has_gradients = differentiates or inputs.has_tracked or bool(builder.states)
            is_taped = gives_tensors and has_gradients
            is_lazy = any(each.is_lazy for each in inputs.arrays)
            exporter.finish(gives_tensors, is_taped, is_lazy)
            written, mutables = _writes(interceptor, exporter), list(_mutables(interceptor))
        if written or interceptor.compares_arrays:
            journal.distinct += (
                each.origin.register for each in inputs.arrays if each.cell.source is not None
            )
        if builder.peeked_sizes or (is_lazy and inputs.used > Generality.ARRAYS):
            raise TraceError("the trace needs this call's own sizes and numbers")
        add_outputs(builder, exporter.outputs)
        inputs.guard_peeked()
    for binding in builder.bindings:
        journal.watch(binding.read, binding.value)
    recording = Recording(
        graph,
        compiled_reads(journal),
        inputs.arrays,
        written,
        [origin.register for origin in interceptor.generators],
        journal.steps,
        [step for step in journal.steps if step.register not in effects],
        interceptor.libraries.may_fail,
        result,
        mutables,
        is_taped,
        inputs.used,
        inputs.static,
        inputs.kept_alive,
        capture_state().handled or {},
    )
    return recording, list(journal.values)


def _advance(output: int, generator: Any, outputs: Sequence[Any]) -> None:
    restore(generator, unwrapped_array(outputs[output]))


def _writes(interceptor: Interceptor, exporter: LiveExporter) -> dict[int, int]:
    written = {}
    for position, each in enumerate(interceptor.inputs.arrays):
        if not same_shape(each.tensor.shape, each.first.shape):
            problem = f"the function sets the shape of {each.name}"
            raise TraceError(located(f"{problem}; use reshape, and return the result"))
        if (value := each.cell.read()) is each.first:
            continue
        output = exporter.add_output(f"{each.origin.path} (written)", value)
        if each.origin in interceptor.generators:
            interceptor.journal.step(partial(_advance, output), each.origin.register, OUTPUTS)
        else:
            written[position] = output
    return written


def _mutables(interceptor: Interceptor) -> Iterator[MutableObject]:
    for each in interceptor.stores:
        if type(each) in (Entries, ListProxy):
            access = each.access if type(each) is Entries else None
            yield MutableObject(each.origin.register, each.origin.path, access)
    yield from (MutableObject(*x.origin[:2]) for x in interceptor.inputs.arrays if x.is_array)
