"""Layered (Sugiyama) drawing of an acyclic graph without groups, in close to linear time.

The phases are layer assignment, dummy vertices, crossing reduction, coordinates and edge routes.
A long edge runs down a lane: a chain of dummy vertices, which all readers of its value share. Lanes
are limited, and the shortest come first: those of a gradient's graph would take quadratic space.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from minigraph.display.alignment import LANE, RIGID, Segment, Segments, centres, extent

Point = tuple[float, float]

_BOX_GAP, _LANE_GAP, _LAYER_GAP, _BORDER_GAP = 20, 14, 26, 16
_SPARE_LANES = 16  # in a layer, beyond two for each of its boxes
_FEW_READERS = 8
_SWEEPS = 5


class Link(NamedTuple):
    """An edge. Its ends are offset from the centres of two items."""

    signal: int  # the value that it carries: links with the same one may share a lane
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
    depth, height, layer_of = _assign_layers(len(sizes), links, entries, exits)
    lanes = _add_lanes(layer_of, links)
    layers: list[list[int]] = [[] for _ in range(max(layer_of) + 1)]
    for vertex, layer in enumerate(layer_of):
        layers[layer].append(vertex)

    routed = [
        link
        for link in links
        if layer_of[link.head] - layer_of[link.tail] - 1 <= len(lanes[link.signal, link.tail])
    ]
    readers = Counter((link.signal, link.tail) for link in routed)

    segments: list[list[Segment]] = [[] for _ in layers]
    for key, lane in lanes.items():
        # Each reader's route repeats the bends of its lane, so a busy lane has none.
        priority = RIGID if readers[key] > _FEW_READERS else LANE
        for upper, lower in pairwise(lane):
            segments[layer_of[upper]].append(Segment(upper, lower, 0, 0, priority))
    for signal, tail, head, out, into in routed:
        if skipped := layer_of[head] - layer_of[tail] - 1:
            first, last = lanes[signal, tail][0], lanes[signal, tail][skipped - 1]
            segments[layer_of[tail]].append(Segment(tail, first, out, 0, int(tail in entries)))
            segments[layer_of[last]].append(Segment(last, head, 0, into, int(head in exits)))
        else:  # the longest path through the graph is the straightest
            priority = 2 + depth[tail] + height[head]
            segments[layer_of[tail]].append(Segment(tail, head, out, into, priority))

    widths = [width + _BOX_GAP if width else _LANE_GAP for width, _ in sizes]
    widths += [_LANE_GAP] * (len(layer_of) - len(sizes))
    _reduce_crossings(layers, segments, widths)
    x = centres(layers, segments, widths)

    tall = [max((sizes[i][1] for i in layer if i < len(sizes)), default=0) for layer in layers]
    tops = [0.0]
    for between, (above, below) in zip(segments, pairwise(tall), strict=False):
        runs = (abs(x[t.upper] + t.upper_offset - x[t.lower] - t.lower_offset) for t in between)
        gap = (_LAYER_GAP if above and below else _BORDER_GAP) + min(max(runs, default=0) / 9, 44)
        tops.append(tops[-1] + above + gap)
    bottoms = [top + down for top, down in zip(tops, tall, strict=True)]
    # In a layer with something taller, a source stays near its readers.
    corners = [
        (x[i] - w / 2, tops[layer_of[i]] if depth[i] else bottoms[layer_of[i]] - h)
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
        points = [(start, corners[tail][1] + sizes[tail][1]), (start, bottoms[layer_of[tail]])]
        if skipped := layer_of[head] - layer_of[tail] - 1:
            points.append((x[lane[0]], tops[layer_of[lane[0]]]))
            for a, b in bends[signal, tail]:
                if layer_of[b] < layer_of[head]:
                    points += [(x[a], bottoms[layer_of[a]]), (x[b], tops[layer_of[b]])]
            points.append((x[lane[skipped - 1]], bottoms[layer_of[head] - 1]))
        routes[link] = [*points, (x[head] + into, corners[head][1])]
    return Arrangement((extent(x, widths), bottoms[-1]), corners, routes)


def _assign_layers(
    count: int, links: Sequence[Link], entries: Collection[int], exits: Collection[int]
) -> tuple[list[int], list[int], list[int]]:
    """The longest path to each item and from it, and its layer: just above its first reader."""
    readers: dict[int, list[int]] = {item: [] for item in range(count)}
    for link in links:
        readers[link.tail].append(link.head)
    backwards = list(TopologicalSorter(readers).static_order())
    depth, height = [0] * count, [0] * count
    for item in reversed(backwards):
        for reader in readers[item]:
            depth[reader] = max(depth[reader], depth[item] + 1)
    last = max(depth[item] for item in range(count) if item not in exits) + 1
    layers = [last if item in exits else depth[item] for item in range(count)]
    for item in backwards:
        if readers[item]:
            height[item] = max(height[reader] for reader in readers[item]) + 1
            layers[item] = min(layers[reader] for reader in readers[item]) - 1
    # Borders have layers to themselves.
    layers = [-1 if item in entries else layer for item, layer in enumerate(layers)]
    number = {layer: i for i, layer in enumerate(sorted(set(layers)))}
    return depth, height, [number[layer] for layer in layers]


def _add_lanes(layer_of: list[int], links: Sequence[Link]) -> dict[tuple[int, int], list[int]]:
    """The dummy vertices of each lane, by signal and tail. They are appended to `layer_of`."""
    room = _SPARE_LANES + 2 * np.bincount(layer_of)
    most = 5 * len(layer_of) + 2000
    lanes: dict[tuple[int, int], list[int]] = {}
    for link in sorted(links, key=lambda link: layer_of[link.head] - layer_of[link.tail]):
        lane = lanes.setdefault((link.signal, link.tail), [])
        start, stop = layer_of[link.tail] + 1 + len(lane), layer_of[link.head]
        if 0 < stop - start <= most - len(layer_of) and room[start:stop].all():
            room[start:stop] -= 1
            lane += range(len(layer_of), len(layer_of) + stop - start)
            layer_of += range(start, stop)
    return lanes


def _reduce_crossings(layers: list[list[int]], segments: Segments, widths: list[float]) -> None:
    """The barycentre heuristic, sweeping down and up in turn. Lanes never cross."""
    above: list[list[tuple[int, float]]] = [[] for _ in widths]
    below: list[list[tuple[int, float]]] = [[] for _ in widths]
    for between in segments:
        going_on = {segment.upper for segment in between if segment.priority >= LANE}
        for upper, lower, upper_offset, lower_offset, priority in dict.fromkeys(between):
            above[lower].append((upper, upper_offset / widths[upper]))
            if priority >= LANE or upper not in going_on:
                below[upper].append((lower, lower_offset / widths[lower]))
    place = {vertex: i for layer in layers for i, vertex in enumerate(layer)}
    for sweep in range(_SWEEPS):
        neighbours = below if sweep % 2 else above
        for layer in layers[::-1] if sweep % 2 else layers:
            if len(layer) > 1:
                barycentre = {
                    vertex: sum([place[other] + shift for other, shift in near]) / len(near)
                    for vertex in layer
                    if (near := neighbours[vertex])
                }
                moved = iter(sorted(barycentre, key=barycentre.__getitem__))
                layer[:] = [next(moved) if vertex in barycentre else vertex for vertex in layer]
                place.update(zip(layer, range(len(layer)), strict=True))
