"""Recording a model's nodes, one by one, in the graph being built."""

from __future__ import annotations

import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import onnx

import minigraph as mg
from minigraph.core.base.errors import Error, GraphFileError
from minigraph.core.base.locations import Location
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size, product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing import folding, reading, schemas
from minigraph.onnx.importing.reading import Attribute, ModelGraph, ModelNode, Reader
from minigraph.onnx.importing.rules import OPERATORS, cast
from minigraph.onnx.importing.tensors import MOST_ELEMENTS

_MOST_TERMS = 256  # of a symbolic size


class Environment(NamedTuple):
    values: ChainMap[str, Any]
    attributes: Mapping[str, Attribute]  # of the call of the function that this is in
    caller: Location | None  # of the operator that this is the definition of


class Subgraph(NamedTuple):
    """An attribute that is a graph. A call records its nodes, and gives its outputs."""

    converter: Converter
    graph: ModelGraph
    env: Environment

    def __call__(self, *arguments: Any) -> list[Any]:
        if len(arguments) != len(self.graph.inputs):
            raise GraphFileError(
                f"its subgraph has {len(self.graph.inputs)} inputs; expected {len(arguments)}"
            )
        inner = self.env._replace(values=self.env.values.new_child())
        given = dict(zip(self.graph.inputs, arguments, strict=True))
        return self.converter.run(self.graph, given, inner)


class Converter:
    def __init__(self, reader: Reader, label: str) -> None:
        self._reader, self._label = reader, label
        self._count = self._depth = 0

    def run(
        self, body: ModelGraph, given: Mapping[str, Any], env: Environment | None = None
    ) -> list[Any]:
        env = env or Environment(ChainMap(), {}, None)
        self._count += len(body.nodes)
        if self._count > reading.MOST_NODES or self._depth > reading.MOST_NESTING:
            limits = f"{reading.MOST_NODES:,} nodes, or over {reading.MOST_NESTING} levels"
            raise GraphFileError(f"it expands to more than {limits}")
        env.values.update({n: folding.constant(array, n) for n, array in body.constants.items()})
        env.values.update(given)
        self._depth += 1
        try:
            for number, node in enumerate(body.nodes, 1):
                # The angle brackets tell Python that there is no source text to look up.
                location = env.caller or Location(f"<{self._label}: {node}>", number)
                with in_mode(location=location):
                    self._record(node, env)
        finally:
            self._depth -= 1
        return [_look_up(name, env) for name in body.outputs]

    def _record(self, node: ModelNode, env: Environment) -> None:
        inputs: list[Any] = []
        try:
            inputs += [_look_up(name, env) for name in node.inputs]
            results = self._results(node, inputs, env)
            if any(node.outputs[len(results) :]):
                raise GraphFileError(f"it has {len(node.outputs)} outputs; expected {len(results)}")
            for name, result in zip(node.outputs, results, strict=False):
                if name:
                    env.values[name] = _checked(result) if isinstance(result, Tensor) else result
        except (Error, ValueError, IndexError, ArithmeticError) as error:
            # Python's own errors come from ranks and lengths that do not fit the operator.
            cause = str(error).partition("\n  at ")[0]
            if "\n" not in cause:
                shown = [f"{x.dtype}{list(x.shape)}" for x in inputs[:6] if isinstance(x, Tensor)]
                cause += f"\n  inputs: {', '.join(shown)}" if shown else ""
            refusal = error if isinstance(error, GraphFileError) else GraphFileError()
            refusal.args = (f"{node}: {cause}",)
            raise refusal from (None if isinstance(error, Error) else error)

    def _results(self, node: ModelNode, inputs: list[Any], env: Environment) -> Sequence[Any]:
        attributes = self._attributes(node, env)
        function, caller = node.function, env.caller
        if schema := node.schema:
            schemas.check_attributes(schema, {name: a.proto for name, a in attributes.items()})
            schemas.check_inputs(schema, inputs)
            for name, proto in schemas.defaults(schema).items():
                attributes.setdefault(name, Attribute(proto, schemas.plain_value(proto)))
            if written := OPERATORS.get(node.operator):
                options = {name: attribute.value for name, attribute in attributes.items()}
                extras = {"version": schema.since_version, "outputs": len(node.outputs)}
                options |= {name: extras[name] for name in _parameters(written) & extras.keys()}
                results = written(*inputs, **options)
                return results if isinstance(results, tuple) else (results,)
            function = function or self._function_for(node, inputs, attributes)
            caller = current_mode().location
        assert function
        if len(inputs) > len(function.inputs):
            raise GraphFileError(f"it has {len(inputs)} inputs; expected {len(function.inputs)}")
        given = dict.fromkeys(function.inputs) | dict(zip(function.inputs, inputs, strict=False))
        inner = Environment(ChainMap(), function.defaults | attributes, caller)
        return self.run(function, given, inner)

    def _attributes(self, node: ModelNode, env: Environment) -> dict[str, Attribute]:
        found = {}
        for name, (proto, value) in node.attributes.items():
            if proto.ref_attr_name:
                if proto.ref_attr_name not in env.attributes:
                    continue
                proto, value = env.attributes[proto.ref_attr_name]
            bound = Subgraph(self, value, env) if isinstance(value, ModelGraph) else value
            found[name] = Attribute(proto, bound)
        return found

    def _function_for(
        self, node: ModelNode, inputs: Any, attributes: Mapping[str, Attribute]
    ) -> ModelGraph:
        assert node.schema
        domain = node.schema.domain
        call = onnx.helper.make_node(node.schema.name, node.inputs, node.outputs, domain=domain)
        for name, attribute in attributes.items():
            call.attribute.append(attribute.proto)
            call.attribute[-1].name = name
        proto = schemas.function_for(node.schema, node.opset, call, inputs)
        body = self._reader.supported(proto, {**self._reader.opsets, domain: node.opset})
        # It makes only the outputs that this node asks for.
        body.outputs = [a and b for a, b in zip(node.outputs, body.outputs, strict=False)]
        return body


@cache
def _parameters(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters)


def _look_up(name: str, env: Environment) -> Any:
    if name and name not in env.values:
        raise GraphFileError(f"the value {name!r} is used before anything defines it")
    return env.values[name] if name else None


def _checked(result: Tensor) -> Tensor:
    symbolic = [size for size in result.shape if isinstance(size, Size)]
    known = product(size for size in result.shape if isinstance(size, int) and size)
    if known > MOST_ELEMENTS:
        raise GraphFileError(f"its result has more than {MOST_ELEMENTS:,} elements")
    if any(max(len(size.terms), *map(len, size.terms)) > _MOST_TERMS for size in symbolic):
        raise GraphFileError(f"a size of its result has more than {_MOST_TERMS} terms or factors")
    return _as_size(folding.folded(result))


def _as_size(x: Tensor) -> Tensor:
    """A lone integer that is a size comes straight from it, and not out of a shape at run time."""
    if x.dtype != dt.int64 or not same(x.size, 1):
        return x
    [size] = folding.elements(x) or [None]
    return (
        folding.folded(mg.reshape(cast(size, dt.int64), x.shape)) if isinstance(size, Size) else x
    )
