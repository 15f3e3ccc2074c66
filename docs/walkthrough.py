"""The output that architecture.md shows for one small function, stage by stage.

It is made for one thread and 32-byte vectors, so that it is the same on every machine.
"""

import ast
import inspect
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np

import minigraph as mg
from minigraph.capture.syntax.rewriting import rewrite
from minigraph.core.base.mode import quietly
from minigraph.executor.commands import tree
from minigraph.executor.llvm.compiler import Effort, host
from minigraph.executor.loops.nest import Compute, Constant, Load, Nest
from minigraph.executor.runtime import runner
from minigraph.executor.runtime.native import NativeProgram

X = np.ones(1000, np.float32)
BLOCK = re.compile(r"(<!-- output: (\w+) -->\n```\w*\n)(.*?)(```)", re.DOTALL)


def relax(x):
    for _ in range(100):
        x = 0.5 * x + 1
    return x


def rewritten_source() -> str:
    [function] = ast.parse(inspect.getsource(relax)).body
    rewrite(function, "")
    return ast.unparse(ast.fix_missing_locations(function))


def nest_lines(nest: Nest) -> Iterator[str]:
    def at(index: Sequence[object]) -> str:
        return ", ".join(f"i{each}" for each in index)

    yield from (f"for i{name} in range({extent}):" for name, extent in nest.extents.items())
    for number, statement in enumerate(nest.statements):
        match statement:
            case Load():
                text = f"Load {statement.value.spec} at [{at(statement.at)}]"
            case Constant():
                text = f"Constant {statement.number}"
            case Compute():
                operands = ", ".join(f"s{each}" for each in statement.operands)
                text = f"Compute {statement.formula.code.instructions[-1].name}({operands})"
        yield f"    s{number} = {text}"
    for store in nest.stores:
        yield f"    Store s{store.statement} in {store.value.spec} at [{at(store.at)}]"


def command_lines(commands: Sequence[tree.Command], slots: dict, indent: str = "") -> Iterator[str]:
    for command in commands:
        details = ""
        if isinstance(command, tree.For):
            details = f" {command.index} in range({command.start}, {command.stop})"
        elif isinstance(command, tree.InlineNest | tree.Launch):
            *read, written = (
                slots.setdefault(p.slot, f"slot{len(slots)}") for p in command.pointers
            )
            details = f" reads {', '.join(read)}, writes {written}"
        if details:
            yield f"{indent}{type(command).__name__}{details}"
        for body in command.bodies():
            yield from command_lines(body, slots, indent + "    ")


def block_with(word: str, text: str) -> str:
    """The first basic block that has a match of `word`."""
    blocks = re.split(r"\n(?=[\w.]+:)", text.expandtabs(4))
    return next(block for block in blocks if re.search(word, block)).rstrip()


def assembly(text: str) -> str:
    binding = host().binding
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple("x86_64-unknown-linux-gnu")
    machine = target.create_target_machine(cpu="haswell", opt=2)
    with mock.patch.object(host(), "machine", lambda _: machine):
        machine.emit_object = machine.emit_assembly
        return block_with("vmulps.*ymm", host().assemble(text, Effort.MOST))


def outputs() -> dict[str, str]:
    graph = mg.jit(relax).graph(X)
    with (
        mock.patch.object(host(), "vector_bytes", 32),
        mock.patch.object(runner, "compiled_program", wraps=runner.compiled_program) as compiling,
    ):
        block = graph._builder.block()
        program = quietly(NativeProgram, block, 1)
        bound = quietly(program.bind, program.prepare({block.inputs[0]: X}, {})[0])
        quietly(runner.Runner, bound, 1)
    text = compiling.call_args.args[0]
    [*_, inline] = (c for c in tree.walk(bound.commands) if isinstance(c, tree.InlineNest))
    found = {
        "python": inspect.getsource(relax).rstrip(),
        "rewritten": rewritten_source(),
        "graph": str(graph),
        "plan": str(mg.Executor(threads=1).plan(graph)),
        "nest": "\n".join(nest_lines(inline.nest)),
        "commands": "\n".join(command_lines(bound.commands, {})),
        "llvm": block_with("fmul <", text),
    }
    return found | ({"assembly": assembly(text)} if platform.machine() == "x86_64" else {})


def architecture() -> str:
    found = outputs()

    def arithmetic(text: str) -> set[str]:
        return set(re.findall(r"\bv\w*(?:mul|add)\w*", text))

    def current(match: re.Match[str]) -> str:
        new = found.get(match[2])
        # Registers and labels change with LLVM's version. Only other instructions are news.
        is_same = match[2] == "assembly" and arithmetic(new or "") == arithmetic(match[3])
        return match[0] if new is None or is_same else f"{match[1]}{new}\n{match[4]}"

    return BLOCK.sub(current, Path(__file__).with_name("architecture.md").read_text("utf-8"))
