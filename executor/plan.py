"""`Plan`: a program's schedule as text or as a drawing."""

from collections.abc import Iterator, Mapping

from minigraph.core.graph.ir import Block
from minigraph.core.graph.lowering import AsRoutine
from minigraph.display.clusters import Cluster, Stage
from minigraph.display.drawable import Drawable
from minigraph.display.text import Names
from minigraph.executor.runtime.program import Program
from minigraph.executor.schedule.scheduler import Schedule
from minigraph.executor.schedule.steps import FusedStep, Step


class Plan(Drawable):
    """What an executor will do: which nodes share a native kernel, and why the others do not."""

    def __init__(self, program: Program, outputs: list[str], remarks: list[str]) -> None:
        self._program, self._remarks = program, remarks
        self._describe(program.schedule, [*outputs, *program.state.labels], program.notes())

    def _describe(self, schedule: Schedule, labels: list[str], notes: Mapping[Step, str]) -> "Plan":
        self._schedule, self._labels, self._notes = schedule, labels, notes
        self.steps = tuple(schedule.steps)
        self._regions = {
            step: {
                name: object.__new__(Plan)._describe(
                    region, [""] * len(region.block.outputs), notes
                )
                for name, region in step.regions.items()
            }
            for step in self.steps
            if step.regions
        }
        return self

    def _subject(self) -> tuple[Block, list[str]]:
        nodes = {id(node): node for step in self.steps for node in step.nodes}
        for step, plans in self._regions.items():
            [node] = step.nodes
            planned = {name: plan._subject()[0] for name, plan in plans.items()}
            nodes[id(node)] = node._replace(attrs={**node.attrs, **planned})
        return self._schedule.block._replace(nodes=tuple(nodes.values())), self._labels

    def _clusters(self) -> list[Cluster]:
        return [
            Cluster(
                f"step {number}",
                step.nodes,
                _title(step, self._notes),
                framed=isinstance(step, FusedStep),
                inside={name: p._clusters() for name, p in self._regions.get(step, {}).items()},
                stages=_stages(step),
            )
            for number, step in enumerate(self.steps, 1)
        ]

    def _inner_plans(self) -> list["Plan"]:
        return [plan for plans in self._regions.values() for plan in plans.values()]

    def _all_steps(self) -> list[Step]:
        return [*self.steps, *(step for plan in self._inner_plans() for step in plan._all_steps())]

    def __str__(self) -> str:
        steps, program = self._all_steps(), self._program
        kernels = sum(isinstance(step, FusedStep) or _is_routine(step) for step in steps)
        title = (
            f"plan: {_count(len(steps), 'step')}, {_count(kernels, 'native kernel')}, "
            f"backend {program.backend}, {_count(program.threads, 'thread')}"
        )
        return "\n".join([title, *self._remarks, *self._lines(Names(self._subject()[0]))])

    def _lines(self, names: Names) -> list[str]:
        block, lines, number = self._schedule.block, [], 0
        for wave in self._schedule.waves:
            numbers = range(number + 1, (number := number + len(wave.steps)) + 1)
            for own, step in zip(numbers, wave.steps, strict=True):
                beside = ", ".join(str(other) for other in numbers if other != own)
                note = f" (beside step {beside})" if beside else ""
                lines.append(f"step {own}: {_title(step, self._notes)}{note}")
                lines += [f"    {line}" for line in _details(step, names)]
                for name, plan in self._regions.get(step, {}).items():
                    inner = Names(region := plan._subject()[0], names)
                    lines.append(f"    {inner.header(name, region)}")
                    lines += [f"        {line}" for line in plan._lines(inner)]
            if freed := [names.of(value) for value in wave.frees if value not in block.inputs]:
                lines.append(f"    frees {', '.join(freed)}")
        return [*lines, names.return_line(self._labels, block.outputs)]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _is_routine(step: Step) -> bool:
    return (
        step.backend == "native"
        and isinstance(step.nodes[0].op.lowering, AsRoutine)
        and any(v.shape for v in step.inputs)
    )


def _stages(step: Step) -> list[Stage]:
    stages = step.stages if isinstance(step, FusedStep) else []
    return [Stage(list(group.nodes()), group.reason) for group, _ in stages]


def _title(step: Step, notes: Mapping[Step, str]) -> str:
    if isinstance(step, FusedStep):
        title = f"native kernel of {_count(len(step.nodes), 'op')}"
        if len(step.stages) > 1:
            banded = "" if step.rows is None else f", which run on bands of the {step.rows} rows"
            title += f" in {len(step.stages)} stages{banded}"
        return f"{title}; it ends because {step.reason}"
    if step.regions:
        how = f"; {notes[step]}" if step in notes else ""
        return f"{step.nodes[0].op}, which runs the steps below{how}"
    why = f"; not fused: {step.reason}" if step.reason else ""
    return f"{step.backend} {step.nodes[0].op}{why}"


def _details(step: Step, names: Names) -> Iterator[str]:
    if isinstance(step, FusedStep) and len(step.stages) > 1:
        for number, (group, _) in enumerate(step.stages, 1):
            why = f"; it ends because {group.reason}" if number < len(step.stages) else ""
            yield f"stage {number}{why}"
            yield from (f"    {names.node_line(node)}" for node in group.nodes())
    else:
        yield from map(names.node_line, step.nodes)
    if step.nodes[0].op.skips_outputs:
        for value, wanted in zip(step.outputs, step.wanted, strict=True):
            if not wanted:
                yield f"does not compute {names.of(value)}"
    if step.nodes[0].op.lowering == AsRoutine("nothing"):
        for each in step.nodes[0].conditions:
            yield f"checks that {each.left} {'==' if each.equal else '>='} {each.right}"
    if isinstance(step, FusedStep):
        yield f"stores {', '.join(map(names.of, step.outputs))}"
    for output, donor in step.reuses.items():
        yield f"writes {names.of(step.outputs[output])} over {names.of(step.inputs[donor])}"
