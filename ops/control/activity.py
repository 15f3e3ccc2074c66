"""Activity analysis: which of a region's inputs and results a gradient can pass between.

The others get no cotangent, not even zeros: those would turn an infinite derivative into a NaN,
and would ask for rules that nobody needs.
"""

from collections.abc import Sequence
from typing import Any

from minigraph.core.gradients.histories import dependents, sources
from minigraph.core.graph.ir import Block

_MOST_PEELED_STEPS = 8


def connected(
    block: Block, needed: Sequence[bool], given: Sequence[bool], carried: int = 0
) -> tuple[list[int], list[int]]:
    """The inputs and outputs that lie between a `needed` input and an output with a cotangent.

    The first `carried` outputs become the first inputs again, any number of times.
    """
    carry = list(zip(block.inputs[:carried], block.outputs, strict=False))
    varying = {value for value, need in zip(block.inputs, needed, strict=True) if need}
    while True:
        varying = dependents(block.nodes, varying)  # type: ignore[assignment]
        if not (more := {old for old, new in carry if new in varying} - varying):
            break
        varying |= more
    seeded = {i for i, has_one in enumerate(given) if has_one}
    while True:
        reached = sources(block.nodes, (block.outputs[i] for i in seeded))
        if not (further := {i for i in range(carried) if block.inputs[i] in reached} - seeded):
            break
        seeded |= further
    # A carry is on both sides or on neither. With no steps, it passes straight through.
    kept = [i for i in range(carried) if i in seeded and block.inputs[i] in varying]
    inputs = [
        i for i, v in enumerate(block.inputs) if i >= carried and v in varying and v in reached
    ]
    outputs = [i for i in sorted(seeded) if i >= carried and block.outputs[i] in varying]
    return kept + inputs, kept + outputs


def seeded_carries(
    block: Block, results: Sequence[int], given: Sequence[bool], carried: int
) -> list[set[int]]:
    """The carries that have a cotangent at each step back. The last entry holds from then on.

    If they never settle, as when two carries swap, all get one, and some of those are zeros.
    """
    kept = {i for i in results if i < carried}

    def reached(seeded: set[int]) -> set[Any]:
        return sources(block.nodes, [block.outputs[i] for i in seeded])

    steps = [{i for i in kept if given[i]}]
    while len(steps) <= _MOST_PEELED_STEPS:
        values = reached(steps[-1])
        if (following := {i for i in kept if block.inputs[i] in values}) == steps[-1]:
            break
        steps.append(following)
    else:
        return [kept]
    # Zeros do no harm where they are only added to another cotangent.
    usual = steps.pop()
    while steps and steps[-1] <= usual:
        harmless = reached(steps[-1])
        if not harmless.issuperset(block.outputs[i] for i in usual):
            break
        steps.pop()
    return [*steps, usual]
