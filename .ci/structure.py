"""Checks of the source's structure that import-linter cannot state. `make lint` runs this."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

import grimp
import networkx as nx

TENSOR_FIELDS = {"_alias", "_array", "_form", "_is_tracked", "_leaf", "_live", "_lock", "_place"}


def imports(*, with_types: bool) -> list[tuple[str, str]]:
    """Those inside functions count too."""
    graph = grimp.build_graph(
        "minigraph", exclude_type_checking_imports=not with_types, cache_dir=None
    )
    return [(a, b) for a in graph.modules for b in graph.find_modules_directly_imported_by(a)]


def folder_of(module: str) -> str:
    """Each file at the top, such as `__main__`, stands for itself."""
    is_folder = Path(*module.split(".")).is_dir() or module.count(".") == 1
    return module if is_folder else module.rpartition(".")[0]


def circles(edges: list[tuple[str, str]], between: str) -> Iterator[str]:
    graph = nx.DiGraph((a, b) for a, b in edges if a != b)
    for group in nx.strongly_connected_components(graph):
        if len(group) > 1:
            names = [a for a, _ in nx.find_cycle(graph.subgraph(group))]
            yield f"an import circle between {between}: {' -> '.join([*names, names[0]])}"


def trespasses(path: Path) -> Iterator[str]:
    is_op = path.parts[1] == "ops"
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Attribute(ast.Name("self")):
                pass
            case ast.Attribute(attr=name) | ast.Constant(name) if name in TENSOR_FIELDS:
                yield f"{path}:{node.lineno}: {name} is private; see core/tensors/tensor.py"
            case ast.Attribute(attr="builder") if path.parts[1] in ("compat", "nn", "ops", "optim"):
                yield f"{path}:{node.lineno}: ask core/tensors/trace_queries.py, not the builder"
            case ast.Name("FUNCTIONS" | "get_op") if is_op:
                yield f"{path}:{node.lineno}: ops call each other by import, not by name"


def problems() -> Iterator[str]:
    yield from circles(imports(with_types=False), "files")
    folders = [(folder_of(a), folder_of(b)) for a, b in imports(with_types=True)]
    yield from circles(folders, "folders")
    for path in sorted(Path("minigraph").rglob("*.py")):
        if path.parts[1] != "core":
            yield from trespasses(path)


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
