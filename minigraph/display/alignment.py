"""Where the things in ordered rows go from left to right.

Things in neighbouring rows are joined into rigid columns, which are then packed. That is done from
the left and from the right, and the mean of the two centres a node over its branches.
After packing, each column slides towards what it is tied to.
"""

from bisect import bisect_left
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import chain, pairwise
from math import inf
from statistics import median
from typing import NamedTuple

LANE, RIGID = 10**9, 10**9 + 1  # the priorities within a lane, and within one that may not bend
_SLACK, _JOINTS = 800, 8  # pixels, and rows
_SLIDES = 3


class Tie(NamedTuple):
    """A line from one row to the next. Its ends lie at offsets from the centres."""

    upper: int
    lower: int
    upper_offset: float
    lower_offset: float
    priority: int  # for being vertical; 0 if it need not be


Rows = Sequence[Sequence[int]]
_Distances = dict[int, dict[int, float]]  # between columns


def centres(rows: Rows, ties: Sequence[Sequence[Tie]], widths: Sequence[float]) -> list[float]:
    """`ties[r]` joins row `r` to the next. The left edge is at 0."""
    x = _balanced(rows, ties, widths)
    if extent(x, widths) > 2 * max(sum(widths[thing] for thing in row) for row in rows) + _SLACK:
        # Columns that overlap like tiles on a roof make a staircase, unless they may bend.
        jointed = [
            [t if row % _JOINTS or t.priority == RIGID else t._replace(priority=0) for t in between]
            for row, between in enumerate(ties, 1)
        ]
        x = _balanced(rows, jointed, widths)
    return x


def extent(x: Sequence[float], widths: Sequence[float]) -> float:
    return max(centre + width / 2 for centre, width in zip(x, widths, strict=True))


def _balanced(rows: Rows, ties: Sequence[Sequence[Tie]], widths: Sequence[float]) -> list[float]:
    left = _packed(rows, ties, 1, widths)
    mirrored = [row[::-1] for row in rows]
    right = _packed(mirrored, ties, -1, widths)
    x = [(a - b) / 2 for a, b in zip(left, right, strict=True)]
    edge = min(centre - width / 2 for centre, width in zip(x, widths, strict=True))
    return [centre - edge for centre in x]


def _columns(
    rows: Rows, ties: Sequence[Sequence[Tie]], direction: int, count: int
) -> tuple[list[int], list[float]]:
    """For each thing, the top of its column and its offset from that. Columns never cross."""
    place = {thing: i for row in rows for i, thing in enumerate(row)}
    column, offset = list(range(count)), [0.0] * count
    for between in ties:
        taken = [(-1, -1), (count, count)]
        for tie in sorted(between, key=lambda t: (-t.priority, place[t.upper], place[t.lower])):
            if not tie.priority:
                break
            upper, lower = ends = place[tie.upper], place[tie.lower]
            at = bisect_left(taken, ends)
            if taken[at - 1][0] < upper < taken[at][0] and taken[at - 1][1] < lower < taken[at][1]:
                taken.insert(at, ends)
                column[tie.lower] = column[tie.upper]
                step = direction * (tie.upper_offset - tie.lower_offset)
                offset[tie.lower] = offset[tie.upper] + step
    return column, offset


def _packed(
    rows: Rows, ties: Sequence[Sequence[Tie]], direction: int, widths: Sequence[float]
) -> list[float]:
    column, offset = _columns(rows, ties, direction, len(widths))
    # The least distance from a column to each one on its right.
    clear: _Distances = {each: {} for each in column}
    for row in rows:
        for a, b in pairwise(row):
            distance = offset[a] - offset[b] + (widths[a] + widths[b]) / 2
            known = clear[column[a]]
            known[column[b]] = max(distance, known.get(column[b], distance))
    from_right = list(TopologicalSorter(clear).static_order())
    x = dict.fromkeys(clear, 0.0)
    for each in reversed(from_right):
        for other, distance in clear[each].items():
            x[other] = max(x[other], x[each] + distance)
    for each in from_right:  # close the gaps that this left
        x[each] = min((x[other] - far for other, far in clear[each].items()), default=x[each])

    pulls: _Distances = {each: {} for each in clear}
    for upper, lower, upper_offset, lower_offset, _ in chain.from_iterable(ties):
        if (a := column[upper]) != (b := column[lower]):
            apart = offset[upper] - offset[lower] + direction * (upper_offset - lower_offset)
            pulls[b][a], pulls[a][b] = apart, -apart
    _slide(x, from_right, clear, pulls)
    return [x[each] + shift for each, shift in zip(column, offset, strict=True)]


def _slide(x: dict[int, float], order: list[int], clear: _Distances, pulls: _Distances) -> None:
    """Move each column, as far as its neighbours allow, to where its lines are shortest."""
    behind: _Distances = {each: {} for each in clear}
    for each, others in clear.items():
        for other, far in others.items():
            behind[other][each] = far
    for each in (order[::-1] + order) * _SLIDES:
        if pulls[each]:
            wanted = median([x[other] + apart for other, apart in pulls[each].items()])
            least = max([x[other] + far for other, far in behind[each].items()], default=-inf)
            most = min([x[other] - far for other, far in clear[each].items()], default=inf)
            x[each] = min(max(wanted, least), most)
