"""The history that the backward pass reads: the graph being built, or else the eager tape."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import GradientError
from minigraph.core.base.mode import current_mode
from minigraph.core.gradients.backward import Entry, walk
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tape import Origin, Saved, Step
from minigraph.core.tensors.tensor import Tensor, eager, traced
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell

_SAVED = "a gradient rule must not change what the forward pass computed"


def key_of(tensor: Tensor) -> Hashable:
    """The key of a tensor's present value in the history. None if it is not on the tape."""
    if (builder := current_builder()) is not None:
        return place_in(builder, tensor).read()
    return tape.origin_of(tensor)


def now() -> int:
    """The present position in the history. A backward pass can stop there."""
    builder = current_builder()
    return next(tape.clock) if builder is None else len(builder.nodes)


def cotangents_of(
    targets: Iterable[Hashable], seeds: Sequence[tuple[Hashable, Tensor]]
) -> dict[Hashable, Tensor]:
    targets = set(targets)
    entries, active = history(current_builder(), targets, [key for key, _ in seeds])
    return walk(entries, seeds, targets, active)


def history(
    builder: Builder | None, targets: set[Hashable], results: Iterable[Hashable], since: int = 0
) -> tuple[list[Entry], set[Hashable]]:
    """A graph's entries, or else the tape's, and the values among them that depend on a target."""
    if builder is not None:
        return _node_entries(builder, targets, since)
    return _step_entries(steps_behind(results, since), targets)


def dependents(nodes: Sequence[Node], sources: Iterable[Any]) -> set[Hashable]:
    """The values that a gradient could flow back from, to any of `sources`."""
    active: set[Hashable] = set(sources)
    for node in nodes:
        if node.tracked and not active.isdisjoint(node.inputs):
            active.update(v for v in node.outputs if dt.within(v.dtype, dt.INEXACT))
    return active


def sources(nodes: Sequence[Node], results: Iterable[Any]) -> set[Value]:
    """The values that a gradient could flow back to, from any of `results`."""
    reached = set(results)
    for node in reversed(nodes):
        if node.tracked and not reached.isdisjoint(node.outputs):
            reached.update(v for v in node.inputs if dt.within(v.dtype, dt.INEXACT))
    return reached


def _node_entries(
    builder: Builder, targets: set[Hashable], since: int
) -> tuple[list[Entry], set[Hashable]]:
    def held(values: Sequence[Value]) -> list[Tensor]:
        return [traced(Cell(builder, value, read_only=_SAVED)) for value in values]

    def tensors(node: Node) -> tuple[list[Tensor], list[Tensor]]:
        return held(node.inputs), held(node.outputs)

    nodes = builder.nodes[since:]
    entries = [
        Entry(node.op, node.attrs, node.inputs, node.outputs, node.location, partial(tensors, node))
        for node in nodes
        if node.tracked
    ]
    return entries, dependents(nodes, targets)


def steps_behind(origins: Iterable[Any], since: int = 0) -> list[Step]:
    """The steps that these origins come from, oldest first. Any before `since` ends the search."""
    found: set[Step] = set()
    pending = [origin.step for origin in origins if origin]
    while pending:
        if (step := pending.pop()) not in found:
            found.add(step)
            if step.time >= since:
                pending += [origin.step for origin in step.inputs if origin]
    return sorted(found, key=lambda step: step.time)


def _step_entries(
    steps: Sequence[Step], targets: set[Hashable]
) -> tuple[list[Entry], set[Hashable]]:
    entries, active = [], set(targets)
    for step in steps:
        if step.op and not active.isdisjoint(step.inputs):
            outputs = [Origin(step, position) for position in range(len(step.outputs))]
            active.update(outputs)
            tensors = partial(_step_tensors, step, outputs)
            entries.append(Entry(step.op, step.attrs, step.inputs, outputs, step.location, tensors))
    return entries, active


def _step_tensors(step: Step, outputs: Sequence[Origin]) -> tuple[list[Tensor], list[Tensor]]:
    if step.operands is None:
        raise GradientError(
            "an earlier backward() has freed what this needs; call that with retain_graph=True"
        )
    return list(map(_restored, step.operands, step.inputs)), list(
        map(_restored, step.outputs, outputs)
    )


def _restored(kept: Saved | Spec, origin: Origin | None) -> Tensor:
    if isinstance(kept, Spec):
        return eager(np.broadcast_to(np.zeros((), kept.dtype), kept.shape))
    # A step of a higher order keeps this by reference too, out of the reach of `before_write`.
    higher = current_mode().gradients and origin and dt.within(kept.array.dtype, dt.INEXACT)
    array = np.array(kept.array) if higher else kept.array.view()
    array.flags.writeable = False
    tensor = eager(array)
    if higher:
        tape.restart(tensor, origin)
    return tensor
