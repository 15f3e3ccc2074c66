"""A block as boxes and arrows, which DOT, the viewer and networkx render."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.region_roles import INDEX_ROLE, OUTER, RegionRoles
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
    # Of a loop or a branch, and of the inputs and results of its regions.
    roles: RegionRoles | None = None
    role: str = ""

    def operands(self) -> list[tuple[str, Value]]:
        """Those of its node, each with its role."""
        assert self.node
        if self.roles is None:
            return self.node.labelled_inputs()
        return list(zip(chain(self.roles.operands, repeat(OUTER)), self.node.inputs, strict=False))

    def lines(self) -> list[str]:
        """The lines of its label."""
        lines, types = [self.title], list(map(type_text, self.values))
        if self.roles:
            types = list(map("{}: {}".format, self.roles.results, types))
        for part in (self.notes, types):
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
    for box, node, roles in ((box, box.node, box.roles) for box in own if box.node and box.roles):
        for name, region in node.regions.items():
            frames = (*within, region_frame(box, name))
            inside, flows = _opened(region, roles.outputs[name], Names(region, names), frames)
            used = {flow.source for flow in flows}
            first = len(node.inputs) - len(region.inputs)
            given = zip(box.operands()[first:], chain(roles.inputs, repeat(OUTER)), strict=False)
            for entry, ((operand_role, operand), role) in zip(inside, given, strict=False):
                if entry.key not in used:
                    continue
                notes = []
                if role != INDEX_ROLE and operand not in maker:
                    notes = [f"{operand_role} = {names.of(operand)}"]
                elif role != INDEX_ROLE:
                    flows.append(Arrow(maker[operand], entry.key, operand))
                    if operand not in node.inputs[: first + (INDEX_ROLE in roles.inputs)]:
                        rerouted.add(Arrow(maker[operand], box.key, operand))
                boxes.append(entry._replace(title=f"{role}: {entry.title}", role=role, notes=notes))
            for each in inside[len(region.inputs) :]:
                if is_end := each.kind == "output" and each.within == frames:
                    flows.append(Arrow(each.key, box.key, each.values[0]))
                boxes.append(each._replace(role=each.title) if is_end else each)
            arrows += flows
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
        roles = node.op.region_roles(**node.attrs) if node.op.region_roles else None
        boxes.append(Box(key, node.op.kind, title, notes, node.outputs, names, node, roles=roles))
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
