"""`trace` and `Jitted.graph`, whose graphs outlive the function, and what they share with `jit`."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from minigraph.capture.arguments import Arguments, distinct, is_array
from minigraph.capture.interception.exports import refuse_hidden_tensors
from minigraph.capture.interception.inputs import Snapshots
from minigraph.capture.interception.interceptor import Interceptor
from minigraph.capture.interception.journal import Journal
from minigraph.capture.state import set_capture_state
from minigraph.capture.statements import raising
from minigraph.capture.statements.ahead import compute_ahead
from minigraph.capture.statements.aliases import SHARING
from minigraph.capture.texts import Texts, is_pending
from minigraph.core.base.errors import CallError, Error
from minigraph.core.base.explain import describe, explain
from minigraph.core.base.locations import SavedLocation, user_location
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.graph.arrays import as_array, hollow, is_lazy
from minigraph.core.graph.ir import Dependence, Node, Value
from minigraph.core.graph.sizes import Size
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import as_tensor, place_in
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import (
    ARRAY,
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    data_of,
    form_of,
    traced,
)
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell
from minigraph.front.graph import Graph

T = TypeVar("T")
LONG_LOOP = 1000


def in_own_context(record: Callable[[], T]) -> T:
    """Run a trace in a copy of the context, so that Ctrl-C never leaves the caller recording."""
    try:
        return copy_context().run(record)
    except Error as error:
        if SHARING not in str(error):
            raise
    # Unrolled, a loop shows which of its variables share memory.
    again = copy_context()
    again.run(
        set_capture_state, unrolls_all="arrays that it leaves may share memory, and are written to"
    )
    return again.run(record)


@contextmanager
def function_graph(*, keeps_failures: bool) -> Iterator[Graph]:
    """A graph that is being built from a Python function."""
    builder = (graph := Graph())._builder
    builder.folds, builder.keeps_failures = True, keeps_failures
    builder.compute_ahead, builder.show = compute_ahead, Texts()
    set_capture_state(handled={})
    with graph:
        yield graph


def outcome(builder: Builder, call: Callable[[], Any]) -> Any:
    """An error is left to the graph if a check may fail first, or if its text shows the data."""
    try:
        return call()
    except Exception as error:
        waits = any(node.pinned for node in builder.nodes) or any(map(is_pending, error.args))
        if not (builder.keeps_failures and waits and raising.can_wait(error)):
            raise
        return raising.raise_when_run(error)


def add_outputs(builder: Builder, outputs: list[tuple[str, Value]]) -> None:
    for label, (_, value) in zip(distinct([name for name, _ in outputs]), outputs, strict=True):
        builder.add_output(label, value)


class _InputSpec(NamedTuple):
    """What an argument is traced as."""

    spec: Spec
    form: int = ARRAY
    is_ordered: bool = True
    data: Any = None  # for a scalar whose value Python may ask for


def _snapshot(
    function: Any, arguments: Arguments, specs: Mapping[int, _InputSpec], of_call: bool
) -> Graph:
    """The graph `of_call` also has outputs for what a `jit` call would write and store."""
    names, leaves = arguments.names(function), list(arguments.leaves)
    with function_graph(keeps_failures=of_call) as graph:
        builder, cells = graph._builder, {}
        for position, each in specs.items():
            value = builder.add_input(names[position], each.spec)
            cells[position] = Cell(builder, value, ordered=each.is_ordered or len(value.shape) < 2)
            cells[position].has_gaps = not each.is_ordered
            leaves[position] = traced(cells[position], each.form)
            if each.data is not None:
                builder.allow_peeking(value, each.data, Dependence.SCALARS)
        with Interceptor(function, Journal(), Snapshots(builder)).active() as interceptor:
            interceptor.exporter.unknown = {} if of_call else None
            passed = [x if i in specs else interceptor.substitute(x) for i, x in enumerate(leaves)]
            given = trees.unflatten(arguments.tree, iter(passed))
            call = partial(interceptor.call, interceptor.substitute(function), *given)
            returned = outcome(builder, call)
            results: list[Any] = []
            tree = trees.flatten(returned, results)
            labelled = list(zip(trees.paths(tree, "output"), results, strict=True))
            interceptor.apply_stores()
            if of_call:
                now: list[Any] = []
                trees.flatten(given, now)
                before = set(map(id, passed))
                labelled += [
                    ("(stored)", x) for x in now if isinstance(x, Tensor) and id(x) not in before
                ]
                labelled += (interceptor.exporter.unknown or {}).items()
            outputs = [
                (label, place_in(builder, as_tensor(result)).read())
                for label, result in labelled
                if _is_output(result, takes_numbers=not of_call)
            ]
        for position, cell in cells.items() if of_call else ():
            if cell.read() is not builder.inputs[names[position]]:
                outputs.append((f"{names[position]} (written)", cell.read()))
        add_outputs(builder, outputs)
    return graph


def _is_output(result: Any, *, takes_numbers: bool) -> bool:
    if isinstance(result, np.ndarray | np.generic):
        return dt.within(result.dtype, dt.ALL)
    if isinstance(result, Size) or is_array(result):
        return True
    refuse_hidden_tensors(result)
    return takes_numbers and isinstance(result, int | float | complex)


def _input_spec(leaf: Any) -> _InputSpec | None:
    if isinstance(leaf, Parameter):
        return None
    if isinstance(leaf, Tensor):
        array, form = data_of(leaf, "a jit function called outside that trace"), form_of(leaf)
    elif type(leaf) in (float, complex):
        array, form = np.array(leaf), PYTHON_NUMBER
    elif is_array(leaf):
        array = hollow(leaf) if is_lazy(leaf) else as_array(leaf)
        form = NUMPY_SCALAR if isinstance(leaf, np.generic) else ARRAY
    else:
        return None
    is_ordered = array.flags.c_contiguous or is_lazy(leaf)
    data = None if form == ARRAY else array
    return _InputSpec(Spec(array.shape, array.dtype), form, is_ordered, data)


def graph_of_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Graph:
    """With an input for each array, float and NumPy scalar among the arguments."""
    arguments, specs = Arguments.of(args, kwargs), {}
    for position, leaf in enumerate(arguments.leaves):
        try:
            if spec := _input_spec(leaf):
                specs[position] = spec
        except Error as error:
            explain(error, f"argument {arguments.names(function)[position]!r}", [])
            raise
    return in_own_context(partial(_snapshot, function, arguments, specs, True))


@public
def trace(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Graph:
    """The graph of `fn`, with an input for each `Spec` or array among the arguments.

    Inputs take the names of the parameters. Any other argument is passed to `fn` as it is.
    """
    if not callable(fn):
        raise CallError(f"expected a function to trace, not {describe(fn)}")
    arguments, specs = Arguments.of(args, kwargs), {}
    for position, leaf in enumerate(arguments.leaves):
        if isinstance(leaf, Parameter):
            continue
        if isinstance(leaf, Spec):
            specs[position] = _InputSpec(leaf)
        elif isinstance(leaf, Tensor | np.ndarray) and is_array(leaf):
            specs[position] = _InputSpec(Spec(leaf.shape, leaf.dtype))
        elif is_array(leaf):
            array = hollow(leaf) if is_lazy(leaf) else as_array(leaf)
            form = NUMPY_SCALAR if isinstance(leaf, np.generic) else ARRAY
            specs[position] = _InputSpec(Spec(array.shape, array.dtype), form)
    graph = in_own_context(partial(_snapshot, fn, arguments, specs, False))
    warn_if_unrolled(graph.nodes)
    return graph


def warn_if_unrolled(nodes: Sequence[Node]) -> bool:
    """Warn of a loop of `LONG_LOOP` rounds or more, and return whether there is one."""
    if len(nodes) < LONG_LOOP:
        return False
    counts = Counter((node.location, node.op) for node in nodes)
    most = max(counts.values())
    # A round may run some lines, or one line's op, several times. The rarest tells the rounds.
    (where, _), rounds = min(
        ((k, n) for k, n in counts.items() if n * 32 >= most), key=lambda kn: kn[1]
    )
    if rounds < LONG_LOOP:
        return False
    message = (
        f"a Python loop of about {rounds} rounds was unrolled into a graph of {len(nodes)} nodes, "
        "which is slow to trace and to compile. The function's plan says why it is no region."
    )
    if isinstance(where, SavedLocation):  # showing a warning opens the file that it names
        where = user_location()
    warnings.warn_explicit(message, RuntimeWarning, where.file, where.line)
    return True
