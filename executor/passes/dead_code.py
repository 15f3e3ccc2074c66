"""Dropping the nodes that no output depends on."""

from minigraph.core.graph.ir import Block


def remove_dead_code(block: Block) -> Block:
    return block.rewritten(block.live_nodes(), {})
