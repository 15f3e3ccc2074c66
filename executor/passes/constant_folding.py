"""Constant folding: nodes whose operands are all constants are evaluated at compile time."""

import numpy as np

from minigraph.core.graph.ir import Block, Value
from minigraph.core.runtime.interpreter import evaluate, foldable


def fold_constants(block: Block, *, in_region: bool = False) -> Block:
    """A user's kernel is not called for a region, which may never run."""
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
        if node.conditions or not foldable(node) or (in_region and not node.op.built_in):
            kept.append(node)
            continue
        try:
            results = evaluate(node, [value.constant for value in node.inputs], {})  # type: ignore[misc]
        except Exception:
            # It fails again when it runs, which in a region may be never.
            kept.append(node)
            continue
        for value, result in zip(node.outputs, results, strict=True):
            replacements[value] = Value.holding(np.asarray(result).view())
    return block.rewritten(kept, replacements)
