"""Ordering steps into waves, and deciding when each buffer is freed or written over."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from minigraph.core.ir import Value
from minigraph.executor.steps import Step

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


def schedule(steps: Sequence[Step], fetched: Sequence[Value], threads: int) -> list[Wave]:
    # Without a pair to run side by side the order stands, and networkx is slow to load.
    pairs = threads > 1 and sum(step.shares_cores for step in steps) > 1
    ordered = _in_waves(steps, threads) if pairs else ([step] for step in steps)
    waves = [Wave(each) for each in ordered]
    _plan_memory(waves, set(fetched))
    return waves


def _in_waves(steps: Sequence[Step], threads: int) -> Iterator[list[Step]]:
    """The program's order, except that a single-core step waits a little for company."""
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


def _plan_memory(waves: Sequence[Wave], fetched: set[Value]) -> None:
    last_use: dict[Value, Wave] = {}
    for wave in waves:
        for step in wave.steps:
            last_use.update(dict.fromkeys((*step.needs, *step.outputs), wave))
    for value, wave in last_use.items():
        if value not in fetched and value.constant is None:
            wave.frees.append(value)

    # A buffer can be written over by its last reader, if no view of it is read then or later.
    buffers = buffers_of(step for wave in waves for step in wave.steps)
    taken = {buffers.get(value) for value in fetched}
    for wave in reversed(waves):
        reads = Counter(buffers.get(value) for step in wave.steps for value in step.inputs)
        for step in wave.steps:
            whole = (value for value in step.inputs if buffers.get(value) is value)
            step.take_over({value for value in whole if reads[value] == 1 and value not in taken})
        taken.update(reads)


def buffers_of(steps: Iterable[Step]) -> dict[Value, Value | None]:
    """For each result, the one whose new memory it lies in. None for a feed's or a constant's."""
    buffers: dict[Value, Value | None] = {}
    for step in steps:
        for value in step.outputs:
            buffers[value] = buffers.get(step.inputs[0]) if step.is_view else value
    return buffers
