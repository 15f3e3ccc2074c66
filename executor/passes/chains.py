"""Merging a node with the nodes after it that read its result, or each other's."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from minigraph.core.graph.ir import Block, Node, Value

# The readers in their order, each with whether its result is then the only one left to be read.
Followers = Iterator[tuple[Node, bool]]


def merge_chains(
    block: Block,
    starts: Callable[[Node], bool],
    length: Callable[[Node, Followers], int],
    merged: Callable[[Sequence[Node]], Node],
) -> Block:
    """`length` says how many followers a start takes in. They run where the last one stood."""
    firsts = [i for i, node in enumerate(block.nodes) if starts(node)]
    if not firsts:
        return block
    nodes: list[Node | None] = list(block.nodes)
    readers: defaultdict[Value, set[int]] = defaultdict(set)
    for position, needs in enumerate([*(node.needs for node in block.nodes), block.outputs]):
        for value in needs:
            readers[value].add(position)

    def followers(chain: list[int]) -> Followers:
        waiting = set(readers[block.nodes[chain[0]].outputs[0]])
        while waiting and (position := min(waiting)) < len(nodes):
            node = block.nodes[position]
            if nodes[position] is not node or node.sized_by or node.pinned or node.binds:
                return
            if len(node.outputs) != 1:
                return
            chain.append(position)
            waiting.remove(position)
            yield node, not waiting
            waiting |= readers[node.outputs[0]]

    for first in firsts:
        chain = [first]
        if nodes[first] is block.nodes[first] and (
            n := length(block.nodes[first], followers(chain))
        ):
            del chain[1 + n :]
            whole = merged([block.nodes[position] for position in chain])
            for position in chain:
                nodes[position] = None
            nodes[chain[-1]] = whole
            for value in whole.needs:
                readers[value] = readers[value].difference(chain) | {chain[-1]}
    return block._replace(nodes=tuple(filter(None, nodes)))
