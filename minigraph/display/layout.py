"""Laying out boxes in nested groups: each group by itself, and then as one item of its parent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from minigraph.display.layers import Arrangement, Link, Point, arrange

_HEADING, _MARGIN = 22, 4
_ENTRY, _EXIT = -1, -2


class Item(NamedTuple):
    """A box, or a group, which is at least this wide. A group comes before what is in it."""

    size: Point
    parent: int | None = None


class Geometry(NamedTuple):
    size: Point
    rectangles: list[tuple[float, float, float, float]]  # left, top, width and height
    routes: list[list[Point]]  # empty for an edge that is too long to draw


class _Leg(NamedTuple):
    """The part of an edge that lies directly in one group. It may start or end on the border."""

    signal: int
    tail: int
    head: int


@dataclass
class _Level:
    members: list[int] = field(default_factory=list)
    legs: dict[_Leg, Link | None] = field(default_factory=dict)
    # Where each signal crosses the top or the bottom border, from the group's centre.
    ports: dict[tuple[int, int], float] = field(default_factory=dict)


def lay_out(items: Sequence[Item], edges: Sequence[tuple[int, int]]) -> Geometry:
    """Edges join boxes and point down. They make no cycle, even if a group counts as one box."""
    if not items:
        return Geometry((0, 0), [], [])
    levels: dict[int | None, _Level] = {}
    lineage: dict[int | None, tuple[int, ...]] = {None: ()}
    for i, item in enumerate(items):
        levels.setdefault(item.parent, _Level()).members.append(i)
        lineage[i] = (*lineage[item.parent], i)
    paths = [_legs(lineage[source], lineage[target]) for source, target in edges]
    for path in paths:
        for group, leg in path:
            levels[group].legs[leg] = None

    sizes = [item.size for item in items]
    arranged: dict[int | None, Arrangement] = {}
    for group in reversed(levels):
        arranged[group] = _arranged(levels[group], levels, sizes)
        if group is not None:
            width, height = arranged[group].size
            sizes[group] = (max(sizes[group][0], width + 2 * _MARGIN), height + _HEADING)

    origins: dict[int | None, Point] = {None: (0, 0)}
    corners: dict[int, Point] = {}
    for group, level in levels.items():
        if group is not None:
            left, top = corners[group]
            origins[group] = left + (sizes[group][0] - arranged[group].size[0]) / 2, top + _HEADING
        placed = _translated(arranged[group].corners, origins[group])
        corners.update(zip(level.members, placed, strict=False))

    def route(path: list[tuple[int | None, _Leg]]) -> list[Point]:
        points = []
        for group, leg in path:
            if (link := levels[group].legs[leg]) not in arranged[group].routes:
                return []
            points += _translated(arranged[group].routes[link], origins[group])
        return points

    rectangles = [(*corners[i], *size) for i, size in enumerate(sizes)]
    return Geometry(arranged[None].size, rectangles, list(map(route, paths)))


def _legs(source: tuple[int, ...], target: tuple[int, ...]) -> list[tuple[int | None, _Leg]]:
    """An edge's legs: out of the groups around its source, across, and into its target's."""
    fork = next(i for i, (a, b) in enumerate(zip(source, target, strict=False)) if a != b)
    signal = source[-1]
    out = [(source[i - 1], _Leg(signal, source[i], _EXIT)) for i in range(fork + 1, len(source))]
    into = [(target[i - 1], _Leg(signal, _ENTRY, target[i])) for i in range(fork + 1, len(target))]
    across = source[fork - 1] if fork else None, _Leg(signal, source[fork], target[fork])
    return [*out[::-1], across, *into]


def _arranged(level: _Level, levels: dict[int | None, _Level], sizes: list[Point]) -> Arrangement:
    """Arrange one group, whose inner groups are done, and fill in its links and ports."""
    number = {member: i for i, member in enumerate(level.members)}
    ports: dict[tuple[int, int], int] = {}

    def end(item: int, signal: int, border: int) -> tuple[int, float]:
        if item < 0:
            return ports.setdefault((item, signal), len(number) + len(ports)), 0
        return number[item], levels[item].ports[border, signal] if item in levels else 0

    links = []
    for leg in level.legs:
        tail, out = end(leg.tail, leg.signal, _EXIT)
        head, into = end(leg.head, leg.signal, _ENTRY)
        links.append(Link(leg.signal, tail, head, out, into))
        level.legs[leg] = links[-1]
    entries, exits = ({i for key, i in ports.items() if key[0] == b} for b in (_ENTRY, _EXIT))
    own = [sizes[member] for member in level.members] + [(0, 0)] * len(ports)
    result = arrange(own, links, entries, exits)
    level.ports = {key: result.corners[i][0] - result.size[0] / 2 for key, i in ports.items()}
    return result


def _translated(points: Sequence[Point], by: Point) -> list[Point]:
    return [(x + by[0], y + by[1]) for x, y in points]
