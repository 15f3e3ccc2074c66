"""Running, once, the nodes whose operands are all constants."""

import numpy as np

from minigraph.core.interpreter import evaluate
from minigraph.core.ir import Block, Node, Value

# A result may outgrow its operands by this many elements. A larger one, such as `zeros(10**9)`,
# is cheaper to fuse or to make again than to keep.
_MOST_GROWTH = 1 << 12


def fold_constants(block: Block) -> Block:
    kept = []
    replacements: dict[Value, Value] = {}
    last_reader = {value: node for node in block.nodes for value in node.needs}
    fetched = set(block.outputs)
    for original in block.nodes:
        node = original.reading(replacements)
        # A long chain of constants must not keep every link in memory.
        for value in original.needs:
            if last_reader[value] is original and value not in fetched:
                replacements.pop(value, None)
        if not _foldable(node):
            kept.append(node)
            continue
        results = evaluate(node, [value.constant for value in node.inputs], {})  # type: ignore[misc]
        for value, result in zip(node.outputs, results, strict=True):
            replacements[value] = Value.holding(np.asarray(result).view())
    return block.rewritten(kept, replacements)


def _foldable(node: Node) -> bool:
    if node.sized_by or node.binds or node.conditions:
        return False
    if any(value.constant is None for value in node.inputs):
        return False
    room = sum(value.spec.size for value in node.inputs) + _MOST_GROWTH
    return all(value.spec.size <= room for value in node.outputs)
