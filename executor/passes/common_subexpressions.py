"""Computing once what a graph asks for twice."""

from collections.abc import Hashable

from minigraph.core.attrs import exact_key
from minigraph.core.ir import Block, Node, Value


def merge_common_subexpressions(block: Block) -> Block:
    """Attributes and constants are compared by their bits, so 0.0 and -0.0 stay apart."""
    first: dict[Hashable, Node] = {}
    constants: dict[Hashable, Value] = {}
    replacements: dict[Value, Value] = {}
    for original in block.nodes:
        for value in original.inputs:
            if value.constant is not None and value.constant.ndim == 0:
                twin = constants.setdefault(exact_key(value.constant), value)
                if twin is not value:
                    replacements[value] = twin
        node = original.reading(replacements)
        # Results of data-dependent size each bind symbols of their own, so they are not merged.
        shapes = [value.spec for value in node.outputs] if node.binds else ()
        attrs = exact_key(node.attrs) if node.attrs else ()
        key = (node.op, node.inputs, attrs, node.conditions, *shapes)
        earlier = first.setdefault(key, node)
        if earlier is not node:
            replacements.update(zip(node.outputs, earlier.outputs, strict=True))
    return block.rewritten(first.values(), replacements)
