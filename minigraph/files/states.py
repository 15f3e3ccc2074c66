"""Live state in a document. A loaded graph has states of its own, which start as saved."""

from collections.abc import Callable, Sequence
from typing import Any

from minigraph.core.base.errors import GraphFileError
from minigraph.core.gradients.leaves import leaf_of, make_leaf
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.state import State
from minigraph.files.fields import entry, fields, inside
from minigraph.ops.random.draws import Generator

# The fields that name the states behind a parameter's `.grad`, and where its leaf keeps them.
_GRADIENT = {"grad": "total", "has_grad": "present"}
_KINDS: dict[str, type[State]] = {"parameter": Parameter, "generator": Generator, "buffer": State}

Labels = dict[int, tuple[Any, str]]


def write_states(
    states: Sequence[State], labels: Labels, write_data: Callable[[State], Any]
) -> list[Any]:
    numbers = {id(state): number for number, state in enumerate(states)}
    items = []
    for state in states:
        leaf = own if (own := leaf_of(state)) and own.wanted else None
        kind = "parameter" if leaf else next(k for k in _KINDS if _is(state, k))
        items.append(item := {"kind": kind, "data": write_data(state)})
        if id(state) in labels:
            item["name"] = labels[id(state)][1]
        if leaf:
            item["requires_grad"] = True
            parts = {field: id(getattr(leaf, part)) for field, part in _GRADIENT.items()}
            item |= {field: numbers[part] for field, part in parts.items() if part in numbers}
    return items


def _is(state: State, kind: str) -> bool:
    """A plain tensor is live too if it has a history on the tape. The history stays behind."""
    return kind == "buffer" or isinstance(state, _KINDS[kind])


def read_states(
    items: list[Any], labels: Labels, read_data: Callable[[Any], dt.Array | State]
) -> list[State]:
    states, links = [], []
    for number, item in enumerate(items):
        with inside(f"state {number}"):
            parts = dict.fromkeys(_GRADIENT, (int, None))
            kind, data, name, wanted, *linked = fields(
                item, kind=str, data=dict, name=(str, None), requires_grad=(bool, False), **parts
            )
            if kind not in _KINDS:
                raise GraphFileError(f"unknown kind {kind!r}")
            if not isinstance(state := read_data(data), State):
                array, state = state, object.__new__(_KINDS[kind])
                State.__init__(state, array)  # which, unlike a Parameter's, makes no copy
                if wanted:
                    make_leaf(state)
            states.append(state)
            if name is not None:
                labels[id(state)] = state, name
            links += [(state, *pair) for pair in zip(_GRADIENT.values(), linked, strict=True)]
    for state, part, index in links:
        if index is not None:
            given, own = entry(states, index, "state"), getattr(leaf_of(state), part, None)
            fits = own is not None and (given.shape, given.dtype) == (own.shape, own.dtype)
            if not fits or leaf_of(given):
                raise GraphFileError(f"state {index} cannot hold the gradient that names it")
            setattr(leaf_of(state), part, given)
    return states
