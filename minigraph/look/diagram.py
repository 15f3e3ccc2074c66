"""A block as boxes and arrows, which DOT and networkx both render."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from minigraph.core.ir import Block, Node, Value
from minigraph.look.text import Names, attributes_text


class Box(NamedTuple):
    key: str
    kind: str  # "input", "constant", "output", or the kind of the node's op
    title: str
    notes: Sequence[str]
    values: Sequence[Value]
    node: Node | None = None


class Arrow(NamedTuple):
    source: str
    target: str
    value: Value


def diagram(block: Block, labels: Sequence[str]) -> tuple[list[Box], list[Arrow]]:
    """A constant number gets no box of its own: it is written in the box that uses it."""
    names = Names(block)
    boxes = [Box(f"input {v.name}", "input", v.name or "", [], [v]) for v in block.inputs]
    boxes += [Box(names.of(v), "constant", "constant", [], [v]) for v in names.constants]
    for node in block.nodes:
        numbers = [v.constant is not None and not v.shape for v in node.inputs]
        operands = (
            names.of(v) if number else "·" for v, number in zip(node.inputs, numbers, strict=True)
        )
        title = f"{node.op.name}({', '.join(operands)})" if any(numbers) else node.op.name
        notes = attributes_text(node, changed_only=True)
        boxes.append(Box(names.of(node.outputs[0]), node.op.kind, title, notes, node.outputs, node))
    maker = {value: box.key for box in boxes for value in box.values}
    reads = [(value, box.key) for box in boxes if box.node for value in box.node.needs]
    for position, (label, value) in enumerate(zip(labels, block.outputs, strict=True)):
        key = f"output {label or position}"
        notes = [] if value in maker else [names.of(value)]
        boxes.append(Box(key, "output", label or "result", notes, [value]))
        reads.append((value, key))
    return boxes, [Arrow(maker[value], key, value) for value, key in reads if value in maker]


def to_networkx(boxes: Sequence[Box], arrows: Sequence[Arrow]) -> Any:
    import networkx as nx

    graph: Any = nx.DiGraph()
    for box in boxes:
        first, node = box.values[0], box.node
        graph.add_node(
            box.key,
            op=node.op.name if node else box.kind,
            name=None if node or box.kind == "constant" else box.title,
            attrs=dict(node.attrs) if node else {},
            shape=first.shape,
            dtype=first.dtype,
            outputs=[value.spec for value in box.values],
            source=str(node.location) if node else None,
        )
    for source, target, value in arrows:
        graph.add_edge(source, target, shape=value.shape, dtype=value.dtype)
    return graph
