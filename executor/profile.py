"""The time and memory that each step of a program takes."""

import math
import os
import statistics
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.locations import Location
from minigraph.core.base.locks import reentrant_lock
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value
from minigraph.core.runtime.interpreter import Sizes
from minigraph.core.tracing.builder import Builder
from minigraph.display.clusters import Cluster
from minigraph.display.drawable import Drawable
from minigraph.executor.binding import binder
from minigraph.executor.figures import amount, duration
from minigraph.executor.plan import Plan
from minigraph.executor.runtime.native import NativeProgram
from minigraph.executor.runtime.runner import Runner
from minigraph.executor.schedule.scheduler import Schedule
from minigraph.executor.schedule.steps import Step
from minigraph.executor.timings import with_timings

_MOST_OPS_SHOWN = 6
_MOST_SLOWEST = 5
_MOST_LINES_SHOWN = 3  # of each of the slowest steps
_LONG_CALL, _SHORTEST_BATCH = 0.5, 2e-3  # seconds
_BATCHES = 5

_Row = Sequence[str]  # of a table: a name, figures and a text
_RunStep = Callable[[Sequence[Array], Sizes], Sequence[Array]]


@dataclass
class StepProfile:
    """The figures of a loop or a branch include those of the steps `inside` it.

    Those have no `calls` if the branch was not taken, or threads shared the loop's rounds. In a
    native loop, a step that is no call of a kernel or of Python is counted but not timed.
    """

    name: str  # its number in the plan; "2.body.1" is the first step in the body of step 2
    step: Step = field(repr=False)
    inside: list["StepProfile"] = field(repr=False)
    calls: int = 0
    seconds: float = 0.0
    allocated_bytes: int = 0
    peak_bytes: int = 0  # the most that the whole run held while this step ran
    # Threads shared the rounds of a loop around it, and they keep no counters.
    _is_uncounted: bool = field(default=False, init=False, repr=False)

    @property
    def _may_have_run(self) -> bool:
        return bool(self.calls) or self._is_uncounted

    @property
    def _own_seconds(self) -> float:
        return max(self.seconds - sum(each.seconds for each in self.inside), 0.0)

    @property
    def locations(self) -> list[Location]:
        """The user's lines that the step computes."""
        return list(dict.fromkeys(node.location for node in self.step.nodes))


class Profile(Drawable):
    """One run of a graph, step by step. Print it, or draw it.

    Memory is that of results and of native kernels' scratch space. Feeds, constants and states are
    not counted, nor what a NumPy kernel uses inside itself.
    """

    def __init__(
        self,
        plan: Plan,
        arrays: dict[Value, Array],
        sizes: Sizes,
        updates_state: bool = True,
        call: Callable[[], Any] | None = None,
    ) -> None:
        """This may instrument the plan's steps, so the plan must not be used for anything else.

        `call` is the user's own call, if it has no effects. The total is then its time.
        """
        self.plan, program = plan, plan._program
        self.steps, self._may_repeat = _step_profiles(program.schedule, ""), call is not None
        measure = self._count if isinstance(program, NativeProgram) else self._probe
        self.results = program.state.around(
            lambda present: measure(program, arrays | present, sizes), updates_state
        )
        self._seconds_of_steps = sum(each.seconds for each in self.steps)
        self.first_call_seconds: float | None = None
        if call:
            self.first_call_seconds = _time_of(call)
            self.seconds = _usual_time(call)

    def _count(self, program: Any, arrays: dict[Value, Array], sizes: Sizes) -> list[Array]:
        """Native code keeps counters: two for the run, and then some for each step."""
        firsts = {
            each.step: 2 + i * binder.COUNTERS for i, each in enumerate(_flattened(self.steps))
        }
        program.check_feed(sizes)
        signature, arguments = program.prepare(arrays, sizes)
        bound = program.bind(signature, firsts)
        runner = Runner(bound, program.threads).for_sizes(arguments)
        results: list[Array] = []

        def counted_run() -> tuple[float, Array]:
            results.clear()  # or this run would wait for new pages of memory
            counters = np.zeros(2 + len(firsts) * binder.COUNTERS, np.int64)
            return _time_of(lambda: results.extend(runner(arguments, counters))), counters

        # The first run warms the caches and wakes the threads.
        repeats = 1 if counted_run()[0] > _LONG_CALL or not self._may_repeat else _BATCHES
        runs = sorted((counted_run() for _ in range(repeats)), key=lambda run: run[0])
        self.seconds, counters = runs[repeats // 2]
        for each in reversed(list(_flattened(self.steps))):
            own = counters[firsts[each.step] :].tolist()
            each.calls, each.seconds = own[binder.CALLS], own[binder.NANOSECONDS] / 1e9
            inner = sum(x.allocated_bytes for x in each.inside)
            each.allocated_bytes = own[binder.ALLOCATED] + inner
            each.peak_bytes = max([own[binder.PEAK], *(x.peak_bytes for x in each.inside)])
            if each.calls and each.step in bound.notes:  # which are of shared loops
                for shared in _flattened(each.inside):
                    shared._is_uncounted = not shared.calls
        self._add_up(int(counters[0]), int(counters[1]))
        return results

    def _probe(self, program: Any, arrays: dict[Value, Array], sizes: Sizes) -> list[Array]:
        """The first pass counts the memory, so that the second need not."""
        probed, memory = [(each, each.step.run) for each in _flattened(self.steps)], _Memory()  # type: ignore[attr-defined]
        for each, run in probed:
            vars(each.step)["run"] = partial(memory.weighed, each, run)
        self._add_up(memory.track(program.compute(dict(arrays), dict(sizes)), ()), memory.peak)
        for each, run in probed:
            vars(each.step)["run"] = partial(_timed, each, run)
        start = time.perf_counter()
        results = program.compute(dict(arrays), dict(sizes))
        self.seconds = time.perf_counter() - start
        return results

    def _add_up(self, copied: int, peak: int) -> None:
        self.allocated_bytes = copied + sum(each.allocated_bytes for each in self.steps)
        self.peak_bytes = max([peak, *(each.peak_bytes for each in self.steps)])

    def _subject(self) -> tuple[Block, list[str]]:
        return self.plan._subject()

    def _clusters(self) -> list[Cluster]:
        return with_timings(self.plan._clusters(), _flattened(self.steps), self._share)

    def __str__(self) -> str:
        return "\n\n".join(map(_aligned, filter(None, [self._slowest(), self._in_order()])))

    def _slowest(self) -> list[_Row]:
        """A loop or a branch is ranked without the time of the timed steps inside it."""
        timed = [each for each in _flattened(self.steps) if each._own_seconds]
        table: list[_Row] = [("slowest", "time", "share", "")] if timed else []
        for each in sorted(timed, key=lambda each: -each._own_seconds)[:_MOST_SLOWEST]:
            seconds, places = each._own_seconds, each.locations[:_MOST_LINES_SHOWN]
            table.append((each.name, duration(seconds), self._share(seconds), _ops(each.step)))
            table += [("", "", "", f"  {_quoted(place)}") for place in places]
        return table

    def _in_order(self) -> list[_Row]:
        table: list[_Row] = [("step", "calls", "time", "share", "allocated", "peak", "")]
        for each in _flattened(self.steps):
            figures = [str(each.calls), *self._figures(each)] if each.calls else [""] * 5
            table.append((each.name, *figures, _ops(each.step)))
            table += [(*[""] * 6, f"  {_quoted(place)}") for place in each.locations]
        rest = max(self.seconds - self._seconds_of_steps, 0.0)
        between = "checking the feed, allocating, and calling the steps"
        table.append(("other", "", duration(rest), self._share(rest), "", "", between))
        first = self.first_call_seconds or 0.0
        note = f"the first such call took {duration(first)}" if first > 2 * self.seconds else ""
        return [*table, ("total", "", *self._figures(self), note)]

    def _share(self, seconds: float) -> str:
        # Timing very short steps can make them longer than the whole of a call that is not timed.
        whole = max(self.seconds, self._seconds_of_steps) if seconds != self.seconds else seconds
        return f"{seconds / whole:.0%}" if whole else ""

    def _figures(self, part: "StepProfile | Profile") -> tuple[str, str, str, str]:
        allocated, peak = amount(part.allocated_bytes), amount(part.peak_bytes)
        return duration(part.seconds), self._share(part.seconds), allocated, peak


def has_no_effects(builder: Builder) -> bool:
    """Whether a run writes to no state, and calls none of the user's Python."""
    blocks = [builder.block()]
    for block in blocks:
        for node in block.nodes:
            if not node.op.built_in or node.op.name == "callback":
                return False
            blocks += node.regions.values()
    return not any(use.written for use in builder.states.values())


def _time_of(call: Callable[[], Any], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _usual_time(call: Callable[[], Any]) -> float:
    """The median of a few batches of calls, each long enough for the clock not to matter."""
    once = _time_of(call)
    if once > _LONG_CALL:
        return once
    repeats = math.ceil(_SHORTEST_BATCH / max(once, 1e-7))
    return statistics.median(_time_of(call, repeats) for _ in range(_BATCHES))


def _aligned(table: Sequence[_Row]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), text]).rstrip()
        for name, *figures, text in table
    )


def _step_profiles(schedule: Schedule, prefix: str) -> list[StepProfile]:
    profiles = []
    for number, step in enumerate(schedule.steps, 1):
        inside = [
            each
            for name, region in step.regions.items()
            for each in _step_profiles(region, f"{prefix}{number}.{name}.")
        ]
        profiles.append(StepProfile(f"{prefix}{number}", step, inside))
    return profiles


def _flattened(profiles: Sequence[StepProfile]) -> Iterator[StepProfile]:
    for each in profiles:
        yield each
        yield from _flattened(each.inside)


def _timed(
    profile: StepProfile, run: _RunStep, arrays: Sequence[Array], sizes: Sizes
) -> Sequence[Array]:
    start = time.perf_counter()
    results = run(arrays, sizes)
    profile.seconds += time.perf_counter() - start
    profile.calls += 1
    return results


class _Allocation:
    """A token that lives as long as any array that shares one allocation."""


class _Memory:
    """Counts the bytes that a run holds, by watching its arrays die."""

    def __init__(self) -> None:
        self.live = self.peak = 0
        self._allocations: dict[int, _Allocation | None] = {}  # by an array's id
        self._lock = reentrant_lock()  # steps may run side by side

    def weighed(
        self, profile: StepProfile, run: _RunStep, arrays: Sequence[Array], sizes: Sizes
    ) -> Sequence[Array]:
        before = sum(each.allocated_bytes for each in profile.inside)
        results = run(arrays, sizes)
        inner = sum(each.allocated_bytes for each in profile.inside) - before
        with self._lock:
            profile.allocated_bytes += self.track(results, arrays) + inner
            peaks = (each.peak_bytes for each in profile.inside)
            profile.peak_bytes = max(profile.peak_bytes, self.live, *peaks)
        return results

    def track(self, results: Sequence[Array], operands: Sequence[Array]) -> int:
        """The bytes of those results that are new, and not an operand's memory."""
        allocated = 0
        for array in results:
            if not isinstance(array, np.ndarray) or id(array) in self._allocations:
                continue
            base = next((each for each in operands if np.may_share_memory(array, each)), None)
            if base is None:
                self._allocations[id(array)] = allocation = _Allocation()
                weakref.finalize(allocation, self._change, -array.nbytes)
                self._change(array.nbytes)
                allocated += array.nbytes
            else:
                self._allocations[id(array)] = self._allocations.get(id(base))
            weakref.finalize(array, self._allocations.pop, id(array))
        return allocated

    def _change(self, count: int) -> None:
        with self._lock:
            self.live += count
            self.peak = max(self.peak, self.live)


def _ops(step: Step) -> str:
    names = list(dict.fromkeys(node.op.name for node in step.nodes))
    more = f" and {len(names) - _MOST_OPS_SHOWN} more" if len(names) > _MOST_OPS_SHOWN else ""
    return f"{step.backend}: {', '.join(names[:_MOST_OPS_SHOWN])}{more}"


def _quoted(location: Location) -> str:
    if location.file.startswith("<"):  # no path, but a label such as an ONNX node's
        return location.quote()
    return os.path.basename(location.file) + location.quote().removeprefix(location.file)
