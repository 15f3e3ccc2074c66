"""The arrays that leave a `jit` trace: outputs of its graph, and views of those or of inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from minigraph.capture.interception.exports import Exporter, Use
from minigraph.capture.interception.journal import OUTPUTS, JournalStep
from minigraph.core.graph.attrs import sizes_in, with_sizes
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import symbol, symbols_in
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import apply, as_tensor, place_in
from minigraph.core.tensors.tensor import (
    ARRAY,
    PYTHON_NUMBER,
    Tensor,
    array_of,
    as_plain,
    eager,
    form_of,
    is_eager,
    is_live,
    with_form,
)
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.cells import Cell, Place
from minigraph.core.tracing.views import views_of

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor


class _Leaving(NamedTuple):
    register: int
    place: Place
    form: int
    use: Use


class LiveExporter(Exporter):
    """For `jit`: each tensor is an output of the graph, or a view of one or of an input."""

    def __init__(self, interceptor: Interceptor) -> None:
        super().__init__(interceptor)
        self._leaving: list[_Leaving] = []
        self.outputs: list[tuple[str, Value]] = []

    def _tensor(self, tensor: Tensor, use: Use) -> int:
        if is_eager(tensor) and is_live(tensor) and not use.is_result:
            return self._journal.constant(tensor)
        builder = current_builder()
        assert builder
        register = self._journal.add()
        self._leaving.append(_Leaving(register, place_in(builder, tensor), form_of(tensor), use))
        return register

    def add_output(self, label: str, value: Value) -> int:
        self.outputs.append((label, value))
        return len(self.outputs) - 1

    def finish(self, gives_tensors: bool, is_taped: bool, is_lazy: bool) -> None:
        """Add the steps that take the arrays from the outputs, ahead of all others."""
        journal, inputs = self._journal, self._interceptor.inputs.arrays
        later, journal.steps = journal.steps, []
        of_tensors = self._following_tensors()
        # The register of each cell whose whole memory is at hand, to take views of.
        wholes = {
            each.cell: each.origin.register for each in inputs if each.cell.source is not None
        }
        sources = [each.origin.register for each in inputs]
        places: dict[Cell, set[Place]] = defaultdict(set)
        for each in self._leaving:
            places[each.place.cell].add(each.place)
        for register, place, form, use in self._leaving:
            is_tensor = gives_tensors if use.is_result else place.read() in of_tensors
            how = _Conversion(form, is_tensor, use.is_result, is_taped, is_lazy)
            cell = place.cell
            is_shared = cell.source is not None or len(places[cell]) > 1
            if form != ARRAY or is_lazy or not is_shared:
                taking = how.taking(self.add_output(use.label, place.read()))
                journal.steps.append(JournalStep(register, taking, (OUTPUTS,)))
                continue
            if cell not in wholes:
                whole = journal.step(how.taking(self.add_output(use.label, cell.read())), OUTPUTS)
                if cell.source is not None:  # a loop or a branch may have left an input here
                    source = self._scalar_output("(source)", cell.source)
                    whole = journal.step(partial(_input_or_own, source), OUTPUTS, whole, *sources)
                wholes[cell] = whole
            view = self._view_step(place)
            journal.steps.append(JournalStep(register, view, (wholes[cell], OUTPUTS)))
        journal.steps += later

    def _scalar_output(self, label: str, number: Any) -> int:
        builder = current_builder()
        assert builder
        return self.add_output(label, place_in(builder, as_tensor(number)).read())

    def _view_step(self, place: Place) -> Callable[[Any, Any], Any]:
        views = [(view.op, view.attrs) for view in reversed(views_of(place))]
        names = symbols_in(sizes_in([tuple(attrs.values()) for _, attrs in views]))
        sizes = {
            name: self._scalar_output("(size)", symbol(name)) for name in sorted(names, key=str)
        }
        return partial(_view_of, views, sizes)

    def _following_tensors(self) -> set[Value]:
        """The values that derive from tensors, and so would be tensors without the trace too."""
        builder, values = self._interceptor.inputs.builder, self._journal.values
        assert builder
        inputs = self._interceptor.inputs.arrays
        found = {each.first for each in inputs if isinstance(values[each.origin.register], Tensor)}
        found.update(use.initial for use in builder.states.values())
        for node in builder.nodes if found else ():
            found.update(() if found.isdisjoint(node.inputs) else node.outputs)
        return found


class _Conversion(NamedTuple):
    form: int
    is_tensor: bool
    is_result: bool
    from_tensors: bool  # the outputs are tensors, on the tape
    is_lazy: bool

    def taking(self, output: int) -> Callable[[Sequence[Any]], Any]:
        stays = self.form == ARRAY or (self.is_result and self.form != PYTHON_NUMBER)
        if self.is_lazy or (stays and not self.is_tensor and not self.from_tensors):
            return itemgetter(output)
        if self.form == PYTHON_NUMBER and not self.from_tensors:
            return lambda outputs: outputs[output].item()
        if self.is_tensor and not self.from_tensors:
            form = self.form
            return lambda outputs: eager(outputs[output], form)
        return lambda outputs: self._converted(outputs[output])

    def _converted(self, found: Any) -> Any:
        if self.is_tensor and (self.form != PYTHON_NUMBER or tape.is_tracked(found)):
            return with_form(found, self.form) if self.from_tensors else eager(found, self.form)
        return as_plain(array_of(found) if self.from_tensors else found, self.form)


def _input_or_own(source: int, outputs: Any, own: Any, *inputs: Any) -> Any:
    return own if (number := int(outputs[source])) < 0 else inputs[number]


def _view_of(views: Sequence[Any], sizes: Mapping[Any, int], found: Any, outputs: Any) -> Any:
    values = {name: int(outputs[output]) for name, output in sizes.items()}
    for op, attrs in views:
        if values:
            attrs = {name: with_sizes(each, values) for name, each in attrs.items()}
        is_tensor = isinstance(found, Tensor)
        found = apply(op, found, **attrs) if is_tensor else op.kernel(found, **attrs)
    return found
