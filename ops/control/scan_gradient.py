"""The gradient of a scan: one scan that recovers each step's carry, and one that goes back."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from minigraph.core.gradients.pullbacks import pull_back_block
from minigraph.core.graph.ir import Block
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Dim, maximum, minimum
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.control.flow import connected, seeded_carries


def scan_gradient(
    given: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    *operands: Tensor,
    step: Block,
    xs: int,
    ys: int,
    length: Any,
    reverse: bool,
    needed: Sequence[bool],
) -> list[Tensor | None]:
    carried = len(step.outputs) - ys
    inputs, results = connected(step, needed, given, carried)
    if not inputs:
        return [None] * len(operands)
    wanted, fixed = [i in inputs for i in range(len(operands))], carried + xs

    # The generator of random numbers is part of the carry, so a step draws the same again.
    saving = step._replace(outputs=(*step.outputs[:carried], *step.inputs[:carried]))
    attrs = {"step": saving, "xs": xs, "ys": carried, "length": length, "reverse": reverse}
    carries = dispatch(get_op("scan"), operands, attrs)[carried:] if carried else []

    def step_back(seeded: set[int], totals: dict[int, Tensor], row: Any) -> Any:
        varying, for_ys = row
        seeds = [totals[i] if i in seeded else for_ys.get(i) for i in range(len(outputs))]
        found: Any = pull_back_block(step, [*varying, *operands[fixed:]], seeds, wanted)
        totals = {i: found[i] if i < carried else total + found[i] for i, total in totals.items()}
        return totals, {i: found[i] for i in inputs if carried <= i < fixed}

    start = {i: FUNCTIONS["zeros_like"](operands[i]) for i in inputs if not carried <= i < fixed}
    start |= {i: given[i] for i in results if i < carried and given[i] is not None}
    rows = [*carries, *operands[carried:fixed]], {i: given[i] for i in results if i >= carried}
    *first, usual = seeded_carries(step, results, given, carried)
    totals, left, parts = start, length, []

    def go_back(seeded: set[int], some: Any, count: Dim) -> dict[int, Tensor]:
        back = partial(step_back, seeded)
        new, stacked = FUNCTIONS["scan"](back, totals, some, length=count, reverse=not reverse)
        parts.append(stacked)
        return new

    # A step whose seeds are not yet the usual ones is a scan of its own, as there may be no step.
    one, others = (slice(1), slice(1, None)) if reverse else (slice(-1, None), slice(-1))
    for seeded in first:
        totals = go_back(seeded, _cut(rows, one), minimum(left, 1))
        rows, left = _cut(rows, others), maximum(left - 1, 0)
    totals = go_back(usual, rows, left)
    stacked = parts[0]
    if first:
        for i in stacked:
            whole = FUNCTIONS["concat"]([part[i] for part in (parts if reverse else parts[::-1])])
            stacked[i] = FUNCTIONS["reshape"](whole, operands[i].shape)
    return list(map((totals | stacked).get, range(len(operands))))


def _cut(rows: Any, key: slice) -> Any:
    varying, for_ys = rows
    return [x[key] for x in varying], {i: g[key] for i, g in for_ys.items()}
