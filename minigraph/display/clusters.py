"""The steps of a plan or a profile, as groups of boxes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from minigraph.core.graph.ir import Node
from minigraph.display.diagram import Box, Frame, region_frame


class Cluster(NamedTuple):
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
