"""Sizes in opened regions, which share their symbols with the blocks around them."""

from collections.abc import Hashable

import numpy as np

from minigraph.core.graph.attrs import sizes_in
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import symbols_in
from minigraph.core.tracing.builder import Builder

# What a node is sized by, for a symbol that a block further out has bound.
ENCLOSING = Value.holding(np.array(0))


class OpenBuilder(Builder):
    """Records nodes for a pass, in a block that may lie inside another."""

    def has_symbol(self, name: Hashable) -> bool:
        return True

    def _binder(self, name: Hashable) -> Value:
        return self.binders.get(name, ENCLOSING)

    def _symbol_prefix(self) -> str:
        return "?pass."


def symbols_of(node: Node) -> frozenset[Hashable]:
    """Those in a node's shapes, attributes and conditions, but not in its regions."""
    sizes = [size for value in (*node.inputs, *node.outputs) for size in value.shape]
    sizes += sizes_in(tuple(node.attrs.values()))
    return symbols_in(sizes).union(*(condition.symbols for condition in node.conditions))
