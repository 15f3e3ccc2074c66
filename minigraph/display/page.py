"""The viewer: one HTML page that holds its script, its style, and the graph already laid out."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from minigraph.core.base.locations import Location
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Value
from minigraph.display.clusters import Cluster, Placed, place, region_titles
from minigraph.display.diagram import Arrow, Box, Frame
from minigraph.display.layers import Point
from minigraph.display.layout import Item, lay_out
from minigraph.display.text import attributes_text, type_text, visible

_SCRIPTS = ("scene.js", "edges.js", "panel.js", "controls.js", "search.js")
_LONGEST_LINE, _LONGEST_TITLE, _MOST_NUMBERS = 60, 80, 12
# In pixels, for the fonts of viewer.css.
_TITLE_LETTER, _LETTER, _LINE, _PADDING = 7.9, 6.7, 15, 11


def page(
    title: str, boxes: Sequence[Box], arrows: Sequence[Arrow], clusters: Sequence[Cluster]
) -> str:
    def source(name: str) -> str:
        return files("minigraph.display").joinpath(name).read_text("utf-8")

    scene = {"title": visible(title), **_scene(boxes, arrows, place(boxes, clusters))}
    return Template(source("viewer.html")).substitute(
        style=source("viewer.css"),
        script="\n".join(map(source, _SCRIPTS)),
        # Without a "<", nothing in the data can end its element or start a comment.
        scene=json.dumps(scene, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _scene(boxes: Sequence[Box], arrows: Sequence[Arrow], steps: list[Placed]) -> dict[str, Any]:
    index = {box.key: i for i, box in enumerate(boxes)}
    edges = list(dict.fromkeys((index[arrow.source], index[arrow.target]) for arrow in arrows))
    with_data = {(index[a.source], index[a.target]) for a in arrows if not a.size_only}
    maker = {
        (box.within, value): i
        for i, box in enumerate(boxes)
        if box.kind != "output"
        for value in box.values
    }
    nodes = [_node(box, maker) for box in boxes]
    for number, step in enumerate(steps):
        for box in step.boxes:
            nodes[index[box.key]]["steps"].append(number)

    groups, items, homes = _groups(boxes, index, edges, steps)
    for node, home in zip(nodes, homes, strict=True):
        node["group"] = home
    first = len(items)
    items += [Item(_size(node["lines"]), home) for node, home in zip(nodes, homes, strict=True)]
    layout = lay_out(items, [(first + source, first + target) for source, target in edges])
    for each, rectangle in zip([*groups, *nodes], layout.rectangles, strict=True):
        each["at"] = [round(n, 1) for n in rectangle]
    return {
        "size": layout.size,
        "nodes": nodes,
        "groups": groups,
        "edges": [
            [*edge, edge not in with_data, [[round(n, 1) for n in p] for p in dict.fromkeys(route)]]
            for edge, route in zip(edges, layout.routes, strict=True)
        ],
        "steps": [_step(step, members, index) for step, members, _ in steps],
    }


def _step(step: Cluster, members: Sequence[Box], index: dict[str, int]) -> dict[str, Any]:
    numbers = {box.values[0]: index[box.key] for box in members}
    timing = step.timing
    locations = (timing and timing.locations) or dict.fromkeys(n.location for n in step.nodes)
    return {
        "name": step.name,
        "title": visible(step.title),
        "about": visible(step.about),
        "nodes": list(numbers.values()),
        "stages": [
            {"nodes": [numbers[node.outputs[0]] for node in nodes], "reason": visible(reason)}
            for nodes, reason in step.stages
        ],
        "sources": list(map(_source, locations)),
        "figures": list(timing.figures.items()) if timing else [],
        "heat": timing.heat if timing else None,
        "ownSeconds": timing.own_seconds if timing else 0,
    }


def _groups(
    boxes: Sequence[Box],
    index: dict[str, int],
    edges: Sequence[tuple[int, int]],
    steps: Sequence[Placed],
) -> tuple[list[dict[str, Any]], list[Item], list[int | None]]:
    """The frames of regions and steps, their items for the layout, and the one around each box."""
    groups: list[dict[str, Any]] = []
    items: list[Item] = []
    known: dict[Hashable, int] = {}

    def group(key: Hashable, title: str, parent: int | None, **rest: Any) -> int:
        if key not in known:
            known[key] = len(groups)
            title = visible(title, _LONGEST_TITLE)
            width = _columns(title) * _LETTER + 2 * _PADDING
            groups.append({"title": title, "titleWidth": round(width), **rest})
            items.append(Item((width, 0), parent))
        return known[key]

    step_of = {box.key: i for i, (step, _, own) in enumerate(steps) if step.framed for box in own}
    titles, homes = region_titles(steps), []
    for box in boxes:
        home = None
        for frame in box.within:
            title, owner = titles.get(frame, frame.title), index[frame.owner]
            home = group(frame, title, home, kind="region", name=frame.title, owner=owner)
        if (number := step_of.get(box.key)) is not None:
            step = steps[number].cluster
            home = group(number, step.title, home, kind="step", name=step.name, step=number)
        homes.append(home)
    # A constant that only one step reads is drawn in it, next to its reader. It stays out of a
    # region, where a loop's first carry would look like an operand of every round.
    readers = defaultdict(set)
    for source, target in edges:
        if boxes[source].kind == "constant":
            is_beside = boxes[source].within == boxes[target].within
            readers[source].add(homes[target if is_beside else source])
    for source, places in readers.items():
        if len(places) == 1:
            [homes[source]] = places
    return groups, items, homes


def _node(box: Box, maker: dict[tuple[tuple[Frame, ...], Value], int]) -> dict[str, Any]:
    def described(value: Value) -> dict[str, Any]:
        number = value.constant is not None and not value.shape
        name = value.name if value.name and not number else box.names.of(value)
        return {"name": visible(name), "spec": visible(type_text(value))}

    node, data = box.node, box.values[0].constant
    operands = box.operands() if node else []
    operands += [("sizes from", value) for value in node.sized_by] if node else []
    if box.kind == "output":
        operands = [("value", box.values[0])]
    roles = box.roles.results if box.roles else [box.role] * len(box.values)
    results = [{"role": r, **described(v)} for r, v in zip(roles, box.values, strict=True)]
    # What else it may be searched by: NumPy's names for its op, or a named constant's number.
    aliases = node.op.numpy if node else [visible(box.names.of(box.values[0]))]
    entry = {
        "kind": box.kind,
        "title": visible(box.title),
        "role": box.role,
        "aliases": [] if box.kind == "output" else aliases,
        "lines": [visible(line, _LONGEST_LINE) for line in box.lines()],
        "within": [visible(frame.title) for frame in box.within],
        "operands": [
            {"role": visible(role), "node": maker.get((box.within, value)), **described(value)}
            for role, value in operands
        ],
        "results": [] if box.kind == "output" else results,
        "steps": [],
    }
    if node:
        entry["attributes"] = list(map(visible, attributes_text(node)))
        entry["source"] = _source(node.location)
    elif data is not None:
        entry["data"] = _summary(data)
    return entry


def _source(location: Location) -> list[str]:
    return [visible(str(location)), visible(location.text())]


def _summary(array: Array) -> str:
    start = ", ".join(map(str, array.flat[:_MOST_NUMBERS]))
    if array.size <= _MOST_NUMBERS:
        return start
    return f"{start}, … ({array.size:,} values, {array.nbytes:,} bytes)"


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _size(lines: Sequence[str]) -> Point:
    widths = [_columns(lines[0]) * _TITLE_LETTER, *(_columns(n) * _LETTER for n in lines[1:])]
    return 2 * round(max(widths) / 2 + _PADDING), len(lines) * _LINE + 12
