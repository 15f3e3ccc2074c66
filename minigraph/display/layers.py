"""Laying out a flat acyclic graph in rows, in time that is close to linear.

A line that skips rows runs down a vertical lane, which all readers of its value share. Lanes are
rationed, the shortest first: those of a gradient's graph would otherwise fill a square.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from minigraph.display.alignment import LANE, RIGID, Tie, centres, extent

Point = tuple[float, float]

_BOX_GAP, _LANE_GAP, _ROW_GAP, _BORDER_GAP = 20, 14, 26, 16
_SPARE_LANES = 16  # in a row, beyond two for each of its boxes
_FEW_READERS = 8
_SWEEPS = 5


class Link(NamedTuple):
    """Its ends lie at offsets from the centres of two items."""

    signal: int  # links that carry the same may share a lane
    tail: int
    head: int
    tail_offset: float
    head_offset: float


class Arrangement(NamedTuple):
    size: Point
    corners: list[Point]
    routes: dict[Link, list[Point]]  # without the links that got no lane


def arrange(
    sizes: Sequence[Point], links: Sequence[Link], entries: Collection[int], exits: Collection[int]
) -> Arrangement:
    """Place items of these sizes. `entries` lie on the top border, and `exits` on the bottom."""
    depth, height, row_of = _ranks(len(sizes), links, entries, exits)
    lanes = _lanes(row_of, links)
    rows: list[list[int]] = [[] for _ in range(max(row_of) + 1)]
    for thing, row in enumerate(row_of):
        rows[row].append(thing)

    routed = [
        link
        for link in links
        if row_of[link.head] - row_of[link.tail] - 1 <= len(lanes[link.signal, link.tail])
    ]
    readers = Counter((link.signal, link.tail) for link in routed)

    ties: list[list[Tie]] = [[] for _ in rows]
    for key, lane in lanes.items():
        # Each reader's route repeats the bends of its lane, so a busy lane has none.
        priority = RIGID if readers[key] > _FEW_READERS else LANE
        for upper, lower in pairwise(lane):
            ties[row_of[upper]].append(Tie(upper, lower, 0, 0, priority))
    for signal, tail, head, out, into in routed:
        if skipped := row_of[head] - row_of[tail] - 1:
            first, last = lanes[signal, tail][0], lanes[signal, tail][skipped - 1]
            ties[row_of[tail]].append(Tie(tail, first, out, 0, int(tail in entries)))
            ties[row_of[last]].append(Tie(last, head, 0, into, int(head in exits)))
        else:  # the longest path through the graph is the straightest
            ties[row_of[tail]].append(Tie(tail, head, out, into, 2 + depth[tail] + height[head]))

    widths = [width + _BOX_GAP if width else _LANE_GAP for width, _ in sizes]
    widths += [_LANE_GAP] * (len(row_of) - len(sizes))
    _untangle(rows, ties, widths)
    x = centres(rows, ties, widths)

    tall = [max((sizes[i][1] for i in row if i < len(sizes)), default=0) for row in rows]
    tops = [0.0]
    for between, (above, below) in zip(ties, pairwise(tall), strict=False):
        runs = (abs(x[t.upper] + t.upper_offset - x[t.lower] - t.lower_offset) for t in between)
        gap = (_ROW_GAP if above and below else _BORDER_GAP) + min(max(runs, default=0) / 9, 44)
        tops.append(tops[-1] + above + gap)
    bottoms = [top + down for top, down in zip(tops, tall, strict=True)]
    # In a row with something taller, a source stays near its readers.
    corners = [
        (x[i] - w / 2, tops[row_of[i]] if depth[i] else bottoms[row_of[i]] - h)
        for i, (w, h) in enumerate(sizes)
    ]

    bends = {
        key: [(a, b) for a, b in pairwise(lane) if abs(x[a] - x[b]) > 0.01]
        for key, lane in lanes.items()
    }
    routes = {}
    for link in routed:
        signal, tail, head, out, into = link
        start, lane = x[tail] + out, lanes[signal, tail]
        points = [(start, corners[tail][1] + sizes[tail][1]), (start, bottoms[row_of[tail]])]
        if skipped := row_of[head] - row_of[tail] - 1:
            points.append((x[lane[0]], tops[row_of[lane[0]]]))
            for a, b in bends[signal, tail]:
                if row_of[b] < row_of[head]:
                    points += [(x[a], bottoms[row_of[a]]), (x[b], tops[row_of[b]])]
            points.append((x[lane[skipped - 1]], bottoms[row_of[head] - 1]))
        routes[link] = [*points, (x[head] + into, corners[head][1])]
    return Arrangement((extent(x, widths), bottoms[-1]), corners, routes)


def _ranks(
    count: int, links: Sequence[Link], entries: Collection[int], exits: Collection[int]
) -> tuple[list[int], list[int], list[int]]:
    """The longest path to each item and from it, and its row: just above its first reader."""
    readers: dict[int, list[int]] = {item: [] for item in range(count)}
    for link in links:
        readers[link.tail].append(link.head)
    backwards = list(TopologicalSorter(readers).static_order())
    depth, height = [0] * count, [0] * count
    for item in reversed(backwards):
        for reader in readers[item]:
            depth[reader] = max(depth[reader], depth[item] + 1)
    last = max(depth[item] for item in range(count) if item not in exits) + 1
    rows = [last if item in exits else depth[item] for item in range(count)]
    for item in backwards:
        if readers[item]:
            height[item] = max(height[reader] for reader in readers[item]) + 1
            rows[item] = min(rows[reader] for reader in readers[item]) - 1
    # Borders have rows to themselves.
    rows = [-1 if item in entries else row for item, row in enumerate(rows)]
    number = {row: i for i, row in enumerate(sorted(set(rows)))}
    return depth, height, [number[row] for row in rows]


def _lanes(row_of: list[int], links: Sequence[Link]) -> dict[tuple[int, int], list[int]]:
    """The lanes by signal and tail. Each has a thing in each row, which is added to `row_of`."""
    room = _SPARE_LANES + 2 * np.bincount(row_of)
    most = 5 * len(row_of) + 2000
    lanes: dict[tuple[int, int], list[int]] = {}
    for link in sorted(links, key=lambda link: row_of[link.head] - row_of[link.tail]):
        lane = lanes.setdefault((link.signal, link.tail), [])
        start, stop = row_of[link.tail] + 1 + len(lane), row_of[link.head]
        if 0 < stop - start <= most - len(row_of) and room[start:stop].all():
            room[start:stop] -= 1
            lane += range(len(row_of), len(row_of) + stop - start)
            row_of += range(start, stop)
    return lanes


def _untangle(rows: list[list[int]], ties: Sequence[Sequence[Tie]], widths: list[float]) -> None:
    """Sort each row by where its neighbours are, down and up in turn. Lanes never cross."""
    above: list[list[tuple[int, float]]] = [[] for _ in widths]
    below: list[list[tuple[int, float]]] = [[] for _ in widths]
    for between in ties:
        going_on = {tie.upper for tie in between if tie.priority >= LANE}
        for upper, lower, upper_offset, lower_offset, priority in dict.fromkeys(between):
            above[lower].append((upper, upper_offset / widths[upper]))
            if priority >= LANE or upper not in going_on:
                below[upper].append((lower, lower_offset / widths[lower]))
    place = {thing: i for row in rows for i, thing in enumerate(row)}
    for sweep in range(_SWEEPS):
        neighbours = below if sweep % 2 else above
        for row in rows[::-1] if sweep % 2 else rows:
            if len(row) > 1:
                pull = {
                    thing: sum([place[other] + shift for other, shift in near]) / len(near)
                    for thing in row
                    if (near := neighbours[thing])
                }
                moved = iter(sorted(pull, key=pull.__getitem__))
                row[:] = [next(moved) if thing in pull else thing for thing in row]
                place.update(zip(row, range(len(row)), strict=True))
