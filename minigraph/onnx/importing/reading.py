"""A model's file as plain records, with all that can be checked before any shape is known."""

from __future__ import annotations

import graphlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto
from onnx.defs import OpSchema

from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph.dtypes import Array
from minigraph.core.tracing.regions import MAX_DEPTH
from minigraph.onnx.importing import schemas
from minigraph.onnx.importing.rules import OPERATORS
from minigraph.onnx.importing.tensors import Tensors, UnsupportedTypeError

MOST_FILE_BYTES = (1 << 31) - 1  # protobuf's own limit
MOST_NODES = 1_000_000  # once functions are expanded
MOST_NESTING = 2 * MAX_DEPTH  # of subgraphs and calls of functions
_LOOP_TRACES = 3  # how often the body of a Loop may be converted
_ADVICE = {
    "ai.onnx.ml.ZipMap": "ZipMap turns scores into dictionaries, so have skl2onnx leave it out "
    "with zipmap=False, as in to_onnx(model, X, options=dict(zipmap=False))",
}

Opsets = Mapping[str, int]


class Attribute(NamedTuple):
    proto: AttributeProto
    value: Any


class ModelNode(NamedTuple):
    """An ONNX node. It is imported by a rule, or else by `function`, or else by its schema's."""

    operator: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Attribute]
    opset: int
    schema: OpSchema | None
    function: ModelGraph | None

    def __str__(self) -> str:
        return f"{self.operator} {self.name!r}"


@dataclass
class ModelGraph:
    """A graph, a subgraph or a function."""

    inputs: list[str]
    outputs: list[str]
    nodes: list[ModelNode]
    constants: dict[str, Array]
    types: dict[str, onnx.TypeProto]  # as declared for the inputs and outputs
    defaults: dict[str, Attribute]  # of a function's attributes
    cost: int  # how many nodes it expands to


def parse(path: Path) -> ModelProto:
    try:
        if path.exists() and not path.is_file():
            raise GraphFileError("it is a folder or a device, not a file")
        if (size := path.stat().st_size) > MOST_FILE_BYTES:
            raise GraphFileError(
                f"it has {size:,} bytes; the limit, external data aside, is {MOST_FILE_BYTES:,}"
            )
        content = path.read_bytes()
    except OSError as error:
        raise GraphFileError(error.strerror) from None
    try:
        return ModelProto.FromString(content)
    except DecodeError as error:
        if content.startswith(b"version https://git-lfs"):
            raise GraphFileError("it is a Git LFS pointer; run `git lfs pull`") from None
        raise GraphFileError(
            f"it is truncated, corrupt, nested too deeply or not an ONNX model ({error})"
        ) from None


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> Opsets:
    opsets = {schemas.domain_of(each.domain): each.version for each in imports}
    for domain, version in opsets.items():
        if version > (newest := schemas.NEWEST.get(domain, version)):
            raise GraphFileError(
                f"it needs opset {version} of {domain or 'ai.onnx'}, which is newer than the "
                f"newest that can be read, {newest}"
            )
    return opsets


class Reader:
    def __init__(self, model: ModelProto, path: Path | None) -> None:
        self._model, self._tensors = model, Tensors(path)
        self.opsets = _opsets(model.opset_import)
        self._local = {
            (schemas.domain_of(f.domain), f.name, f.overload): f for f in model.functions
        }
        self._functions: dict[Any, ModelGraph | None] = {}  # None while one is being read
        self._unsupported: set[str] = set()
        self._bad_types: set[str] = set()
        self._depth = 0

    def main(self) -> ModelGraph:
        model = self._model
        if model.ir_version > onnx.IR_VERSION:
            raise GraphFileError(
                f"its IR version {model.ir_version} is newer than the newest that can be read, "
                f"{onnx.IR_VERSION}"
            )
        if not model.graph.output or not model.opset_import:
            missing = "opset" if model.graph.output else "graph with outputs"
            raise GraphFileError(f"it has no {missing}, so it is truncated or not an ONNX model")
        return self.supported(model.graph, self.opsets)

    def supported(self, proto: GraphProto | FunctionProto, opsets: Opsets) -> ModelGraph:
        """Read a graph or a function. If anything in it is not supported, list it all."""
        self._unsupported, self._bad_types, self._depth = set(), set(), 0
        body = self._body(proto, opsets)
        problems = sorted(self._bad_types)
        if self._unsupported:
            problems.insert(0, f"unsupported operators: {', '.join(sorted(self._unsupported))}")
        problems += (advice for name, advice in _ADVICE.items() if name in self._unsupported)
        if problems:
            raise GraphFileError("; ".join(problems))
        return body

    def _body(self, proto: GraphProto | FunctionProto, opsets: Opsets) -> ModelGraph:
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise GraphFileError(f"subgraphs and functions are nested over {MOST_NESTING} deep")
        if isinstance(proto, FunctionProto):
            opsets = {**opsets, **_opsets(proto.opset_import)}
            body = ModelGraph(_names(proto.input), _names(proto.output), [], {}, {}, {}, 0)
            body.defaults = self._attributes(proto.attribute_proto, opsets)
        else:
            types = {v.name: v.type for v in (*proto.output, *proto.input)}
            inputs, outputs = (_names(v.name for v in side) for side in (proto.input, proto.output))
            body = ModelGraph(inputs, outputs, [], {}, types, {}, 0)
            body.constants = {t.name: self._array(t) for t in proto.initializer}
            body.constants |= {t.values.name: self._array(t) for t in proto.sparse_initializer}
        for position, each in enumerate(proto.node):
            body.nodes.append(node := self._node(each, position, opsets))
            inner = [a.value for a in node.attributes.values() if isinstance(a.value, ModelGraph)]
            cost = sum(each.cost for each in (*inner, node.function) if each)
            body.cost += 1 + cost * (_LOOP_TRACES if node.operator == "Loop" else 1)
            if body.cost > MOST_NODES:
                raise GraphFileError(f"it expands to more than {MOST_NODES:,} nodes")
        _check_order(body)
        self._depth -= 1
        return body

    def _node(self, proto: NodeProto, position: int, opsets: Opsets) -> ModelNode:
        domain = schemas.domain_of(proto.domain)
        operator = ".".join(filter(None, _names([domain, proto.op_type])))
        inputs, outputs = tuple(_names(proto.input)), tuple(_names(proto.output))
        attributes, opset = self._attributes(proto.attribute, opsets), opsets.get(domain, 0)
        schema, function = schemas.find(proto.op_type, opset, domain), None
        key = domain, proto.op_type, proto.overload
        if schema is None and key in self._local:
            function = self._function(key, self._local[key], opsets)
        elif schema is None or schemas.is_too_old(schema):
            known = onnx.defs.has(proto.op_type, domain)
            self._unsupported.add(f"{operator} at opset {opset}" if known else operator)
        elif operator not in OPERATORS and not schemas.depends_on_types(schema):
            if body := schemas.fixed_function(schema, opset):
                function = self._function((domain, proto.op_type, opset), body, opsets)
            else:
                self._unsupported.add(operator)
        name = str(proto.name or next(filter(None, outputs), position))
        return ModelNode(operator, name, inputs, outputs, attributes, opset, schema, function)

    def _function(self, key: Any, proto: FunctionProto, opsets: Opsets) -> ModelGraph:
        if key not in self._functions:
            self._functions[key] = None
            self._functions[key] = self._body(proto, opsets)
        if (body := self._functions[key]) is None:
            raise GraphFileError(f"the function {proto.name!r} calls itself")
        return body

    def _attributes(self, protos: Iterable[AttributeProto], opsets: Opsets) -> dict[str, Attribute]:
        return {
            str(p.name): Attribute(p, None if p.ref_attr_name else self._value(p, opsets))
            for p in protos
        }

    def _value(self, proto: AttributeProto, opsets: Opsets) -> Any:
        value = schemas.plain_value(proto)
        if isinstance(value, GraphProto):
            return self._body(value, opsets)
        is_array = isinstance(value, onnx.TensorProto | onnx.SparseTensorProto)
        return self._array(value) if is_array else value

    def _array(self, proto: Any) -> Any:
        is_dense = isinstance(proto, onnx.TensorProto)
        try:
            return self._tensors.dense(proto) if is_dense else self._tensors.sparse(proto)
        except UnsupportedTypeError as error:
            self._bad_types.add(str(error))
            return None


def _names(given: Iterable[Any]) -> list[str]:
    names = list(given)
    for name in names:
        if not isinstance(name, str):  # protobuf gives bytes for what is not UTF-8
            raise GraphFileError(f"it is corrupt: the name {name!r} is not text")
    return names


def _check_order(body: ModelGraph) -> None:
    """Each value must be made once, and before it is used."""
    given, makers = {*body.inputs, *body.constants}, {}
    for position, node in enumerate(body.nodes):
        for name in filter(None, node.outputs):
            if name in makers or name in given:
                raise GraphFileError(f"the value {name!r} is defined twice")
            makers[name] = position
    needs = {i: [makers[n] for n in s.inputs if n in makers] for i, s in enumerate(body.nodes)}
    if early := next(((i, j) for i, made in needs.items() for j in made if j >= i), None):
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            raise GraphFileError(f"it has a cycle through {body.nodes[error.args[1][0]]}") from None
        user, maker = (body.nodes[position] for position in early)
        raise GraphFileError(f"its nodes are not sorted: {user} needs {maker}, which comes later")


def read(source: Any) -> tuple[Reader, ModelGraph]:
    if isinstance(source, ModelProto):
        reader = Reader(source, None)
    else:
        reader = Reader(parse(path := Path(os.fsdecode(source))), path)
    return reader, reader.main()
