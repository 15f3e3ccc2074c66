"""Counted loops, checks, pinned nodes and symbols in files, in pickles and in other graphs."""

import copy
import pickle

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.loops import counting
from tests.files.graphs import ROWS, X, asserted, loops_and_checks
from tests.files.keeping import FOLDER
from tests.files.test_bad_files import edit, refused
from tests.support import assert_identical


class Diverged(FloatingPointError):
    def __init__(self, *, step):
        super().__init__()
        self.step = step


def raising(error):
    def function(x):
        asserted(x[0, 0] < 0, error, x[0, 0])
        return x + 1

    return mg.trace(function, ROWS)


def inlined(graph):
    return mg.trace(lambda *xs: graph(*xs), *(mg.Spec(x.shape, x.dtype) for x in _inputs(graph)))


def _inputs(graph):
    return [np.zeros([4, 3][: x.ndim], x.dtype) for x in graph.inputs.values()]


@pytest.fixture(params=["file", "pickle", "call", "call of a file"])
def copied(request, reloaded):
    return {
        "file": reloaded,
        "pickle": lambda graph: pickle.loads(pickle.dumps(graph)),
        "call": inlined,
        "call of a file": lambda graph: reloaded(inlined(reloaded(graph))),
    }[request.param]


def test_a_copy_computes_and_raises_as_the_original(copied, backend):
    graph = copied(loops_and_checks())

    def run(x):
        return mg.Executor(backend).run(graph, dict.fromkeys(graph.inputs, x))[0]

    np.testing.assert_allclose(run(X), loops_and_checks()(X), 1e-14)
    with pytest.raises(ValueError, match=r"^got 500\.0"):
        run(X * 1000)
    with pytest.raises(OverflowError, match="too large"):
        run(X * [[1], [1e6], [1], [1]])


@pytest.mark.parametrize("pinned", [False, True])
def test_an_unused_node_fails_only_if_it_was_pinned(copied, pinned):
    def function(x, i):
        current_builder().keeps_failures = pinned
        x[i]
        return x + 1

    graph = copied(mg.trace(function, ROWS, mg.Spec((), int)))
    assert any(node.pinned for node in graph.nodes) == pinned
    if pinned:
        with pytest.raises(IndexError):
            graph(X, 9)
    else:
        assert_identical(graph(X, 9), X + 1)


@pytest.mark.parametrize(
    ("error", "saved"),
    [
        (Diverged(step=3), FloatingPointError),
        (KeyError(), KeyError),
        (np.linalg.LinAlgError(), np.linalg.LinAlgError),
        (UnicodeDecodeError("ascii", b"", 0, 0, ""), UnicodeError),
    ],
)
def test_a_file_keeps_the_nearest_built_in_class_of_an_error(error, saved, reloaded):
    with pytest.raises(saved, match=r"got 0\.5") as caught:
        reloaded(raising(error))(X)
    assert type(caught.value) is saved


@pytest.mark.parametrize("duplicate", [copy.copy, lambda g: pickle.loads(pickle.dumps(g))])
def test_a_pickle_keeps_the_error_itself(duplicate):
    with pytest.raises(Diverged, match=r"got 0\.5") as caught:
        duplicate(raising(Diverged(step=3)))(X)
    assert caught.value.step == 3


def test_positions_of_version_1_can_be_copied(copied, backend):
    old = mg.load(FOLDER / "regions_version_1.mgraph")
    graph, arrays = copied(old), [X, np.int64(1), np.int64(3)]
    got = mg.Executor(backend).run(graph, dict(zip(graph.inputs, arrays, strict=True)))
    for a, b in zip(got, old(*arrays), strict=True):
        np.testing.assert_allclose(a, b, 1e-14, strict=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs 0 shape": ["?0<5", 3]}, "nothing keeps the size .* below the limit"),
        ({"inputs 0 shape": ["?0<many", 3]}, "input 0"),
        ({"inputs 0 symbol": "m"}, "unknown field 'symbol'"),
        ({"position outputs 0 symbol": "?9<2"}, "nothing keeps the size"),
        ({"position outputs 0": {"dtype": "int64", "shape": []}}, "must be a new symbol"),
        ({"position outputs 0": {"dtype": "bool", "shape": ["?1", 0]}}, "says that it gives"),
        ({"position outputs 0 symbol": 3}, "symbol must be a string"),
        ({"argmax outputs 0 symbol": "m"}, "do not bind the symbols"),
        ({"multiply outputs 0 symbol": "m"}, "only a 0-d int64"),
        ({"loop regions body inputs 0": {"dtype": "int64", "shape": []}}, "loop"),
        ({"loop regions body outputs": []}, "must be a 0-d bool"),
        ({"loop attrs step": 0}, "other than 0"),
        ({"loop attrs start": -1}, "must not be negative"),
        ({"loop pinned": 1}, "pinned must be a boolean"),
        ({"check attrs error": "SystemExit"}, "name of a built-in one"),
        ({"check attrs args": 3}, "args must hold"),
        ({"check attrs own": None}, "own must be a boolean"),
        ({"check attrs args tuple 0 tuple 0": {"list": [True]}}, "shows no operand"),
        ({"check attrs args tuple 0 tuple 1 list 1": "eval"}, "unknown way"),
        ({"version": 1}, "not an empty array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_no_trace_would_have_made(changes, message, path):
    edit(path, loops_and_checks, changes)
    refused(path, message)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loop regions body inputs 0 symbol": "?i<2"}, "nothing keeps the size"),
        ({"loop regions body inputs 0 symbol": "n"}, "a symbol of its own"),
    ],
)
def test_an_index_with_a_false_name(changes, message, path):
    def doubled(x):
        y = x * 1
        with counting(0, 3):
            y *= 2
        return y

    edit(path, lambda: mg.trace(doubled, ROWS), changes)
    refused(path, message)
