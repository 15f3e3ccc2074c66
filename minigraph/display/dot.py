"""DOT text, and pictures of it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from minigraph.core.base.by_name import from_extra
from minigraph.core.base.errors import AttrError
from minigraph.core.base.locations import located
from minigraph.display.clusters import Cluster, Placed, place, region_titles
from minigraph.display.diagram import Arrow, Box, Frame
from minigraph.display.text import visible

_FORMATS = ("html", "svg", "png", "pdf", "dot")
_COLOURS = {
    "input": "#cfe8d5",
    "output": "#f6d3cd",
    "constant": "#e6e6e6",
    "elementwise": "#d6e4f7",
    "view": "#ffffff",
    "reduction": "#fbe6bf",
    "opaque": "#e5d9f2",
}
_COLD, _HOT = (255, 248, 220), (255, 127, 80)
_NO_STEP, _NEVER_RAN = "#ffffff", "#dcdfe4"
_LONGEST_LINE = 80


def _quoted(*lines: str) -> str:
    """Lines as a DOT string that shows them as they are: escapes and entities are quoted."""

    def escaped(line: str) -> str:
        shown = visible(line, _LONGEST_LINE)
        return shown.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(map(escaped, lines)) + '"'


def _fills(boxes: Sequence[Box], steps: Sequence[Placed]) -> dict[str, str]:
    """A box is coloured by its kind, or in a profile by the time of its step."""
    heats = [(step.timing.heat, own) for step, _, own in steps if step.timing]
    times = {box.key: heat for heat, own in heats if heat is not None for box in own}
    fills = {box.key: _NO_STEP if times else _COLOURS[box.kind] for box in boxes}
    fills |= {box.key: _NEVER_RAN for heat, own in heats if heat is None for box in own}
    slowest = max(times.values(), default=0) or 1
    for key, seconds in times.items():
        mixed = (round(a + (b - a) * seconds / slowest) for a, b in zip(_COLD, _HOT, strict=True))
        fills[key] = f"#{bytes(mixed).hex()}"
    return fills


def to_dot(boxes: Sequence[Box], arrows: Sequence[Arrow], clusters: Sequence[Cluster]) -> str:
    ids = {box.key: f"n{i}" for i, box in enumerate(boxes)}
    lines = [
        'graph [fontname="Helvetica", fontsize=10, nodesep=0.25, ranksep=0.25];',
        'node [shape=box, style="filled,rounded", color="#555555", fontname="Helvetica", '
        "fontsize=10, height=0.3];",
        'edge [color="#555555", arrowsize=0.6];',
    ]
    steps = place(boxes, clusters)
    fills, titles = _fills(boxes, steps), region_titles(steps)
    frames: dict[Frame, int] = {}

    def framed(text: str, within: Sequence[Frame]) -> str:
        for frame in reversed(within):
            head = f"subgraph cluster_region_{frames.setdefault(frame, len(frames))}"
            style = 'labeljust=l; style="dashed,rounded"; color="#7a5aa6";'
            text = f"{head} {{ label={_quoted(titles.get(frame, frame.title))}; {style} {text} }}"
        return text

    members: defaultdict[tuple[Frame, ...], list[str]] = defaultdict(list)
    for box in boxes:
        members[box.within].append(f"{ids[box.key]};")
        label = _quoted(*box.lines())
        shape = "" if box.node else ", style=filled"
        lines.append(f'{ids[box.key]} [label={label}, fillcolor="{fills[box.key]}"{shape}];')
    lines += [framed(" ".join(keys), within) for within, keys in members.items() if within]
    for i, (step, _, own) in enumerate(steps):
        if not (step.framed and own):
            continue
        keys = " ".join(f"{ids[box.key]};" for box in own)
        style = 'labeljust=l; style="filled,rounded"; color="#4a78b5"; fillcolor="#f3f7fd";'
        cluster = f"subgraph cluster_{i} {{ label={_quoted(step.title)}; {style} {keys} }}"
        lines.append(framed(cluster, own[0].within))
    lines += [
        f"{ids[source]} -> {ids[target]}{' [style=dashed]' if size_only else ''};"
        for source, target, _, size_only in arrows
    ]
    return "digraph minigraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def picture_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        endings = ", ".join(f".{each}" for each in _FORMATS)
        raise AttrError(located(f"cannot draw to {os.fspath(path)!r}; expected one of {endings}"))
    return suffix


def render(dot: str, picture: str) -> bytes:
    pygraphviz = from_extra("viz", "pygraphviz", "drawing")
    return pygraphviz.AGraph(string=dot).draw(format=picture, prog="dot")
