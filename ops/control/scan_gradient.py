"""The gradient of a scan: one scan that recovers each step's carry, and one that goes back."""

from collections.abc import Sequence
from typing import Any

from minigraph.core.autodiff.pullbacks import pull_back_block
from minigraph.core.dispatch import dispatch
from minigraph.core.functions import FUNCTIONS
from minigraph.core.ir import Block
from minigraph.core.registry import get_op
from minigraph.core.tensor import Tensor
from minigraph.ops.control.flow import connected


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

    def step_back(totals: dict[int, Tensor], row: Any) -> Any:
        varying, for_ys = row
        seeds = [totals.get(i) if i < carried else for_ys.get(i) for i in range(len(outputs))]
        found: Any = pull_back_block(step, [*varying, *operands[fixed:]], seeds, wanted)
        totals = {i: found[i] if i < carried else total + found[i] for i, total in totals.items()}
        return totals, {i: found[i] for i in inputs if carried <= i < fixed}

    start = {i: FUNCTIONS["zeros_like"](operands[i]) for i in inputs if not carried <= i < fixed}
    start |= {i: given[i] for i in results if i < carried and given[i] is not None}
    rows = [*carries, *operands[carried:fixed]], {i: given[i] for i in results if i >= carried}
    totals, stacked = FUNCTIONS["scan"](step_back, start, rows, length=length, reverse=not reverse)
    return list(map((totals | stacked).get, range(len(operands))))
