"""Which nodes are worth running ahead of time."""

from minigraph.core.ir import Node

# A result may outgrow its operands by this many elements. A larger one, such as `zeros(10**9)`,
# is cheaper to fuse or to make again than to keep.
_MOST_GROWTH = 1 << 12


def foldable(node: Node) -> bool:
    if not node.op.folds:
        return False
    if node.sized_by or node.binds or any(value.constant is None for value in node.inputs):
        return False
    room = sum(value.spec.size for value in node.inputs) + _MOST_GROWTH
    return all(value.spec.size <= room for value in node.outputs)
