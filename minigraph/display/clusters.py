"""The steps of a plan or a profile, as groups of a diagram's boxes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from minigraph.core.base.locations import Location
from minigraph.core.graph.ir import Node
from minigraph.display.diagram import Box, Frame, region_frame

NEVER_RAN = "never ran"


class Stage(NamedTuple):
    nodes: Sequence[Node]
    reason: str  # why it ends


class Timing(NamedTuple):
    """What a profile knows of a step. One that has no timer counts towards the step around it."""

    summary: str
    figures: Mapping[str, str]  # by their labels
    heat: float | None = None  # the seconds that colour it; None if it never ran
    own_seconds: float = 0.0  # without those of the timed steps inside it
    spent_in: str = ""  # the name and the time of the step whose timer covers it
    locations: Sequence[Location] = ()  # the lines that `own_seconds` were spent on


class Cluster(NamedTuple):
    name: str
    nodes: Sequence[Node]
    about: str
    framed: bool
    inside: Mapping[str, Sequence["Cluster"]]  # the steps in each region of its node
    stages: Sequence[Stage] = ()
    timing: Timing | None = None

    @property
    def title(self) -> str:
        return f"{self.name}: {self.timing.summary}" if self.timing else self.name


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


def region_titles(steps: Sequence[Placed]) -> dict[Frame, str]:
    """In a profile, a region's title says where its time is counted, or that it never ran."""
    titles = {}
    for step, [owner, *_], _ in steps:
        if step.timing is None:
            continue
        for name, inner in step.inside.items():
            if not inner and step.timing.heat is not None:
                continue  # without steps, nothing counted whether it ran
            frame = region_frame(owner, name)
            ran = any(each.timing and each.timing.heat is not None for each in inner)
            titles[frame] = f"{frame.title}, {f'in {step.timing.spent_in}' if ran else NEVER_RAN}"
    return titles
