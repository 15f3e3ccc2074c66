"""From a graph to a document, which is plain JSON, and the arrays that it refers to."""

from collections.abc import Iterable
from typing import Any

from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.tensors.state import State
from minigraph.core.tensors.tensor import array_of
from minigraph.core.tracing.builder import Builder
from minigraph.files.attributes import AttributeEncoder, UnsavableError
from minigraph.files.conditions import write_condition
from minigraph.files.sizes import SizeEncoder
from minigraph.files.states import write_states
from minigraph.ops.checks.assertions import CHECK, ERRORS

Numbers = dict[Value, int]
# These cannot be made from just any arguments.
_PARTICULAR = (ExceptionGroup, UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError)


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[dt.Array] = []
        self._constants: Numbers = {}
        self._sources: dict[tuple[str, int, str, str], int] = {}
        self._user_ops: dict[str, None] = {}
        self._sizes = SizeEncoder()
        self._attributes = AttributeEncoder(self._sizes, self._add_array)

    def document(self, builder: Builder) -> dict[str, Any]:
        block, uses = builder.block(), list(builder.states.values())
        numbers = _numbered(block)
        graph = {
            "inputs": [
                {"name": name, **self._type(value)}
                | ({"behind_backward": True} if value in builder.behind_backward else {})
                for name, value in builder.inputs.items()
            ],
            "states": write_states([use.state for use in uses], builder.labels, self._state_data),
            "nodes": [self._node(node, numbers) for node in block.nodes],
            "outputs": [
                {"name": name, "value": self._reference(value, numbers)}
                for name, value in builder.outputs.items()
            ],
            "writes": [
                {"state": number, "value": self._reference(use.cell.read(), numbers)}
                for number, use in enumerate(uses)
                if use.written
            ],
        }
        sources = [
            {"file": file, "line": line, "text": text} | ({"gradient_of": op} if op else {})
            for file, line, op, text in self._sources
        ]
        tables = {"user_ops": list(self._user_ops), "sizes": self._sizes.table, "sources": sources}
        return tables | graph

    def _add_array(self, array: dt.Array) -> int:
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _state_data(self, state: State) -> dict[str, int]:
        return {"array": self._add_array(array_of(state))}

    def _type(self, value: Value) -> dict[str, Any]:
        shape = list(map(self._sizes.write, value.shape))
        item = {"dtype": dt.name_of(value.dtype), "shape": shape}
        return item if value.symbol is None else item | {"symbol": value.symbol}

    def _reference(self, value: Value, numbers: Numbers) -> Any:
        if value.constant is None:
            return numbers[value]
        if value not in self._constants:
            self._constants[value] = self._add_array(value.constant)
        return {"array": self._constants[value]} | ({"name": value.name} if value.name else {})

    def _references(self, values: Iterable[Value], numbers: Numbers) -> list[Any]:
        return [self._reference(value, numbers) for value in values]

    def _node(self, node: Node, numbers: Numbers) -> dict[str, Any]:
        source = (*node.location, node.location.text())
        item = {
            "op": self._op(node),
            "inputs": self._references(node.inputs, numbers),
            "outputs": list(map(self._type, node.outputs)),
            "source": self._sources.setdefault(source, len(self._sources)),
        }
        optional = {
            "attrs": self._attrs(node),
            "conditions": [write_condition(each, self._sizes) for each in node.conditions],
            "regions": {name: self._region(block) for name, block in node.regions.items()},
            "no_grad": not node.tracked,
            "pinned": node.pinned,
        }
        return item | {name: value for name, value in optional.items() if value}

    def _op(self, node: Node) -> Any:
        if node.op.name == "callback":
            raise GraphFileError(
                "a graph with a callback cannot be saved, as a file holds no code; make the "
                f"function an op with mg.register_op\n  at {node.location.quote()}"
            )
        if not node.op.built_in:
            self._user_ops[node.op.name] = None
        return node.op.name

    def _attrs(self, node: Node) -> dict[str, Any]:
        attrs = {}
        for name, value in node.attrs.items():
            try:
                if isinstance(value, str) and node.op.built_in:  # of any class, such as NumPy's
                    attrs[name] = value
                elif node.op is CHECK and name == "error":
                    attrs[name] = self._error(value)
                elif not isinstance(value, Block):
                    attrs[name] = self._attributes.write(value)
            except UnsavableError as error:
                attrs |= self._unsavable(node, name, error)
        return attrs

    def _error(self, error: Exception) -> Any:
        """A file holds no class, so this is the nearest of its bases that a file can name."""
        bases = (kind for kind in type(error).__mro__ if kind not in _PARTICULAR)
        return next(kind.__name__ for kind in bases if ERRORS.get(kind.__name__) is kind)

    def _unsavable(self, node: Node, name: str, error: UnsavableError) -> dict[str, Any]:
        """An attribute that is left out takes its default, which registering the op brings back."""
        if node.attrs[name] is node.op.attrs[name].default:
            return {}
        problem = f"the attribute {name!r} of {node.op.name}: {error}"
        raise GraphFileError(f"{problem}\n  at {node.location.quote()}") from None

    def _region(self, block: Block) -> dict[str, Any]:
        numbers = _numbered(block)
        return {
            "inputs": list(map(self._type, block.inputs)),
            "nodes": [self._node(node, numbers) for node in block.nodes],
            "outputs": self._references(block.outputs, numbers),
        }


def _numbered(block: Block) -> Numbers:
    values = [*block.inputs, *(value for node in block.nodes for value in node.outputs)]
    return {value: number for number, value in enumerate(values)}
