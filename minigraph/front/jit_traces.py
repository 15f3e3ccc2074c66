"""Running one trace of a jit function for a call: natively, on the tape, or lazily on Dask."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from minigraph.capture.history import Generality
from minigraph.capture.interception.journal import OUTPUTS, Reach, compiled_steps
from minigraph.capture.statements.ahead import Unforeseen
from minigraph.core.base.errors import Error, IntOverflowError, RangeError, ShapeError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.locks import all_of, cached_property, reentrant_lock
from minigraph.core.base.mode import current_mode, in_mode, quietly
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.sizes import symbol_name
from minigraph.core.runtime.interpreter import Sizes
from minigraph.core.tensors import tape
from minigraph.core.tensors.state import LiveState
from minigraph.core.tensors.tensor import Tensor, eager, released, unwrapped_array
from minigraph.core.tensors.writes import assign
from minigraph.executor.executor import Executor
from minigraph.executor.profile import Profile, has_no_effects
from minigraph.executor.runtime.native import NativeProgram
from minigraph.executor.runtime.program import Program
from minigraph.front.jit_recording import Recording
from minigraph.front.overlap import check_apart_from_state, check_writable, elements_lie_apart
from minigraph.front.taped_runs import TapedRun

_LAYOUT = attrgetter("shape", "strides", "dtype")
_MOST_LAYOUTS = 256
_MOST_COPIED_BACK = 1 << 13  # bytes, for which that is quicker than being ready to undo a write
# Calls that draw from one generator take turns. It cannot be given a lock, so its id picks one.
_GENERATOR_LOCKS = [reentrant_lock() for _ in range(61)]


class Miss(NamedTuple):
    """The trace does not serve this call, and has changed nothing. `most` limits the next."""

    most: Generality


_OTHER = Miss(Generality.SIZES)


@dataclass(frozen=True, slots=True)
class _PreparedRun:
    run: Callable[[Sequence[Array]], Sequence[Array]]
    program: Program
    writes_itself: bool
    is_direct: bool  # `run` needs no taping, live state or conversion on writing back


class Trace:
    def __init__(self, recording: Recording, executor: Executor) -> None:
        self.recording, self._executor, self.read = recording, executor, recording.read
        self._finish = compiled_steps(recording.steps, recording.result)
        inputs = recording.inputs
        self._registers = [each.origin.register for each in inputs]
        self._conversions = [(i, each.convert) for i, each in enumerate(inputs) if each.convert]
        self._names = [each.name for each in inputs]
        self._written, self._is_lazy = recording.written, recording.is_lazy
        self._prepared: dict[Hashable, _PreparedRun | Miss] = {}
        if recording.generators or recording.steps_may_fail:
            self.run = self._run_guarded  # type: ignore[method-assign]
        self.snapshot: Any = None  # what `graph` gave for such a call

    @cached_property
    def program(self) -> Any:
        builder = self.recording.graph._builder
        outputs = list(builder.outputs.values())
        return self._executor._program(builder, outputs, current_mode().debugs_nans)

    @cached_property
    def _in_place_program(self) -> Any:
        """Native code that writes to the arrays themselves, and undoes that if it fails."""
        (backend, threads), recording = self._executor._settings(), self.recording
        if backend != "native" or current_mode().debugs_nans:
            return None
        builder = recording.graph._builder
        written = {output: recording.inputs[i].value for i, output in recording.written.items()}
        return quietly(NativeProgram, builder.block(), threads, LiveState(builder), written)

    def _run_guarded(self, registers: list[Any], with_effects: bool = True) -> Any:
        """Run under the generators' locks, and undo the writes if a later step raises."""
        recording = self.recording
        numbers = {id(registers[each]) % len(_GENERATOR_LOCKS) for each in recording.generators}
        found = (registers[self._registers[i]] for i in self._written if recording.steps_may_fail)
        targets = (np.asarray(unwrapped_array(x)) for x in found if not self._is_lazy)
        saved = [(x, x.copy()) for x in targets if x.flags.writeable]
        with all_of([_GENERATOR_LOCKS[number] for number in numbers]):
            try:
                return Trace.run(self, registers, with_effects)
            except Exception:
                for target, contents in saved:
                    np.copyto(target, contents)
                raise

    def run(self, registers: list[Any], with_effects: bool = True) -> Any:
        """The function's result, or a `Miss`."""
        arrays = [*map(registers.__getitem__, self._registers)]
        for position, convert in self._conversions:
            arrays[position] = convert(arrays[position])
        layout = (*map(_LAYOUT, arrays),)
        if (prepared := self._prepared.get(layout)) is None:
            if len(self._prepared) >= _MOST_LAYOUTS:
                self._prepared.pop(next(iter(self._prepared.copy())), None)
            prepared = self._prepared[layout] = self._prepare(registers, arrays)
        if type(prepared) is not _PreparedRun:
            return prepared
        if not prepared.is_direct:
            self._check_apart(prepared.program, registers, arrays)
        elif self._written:
            check_writable(arrays, self._written, self._names)
        try:
            if prepared.is_direct:
                registers[OUTPUTS] = outputs = prepared.run(arrays)
                if self._written and not prepared.writes_itself:
                    for position, output in self._written.items():
                        arrays[position][...] = outputs[output]
            else:
                registers[OUTPUTS] = self._run_indirectly(prepared, registers, arrays)
        except Unforeseen:
            return _OTHER
        except Exception as error:
            if self._may_be_too_general(error):
                return self.less_general
            raise
        return self._finish(registers) if with_effects else self._finish_quietly(registers)

    def profile(self, registers: list[Any], read_again: Callable[[], Any]) -> Profile | Miss:
        """Measure a run, and then write nothing back and take none of the steps after it."""
        if (sizes := self.sizes_of(registers)) is None:
            return _OTHER
        if self._is_lazy:
            refuse_lazily("it has no steps to time; profile a NumPy sample instead")
        graph, arrays = self.recording.graph, {}
        for each in self.recording.inputs:
            found = registers[each.origin.register]
            arrays[each.value] = each.convert(found) if each.convert else found
        plan = self._executor._own_plan(graph._builder, list(graph.outputs))
        try:
            plan._program.check_feed(sizes)
        except Error:
            return self.less_general
        recording, call = self.recording, None
        writes = self._written or recording.generators or recording.is_taped
        may_fail = recording.steps_may_fail or current_mode().debugs_nans
        if not (writes or may_fail) and has_no_effects(graph._builder):
            # The guards must see the caller's mode.
            call = partial(copy_context().run, self._run_without_effects, read_again)
        try:
            return quietly(Profile, plan, arrays, sizes, False, call)
        except Unforeseen:
            return _OTHER
        except Exception as error:
            if self._may_be_too_general(error):
                return self.less_general
            raise

    def _run_without_effects(self, read: Callable[[], Any]) -> None:
        if (registers := read()) is not None:  # another thread may have changed what is guarded
            self.run(registers, False)

    @cached_property
    def _finish_quietly(self) -> Callable[[list[Any]], Any]:
        return compiled_steps(self.recording.steps_without_effects, self.recording.result)

    def _may_be_too_general(self, error: Exception) -> bool:
        """Whether a trace that knew more of this call might not have failed."""
        generality, notes = self.recording.generality, vars(error)
        if generality is Generality.FIXED or self._is_lazy:
            return False
        if notes.get("_location") in self.recording.handled or isinstance(error, ShapeError):
            return True
        if generality >= Generality.INTS:
            return not notes.get("_verbatim")  # as is the user's own `raise`
        is_of_numbers = isinstance(error, TraceError | IntOverflowError | RangeError)
        return generality is Generality.STATE and is_of_numbers

    @property
    def less_general(self) -> Miss:
        return Miss(Generality(self.recording.generality - 1))

    def sizes_of(self, registers: list[Any]) -> Sizes | None:
        """The value of each symbol, or None if the trace was made for other arrays."""
        sizes: Sizes = {}
        for each in self.recording.inputs:
            found = registers[each.origin.register]
            array, spec = each.convert(found) if each.convert else found, each.value.spec
            is_ordered = array.flags.c_contiguous or each.is_lazy
            if (array.dtype, array.ndim, is_ordered) != (spec.dtype, spec.ndim, each.is_ordered):
                return None
            for declared, size in zip(spec.shape, array.shape, strict=True):
                name = symbol_name(declared)
                if size != (declared if name is None else sizes.setdefault(name, max(size, 2))):
                    return None
        return sizes

    def _prepare(self, registers: list[Any], arrays: Sequence[Array]) -> _PreparedRun | Miss:
        if (sizes := self.sizes_of(registers)) is None:
            return _OTHER
        recording = self.recording
        if self._is_lazy:
            return _PreparedRun(list, self.program, False, False)
        is_large = sum(arrays[i].nbytes for i in self._written) > _MOST_COPIED_BACK
        in_place = is_large and not recording.is_taped
        for i in self._written:
            is_own_memory = isinstance(registers[self._registers[i]], np.ndarray)
            is_native = is_own_memory and registers[self._registers[i]].dtype == arrays[i].dtype
            in_place &= is_native and arrays[i].flags.aligned and elements_lie_apart(arrays[i])
        program = (in_place and self._in_place_program) or self.program
        try:
            program.check_feed(sizes)
        except Error:
            return self.less_general
        example = {each.value: array for each, array in zip(recording.inputs, arrays, strict=True)}
        writes_itself = in_place and program is self._in_place_program
        is_plain = not any(each.may_be_copied or each.is_tensor for each in recording.inputs)
        is_direct = not (recording.is_taped or program.state.read)
        is_direct = is_direct and (is_plain or not self._written)
        run = program.for_arrays_like(example, sizes)
        return _PreparedRun(run, program, writes_itself, is_direct)

    def _check_apart(self, program: Program, registers: list[Any], arrays: Sequence[Array]) -> None:
        """An array that was converted is judged by the memory that it came from."""
        if self._is_lazy or not (self._written or program.state.written):
            return
        found = (registers[register] for register in self._registers)
        held = [
            np.asarray(x) if each.may_be_copied else array
            for each, x, array in zip(self.recording.inputs, found, arrays, strict=True)
        ]
        if self._written:
            check_writable(held, self._written, self._names)
        check_apart_from_state(held, self._written, self._names, program.state)

    def _run_indirectly(
        self, prepared: _PreparedRun, registers: list[Any], arrays: Sequence[Array]
    ) -> Any:
        recording, found = self.recording, [registers[register] for register in self._registers]
        if self._is_lazy:
            return _lazy_outputs(recording, found, arrays, self._executor.backend)
        results: Sequence[Any]
        if recording.is_taped:
            values = [each.value for each in recording.inputs]
            given: Sequence[Any] = [
                x if isinstance(x, Tensor) else a for x, a in zip(found, arrays, strict=True)
            ]
            arguments, data = (dict(zip(values, each, strict=True)) for each in (given, arrays))
            taped = TapedRun(recording.graph._builder, arguments, data)
            results = taped.record(prepared.run(arrays))
        else:
            results = prepared.run(arrays)
        if not prepared.writes_itself:
            for position, output in self._written.items():
                self._write_back(position, found[position], results[output])
        return results

    def _write_back(self, position: int, target: Any, new: Any) -> None:
        if not isinstance(target, Tensor):
            data = released(new, "a write to a NumPy array") if isinstance(new, Tensor) else new
            np.copyto(np.asarray(target), data)
            return
        builder = self.recording.graph._builder
        last = list(builder.outputs.values())[self._written[position]]
        under_no_grad = builder.history_of.get(last) is self.recording.inputs[position].value
        with in_mode(gradients=current_mode().gradients and not under_no_grad):
            assign(target, new if isinstance(new, Tensor) else eager(new))


def _lazy_outputs(
    recording: Recording, found: Sequence[Any], arrays: Sequence[Array], backend: str
) -> Any:
    """The graph's outputs as Dask arrays. `arrays` has hollow ones for those among `found`."""
    from minigraph.dask.lazy_run import run_graph

    for position in recording.written:
        name = recording.inputs[position].name
        refuse_lazily(f"the function cannot write to {name}; write to a copy")
    if recording.generators:
        refuse_lazily(
            "it cannot draw from NumPy's generators; draw outside, and pass the numbers in"
        )
    feed: dict[Any, Any] = {}
    for each, given, array in zip(recording.inputs, found, arrays, strict=True):
        if tape.is_tracked(given):
            refuse_lazily(
                f"backward() could not reach {each.name}; use jit(grad(f)), or stop_gradient"
            )
        # An outside array may change before the results are computed.
        is_argument = each.origin.reach is Reach.ARGUMENT
        feed[each.value.name] = given if each.is_lazy else array if is_argument else array.copy()
    return run_graph(recording.graph, feed, list(recording.graph.outputs), backend)


def refuse_lazily(problem: str) -> NoReturn:
    raise TraceError(located(f"a call on Dask arrays is lazy, so {problem}"))
