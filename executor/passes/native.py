"""All the passes of the native backend, on a block and its regions."""

from minigraph.core.graph.ir import Block
from minigraph.executor.passes import run_passes
from minigraph.executor.passes.hoisting import hoist_invariants
from minigraph.executor.passes.opening import open_regions
from minigraph.executor.passes.pruning import prune_regions
from minigraph.executor.passes.speculation import speculate
from minigraph.executor.passes.writes import mark_writes


def optimise_natively(block: Block) -> Block:
    return prune_regions(_optimised(prune_regions(open_regions(block))))


def _optimised(block: Block, *, in_region: bool = False, in_loop: bool = False) -> Block:
    nodes = []
    for node in block.nodes:
        inner = {
            name: _optimised(region, in_region=True, in_loop=in_loop or name == "body")
            for name, region in node.regions.items()
        }
        nodes.append(node._replace(attrs={**node.attrs, **inner}) if inner else node)
    block = block.rewritten(nodes, {})
    block = hoist_invariants(speculate(block) if in_loop else block)
    block = mark_writes(block, in_loop=in_loop, frames=True)
    return mark_writes(run_passes(block, "native", in_region=in_region))
