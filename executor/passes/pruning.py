"""Dead code elimination across opened regions: drops unused results, carries and captures."""

from collections.abc import Container, Sequence

from minigraph.core.graph.ir import Block, Node, Value


def prune_regions(block: Block) -> Block:
    needed, kept = set(block.outputs), []
    for node in reversed(block.nodes):
        if node.pinned or not needed.isdisjoint(node.outputs):
            if regions := node.regions:
                node = (_pruned_loop if "body" in regions else _pruned_branches)(node, needed)
            needed.update(node.needs)
            kept.append(node)
    return block.rewritten(reversed(kept), {})


def _read(block: Block) -> set[Value]:
    return {value for node in block.nodes for value in node.needs}.union(block.outputs)


def _at(values: Sequence[Value], positions: Sequence[int]) -> tuple[Value, ...]:
    return tuple([values[i] for i in positions])


def _pruned_branches(node: Node, needed: Container[Value]) -> Node:
    results = [i for i, value in enumerate(node.outputs) if value in needed]
    branches = {
        name: prune_regions(each._replace(outputs=_at(each.outputs, results)))
        for name, each in node.regions.items()
    }
    reads = [(each.inputs, _read(each)) for each in branches.values()]
    used = [i for i in range(len(node.inputs) - 1) if any(xs[i] in read for xs, read in reads)]
    return node._replace(
        inputs=(node.inputs[0], *_at(node.inputs[1:], used)),
        attrs={name: b._replace(inputs=_at(b.inputs, used)) for name, b in branches.items()},
        outputs=_at(node.outputs, results),
    )


def _pruned_loop(node: Node, needed: Container[Value]) -> Node:
    """Positions count the index, or whether to go on, as 0, and then the carry."""
    whole: Block = node.attrs["body"]
    carry = [0, *(i for i, value in enumerate(node.outputs, 1) if value in needed)]
    while True:
        body = prune_regions(whole._replace(outputs=_at(whole.outputs, carry)))
        read = _read(body)
        used = [i for i, value in enumerate(whole.inputs) if i in carry or value in read]
        if (grown := [i for i in used if i < len(whole.outputs)]) == carry:
            break
        carry = grown
    return node._replace(
        inputs=_at(node.inputs, used),
        attrs={**node.attrs, "body": body._replace(inputs=_at(whole.inputs, used))},
        outputs=_at(node.outputs, [i - 1 for i in carry[1:]]),
    )
