"""Leaves: tensors whose `.grad` is filled by `backward()`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError, GradientError, ShapeError
from minigraph.core.base.locations import located
from minigraph.core.base.locks import reentrant_lock
from minigraph.core.base.mode import in_mode
from minigraph.core.gradients.histories import (
    cotangents_of,
    dependents,
    key_of,
    sources,
    steps_behind,
)
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import differ
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_tensor, dispatch, place_in
from minigraph.core.tensors.functions import FUNCTIONS, public
from minigraph.core.tensors.members import add_members, method
from minigraph.core.tensors.state import State, holding
from minigraph.core.tensors.tensor import Tensor, constant_data, data_of, eager, traced
from minigraph.core.tensors.writes import assign
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell, Leaf

BEYOND_THE_GRAPH = (
    "backward() inside a graph cannot reach the eager history of {}. Compute that inside too, from "
    "Parameters; or call backward() outside; or cut it off with mg.stop_gradient"
)


def _new_leaf(tensor: Tensor) -> Leaf:
    if tensor._array is None:
        return Leaf(FUNCTIONS["zeros_like"](tensor), FUNCTIONS["asarray"](False), updatable=False)
    total, present = State(np.zeros(tensor.shape, tensor.dtype)), State(np.array(False))
    return Leaf(total, present, updatable=isinstance(tensor, State))


def _gradient_of(leaf: Leaf) -> Tensor | None:
    if (builder := current_builder()) is None:
        return eager(data_of(leaf.total, ".grad")) if leaf.present else None
    present = constant_data(traced(place_in(builder, leaf.present)))
    if present is None:
        # Whether there is one is known only at run time, so a missing one counts as zero.
        _store_gradient(leaf, FUNCTIONS["where"](leaf.present, leaf.total, 0))
    return traced(place_in(builder, leaf.total)) if present is None or present else None


def _store_gradient(leaf: Leaf, gradient: Tensor | None) -> None:
    with in_mode(gradients=False):
        if gradient is not None:
            _replace_total(leaf, gradient)
        assign(leaf.present, eager(np.array(gradient is not None)))


def _replace_total(leaf: Leaf, gradient: Tensor) -> None:
    """The new gradient gets new memory, so whoever holds the last one keeps it."""
    if (builder := current_builder()) is None:
        leaf.total._array = np.array(data_of(gradient, ".grad"), order="C")
        return
    if isinstance(leaf.total, State):
        builder.renew(leaf.total)
    elif not builder.depth:
        leaf.total = FUNCTIONS["zeros_like"](leaf.total)
    assign(leaf.total, gradient)


def gradient_and_flag(parameter: Tensor) -> tuple[Tensor | None, Tensor | None]:
    """The gradient and, if only a run can tell whether there is one, the flag that tells."""
    if (builder := current_builder()) is not None:
        place_in(builder, parameter)  # so that unfreezing it traces again
        leaf = parameter._leaf
        if leaf and constant_data(traced(place_in(builder, leaf.present))) is None:
            return leaf.total, leaf.present
    return parameter.grad, None


def leaf_of(tensor: Tensor) -> Leaf | None:
    place = tensor._place
    return place.leaf if isinstance(place, Cell) else tensor._leaf


def make_leaf(tensor: Tensor) -> None:
    if not dt.within(tensor.dtype, dt.INEXACT):
        raise DTypeError(f"only floats and complex numbers have gradients, not {tensor.dtype}")
    if (builder := current_builder()) is not None and tensor._array is None:
        [copy] = dispatch(get_op("stop_gradient"), [tensor], {})
        tensor._place = cell = Cell(builder, place_in(builder, copy).read())
        builder.add_leaf(cell, _new_leaf(tensor))
        return
    tensor._leaf = leaf = tensor._leaf or _new_leaf(tensor)
    tensor._lock = tensor._lock or reentrant_lock()
    step = tape.Step()
    step.leaf, leaf.wanted = leaf, True
    tape.restart(tensor, tape.Origin(step), tensor)


def _requires_grad(tensor: Tensor) -> bool:
    """Whether `backward()` reaches a leaf through this tensor. Set it to make the tensor one."""
    if (place := tensor._place) is None:
        return tape.is_tracked(tensor)
    builder = place.cell.builder
    value = place.read()
    return value in builder.watched or value in dependents(builder.nodes, builder.leaf_values)


@public
def requires_grad(tensor: Tensor, wanted: Any, /) -> None:
    leaf = leaf_of(tensor)
    if bool(wanted) == _requires_grad(tensor):
        return
    if wanted:
        make_leaf(tensor)
    elif leaf is None or tensor._place:
        raise GradientError("only an eager leaf can stop requiring it; use mg.stop_gradient")
    else:
        leaf.wanted = False
        tape.restart(tensor, None, tensor)


@method
def requires_grad_(tensor: Tensor, wanted: bool = True) -> Tensor:
    """Set `requires_grad`, and return the tensor."""
    requires_grad(tensor, wanted)
    return tensor


def _grad(tensor: Tensor) -> Tensor | None:
    """What `backward()` has added up for a leaf. None before that, and for any other tensor."""
    return _gradient_of(leaf) if (leaf := leaf_of(tensor)) else None


def matching(given: Any, like: Tensor, role: str) -> Tensor:
    """A cotangent that a user gave, in the dtype of the tensor that it belongs to."""
    tensor = FUNCTIONS["asarray"](given, dtype=like.dtype)
    if tensor.ndim != like.ndim or any(map(differ, tensor.shape, like.shape)):
        raise ShapeError(f"{role} has shape {tensor.shape}; expected {like.shape}")
    return tensor


def _set_grad(tensor: Tensor, gradient: Any, /) -> None:
    if leaf := leaf_of(tensor):
        _store_gradient(
            leaf, None if gradient is None else matching(gradient, tensor, "the gradient")
        )
    elif gradient is not None:
        raise GradientError(located("only a leaf has a .grad; set requires_grad first"))


def seed_for(loss: Any) -> Tensor:
    """The cotangent that a gradient starts from."""
    loss = as_tensor(loss)
    if loss.ndim:
        raise ShapeError(
            f"a loss must be a scalar, but has shape {loss.shape}; take its sum or mean"
        )
    if not dt.within(loss.dtype, dt.FLOAT):
        raise DTypeError(f"a loss must be a real float, but has dtype {loss.dtype}")
    return FUNCTIONS["asarray"](1, dtype=loss.dtype)


@method
@public
def backward(loss: Tensor, /, gradient: Any = None, retain_graph: bool = False) -> None:
    """Add the gradient of this tensor to the `.grad` of each leaf that it depends on.

    `gradient` is the cotangent to start from, which any tensor but a real scalar needs.
    """
    seed = seed_for(loss) if gradient is None else matching(gradient, loss, "gradient")
    key, builder = key_of(loss), current_builder()
    steps = [] if builder else steps_behind([key])
    leaves: dict[Any, Leaf] = {tape.Origin(step): step.leaf for step in steps if step.leaf}
    if builder:
        leaves = builder.leaf_values
        _note_reach(builder, key)
    if key is None or (builder and key not in dependents(builder.nodes, leaves)):
        raise GradientError(
            "the loss depends on no Parameter, and on no tensor with requires_grad=True, or was "
            "computed under no_grad or by a jit function that updates its parameters"
        )
    with in_mode(gradients=False, profile=None):
        found: dict[Hashable, Tensor] = cotangents_of(leaves, [(key, seed)])
        _accumulate([(leaves[each], g) for each, g in found.items() if leaves[each].wanted])
    for step in () if retain_graph else steps:
        if any(isinstance(kept, tape.Saved) for kept in step.outputs):
            step.operands, step.outputs = None, [None] * len(step.outputs)  # type: ignore[list-item]


def _note_reach(builder: Builder, loss: Hashable) -> None:
    reached = sources(builder.nodes, [loss])
    builder.behind_backward |= reached
    for state, initial, _ in builder.states.values():
        if initial in reached and tape.is_tracked(state) and not state._leaf:
            raise GradientError(BEYOND_THE_GRAPH.format("a tensor that it captures"))


def _accumulate(found: list[tuple[Leaf, Tensor]]) -> None:
    """Add to every leaf's gradient or, if a sum fails, to none."""
    states: list[Any] = [] if current_builder() else [leaf.total for leaf, _ in found]
    with holding(states):
        totals: dict[Leaf, Tensor] = {}
        for leaf, cotangent in found:
            before = totals[leaf] if leaf in totals else _gradient_of(leaf)
            totals[leaf] = cotangent if before is None else before + cotangent
        for leaf, total in totals.items():
            _store_gradient(leaf, total)


add_members(requires_grad=property(_requires_grad, requires_grad), grad=property(_grad, _set_grad))
