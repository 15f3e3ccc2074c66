"""Coordinate assignment: the x of each vertex of a layered drawing, much as in Brandes and Köpf.

Vertices of neighbouring layers are aligned into rigid columns, which are compacted. Each column
then slides towards the median of its neighbours. That is done from the left and from the right, and
the mean of the two centres a vertex over its branches.
"""

from bisect import bisect_left
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import chain, pairwise
from math import inf
from statistics import median
from typing import NamedTuple

LANE, RIGID = 10**9, 10**9 + 1  # priorities of inner segments: in a lane, and in one with no bends
_SLACK, _BEND_EVERY = 800, 8  # pixels, and layers
_SLIDES = 3


class Segment(NamedTuple):
    """The part of an edge between adjacent layers. Its ends are offset from the centres."""

    upper: int
    lower: int
    upper_offset: float
    lower_offset: float
    priority: int  # for being vertical; 0 if it need not be


Layers = Sequence[Sequence[int]]
Segments = Sequence[Sequence[Segment]]  # for each layer, those to the next
_Distances = dict[int, dict[int, float]]  # between columns


def centres(layers: Layers, segments: Segments, widths: Sequence[float]) -> list[float]:
    """The x of each vertex's centre. The drawing starts at 0."""
    x = _balanced(layers, segments, widths)
    widest = max(sum(widths[vertex] for vertex in layer) for layer in layers)
    if extent(x, widths) > 2 * widest + _SLACK:
        # Long columns that overlap in part make a wide staircase, so let them bend.
        bendable = [
            [s if i % _BEND_EVERY or s.priority == RIGID else s._replace(priority=0) for s in each]
            for i, each in enumerate(segments, 1)
        ]
        x = _balanced(layers, bendable, widths)
    return x


def extent(x: Sequence[float], widths: Sequence[float]) -> float:
    return max(centre + width / 2 for centre, width in zip(x, widths, strict=True))


def _balanced(layers: Layers, segments: Segments, widths: Sequence[float]) -> list[float]:
    left = _compacted(layers, segments, 1, widths)
    mirrored = [layer[::-1] for layer in layers]
    right = _compacted(mirrored, segments, -1, widths)
    x = [(a - b) / 2 for a, b in zip(left, right, strict=True)]
    edge = min(centre - width / 2 for centre, width in zip(x, widths, strict=True))
    return [centre - edge for centre in x]


def _align(
    layers: Layers, segments: Segments, direction: int, count: int
) -> tuple[list[int], list[float]]:
    """Vertical alignment: for each vertex, the top of its column and its offset. None cross."""
    place = {vertex: i for layer in layers for i, vertex in enumerate(layer)}
    column, offset = list(range(count)), [0.0] * count
    for between in segments:
        taken = [(-1, -1), (count, count)]
        for segment in sorted(between, key=lambda t: (-t.priority, place[t.upper], place[t.lower])):
            if not segment.priority:
                break
            upper, lower = ends = place[segment.upper], place[segment.lower]
            at = bisect_left(taken, ends)
            if taken[at - 1][0] < upper < taken[at][0] and taken[at - 1][1] < lower < taken[at][1]:
                taken.insert(at, ends)
                column[segment.lower] = column[segment.upper]
                step = direction * (segment.upper_offset - segment.lower_offset)
                offset[segment.lower] = offset[segment.upper] + step
    return column, offset


def _compacted(
    layers: Layers, segments: Segments, direction: int, widths: Sequence[float]
) -> list[float]:
    column, offset = _align(layers, segments, direction, len(widths))
    # The least distance from a column to each one on its right.
    gaps: _Distances = {each: {} for each in column}
    for layer in layers:
        for a, b in pairwise(layer):
            distance = offset[a] - offset[b] + (widths[a] + widths[b]) / 2
            known = gaps[column[a]]
            known[column[b]] = max(distance, known.get(column[b], distance))
    from_right = list(TopologicalSorter(gaps).static_order())
    x = dict.fromkeys(gaps, 0.0)
    for each in reversed(from_right):
        for other, distance in gaps[each].items():
            x[other] = max(x[other], x[each] + distance)
    for each in from_right:  # close the gaps that this left
        x[each] = min((x[other] - far for other, far in gaps[each].items()), default=x[each])

    pulls: _Distances = {each: {} for each in gaps}
    for upper, lower, upper_offset, lower_offset, _ in chain.from_iterable(segments):
        if (a := column[upper]) != (b := column[lower]):
            apart = offset[upper] - offset[lower] + direction * (upper_offset - lower_offset)
            pulls[b][a], pulls[a][b] = apart, -apart
    _slide(x, from_right, gaps, pulls)
    return [x[each] + shift for each, shift in zip(column, offset, strict=True)]


def _slide(x: dict[int, float], order: list[int], gaps: _Distances, pulls: _Distances) -> None:
    """Move each column, as far as its neighbours allow, to where its edges are shortest."""
    behind: _Distances = {each: {} for each in gaps}
    for each, others in gaps.items():
        for other, far in others.items():
            behind[other][each] = far
    for each in (order[::-1] + order) * _SLIDES:
        if pulls[each]:
            wanted = median([x[other] + apart for other, apart in pulls[each].items()])
            least = max([x[other] + far for other, far in behind[each].items()], default=-inf)
            most = min([x[other] - far for other, far in gaps[each].items()], default=inf)
            x[each] = min(max(wanted, least), most)
