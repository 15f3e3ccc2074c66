"""Recording a counted loop: its index as a symbolic size, and its body as a region."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from minigraph.core.base.errors import BoundsError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Value
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Dim, Shape, bounds, maximum, never_negative
from minigraph.core.graph.spec import spec_of
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.regions import RegionBuilder, append_with_regions

INDEX = spec_of((), dt.int64)
TRUE = Value.holding(np.array(True))


def round_count(start: Dim, stop: Dim, step: int) -> Dim:
    """The length of `range(start, stop, step)`."""
    distance = stop - start if step > 0 else start - stop
    return (maximum(distance, 0) + abs(step) - 1) // abs(step)


def index_range(start: Dim, stop: Dim | None, step: int) -> tuple[float, float]:
    """The lowest and the highest that an index can be."""
    if stop is None:
        return bounds(start)[0], math.inf
    if step > 0:
        return bounds(start)[0], bounds(stop)[1] - 1
    return bounds(stop)[0] + 1, bounds(start)[1]


class Counter:
    """The index of a loop over `range(start, stop, step)`, as a size.

    A symbol is never negative, and knows its upper limit. So it stands for the index less its
    lowest value or, where that is not known, for the number of the round.
    """

    def __init__(self, start: Dim, stop: Dim | None, step: int = 1) -> None:
        low, high = index_range(start, stop, step)
        self._origin: Dim
        if math.isfinite(low) or stop is None:
            self._origin, self._scale = int(low), 1
            start, stop = start - int(low), None if stop is None else stop - int(low)
            self._limit = high - low + 1
        else:
            self._origin, self._scale = start, step
            start, stop, step = 0, round_count(start, stop, step), 1
            self._limit = bounds(stop)[1]
        self.attrs: dict[str, Any] = {"start": start, "stop": stop, "step": step}

    def bind(self, builder: Builder) -> tuple[Value, Dim]:
        """The body's first input, and the index."""
        value = Value(INDEX)
        return value, self._origin + self._scale * builder.bind_symbol(value, self._limit)

    def append(
        self, body: RegionBuilder, carry: Sequence[Value], begins: Value = TRUE
    ) -> tuple[Value, ...]:
        return append_with_regions(
            body.outer, get_op("loop"), {"body": body}, carry, leading=[begins], **self.attrs
        )


@contextmanager
def counting(start: Dim, stop: Dim, step: int = 1) -> Iterator[Dim]:
    """For native forms: the `with` block is a loop's body, which works by writing to tensors."""
    builder, counter = current_builder(), Counter(start, stop, step)
    assert builder
    # A body that never runs may not even be valid, as where it indexes an empty axis.
    never_runs = never_negative((start - stop) * step)
    with (
        suppress(*[BoundsError] * never_runs),
        RegionBuilder(builder, of_statement=True).recording() as body,
    ):
        value, index = counter.bind(body)
        body.first_inputs, body.first_results = [value], [TRUE]
        yield index
    if not never_runs:
        counter.append(body, [])


@contextmanager
def counting_over(shape: Shape) -> Iterator[tuple[Dim, ...]]:
    """`counting` for each position in an array, in C order."""
    with ExitStack() as loops:
        yield tuple([loops.enter_context(counting(0, size)) for size in shape])
