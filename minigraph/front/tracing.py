"""Running a Python function on traced tensors, to get its graph."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.arrays import as_array, refuse_labelled
from minigraph.core.cells import Cell
from minigraph.core.dispatch import as_tensor, place_in
from minigraph.core.errors import CallError, TraceError
from minigraph.core.explain import describe
from minigraph.core.functions import public
from minigraph.core.ir import Value
from minigraph.core.sizes import Size
from minigraph.core.source import located
from minigraph.core.spec import Spec
from minigraph.core.tensor import ARRAY, NUMPY_SCALAR, Tensor, traced
from minigraph.front import trees
from minigraph.front.graph import Graph


class Arguments(NamedTuple):
    """A call's arguments, taken apart."""

    tree: trees.Tree
    leaves: list[Any]

    @classmethod
    def of(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Arguments":
        leaves: list[Any] = []
        tree = trees.flatten((args, kwargs), leaves)
        assert tree
        return cls(tree, leaves)

    def names(self, function: Callable[..., Any]) -> list[str]:
        """A name for each leaf, from the function's parameters."""
        positional, named = self.tree.children
        assert positional
        roots = _parameter_names(function, len(positional.children))
        paths = [
            p
            for root, t in zip(roots, positional.children, strict=True)
            for p in trees.paths(t, root)
        ]
        return _distinct([*paths, *trees.paths(named, "")])


class Stand(NamedTuple):
    """What a leaf is traced as."""

    spec: Spec
    form: int = ARRAY
    ordered: bool = True
    data: Any = None  # for a scalar whose value Python may ask for


class Recording(NamedTuple):
    graph: Graph
    inputs: dict[int, Value]  # by the position of their leaf
    tree: trees.Tree | None  # around the results
    results: list[Any]  # an output's position in a `Returned`, or what was returned if no tensor
    written: dict[int, int]  # for each leaf that was written to, the position of its new value


class Returned(NamedTuple):
    output: int
    argument: int | None  # the leaf that this very object is, if it was written to


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-ins have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL][:count]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    return names + [f"{rest}.{i}" for i in range(count - len(names))]


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        unique = name or "''"
        while unique in taken:
            unique += "'"
        taken[unique] = None
    return list(taken)


def is_array(leaf: Any) -> bool:
    """Whether a leaf is an array of any library, or a NumPy number."""
    if isinstance(leaf, np.generic):
        return not isinstance(leaf, np.character)
    if hasattr(type(leaf), "__array__"):
        refuse_labelled(leaf)
        return True
    return False


def record(
    function: Callable[..., Any],
    arguments: Arguments,
    stands: Mapping[int, Stand],
    *,
    write_back: bool,
) -> Recording:
    """Call `function` with a new input in place of each leaf in `stands`."""
    names, leaves = arguments.names(function), list(arguments.leaves)
    with Graph() as graph:
        builder, inputs, cells = graph._builder, {}, {}
        for position, stand in stands.items():
            inputs[position] = value = builder.add_input(names[position], stand.spec)
            cells[position] = Cell(builder, value, ordered=stand.ordered)
            leaves[position] = traced(cells[position], stand.form)
            if stand.data is not None:
                builder.peekable[value] = stand.data
        args, kwargs = trees.unflatten(arguments.tree, iter(leaves))
        results: list[Any] = []
        tree = trees.flatten(function(*args, **kwargs), results)

        changed = {
            position: value
            for position, cell in cells.items()
            if write_back and stands[position].form == ARRAY
            if (value := cell.read()) is not inputs[position]
        }
        same_object = {id(leaves[position]): position for position in changed}
        outputs: dict[str, Value] = {}
        for i, name in enumerate(_distinct(list(trees.paths(tree, "output")))):
            result = results[i]
            number = not write_back and isinstance(result, int | float | complex)
            if number or isinstance(result, Size) or is_array(result):
                results[i] = Returned(len(outputs), same_object.get(id(result)))
                outputs[name] = place_in(builder, as_tensor(result)).read()
            else:
                _refuse_hidden_tensors(result)
        written = {position: len(outputs) + i for i, position in enumerate(changed)}
        labels = _distinct([*outputs, *(f"{names[position]} (written)" for position in changed)])
        for label, value in zip(labels, [*outputs.values(), *changed.values()], strict=True):
            builder.add_output(label, value)
    return Recording(graph, inputs, tree, results, written)


def _refuse_hidden_tensors(result: Any) -> None:
    held = (
        result.values() if isinstance(result, Mapping) else getattr(result, "__dict__", {}).values()
    )
    if isinstance(result, Collection) and not isinstance(result, Mapping | str | bytes | range):
        held = result
    if inspect.isgenerator(result) or any(isinstance(x, Tensor) and x._place for x in held):
        raise TraceError(
            located(
                f"the function returned {describe(result)}, whose tensors cannot be reached; "
                "return them in tuples, lists, dicts, named tuples or dataclasses"
            )
        )


@public
def trace(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Graph:
    """The graph of `fn`, with an input for each `Spec` or array among the arguments.

    Inputs take the names of the parameters. Any other argument is passed to `fn` as it is.
    """
    if not callable(fn):
        raise CallError(f"expected a function to trace, not {describe(fn)}")
    arguments, stands = Arguments.of(args, kwargs), {}
    for position, leaf in enumerate(arguments.leaves):
        if isinstance(leaf, Spec):
            stands[position] = Stand(leaf)
        elif isinstance(leaf, Tensor | np.ndarray) and is_array(leaf):
            stands[position] = Stand(Spec(leaf.shape, leaf.dtype))
        elif is_array(leaf):
            array = as_array(leaf)
            form = NUMPY_SCALAR if isinstance(leaf, np.generic) else ARRAY
            stands[position] = Stand(Spec(array.shape, array.dtype), form)
    return record(fn, arguments, stands, write_back=False).graph
