"""A published name stays for good. Add to `public_names.txt`; never take from it."""

import argparse
import importlib
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.cli.parser import parser

MODULES = ("dask", "fft", "linalg", "nn", "nn.functional", "onnx", "optim", "random")
MODULES += ("nn.utils", "optim.lr_scheduler")


def listed():
    """Each paragraph is an owner, a colon, and its names."""
    text = Path(__file__).with_name("public_names.txt").read_text("utf-8")
    parts = (paragraph.partition(":") for paragraph in text.split("\n\n"))
    return {owner: set(names.split()) for owner, _, names in parts}


def modules():
    return [mg, *(importlib.import_module(f"minigraph.{name}") for name in MODULES)]


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def flags(command):
    return {flag for action in command._actions for flag in action.option_strings}


def present():
    x, function, executor = np.ones(3), mg.jit(np.sin, backend="numpy"), mg.Executor("numpy")
    graph = function.graph(x)
    profile = executor.profile(graph, dict.fromkeys(graph.inputs, x))
    objects = {
        "Tensor": mg.asarray(x),
        "Spec": mg.Spec((), mg.bool),
        "Graph": graph,
        "node": graph.nodes[0],
        "op": mg.get_op("sin"),
        "Executor": executor,
        "plan": executor.plan(graph),
        "profile": profile,
        "profile step": profile.steps[0],
        "jit function": function,
        "Module": mg.nn.Module(),
        "Optimizer": mg.optim.SGD([mg.Parameter(x)]),
    }
    top = parser()
    [commands] = (a.choices for a in top._actions if isinstance(a, argparse._SubParsersAction))
    return (
        {module.__name__: public(module) for module in modules()}
        | {name: public(each) for name, each in objects.items()}
        | {"$ minigraph": flags(top)}
        | {f"$ minigraph {name}": flags(command) for name, command in commands.items()}
    )


def test_the_public_names_are_those_listed():
    assert present() == listed()


@pytest.mark.parametrize("module", modules(), ids=lambda module: module.__name__)
def test_a_star_import_gives_the_public_names(module):
    # These two would hide the packages that they are named after.
    assert set(module.__all__) == public(module) - {"dask", "onnx"}
    assert all(hasattr(module, name) for name in module.__all__)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("array", "mg.asarray"), ("concatenate", "np.concatenate"), ("no_such", "'no_such'$")],
)
def test_a_missing_name_leads_to_the_right_one(name, hint):
    with pytest.raises(AttributeError, match=hint):
        getattr(mg, name)


def test_a_function_of_other_ops_is_no_op():
    with pytest.raises(LookupError, match="written in other ops"):
        mg.get_op("softmax")
