"""Dropping the nodes that no output depends on."""

from minigraph.core.ir import Block


def remove_dead_code(block: Block) -> Block:
    needed, kept = set(block.outputs), []
    for node in reversed(block.nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.needs)
            kept.append(node)
    return block.rewritten(reversed(kept), {})
