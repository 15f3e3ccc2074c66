"""A block as boxes and arrows, which DOT, the viewer and networkx render."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.display.text import Names, attributes_text, type_text

_MOST_LINES = 4  # of attributes in a box, and of results


class Frame(NamedTuple):
    """The outline around a region: the key of its node's box, and a title."""

    owner: str
    title: str


class Box(NamedTuple):
    key: str
    kind: str  # "input", "constant", "output", or the kind of the node's op
    title: str
    notes: Sequence[str]
    values: Sequence[Value]
    names: Names
    node: Node | None = None
    within: tuple[Frame, ...] = ()  # the regions around it, from the outermost

    def lines(self) -> list[str]:
        """The lines of its label."""
        lines = [self.title]
        for part in (self.notes, list(map(type_text, self.values))):
            more = f"and {len(part) - _MOST_LINES + 1} more"
            lines += part if len(part) <= _MOST_LINES else [*part[: _MOST_LINES - 1], more]
        return lines


class Arrow(NamedTuple):
    source: str
    target: str
    value: Value
    size_only: bool = False  # the target reads the value's shape, and not its data


Diagram = tuple[list[Box], list[Arrow]]


def region_frame(owner: Box, name: str) -> Frame:
    assert owner.node
    return Frame(owner.key, f"{owner.node.op}: {name}")


def diagram(block: Block, labels: Sequence[str]) -> Diagram:
    """One block, without the insides of its regions."""
    return _level(block, labels, Names(block), "")


def opened(block: Block, labels: Sequence[str]) -> Diagram:
    """A block with its regions: operands flow into a region, and its results on to its node."""
    boxes, arrows = _opened(block, labels, Names(block), ())
    # Every reshape of a model takes its sizes from the input, and those arrows would bury the
    # flow of data. One is kept only where a box would have no other.
    sources = {arrow.source for arrow in arrows if not arrow.size_only}
    targets = {arrow.target for arrow in arrows if not arrow.size_only}
    return boxes, [
        arrow
        for arrow in arrows
        if not (arrow.size_only and arrow.source in sources and arrow.target in targets)
    ]


def _opened(
    block: Block, labels: Sequence[str], names: Names, within: tuple[Frame, ...]
) -> Diagram:
    own, arrows = _level(block, labels, names, f"{within[-1]} " if within else "")
    boxes = [box._replace(within=within) for box in own]
    maker = {value: box.key for box in own if box.kind != "output" for value in box.values}
    rerouted = set()
    for box, node in ((box, box.node) for box in own if box.node):
        for name, region in node.regions.items():
            frames = (*within, region_frame(box, name))
            blank = [""] * len(region.outputs)
            inside, flows = _opened(region, blank, Names(region, names), frames)
            used = {flow.source for flow in flows}
            operands = node.inputs[len(node.inputs) - len(region.inputs) :]
            skipped = node.op.operands[0] == "begins"  # a loop's index comes from no operand
            for entry, operand in zip(inside[skipped:], operands[skipped:], strict=False):
                if entry.key in used and operand in maker:
                    flows.append(Arrow(maker[operand], entry.key, operand))
                    rerouted.add(Arrow(maker[operand], box.key, operand))
            ends = [end for end in inside if end.kind == "output" and end.within == frames]
            arrows += [*flows, *(Arrow(end.key, box.key, end.values[0]) for end in ends)]
            boxes += [each for each in inside if each.kind != "input" or each.key in used]
    return boxes, [arrow for arrow in arrows if arrow not in rerouted]


def _level(block: Block, labels: Sequence[str], names: Names, scope: str) -> Diagram:
    """The boxes of one block, inputs first. A scalar constant is shown in its reader's box."""
    titles = {value: value.name or names.of(value) for value in block.inputs}
    boxes = [Box(f"{scope}input {t}", "input", t, [], [v], names) for v, t in titles.items()]
    boxes += [
        Box(names.of(v), "constant", v.name or "constant", [], [v], names) for v in names.constants
    ]
    for node in block.nodes:
        numbers = [v.constant is not None and not v.shape for v in node.inputs]
        operands = (
            names.of(v) if number else "·" for v, number in zip(node.inputs, numbers, strict=True)
        )
        title = f"{node.op.name}({', '.join(operands)})" if any(numbers) else node.op.name
        notes = attributes_text(node, changed_only=True)
        key = names.of(node.outputs[0])
        boxes.append(Box(key, node.op.kind, title, notes, node.outputs, names, node))
    maker = {value: box.key for box in boxes for value in box.values}
    reads = [
        (value, box.key, position >= len(box.node.inputs))
        for box in boxes
        if box.node
        for position, value in enumerate(box.node.needs)
    ]
    for position, (label, value) in enumerate(zip(labels, block.outputs, strict=True)):
        key = f"{scope}output {label or position}"
        notes = [] if value in maker else [names.of(value)]
        boxes.append(Box(key, "output", label or "result", notes, [value], names))
        reads.append((value, key, False))
    return boxes, [Arrow(maker[v], key, v, size_only) for v, key, size_only in reads if v in maker]


class Cluster(NamedTuple):
    """A step of a plan or a profile, drawn as a group of boxes."""

    title: str
    nodes: Sequence[Node]
    about: str
    framed: bool
    inside: Mapping[str, Sequence["Cluster"]]  # the steps in each region of its node
    seconds: float | None = None


class Placed(NamedTuple):
    cluster: Cluster
    boxes: list[Box]
    # Several steps may compute one node, such as a view. Its box lies in the first.
    own: list[Box]


def place(boxes: Sequence[Box], clusters: Sequence[Cluster]) -> list[Placed]:
    # One node has several boxes if its region is used twice.
    box_of = {(box.within, box.values[0]): box for box in boxes if box.node}
    taken: set[str] = set()

    def walk(steps: Sequence[Cluster], within: tuple[Frame, ...]) -> Iterator[Placed]:
        for step in steps:
            members = [box_of[within, made] for made in {n.outputs[0]: 0 for n in step.nodes}]
            yield Placed(step, members, [box for box in members if box.key not in taken])
            taken.update(box.key for box in members)
            for name, inner in step.inside.items():
                yield from walk(inner, (*within, region_frame(members[0], name)))

    return list(walk(clusters, ()))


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
    for source, target, value, _ in arrows:
        graph.add_edge(source, target, shape=value.shape, dtype=value.dtype)
    return graph
