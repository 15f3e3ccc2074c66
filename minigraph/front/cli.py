"""The `minigraph` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import minigraph
from minigraph import demo
from minigraph.look.dot import picture_format


def _demo(options: argparse.Namespace) -> int:
    picture_format(options.output)
    return 0 if demo.run(options.output) else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="minigraph", description=minigraph.__doc__)
    parser.add_argument("--version", action="version", version=f"minigraph {minigraph.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    show_demo = commands.add_parser("demo", help="run one computation eagerly and as a graph")
    show_demo.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("minigraph-demo.svg"),
        help="where to write the picture: .svg, .png or .pdf (default: %(default)s)",
    )
    show_demo.set_defaults(run=_demo)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.run(options)
    except (minigraph.Error, OSError) as error:
        print(f"minigraph: {str(error).splitlines()[0]}", file=sys.stderr)
        return 1
