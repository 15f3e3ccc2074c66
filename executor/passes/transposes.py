"""Merges consecutive transposes, and drops identities. Gradients of matrix products make many."""

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.ops.views import PERMUTE_DIMS


def join_transposes(block: Block) -> Block:
    makers: dict[Value, Node] = {}
    kept: list[Node] = []
    replacements: dict[Value, Value] = {}
    for original in block.nodes:
        node = original.reading(replacements)
        if node.op is PERMUTE_DIMS and not node.conditions:
            if inner := makers.get(node.inputs[0]):
                axes = tuple(inner.attrs["axes"][axis] for axis in node.attrs["axes"])
                node = node._replace(inputs=inner.inputs, attrs={"axes": axes})
            if list(node.attrs["axes"]) == sorted(node.attrs["axes"]):
                replacements[node.outputs[0]] = node.inputs[0]
                continue
            makers[node.outputs[0]] = node
        kept.append(node)
    return block.rewritten(kept, replacements)
