"""The binder: from a schedule, and the layouts of its inputs, to commands."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import AsIndexMap, Index
from minigraph.core.graph.sizes import Dim, bounds, same_shape, sum_of
from minigraph.core.tracing.loops import TRUE
from minigraph.executor.binding import control, nests, parallel_loops, python_steps
from minigraph.executor.binding.images import ImageLayout, allocate_image, image_layouts
from minigraph.executor.binding.writer import Writer
from minigraph.executor.binding.writes import run_write
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import MemRef, Scope, Slot
from minigraph.executor.loops.addresses import agreed_order, dense_strides
from minigraph.executor.loops.guesses import Guesses
from minigraph.executor.loops.nest import Nest, Store
from minigraph.executor.schedule.scheduler import Schedule, Wave
from minigraph.executor.schedule.steps import FusedStep, NumpyStep, Step
from minigraph.ops.reshaping import RESHAPE

# A profile has these counters for each step.
CALLS, NANOSECONDS, ALLOCATED, PEAK, COUNTERS = range(5)


class _Unit(NamedTuple):
    """A part of a step, after which some values may be dead."""

    reads: Sequence[Value]
    makes: Sequence[Value]
    bind: Callable[[], None]


class Binder(Writer):
    def __init__(
        self,
        exact: Mapping[Hashable, int],
        guess: Guesses,
        threads: int,
        *,
        checked: Collection[Condition] = (),
        measured: Mapping[Step, int] | None = None,
    ) -> None:
        """The `checked` conditions hold already. A `measured` step has its first counter."""
        super().__init__(exact, guess, threads)
        self._checked, self._measured = {each[:3] for each in checked}, measured or {}
        self.results: set[Value] = set()  # the values whose memory may become a result's
        self.notes: dict[Step, str] = {}
        self.layouts: dict[Value, ImageLayout] = {}
        self.framed: dict[Value, MemRef] = {}  # the memory of images, with their margins
        self._step: Step | None = None  # the one being bound

    def bind_block(
        self,
        schedule: Schedule,
        inputs: Sequence[MemRef | None],
        owned: Collection[Slot],
        index: Value | None = None,
    ) -> list[MemRef]:
        """Bind the steps in a new scope, which stays the present one. Returns the outputs."""
        block, checked, outer_step = schedule.block, set(self._checked), self._step
        self.scope = scope = Scope(self.arena, owned)
        given_sizes = self.arena.given_sizes
        self.layouts |= {v: x for v, x in image_layouts(block).items() if v not in self.results}
        if outer_step:  # a region may never run, so it takes memory only when it does
            self.arena.given_sizes = frozenset()
        beside_blas, steps = self.beside_blas, (step for w in schedule.waves for step in w.steps)
        self.beside_blas |= self.repeated and any(
            isinstance(step, NumpyStep) and step.node.op.uses_all_cores for step in steps
        )
        waves = [
            [Wave([step]) for step in w.steps] if self._measured else [w] for w in schedule.waves
        ]
        parts = [(wave, list(self._units(wave))) for some in waves for wave in some]
        for position, unit in enumerate(unit for _, units in parts for unit in units):
            scope.last_use.update(dict.fromkeys((*unit.reads, *unit.makes), position))
        scope.last_use.update(dict.fromkeys(block.outputs, math.inf))
        for value, memref in zip(block.inputs, inputs, strict=True):
            if value is index and value in scope.last_use:
                self.emit(tree.Assign(memref := self.allocate((), value.dtype), value.sizes[0]))
            if memref:
                scope.define(value, memref)
        for wave, units in parts:
            self._step = wave.steps[0]
            first, scope.node = len(self.allocated), self._step.nodes[-1]
            with self.collecting() as commands:
                passes = all(self._check_sizes(node) for step in wave.steps for node in step.nodes)
                for unit in units if passes else ():
                    unit.bind()
                    self._tally(wave.steps[0], PEAK, self.arena.held.values())
                    scope.forget((*unit.reads, *unit.makes))
                    scope.now += 1
            self._append(wave.steps[0], commands, first)
            if not passes:
                self._leave_unmade(block.outputs)
                break
        self._checked, self._step, self.arena.given_sizes = checked, outer_step, given_sizes
        self.beside_blas = beside_blas
        return list(map(self.memref, block.outputs))

    def release(self, *memrefs: MemRef) -> None:
        if self._step and memrefs:  # scratch space counts towards a step's peak
            self._tally(self._step, PEAK, self.arena.held.values())
        super().release(*memrefs)

    def _leave_unmade(self, outputs: Sequence[Value]) -> None:
        """Nothing runs after a check that is sure to fail, so the outputs get placeholders."""
        for value in outputs:
            if value.constant is None and value not in self.scope.memrefs:
                shape = tuple(
                    max(n, 0) if isinstance(n, int) else n for n in self.sized(value.shape)
                )
                self.scope.adopt(slot := self.arena.new(Slot(None)))
                self.scope.define(value, MemRef.dense(slot, shape, value.dtype))

    def _tally(self, step: Step, counter: int, sizes: Iterable[Dim]) -> None:
        if step in self._measured:
            self.emit(tree.Tally(self._measured[step] + counter, sum_of(sizes), counter == PEAK))

    def _append(self, step: Step, commands: list[tree.Command], first_allocation: int) -> None:
        """In a loop, only a call is timed: reading the clock would outweigh anything else."""
        if step in self._measured:
            calls = any(isinstance(c, tree.Launch | tree.PythonCall) for c in tree.walk(commands))
            if calls or not self.repeated:
                commands = [tree.Timed(self._measured[step] + NANOSECONDS, commands)]
        self.commands += commands
        self._tally(step, CALLS, [1])
        self._tally(step, ALLOCATED, self.allocated[first_allocation:])
        del self.allocated[first_allocation:]

    def _check_sizes(self, node: Node) -> bool:
        """False if the exact sizes show that a check fails."""
        for condition in node.conditions:
            if condition[:3] not in self._checked:
                self._checked.add(condition[:3])
                margin = self.sized(condition.left - condition.right)
                failure = python_steps.size_failure(self, node, condition)
                for each in (margin, -margin)[: 1 + condition.equal]:
                    self.emit(tree.Check(each, failure))
                    if bounds(each)[1] < 0:
                        return False
        return True

    def _units(self, wave: Wave) -> Iterator[_Unit]:
        step = wave.steps[0]
        if isinstance(step, NumpyStep):
            reads = [value for each in wave.steps for value in each.inputs]
            makes = [value for each in wave.steps for value in each.outputs]
            yield _Unit(reads, makes, partial(python_steps.run_wave, self, wave))
        elif not isinstance(step, FusedStep):
            yield _Unit(step.inputs, step.outputs, partial(self._bind_node, step))
        elif (
            len(step.nests) > 1
            and step.rows is not None
            and not any(a.value in self.layouts for nest in step.nests for a in nest.accesses)
            and (height := parallel_loops.band_height(self, step.nests, step.rows)) is not None
        ):
            yield _Unit(step.inputs, step.outputs, partial(self._bind_bands, step, height))
        else:
            for nest in step.nests:
                makes = [store.value for store in nest.stores]
                yield _Unit(nest.reads, makes, partial(self._bind_nest, step, nest))

    def _bind_node(self, step: Step) -> None:
        [node] = step.nodes
        if node.regions:
            (control.bind_loop if "body" in node.regions else control.bind_branches)(self, step)
        elif node.op.is_check:
            self.emit(tree.Check(self.memref(node.inputs[0]), python_steps.failure(self, node)))
            self.scope.define(node.outputs[0], self.memref(TRUE))
        elif isinstance(view := node.op.lowering, AsIndexMap):
            self.scope.define(node.outputs[0], self._view(node, view))
        else:
            assert step.routine
            routine, operands = step.routine, list(map(self.memref, node.inputs))
            attrs = {name: self.sized(value) for name, value in node.attrs.items()}
            # Sizes that were symbols may now show that the NumPy kernel is the better one.
            specs = (each.spec for each in operands)
            if routine.refusal(*specs, wanted=step.wanted, repeated=self.repeated, **attrs):
                used = list(compress(node.outputs, step.wanted))
                return python_steps.run_wave(self, Wave([NumpyStep(node, "", used)]))
            results = routine.bind(self, node, *operands, **attrs)
            for value, memref in zip(node.outputs, results, strict=False):
                if memref:
                    self.scope.define(value, memref)
        return None

    def new_memory(self, value: Value, order: Sequence[int] | None = None) -> MemRef:
        shape = self.sized(value.shape)
        if (layout := self.layouts.get(value)) and order is None:
            memref, framed = allocate_image(self, shape, value.dtype, layout)
            self.framed |= {value: framed} if layout.margins else {}
            return memref
        return self.allocate(shape, value.dtype, order, is_result=value in self.results)

    def _view(self, node: Node, index_map: AsIndexMap) -> MemRef:
        source, shape = self.memref(node.inputs[0]), self.sized(node.outputs[0].shape)
        if node.op is RESHAPE:
            if (view := source.reshaped(shape)) is not None:
                return view
            dense = nests.copied(self, source, is_result=node.outputs[0] in self.results)
            return MemRef.dense(dense.slot, shape, dense.dtype)
        at, spec = nests.variables(len(shape)), node.inputs[0].spec
        index: Any = index_map.source(at, spec, lambda *_: None, **node.attrs)
        is_writable = node.op.write_back is not None
        return source.view(shape, self.sized(tuple(index)), is_writable=is_writable)

    def _bind_nest(self, step: Step, original: Nest) -> None:
        nest, scope = nests.sized(self, original), self.scope
        if into := nest.stores[-1].into:
            value = nest.stores[-1].value
            scope.define(value, run_write(self, nest, is_result=value in self.results))
            if scope.memrefs[value].slot is self.memref(into).slot:
                step.reuses[0] = step.inputs.index(into)
            return
        refs = [self.memref(load.value) for load in nest.loads]
        donors = self._donors(nest, refs, Counter(ref.slot for ref in refs))
        for store in nest.stores:
            if store.value not in scope.memrefs:
                self._place(step, nest, store, refs, donors)
        nests.run_nest(self, nest, [*refs, *(scope.memrefs[s.value] for s in nest.stores)])

    def _bind_bands(self, step: FusedStep, height: Dim) -> None:
        assert step.rows is not None
        reads = Counter(
            self.memref(v).slot for n in step.nests for v in n.reads if v in step.inputs
        )
        for nest in (nests.sized(self, each) for each in step.nests):
            loads = [load for load in nest.loads if load.value in step.inputs]
            own = nest._replace(statements=tuple(loads))
            donors = self._donors(own, [self.memref(load.value) for load in loads], reads)
            for store in nest.stores:
                if store.value in step.outputs and store.value not in self.scope.memrefs:
                    self._place(step, nest, store, (), donors)
        outside = {value: self.memref(value) for value in (*step.inputs, *step.outputs)}
        parallel_loops.run_in_bands(self, step.nests, step.rows, height, outside)

    def _donors(
        self, nest: Nest, refs: Sequence[MemRef], reads: Mapping[Slot, int]
    ) -> dict[Value, Index]:
        """The operands whose memory an output may reuse in place, each with its index."""
        return {
            load.value: load.at
            for load, ref in zip(nest.loads, refs, strict=True)
            if ref.shape and ref.is_whole and reads[ref.slot] == 1 and not load.indirect
            if self.scope.is_dying(ref.slot)
        }

    def _place(
        self,
        step: Step,
        nest: Nest,
        store: Store,
        refs: Sequence[MemRef],
        donors: dict[Value, Index],
    ) -> None:
        """Give a store memory: in C order, or the operands' order for a lone elementwise nest."""
        value, shape = store.value, self.sized(store.value.shape)
        order: Sequence[int] = range(len(shape))
        covers = not store.reduction and same_shape(tuple(nest.extents.values()), shape)
        is_lone = isinstance(step, FusedStep) and len(step.nests) == 1 and not nest.reduction
        if covers and is_lone and list(nest.extents) == list(order) and all(map(self.guess, shape)):
            order = agreed_order(nest.extents, nests.addresses_of(nest, refs), self.guess)
        if layout := self.layouts.get(value):
            order, covers = layout.order(len(shape)), covers and not layout.margins
        strides = dense_strides(shape, order, value.dtype.itemsize)
        for donor, at in donors.items() if covers else ():
            memref = self.memref(donor)
            exact = value not in self.results or memref.fills_slot
            if (at, donor.spec) == (store.at, value.spec) and memref.has_strides(strides) and exact:
                del donors[donor]
                self.will_write(memref)
                self.scope.define(value, memref)
                if value in step.outputs and donor in step.inputs:
                    step.reuses[step.outputs.index(value)] = step.inputs.index(donor)
                return
        self.scope.define(value, self.new_memory(value, None if layout else order))


def result_values(block: Block) -> set[Value]:
    """The outputs, and the values that they are views of, or are written into."""
    values = set(block.outputs)
    for node in reversed(block.nodes):
        if node.op.is_index_map or node.op.is_slice_store:
            values.update(node.inputs[:1] if node.outputs[0] in values else ())
        elif "body" in node.regions:
            pairs = zip(node.inputs[1:], node.outputs, strict=False)
            values.update(first for first, last in pairs if last in values)
    return {value for value in values if value.shape}
