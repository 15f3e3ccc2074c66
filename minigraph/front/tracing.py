"""Running a Python function on traced tensors, to get its graph."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core import trees
from minigraph.core.arrays import as_array, refuse_own_meaning
from minigraph.core.attrs import sizes_in
from minigraph.core.builder import Binding, Builder
from minigraph.core.cells import Cell, views_of
from minigraph.core.dispatch import apply, as_tensor, place_in
from minigraph.core.errors import CallError, Error, TraceError
from minigraph.core.explain import describe
from minigraph.core.functions import public
from minigraph.core.ir import Value
from minigraph.core.lazy_arrays import hollow, is_lazy
from minigraph.core.registry import Op
from minigraph.core.sizes import Size, same_shape, symbols_in
from minigraph.core.source import located
from minigraph.core.spec import Spec
from minigraph.core.tensor import ARRAY, NUMPY_SCALAR, Tensor, traced
from minigraph.front.containers import Snapshot
from minigraph.front.graph import Graph
from minigraph.front.parameter import Parameter
from minigraph.front.statements import handlers, raising
from minigraph.front.statements.ahead import compute_ahead
from minigraph.front.statements.aliases import SHARING
from minigraph.front.statements.loops import unrolls_all
from minigraph.front.unrolling import warn_if_unrolled
from minigraph.front.viewing.viewer import Viewer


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
    has_gaps: bool = False


class Recording(NamedTuple):
    graph: Graph
    inputs: dict[int, Value]  # by the position of their leaf
    # What the function returned, then the edits to its arguments' containers, taken apart.
    tree: trees.Tree | None
    results: list[Any]  # a `Returned` for each tensor, and anything else as it is
    written: dict[int, int]  # for each leaf that was written to, the position of its new value
    bindings: list[Binding]
    handled: handlers.Handled


class Returned(NamedTuple):
    output: int
    form: int
    argument: int | None  # the leaf that the caller gets back instead, as it is this very memory
    views: tuple[tuple[Op, Mapping[str, Any]], ...] = ()  # that lead from that leaf to it

    def is_of_argument(self, leaves: Sequence[Any]) -> bool:
        """A view is taken only of an array that NumPy or we can take it of."""
        if self.argument is None:
            return False
        return not self.views or isinstance(leaves[self.argument], Tensor | np.ndarray)

    def of_argument(self, leaves: Sequence[Any]) -> Any:
        assert self.argument is not None
        found = leaves[self.argument]
        for op, attrs in self.views:
            is_tensor = isinstance(found, Tensor)
            found = apply(op, found, **attrs) if is_tensor else op.kernel(found, **attrs)
        return found


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-ins have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL][:count]
    if not names and hasattr(type(function), "forward"):  # to which a module hands them on
        return _parameter_names(cast(Any, function).forward, count)
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    return names + [f"{rest}.{i}" for i in range(count - len(names))]


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, int] = {}
    for name in names:
        unique = base = name or "''"
        while unique in taken:
            taken[base] += 1
            unique = f"{base} {taken[base]}"
        taken[unique] = 1
    return list(taken)


def is_array(leaf: Any) -> bool:
    """Whether a leaf is an array of any library, or a NumPy number."""
    if isinstance(leaf, np.generic):
        return not isinstance(leaf, np.character)
    if hasattr(type(leaf), "__array__"):
        refuse_own_meaning(leaf)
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
    # In a context of its own, so that Ctrl-C at no moment leaves the caller recording.
    attempt = partial(_record, function, arguments, stands, write_back)
    try:
        return copy_context().run(attempt)
    except Error as error:
        if SHARING not in str(error):
            raise
    # Unrolled, a loop shows which of its variables share memory.
    again = copy_context()
    again.run(unrolls_all.set, "arrays that it leaves may share memory, and are written to")
    return again.run(attempt)


def _record(
    function: Callable[..., Any],
    arguments: Arguments,
    stands: Mapping[int, Stand],
    write_back: bool,
) -> Recording:
    names, viewer, graph = arguments.names(function), Viewer(function), Graph()
    builder, leaves = graph._builder, list(arguments.leaves)
    builder.folds, builder.keeps_failures, builder.compute_ahead = True, write_back, compute_ahead
    handled: handlers.Handled = {}
    handlers.handled.set(handled)
    with graph:
        inputs, cells = {}, {}
        for position, stand in stands.items():
            inputs[position] = value = builder.add_input(names[position], stand.spec)
            cells[position] = Cell(builder, value, ordered=stand.ordered)
            cells[position].has_gaps = stand.has_gaps
            leaves[position] = traced(cells[position], stand.form)
            if stand.data is not None:
                builder.peekable[value] = stand.data
        try:
            given = trees.unflatten(arguments.tree, map(viewer.view, leaves))
            snapshot = Snapshot(given)
            returned = _outcome(builder, partial(viewer.call, function, *given))
            results: list[Any] = []
            tree = trees.flatten((returned, snapshot.edits() if write_back else []), results)
            results = [x if isinstance(x, Tensor) else viewer.unview(x) for x in results]
        finally:
            bindings = viewer.close()

        for position, stand in stands.items() if write_back else ():
            if not same_shape(leaves[position].shape, stand.spec.shape):
                problem = f"the function sets the shape of its argument {names[position]!r}"
                raise TraceError(located(f"{problem}; use reshape, and return the result"))
        changed = {
            position: value
            for position, cell in cells.items()
            if write_back and stands[position].form == ARRAY
            if (value := cell.read()) is not inputs[position]
        }
        assert tree
        labels = list(trees.paths(tree.children[0], "output"))
        outputs: list[tuple[str, Value]] = []
        owners = {
            cell: position for position, cell in cells.items() if stands[position].form == ARRAY
        }
        for i, result in enumerate(results):
            number = not write_back and isinstance(result, int | float | complex)
            if not (number or isinstance(result, Size) or _is_numeric_array(result)):
                _refuse_hidden_tensors(result)
                continue
            tensor, stored = as_tensor(result), i >= len(labels)
            source = _source_of(tensor, owners) if tensor._form == ARRAY else (None, ())
            if stored and source[0] is None:
                source = next((p for p in cells if leaves[p] is result), None), ()
            results[i] = Returned(len(outputs), tensor._form, *source)
            outputs.append(("(stored)" if stored else labels[i], place_in(builder, tensor).read()))
        written = {position: len(outputs) + i for i, position in enumerate(changed)}
        outputs += [(f"{names[position]} (written)", value) for position, value in changed.items()]
        for label, (_, value) in zip(_distinct([n for n, _ in outputs]), outputs, strict=True):
            builder.add_output(label, value)
    return Recording(graph, inputs, tree, results, written, bindings + builder.bindings, handled)


def _source_of(result: Tensor, owners: Mapping[Cell, int]) -> tuple[int | None, Any]:
    """The argument whose memory a result is, if any, and the views that lead to it."""
    place = result._place
    if place is None or place.cell not in owners:
        return None, ()
    views = tuple((view.op, view.attrs) for view in reversed(views_of(place)))
    if any(symbols_in(sizes_in(tuple(attrs.values()))) for _, attrs in views):
        return None, ()
    return owners[place.cell], views


def _outcome(builder: Builder, call: Callable[[], Any]) -> Any:
    """An error that follows a check is left to the graph, as the check may fail first."""
    try:
        return call()
    except Exception as error:
        has_checks = builder.keeps_failures and any(node.pinned for node in builder.nodes)
        if not raising.can_wait(error) or not has_checks:
            raise
        return raising.raise_when_run(error)


def _is_numeric_array(result: Any) -> bool:
    """An array of strings or objects can only be a constant, and is returned as it is."""
    foreign = isinstance(result, np.ndarray | np.generic) and not dt.within(result.dtype, dt.ALL)
    return is_array(result) and not foreign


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
        if isinstance(leaf, Parameter):
            continue
        if isinstance(leaf, Spec):
            stands[position] = Stand(leaf)
        elif isinstance(leaf, Tensor | np.ndarray) and is_array(leaf):
            stands[position] = Stand(Spec(leaf.shape, leaf.dtype))
        elif is_array(leaf):
            array = hollow(leaf) if is_lazy(leaf) else as_array(leaf)
            form = NUMPY_SCALAR if isinstance(leaf, np.generic) else ARRAY
            stands[position] = Stand(Spec(array.shape, array.dtype), form)
    graph = record(fn, arguments, stands, write_back=False).graph
    warn_if_unrolled(graph.nodes)
    return graph
