"""Common subexpression elimination."""

from collections.abc import Hashable

from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import AsReducer
from minigraph.ops.indexing.slicing import SLICE


def merge_common_subexpressions(block: Block) -> Block:
    """Attributes and constants are compared by their bits, so 0.0 and -0.0 stay apart."""
    first: dict[Hashable, Node] = {}
    kept: list[Node] = []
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
        shapes = [(value.spec, value.symbol) for value in node.outputs] if node.binds else ()
        # A reduction gives the same values whether it keeps its axes or not.
        is_reduction = isinstance(node.op.lowering, AsReducer)
        attrs = {**node.attrs, "keepdims": None} if is_reduction else node.attrs
        attrs_key = exact_key(attrs) if attrs else ()
        key = (node.op, node.inputs, attrs_key, node.conditions, node.pinned, *shapes)
        earlier = first.setdefault(key, node)
        if earlier is node:
            kept.append(node)
        elif is_reduction and earlier.outputs[0].shape != node.outputs[0].shape:
            kept.append(_with_axes_as(node, earlier.outputs[0]))
        else:
            replacements.update(zip(node.outputs, earlier.outputs, strict=True))
    return block.rewritten(kept, replacements)


def _with_axes_as(node: Node, result: Value) -> Node:
    """`node` as a view of `result`, which is the same reduction with the other `keepdims`."""
    reduced, whole = node.attrs["axis"], slice(None)
    axes = range(len(node.inputs[0].shape))
    key = tuple((None if node.attrs["keepdims"] else 0) if a in reduced else whole for a in axes)
    return node._replace(op=SLICE, inputs=(result,), attrs={"key": key})
