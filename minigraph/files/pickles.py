"""Pickles: a file's document, beside the Python objects that no file may hold."""

import json
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.capture.interception.namespaces import Globals
from minigraph.capture.stand_ins import proxied, real_of
from minigraph.capture.syntax.source import rewritten
from minigraph.core.base.mode import quietly
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node
from minigraph.core.graph.registry import Op, get_op
from minigraph.core.tensors.state import LiveState, State
from minigraph.core.tensors.tensor import array_of
from minigraph.core.tracing.builder import Builder
from minigraph.files.attributes import UnsavableError
from minigraph.files.decoding import Decoder
from minigraph.files.encoding import Encoder


class _Packer(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self.objects: list[Any] = []
        self._functions: dict[Any, Any] = {}

    def _carry(self, value: Any) -> dict[str, int]:
        self.objects.append(value)
        return {"object": len(self.objects) - 1}

    def _state_data(self, state: State) -> dict[str, int]:
        """A model that is pickled with the graph goes on sharing its parameters with it."""
        if isinstance(state, Parameter):
            return self._carry(state)
        return {"array": self._add_array(array_of(state).copy())}

    def _op(self, node: Node) -> Any:
        return node.op.name if node.op.built_in else self._carry(node.op)

    def _error(self, error: Exception) -> Any:
        """In parts, as unpickling an exception calls `__init__` with arguments it may not take."""
        return {"exception": self._carry((type(error), dict(vars(error))))}

    def _unsavable(self, node: Node, name: str, error: UnsavableError) -> dict[str, Any]:
        return {name: self._carry(_outside_the_trace(node.attrs[name], self._functions))}


class _Unpacker(Decoder):
    def __init__(self, arrays: Sequence[dt.Array], objects: Sequence[Any]) -> None:
        super().__init__(arrays)
        self._objects = objects

    def _state_data(self, given: Any) -> dt.Array | State:
        if "object" in given:
            return self._objects[given["object"]]
        return np.array(super()._state_data(given))  # a pickle's buffer may be shared or read-only

    def _op(self, name: Any) -> Op:
        return get_op(name) if isinstance(name, str) else self._objects[name["object"]]

    def _attribute(self, op: Op, given: Any) -> Any:
        if isinstance(given, dict) and "object" in given:
            return self._objects[given["object"]]
        if isinstance(given, dict) and "exception" in given:
            kind, state = self._attribute(op, given["exception"])
            vars(error := kind.__new__(kind)).update(state)
            return error
        return self._attributes[False].read(given)


def packed(builder: Builder) -> tuple[str, list[dt.Array], list[Any]]:
    """A graph as the arguments of `unpacked`, which any pickler can take."""
    packer = _Packer()
    with LiveState(builder).held():
        document = quietly(packer.document, builder)
    return json.dumps(document), packer.arrays, packer.objects


def unpacked(text: str, arrays: Sequence[dt.Array], objects: Sequence[Any]) -> Builder:
    return quietly(_Unpacker(arrays, objects).graph, json.loads(text))


def _is_copy_of(copy: types.FunctionType, function: types.FunctionType) -> bool:
    return copy.__code__ in (function.__code__, rewritten(function))


def _outside_the_trace(value: Any, done: dict[Any, Any]) -> Any:
    """A function that a trace has seen looks its globals up in a way that no pickler follows."""
    if not isinstance(value, types.FunctionType):
        return proxied(real_of(value))
    if not isinstance(value.__globals__, Globals):
        return value
    original = getattr(value, "__wrapped__", None)
    if isinstance(original, types.FunctionType) and _is_copy_of(value, original):
        return original
    if value not in done:
        closure = tuple(types.CellType() for _ in value.__closure__ or ())
        plain = types.FunctionType(value.__code__, value.__globals__.real, closure=closure)
        done[value] = plain
        plain.__defaults__, plain.__kwdefaults__ = value.__defaults__, value.__kwdefaults__
        for cell, seen in zip(closure, value.__closure__ or (), strict=True):
            cell.cell_contents = _outside_the_trace(seen.cell_contents, done)
    return done[value]
