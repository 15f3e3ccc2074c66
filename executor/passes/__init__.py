"""Stage 1: graph passes. A pass is a function from a block to an equivalent block, one to a file.

Equivalent does not mean bit for bit: a `lower` rule, such as a thin matmul written as a sum, may
round differently within the op's stated tolerance, and so may a sum under a mask.

To add a pass, write its file here and list it in `PASSES`. Only a pass that rewrites loops or
branches goes in `optimise_natively` instead. `chains`, `ranges` and `scopes` are no passes.
"""

from collections.abc import Callable
from functools import partial

from minigraph.core.graph.ir import Block, remove_dead_code
from minigraph.executor.passes.batch_tiling import tile_batches
from minigraph.executor.passes.common_subexpressions import merge_common_subexpressions
from minigraph.executor.passes.constant_folding import fold_constants
from minigraph.executor.passes.expansion import expand_lowerings
from minigraph.executor.passes.hoisting import hoist_invariants
from minigraph.executor.passes.opening import open_regions
from minigraph.executor.passes.pruning import prune_regions
from minigraph.executor.passes.row_products import hoist_row_products
from minigraph.executor.passes.speculation import speculate
from minigraph.executor.passes.transposes import join_transposes
from minigraph.ops.indexing.writes import join_writes

Pass = Callable[[Block], Block]

# Each list runs in order on the graph's block, and on each region (a loop's body, a branch's arm)
# by itself, so a pass need not recurse. The block starts without dead code, so an unused node is
# never run, and cannot fail. Dask also runs the "native" list, and ONNX export the "numpy" list.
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
# The variant of a pass that a region gets, if that differs.
_IN_REGIONS: dict[Pass, Pass] = {fold_constants: partial(fold_constants, in_region=True)}


def run_passes(block: Block, backend: str, *, in_region: bool) -> Block:
    for each in PASSES[backend]:
        block = (_IN_REGIONS.get(each, each) if in_region else each)(block)
    return block


def optimise_natively(block: Block) -> Block:
    """The native backend's pipeline: the control-flow passes, around `PASSES["native"]`."""
    block = prune_regions(open_regions(tile_batches(hoist_row_products(block))))
    return prune_regions(_innermost_first(block))


def _innermost_first(block: Block, *, in_region: bool = False, in_loop: bool = False) -> Block:
    nodes = []
    for node in block.nodes:
        inner = {
            name: _innermost_first(region, in_region=True, in_loop=in_loop or name == "body")
            for name, region in node.regions.items()
        }
        nodes.append(node._replace(attrs={**node.attrs, **inner}) if inner else node)
    block = block.rewritten(nodes, {})
    block = hoist_invariants(speculate(block) if in_loop else block)
    block = join_writes(block, in_loop=in_loop, frames=True)
    return join_writes(run_passes(block, "native", in_region=in_region))
