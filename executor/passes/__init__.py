"""Passes: functions from a block to a block that gives the same results."""

from collections.abc import Callable

from minigraph.core.graph.ir import Block, remove_dead_code
from minigraph.executor.passes.common_subexpressions import merge_common_subexpressions
from minigraph.executor.passes.constant_folding import fold_constants
from minigraph.executor.passes.expansion import expand_lowerings
from minigraph.executor.passes.transposes import join_transposes

Pass = Callable[[Block], Block]

# These get a block without dead code, so a node which nobody needs is never run, and cannot fail.
PASSES: dict[str, list[Pass]] = {
    "numpy": [fold_constants, merge_common_subexpressions, remove_dead_code],
    "native": [
        expand_lowerings,
        join_transposes,
        remove_dead_code,
        fold_constants,
        merge_common_subexpressions,
        remove_dead_code,
    ],
}


def run_passes(block: Block, backend: str, *, in_region: bool) -> Block:
    for each in PASSES[backend]:
        block = (
            fold_constants(block, in_region=in_region) if each is fold_constants else each(block)
        )
    return block
