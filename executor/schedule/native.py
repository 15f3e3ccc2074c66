"""The steps of an optimised block, and of its regions, for the native backend."""

from collections.abc import Mapping

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import AsRoutine
from minigraph.executor.loops.fusion import Unfused, fuse
from minigraph.executor.loops.stages import chain_stages
from minigraph.executor.schedule.epilogues import with_epilogues
from minigraph.executor.schedule.scheduler import Schedule, schedule
from minigraph.executor.schedule.steps import FusedStep, NumpyStep, Routine, Step


def native_schedule(
    block: Block, threads: int, routines: Mapping[str, Routine], *, repeated: bool = False
) -> Schedule:
    def takes_epilogue(node: Node) -> bool:
        routine = routines[how.name] if isinstance(how := node.op.lowering, AsRoutine) else None
        specs = (value.spec for value in node.inputs)
        return bool(routine and routine.takes_epilogue and not routine.refusal(*specs))

    block = with_epilogues(block, takes_epilogue)
    used = {value for node in block.nodes for value in node.needs}.union(block.outputs)
    parts, wanted = list(chain_stages(fuse(block))), set(block.outputs)
    for part in parts:
        if isinstance(part, Unfused):
            wanted.update(part.node.needs)
        else:
            read = {value for stage in part.stages for value in stage.nest.reads}
            read.update(v for stage in part.stages for n in stage.group.nodes() for v in n.sized_by)
            wanted |= read - part.made
    steps = [
        _step(*part, used, routines, repeated)
        if isinstance(part, Unfused)
        else FusedStep(part, wanted)
        for part in parts
    ]
    for step in steps:
        for name, region in step.nodes[0].regions.items():
            in_loop = repeated or name == "body"
            step.regions[name] = native_schedule(region, threads, routines, repeated=in_loop)
    return schedule(block, steps, threads)


def _step(
    node: Node, reason: str, used: set[Value], routines: Mapping[str, Routine], repeated: bool
) -> Step:
    op = node.op
    step = Step([node], node.inputs, node.outputs, reason if op.is_index_map else "")
    step.wanted = [value in used for value in node.outputs]
    if isinstance(op.lowering, AsRoutine):
        specs = (value.spec for value in node.inputs)
        step.routine = routines[op.lowering.name]
        reason = step.routine.refusal(*specs, wanted=step.wanted, repeated=repeated, **node.attrs)
        return NumpyStep(node, reason, used) if reason else step
    return step if op.is_index_map or op.is_check or node.regions else NumpyStep(node, reason, used)
