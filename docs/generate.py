"""Write the pages that are generated from the code. `make docs` runs this."""

import inspect
import runpy
import textwrap
from pathlib import Path

import numpy as np

import minigraph as mg
from minigraph.cli.op_pages import bare_signature, facts, signature
from minigraph.compat.table import COVERED
from minigraph.core.graph.registry import Op
from minigraph.executor.plan import Plan


def op_row(op: Op) -> str:
    cells = [f"`{signature(op)}`", op.doc, *facts(op, "`{}`", "*{}*").values()]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def function_row(name: str, function: object) -> str:
    summary = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
    return f"| `{name}{bare_signature(function)}` | {summary.replace('|', chr(92) + '|')} |"


def public_functions(module: object, prefix: str = "") -> list[str]:
    rows, inner = [], []
    for name in sorted(set(module.__all__) - {"bfloat16"}):
        member = getattr(module, name)
        if inspect.isfunction(member) or (
            prefix and inspect.isclass(member) and "__init__" in vars(member)
        ):
            rows.append(function_row(prefix + name, member))
        elif inspect.ismodule(member):
            inner += public_functions(member, f"{prefix}{name}.")
    return rows + inner


def reference() -> str:
    ops = [op for op in map(mg.get_op, mg.list_ops()) if op.built_in]
    lines = [
        "# Reference",
        "",
        "`make docs` generates this page from the code.",
        "",
        "## Ops",
        "",
        "These are the nodes of a graph. The dtypes are those accepted after promotion; a name in",
        "italics is a [dtype profile](guide.md#dtypes). The error is the bound for real results.",
        "",
        "| Op | Result | Dtypes | Kind | Error |",
        "|---|---|---|---|---|",
        *map(op_row, ops),
        "",
        "## Functions",
        "",
        "| Function | What it does |",
        "|---|---|",
        *public_functions(mg),
    ]
    return "\n".join(lines) + "\n"


def numpy_coverage() -> str:
    groups: dict[str, list[str]] = {}
    for name in sorted(COVERED):
        package, _, last = name.rpartition(".")
        if package == "ndarray" or isinstance(getattr(np, package, None), np.ufunc):
            continue
        ufunc = isinstance(getattr(np, name, None), np.ufunc)
        title = "Ufuncs" if ufunc else f"`np.{package}`" if package else "Functions"
        groups.setdefault(title, []).append(last)
    groups["Methods and attributes of arrays"] = [
        name for name in dir(np.ndarray) if not name.startswith("_") and hasattr(mg.Tensor, name)
    ]
    lines = [
        "# NumPy coverage",
        "",
        "`make docs` generates this page from the code. These names work on tensors, eagerly and",
        "traced. [Running NumPy code](numpy.md) says what happens to the others.",
    ]
    for title, names in groups.items():
        lines += ["", f"## {title}", "", textwrap.fill(" ".join(f"`{n}`" for n in names), 100)]
    return "\n".join(lines) + "\n"


def pictured_plan() -> Plan:
    """The README shows it."""

    def attention(q, k, v):
        scores = np.exp(q @ k / 8)
        return (scores / np.sum(scores, axis=1, keepdims=True)) @ v

    shapes = ("n", 64), (64, "m"), ("m", 64)
    graph = mg.trace(attention, *(mg.Spec(shape, "float32") for shape in shapes))
    return mg.Executor().plan(graph)


PAGES = {
    "reference.md": reference,
    "numpy-coverage.md": numpy_coverage,
    "architecture.md": runpy.run_path(str(Path(__file__).with_name("walkthrough.py")))[
        "architecture"
    ],
}

if __name__ == "__main__":
    for page, text in PAGES.items():
        Path(__file__).with_name(page).write_text(text(), encoding="utf-8")
    pictured_plan().draw(Path(__file__).with_name("plan.svg"))
