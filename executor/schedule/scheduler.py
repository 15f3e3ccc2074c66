"""Orders steps into waves. The steps of one wave may run in parallel."""

from __future__ import annotations

import heapq
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from minigraph.core.graph.ir import Block, Value
from minigraph.core.runtime import thread_pool
from minigraph.core.tensors.state import is_writing
from minigraph.executor.schedule.steps import Step

if TYPE_CHECKING:
    import networkx as nx

# How far ahead, in steps, the scheduler looks for one to run beside another. Whatever it starts
# early holds memory for longer.
_LOOKAHEAD = 32


class Wave:
    """Steps that do not depend on each other, and the values that are dead after them."""

    __slots__ = ("frees", "side_by_side", "steps")

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.frees: list[Value] = []
        # Cleared while the steps prove too quick to be worth waking a thread for.
        self.side_by_side = len(steps) > 1

    def run(self, run_step: Callable[[Step], None], threads: int) -> None:
        if len(self.steps) == 1:
            return run_step(self.steps[0])
        durations = []

        def timed(step: Step) -> None:
            start = time.perf_counter_ns()
            run_step(step)
            durations.append(time.perf_counter_ns() - start)

        # On another thread, a user's kernel could wait for a state that this one holds.
        users = any(not step.nodes[0].op.built_in for step in self.steps)
        alone = not self.side_by_side or (users and is_writing())
        thread_pool.for_each(timed, self.steps, 1 if alone else threads)
        self.side_by_side = sum(durations) - max(durations) > thread_pool.NANOSECONDS_PER_THREAD
        return None


class Schedule(NamedTuple):
    block: Block
    waves: list[Wave]

    @property
    def steps(self) -> list[Step]:
        return [step for wave in self.waves for step in wave.steps]


def dependency_graph(steps: Sequence[Step]) -> nx.DiGraph[int]:
    """An edge from each step to those that need its results. A step is its position."""
    import networkx as nx

    maker = {value: i for i, step in enumerate(steps) for value in step.outputs}
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(steps)))
    graph.add_edges_from(
        (maker[value], i) for i, step in enumerate(steps) for value in step.needs if value in maker
    )
    return graph


def schedule(block: Block, steps: Sequence[Step], threads: int) -> Schedule:
    waves: list[Wave] = []
    for fixed, some in itertools.groupby(steps, lambda step: step.keeps_its_place):
        stretch = list(some)
        # Without a pair to run side by side the order stands, and networkx is slow to load.
        pairs = not fixed and threads > 1 and sum(step.shares_cores for step in stretch) > 1
        waves += map(Wave, _in_waves(stretch, threads) if pairs else ([s] for s in stretch))
    last_use: dict[Value, Wave] = {}
    for wave in waves:
        for step in wave.steps:
            last_use.update(dict.fromkeys((*step.needs, *step.outputs), wave))
    fetched = set(block.outputs)
    for value, wave in last_use.items():
        if value not in fetched and value.constant is None:
            wave.frees.append(value)
    return Schedule(block, waves)


def _in_waves(steps: Sequence[Step], threads: int) -> Iterator[list[Step]]:
    """Program order, except that a single-core step is delayed a little to run beside others."""
    graph = dependency_graph(steps)
    waiting = dict(graph.in_degree)
    ready = [i for i, count in waiting.items() if not count]
    held: list[int] = []
    while ready or held:
        if held and (not ready or len(held) == threads or ready[0] > held[0] + _LOOKAHEAD):
            wave, held = held, []
        elif steps[first := heapq.heappop(ready)].shares_cores:
            held.append(first)
            continue
        else:
            wave = [first]
        yield [steps[i] for i in wave]
        for follower in (j for i in wave for j in graph.successors(i)):
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
    assert not any(waiting.values()), "the steps depend on each other in a cycle"
