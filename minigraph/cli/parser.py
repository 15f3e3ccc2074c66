"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

import minigraph
from minigraph.cli import commands, feeds
from minigraph.cli.terminal import note

_PICTURES = ".html, .svg, .png, .pdf or .dot"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"{message}\n  see {self.prog} --help")
        self.exit(2)


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="minigraph", description=minigraph.__doc__, allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"minigraph {minigraph.__version__}")
    choices = top.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Callable[..., Any], summary: str, file: str = "FILE") -> Any:
        """Add a command, and return the function that adds an option to it."""
        sub = choices.add_parser(
            function.__name__, help=summary, description=summary, allow_abbrev=False
        )
        sub.set_defaults(command=function)
        if file:
            sub.add_argument("file", metavar=file, help="a .mgraph or .onnx file")
        return sub.add_argument

    add = command(commands.show, "print a graph")
    add("--plan", action="store_true", help="print the steps that a run takes instead")

    add = command(commands.draw, "write a picture of a graph, or a page to explore it in")
    add("-o", "--output", metavar="OUT", required=True, help=_PICTURES)
    add("--plan", action="store_true", help="group the nodes by the step that runs them")

    add = command(commands.run, "run a graph on arrays from files")
    _add_running_options(add)
    add("-o", "--output", metavar="OUT", help=".npz, or .npy for one result (default: print them)")

    add = command(commands.profile, "time each step of a graph; inputs left out are made up")
    _add_running_options(add)
    add(
        "--size",
        metavar="NAME=N",
        type=_size,
        action="append",
        default=[],
        help=f"a symbolic size that no --input gives (default: {feeds.DEFAULT_SIZE})",
    )
    add("-o", "--output", metavar="OUT", help=f"also draw the profile: {_PICTURES}")

    add = command(commands.convert, "convert between .mgraph and .onnx", "IN")
    add("output", metavar="OUT", help="a .mgraph or .onnx file")

    add = command(commands.ops, "list the ops, or describe one", "")
    add("name", metavar="NAME", nargs="?", help="the op to describe")

    add = command(commands.demo, "run one computation eagerly and as a graph", "")
    where = f"where to draw its plan: {_PICTURES} (default: %(default)s)"
    add("-o", "--output", metavar="OUT", default="minigraph-demo.svg", help=where)
    return top


def _add_running_options(add: Callable[..., Any]) -> None:
    add(
        "-i",
        "--input",
        metavar="NAME=FILE",
        action="append",
        default=[],
        help="a .npy file or a number for one input, or a bare .npz of named inputs; repeat it",
    )
    add("--backend", choices=("native", "numpy"), default="native", help="(default: native)")
    add("--threads", metavar="N", type=int, help="(default: all the CPUs)")


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=N, as in batch=8, not {text!r}")
    return name, int(number)
