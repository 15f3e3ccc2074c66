"""What each command does."""

import os
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import minigraph as mg
from minigraph.cli import feeds, terminal
from minigraph.cli.array_files import write_arrays
from minigraph.cli.op_pages import op_list, op_page
from minigraph.cli.terminal import progress
from minigraph.core.graph.spec import spec_of
from minigraph.display.dot import picture_format
from minigraph.display.text import plain_name

# Graphviz takes seconds from here on, and lets no other thread report progress meanwhile.
_SLOW_TO_DRAW = 1000


def show(options: Namespace) -> None:
    subject = _subject(options)
    with progress("listing"):
        text = str(subject)
    terminal.show(text)


def draw(options: Namespace) -> None:
    picture_format(options.output)
    _check_output(options.output, options.file)
    _draw(_subject(options), options.output)


def run(options: Namespace) -> None:
    if (output := options.output) is not None:
        _check_suffix(output, (".npz", ".npy"))
    executor, graph, feed = _prepared(options)
    if output and _suffix(output) == ".npy" and len(graph.outputs) > 1:
        raise mg.Error(f"a .npy file holds one array, but there are {len(graph.outputs)}; use .npz")
    with progress("running"):
        results = dict(zip(graph.outputs, executor.run(graph, feed), strict=True))
    if output:
        with progress(f"writing {output}"):
            write_arrays(output, results, named=_suffix(output) == ".npz")
    for name, array in results.items():
        terminal.show(f"{plain_name(name)}: {spec_of(array.shape, array.dtype)}")
        if not output:
            terminal.show(array)


def profile(options: Namespace) -> None:
    if options.output is not None:
        picture_format(options.output)
    executor, graph, feed = _prepared(options)
    feed = feeds.completed(graph, feed, dict(options.size))
    with progress("profiling"):
        measured = executor.profile(graph, feed)
    terminal.show(measured)
    if options.output:
        _draw(measured, options.output)


def convert(options: Namespace) -> None:
    _check_suffix(options.output, (".mgraph", ".onnx"))
    _check_output(options.output, options.file)
    write = mg.onnx.export if _suffix(options.output) == ".onnx" else mg.Graph.save
    graph = _load(options.file)
    with progress(f"writing {options.output}"):
        write(graph, options.output)


def ops(options: Namespace) -> None:
    terminal.show(op_list() if options.name is None else op_page(options.name))


def demo(options: Namespace) -> int:
    from minigraph.cli.demo import run as run_demo

    picture_format(options.output)
    _check_output(options.output)
    return 0 if run_demo(Path(options.output)) else 1


def _suffix(path: str) -> str:
    return Path(path).suffix.lower()


def _load(path: str) -> "mg.Graph":
    load = mg.onnx.load if _suffix(path) == ".onnx" else mg.load
    with progress(f"loading {path}"):
        return load(path)


def _subject(options: Namespace) -> Any:
    graph = _load(options.file)
    with progress("planning"):
        return mg.Executor().plan(graph) if options.plan else graph


def _draw(subject: Any, path: str) -> None:
    with progress(f"drawing {path}", at_once=subject._subject()[0].node_count() > _SLOW_TO_DRAW):
        subject.draw(path)


def _prepared(options: Namespace) -> tuple["mg.Executor", "mg.Graph", dict[str, Any]]:
    executor, graph = mg.Executor(options.backend, options.threads), _load(options.file)
    sources = [feeds.source_of(text, graph) for text in options.input]
    if options.output:
        _check_output(options.output, options.file, *(path for _, path in sources))
    with progress("reading the inputs"):
        return executor, graph, feeds.read(sources, graph)


def _check_suffix(path: str, suffixes: Collection[str]) -> None:
    if _suffix(path) not in suffixes:
        raise mg.Error(
            f"cannot write {path!r}; expected a name that ends in {' or '.join(suffixes)}"
        )


def _check_output(path: str, *inputs: str) -> None:
    """Refuse now what would fail, or do harm, after the work."""
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise mg.Error(f"cannot write {path!r}: there is no folder {folder!r}")
    if os.path.isdir(path):
        raise mg.Error(f"cannot write {path!r}: it is a folder")
    for given in filter(os.path.exists, inputs if os.path.exists(path) else ()):
        if os.path.samefile(path, given):
            raise mg.Error(f"writing {path!r} would overwrite the input {given!r}")
