"""A profile's figures, put on the steps of its plan's picture."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from minigraph.core.base.locations import Location
from minigraph.display.clusters import NEVER_RAN, Cluster, Timing
from minigraph.executor.figures import amount, duration

if TYPE_CHECKING:
    from minigraph.executor.profile import StepProfile

_Share = Callable[[float], str]


def with_timings(
    clusters: Sequence[Cluster],
    profiles: Iterator[StepProfile],
    share: _Share,
    around: Timing | None = None,
) -> list[Cluster]:
    """`profiles` has each step, followed by those inside it. `around` is their loop or branch."""
    measured = []
    for cluster, each in zip(clusters, profiles, strict=False):
        if not each._may_have_run:
            timing = Timing(NEVER_RAN, {"calls": f"0: it {NEVER_RAN}"})
        elif around and not each.seconds:
            timing = _untimed(each, around)
        else:
            timing = _timed(each, share)
        inside = {n: with_timings(c, profiles, share, timing) for n, c in cluster.inside.items()}
        framed = each._may_have_run or cluster.framed
        measured.append(
            cluster._replace(name=f"step {each.name}", framed=framed, inside=inside, timing=timing)
        )
    return measured


def _timed(step: StepProfile, share: _Share) -> Timing:
    time, part, own = duration(step.seconds), share(step.seconds), step._own_seconds
    figures = {"time": time, "share": part}
    if own != step.seconds:
        figures["without its timed steps"] = f"{duration(own)} ({share(own)})"
    calls = f", {step.calls:,} calls" if step.calls > 1 else ""
    return Timing(
        f"{time} ({part}){calls}, {amount(step.allocated_bytes)} allocated",
        figures | _counts(step),
        heat=step.seconds,
        own_seconds=own,
        spent_in=f"step {step.name}: {time} ({part})",
        locations=list(dict.fromkeys(_own_locations(step))),
    )


def _untimed(step: StepProfile, around: Timing) -> Timing:
    figures = {"time": f"part of {around.spent_in}"}
    if step.calls:
        summary = f"{step.calls:,} call{'s' * (step.calls > 1)}"
        figures |= _counts(step)
    else:
        summary = "on several threads"
        figures["calls"] = "not counted, as threads shared the loop's rounds"
    return Timing(summary, figures, around.own_seconds or around.heat, spent_in=around.spent_in)


def _counts(step: StepProfile) -> dict[str, str]:
    allocated, peak = amount(step.allocated_bytes), amount(step.peak_bytes)
    return {"calls": f"{step.calls:,}", "allocated": allocated, "peak memory": peak}


def _own_locations(step: StepProfile) -> Iterator[Location]:
    yield from step.locations
    for each in step.inside:
        if each._may_have_run and not each.seconds:
            yield from _own_locations(each)
