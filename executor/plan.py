"""A program's schedule, for people to read."""

from collections.abc import Iterator

from minigraph.core.ir import Block
from minigraph.executor.program import Program
from minigraph.executor.steps import NumpyStep, Step
from minigraph.look.drawable import Cluster, Drawable
from minigraph.look.text import Names


class Plan(Drawable):
    """What an executor will do: which nodes share a native kernel, and why the others do not."""

    def __init__(self, program: Program, outputs: list[str]) -> None:
        self._program, self._labels = program, outputs
        self.steps = tuple(step for wave in program.waves for step in wave.steps)

    def _subject(self) -> tuple[Block, list[str]]:
        nodes = {id(node): node for step in self.steps for node in step.nodes}
        return self._program.block._replace(nodes=tuple(nodes.values())), self._labels

    def _clusters(self) -> list[Cluster]:
        return [
            Cluster(f"step {number}", step.nodes)
            for number, step in enumerate(self.steps, 1)
            if step.backend == "native"
        ]

    def __str__(self) -> str:
        block, labels = self._subject()
        names, program = Names(block), self._program
        kernels = sum(step.backend == "native" for step in self.steps)
        lines = [
            f"plan: {_count(len(self.steps), 'step')}, {_count(kernels, 'native kernel')}, "
            f"backend {program.backend}, {_count(program.threads, 'thread')}"
        ]
        number = 0
        for wave in program.waves:
            numbers = range(number + 1, (number := number + len(wave.steps)) + 1)
            for own, step in zip(numbers, wave.steps, strict=True):
                beside = ", ".join(str(other) for other in numbers if other != own)
                lines.append(
                    f"step {own}: {_title(step)}" + (f" (beside step {beside})" if beside else "")
                )
                lines += [f"    {line}" for line in _details(step, names)]
            if freed := [names.of(value) for value in wave.frees if value.name is None]:
                lines.append(f"    frees {', '.join(freed)}")
        return "\n".join([*lines, names.return_line(labels, block.outputs)])


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _title(step: Step) -> str:
    if step.backend == "native":
        return f"native kernel of {_count(len(step.nodes), 'op')}; it ends because {step.reason}"
    return f"numpy {step.nodes[0].op}" + (f"; not fused: {step.reason}" if step.reason else "")


def _details(step: Step, names: Names) -> Iterator[str]:
    yield from map(names.node_line, step.nodes)
    if isinstance(step, NumpyStep) and step.nodes[0].op.skips_outputs:
        for value, wanted in zip(step.outputs, step.wanted, strict=True):
            if not wanted:
                yield f"does not compute {names.of(value)}"
    if step.backend == "native":
        yield f"stores {', '.join(map(names.of, step.outputs))}"
    for output, donor in step.reuses.items():
        yield f"writes {names.of(step.outputs[output])} over {names.of(step.inputs[donor])}"
