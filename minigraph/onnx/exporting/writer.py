"""One ONNX graph under construction, in which values are known by their names."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.dtypes import Array, DType


def element_type(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def declared(name: str, dtype: DType, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


class Namespace:
    """What a graph shares with its subgraphs: the names, and the initializers."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.initializers: dict[str, Array] = {}
        # For the result of a cast that loses nothing: the values it came from, by their dtypes.
        self.narrower_forms: dict[str, dict[DType, str]] = {}
        self._taken, self._numbers = set(taken), itertools.count()
        self._constants: dict[Hashable, tuple[list[str], Array]] = {}

    def fresh(self, stem: str) -> str:
        names = (f"{stem}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._taken)

    def initializer(self, stem: str, array: Array) -> list[str]:
        """A name for an array, or for each part of a complex one."""
        parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
        named = {self.fresh(stem): part for part in parts}
        self.initializers |= named
        return list(named)

    def constant(self, array: Array) -> list[str]:
        """As `initializer`, but an array that is used again is stored once."""
        key = exact_key(array) if array.size <= 16 else id(array)
        if key not in self._constants:
            self._constants[key] = self.initializer("constant", array), array  # keeps the id
        return self._constants[key][0]


class Finished(NamedTuple):
    proto: onnx.GraphProto
    reads: set[str]  # every name that it or a subgraph uses


class _OnnxNode(NamedTuple):
    operator: str
    inputs: Sequence[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Writer:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._nodes: dict[Hashable, _OnnxNode] = {}

    def node(
        self, operator: str, inputs: Sequence[str], count: int, **attributes: Any
    ) -> list[str]:
        """The names of the `count` outputs of a node. Equal nodes are written once."""
        identity = (
            id(each) if isinstance(each, Finished) else each for each in attributes.values()
        )
        if (key := (operator, *inputs, *attributes, *identity)) not in self._nodes:
            outputs = [self.namespace.fresh(operator) for _ in range(count)]
            self._nodes[key] = _OnnxNode(operator, inputs, outputs, attributes)
        return self._nodes[key].outputs

    def call(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node(operator, inputs, 1, **attributes)[0]

    def integers(self, numbers: int | Sequence[int]) -> str:
        return self.namespace.constant(np.array(numbers, np.int64))[0]

    def finish(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
        results: Sequence[str],
    ) -> Finished:
        """The graph in which each of `outputs` is one of `results`, without unused nodes."""
        pairs = dict(zip((output.name for output in outputs), results, strict=True))
        last = [_OnnxNode("Identity", [old], [new], {}) for new, old in pairs.items() if new != old]
        reads, nodes = set(pairs), []
        for operator, operands, made, attributes in reversed([*self._nodes.values(), *last]):
            if reads.isdisjoint(made):
                continue
            graphs = {key: each for key, each in attributes.items() if isinstance(each, Finished)}
            reads.update(operands, *(graph.reads for graph in graphs.values()))
            plain = attributes | {key: graph.proto for key, graph in graphs.items()}
            nodes.append(helper.make_node(operator, operands, made, made[0], **plain))
        return Finished(helper.make_graph(nodes[::-1], name, inputs, outputs), reads)
