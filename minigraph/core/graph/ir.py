"""The graph proper: values in SSA form, the nodes that make them, and blocks of nodes.

A value does not point to its node. A graph is then a flat list that is freed or pickled without
recursion, and a pass can change a node's operands while keeping its outputs.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from minigraph.core.base.locations import Location
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.dtypes import Array, DType
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import symbol
from minigraph.core.graph.spec import Spec, spec_of


class Dependence(IntEnum):
    """The most variable thing that a value depends on. Short of `RUN_TIME`, `peek` can run it."""

    CONSTANTS = 0
    SCALARS = 1  # arguments, each value of which may have its own trace
    VARYING = 2  # numbers and sizes that are known to change from call to call
    STORED = 3  # arrays from outside the function
    RUN_TIME = 4


class Value:
    """An input, a constant, or an output of a node. Values compare by identity."""

    __slots__ = ("__weakref__", "constant", "name", "spec", "symbol")

    def __init__(self, spec: Spec, name: str | None = None, constant: Array | None = None) -> None:
        self.spec, self.name, self.constant = spec, name, constant
        # The symbol that a 0-d integer binds to its own value, as others bind theirs by shape.
        self.symbol: Hashable | None = None

    def twin(self) -> Value:
        """A new value with the same spec, which binds the same symbols."""
        value = Value(self.spec)
        value.symbol = self.symbol
        return value

    @property
    def sizes(self) -> tuple[Any, ...]:
        """Its shape, or for a 0-d integer that binds a symbol, that. It binds each bare symbol."""
        return self.spec.shape if self.symbol is None else (symbol(self.symbol),)

    @classmethod
    def holding(cls, array: Array, name: str | None = None) -> Value:
        """A constant. The array must be one that nobody will change."""
        array.flags.writeable = False
        return cls(spec_of(array.shape, array.dtype), name, array)

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.spec.shape

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def __repr__(self) -> str:
        return f"<{self.name or 'value'}: {self.spec}>"


class Node(NamedTuple):
    op: Op
    inputs: tuple[Value, ...]
    attrs: Mapping[str, Any]
    outputs: tuple[Value, ...]
    location: Location
    # What must hold of the sizes for this node to run.
    conditions: tuple[Condition, ...] = ()
    # Values whose data is not read, but whose shapes bind symbols that the attributes use.
    sized_by: tuple[Value, ...] = ()
    # An output has a size that depends on the data, and so binds a new symbol.
    binds: bool = False
    # It was not recorded under `no_grad`.
    tracked: bool = True
    # It runs for the error that it may raise, even if nothing uses its outputs.
    pinned: bool = False

    @property
    def needs(self) -> tuple[Value, ...]:
        return self.inputs + self.sized_by

    @property
    def regions(self) -> dict[str, Block]:
        """The attributes that are blocks. Their inputs stand for the last operands."""
        return {name: value for name, value in self.attrs.items() if isinstance(value, Block)}

    def reading(self, replacements: Mapping[Value, Value]) -> Node:
        """This node with some of its operands replaced."""
        if not any(value in replacements for value in self.needs):
            return self
        return self._replace(
            inputs=replaced(self.inputs, replacements),
            sized_by=replaced(self.sized_by, replacements),
        )

    def labelled_inputs(self) -> list[tuple[str, Value]]:
        return list(zip(self.op.roles(len(self.inputs)), self.inputs, strict=True))

    def __dir__(self) -> list[str]:
        """The fields that users may rely on. The others change with the compiler."""
        return ["attrs", "inputs", "location", "op", "outputs"]

    def __repr__(self) -> str:
        return f"<{self.op.name} at {self.location}>"


class Block(NamedTuple):
    """Nodes in an order in which they can run."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]

    def live_nodes(self) -> list[Node]:
        """The nodes that some output depends on, or that are pinned."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if node.pinned or not needed.isdisjoint(node.outputs):
                needed.update(node.needs)
                kept.append(node)
        return kept[::-1]

    def node_count(self) -> int:
        """How many nodes there are, with those in regions."""
        inner = (region for node in self.nodes for region in node.regions.values())
        return len(self.nodes) + sum(region.node_count() for region in inner)

    def rewritten(self, nodes: Iterable[Node], replacements: Mapping[Value, Value]) -> Block:
        return Block(self.inputs, tuple(nodes), replaced(self.outputs, replacements))


def replaced(values: Iterable[Value], replacements: Mapping[Value, Value]) -> tuple[Value, ...]:
    return tuple([replacements.get(value, value) for value in values])


def remove_dead_code(block: Block) -> Block:
    return block.rewritten(block.live_nodes(), {})


def unpinned(block: Block) -> Block:
    """Only the nodes that the outputs need."""
    block = block._replace(nodes=tuple(node._replace(pinned=False) for node in block.nodes))
    return block._replace(nodes=tuple(block.live_nodes()))
