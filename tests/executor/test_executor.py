import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm.compiler import OLDEST_LLVMLITE
from tests.executor.graphs import graph_of, own_op
from tests.support import assert_identical

X = np.array([2, -3, 5, 0], np.float32)
positive = own_op(lambda x: x[x > 0], infer_shape=lambda x: (None,))


@pytest.mark.parametrize(
    "arguments", [("cuda",), (None,), *(("native", n) for n in (0, -1, 1.5, True, "2", 10**6))]
)
def test_bad_arguments(arguments):
    with pytest.raises(mg.AttrError, match="must be"):
        mg.Executor(*arguments)


def test_what_can_be_fetched(backend):
    with mg.Graph() as graph:
        a = mg.input("a", (4,), "float32")
        inner = a + 1
        mg.output("y", inner * 2)
    y = (X + 1) * 2
    for fetch, expected in [
        (None, [y]),
        ("y", [y]),
        (inner, [X + 1]),
        (["y", a, inner, "y"], [y, X, X + 1, y]),
        (graph.outputs.values(), [y]),
        ([], []),
    ]:
        np.testing.assert_array_equal(mg.Executor(backend).run(graph, {"a": X}, fetch), expected)


def test_what_cannot_be_fetched():
    graph, other = (graph_of(lambda a: a + 1, (4,)) for _ in range(2))
    for fetch, error, problem in [
        ("z", mg.FeedError, "cannot fetch 'z'"),
        (X, mg.FeedError, "cannot fetch"),
        (other.outputs["y0"], mg.TraceError, "another graph"),
        (mg.asarray(X), mg.TraceError, "is eager"),
    ]:
        with pytest.raises(error, match=problem):
            mg.Executor().run(graph, {"a": X}, fetch)
    with pytest.raises(mg.FeedError, match="no outputs"):
        mg.Executor().run(graph_of(lambda: []))
    with pytest.raises(mg.DTypeError, match="expected a Graph"):
        mg.Executor().run(len)


def test_a_data_dependent_size(backend):
    def function(a, keep=positive, ones=mg.ones):
        kept = keep(a)
        return kept[::-1] * kept / kept.shape[0], ones(2 * kept.shape[0]) + 1, keep(kept - 2)[1:]

    graph = graph_of(function, ("n",))
    for a in (X, -abs(X), X[:1], X[:0], np.arange(40, dtype=np.float32)):
        expected = function(a, lambda x: x[x > 0], np.ones)
        for got, each in zip(mg.Executor(backend).run(graph, {"a": a}), expected, strict=True):
            assert_identical(got, each)


def test_a_condition_on_a_data_dependent_size(backend):
    graph = graph_of(lambda a, b: positive(a) + b, (4,), ("m",))
    executor = mg.Executor(backend)
    assert_identical(*executor.run(graph, {"a": X, "b": X[:2]}), np.float32([4, 2]))
    with pytest.raises(mg.ShapeError, match="test_executor"):
        executor.run(graph, {"a": X, "b": X})
    with pytest.raises(IndexError, match="test_executor"):
        executor.run(graph_of(lambda a: positive(a)[2] + 1, (4,)), {"a": X})


def test_a_lowering_with_a_data_dependent_size_of_its_own():
    total = own_op(
        lambda x: x[x > 0].sum(), infer_shape=lambda x: (), lower=lambda x: positive(x).sum()
    )

    def function(a):
        positive(a)  # pruned, which leaves a gap among the symbols
        kept = positive(-a)
        return kept + total(a)

    assert_identical(graph_of(function, (4,))(X), np.float32([10]))


@pytest.mark.parametrize(
    ("kernel", "error"),
    [(lambda x: x[1:], mg.ShapeError), (lambda x: x.astype(np.int8), mg.DTypeError)],
)
def test_a_kernel_that_breaks_its_promise_never_reaches_native_code(kernel, error):
    with pytest.raises(error, match="the kernel returned"):
        graph_of(lambda a: own_op(kernel)(a) + 1, ("n",))(X)


def test_one_executor_serves_many_threads(backend):
    graph = graph_of(lambda a: (positive(a * 2) + 1, mg.sqrt(a)[::-1] - a), ("n",))
    executor = mg.Executor(backend, threads=2)

    def run(size):
        a = np.arange(size, dtype=np.float32)
        first, second = executor.run(graph, {"a": a})
        assert_identical(first, a[1:] * 2 + 1)
        assert_identical(second, np.sqrt(a)[::-1] - a)

    with ThreadPoolExecutor(6) as callers:
        list(callers.map(run, [*range(150), *range(300_000, 300_012)]))


def test_a_run_keeps_neither_graph_nor_arrays_alive(backend):
    graph, a, executor = graph_of(lambda a: a + 1, (4,)), X.copy(), mg.Executor(backend)
    [result] = executor.run(graph, {"a": a})
    references = list(map(weakref.ref, (graph._builder, a, result)))
    del graph, a, result
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        ("None", "llvmlite is not installed"),
        ("types.SimpleNamespace(__version__='0.44.0')", "llvmlite 0.44.0 is older than 0.45"),
        ("types.SimpleNamespace(__version__='0.9.1rc1')", "llvmlite 0.9.1rc1 is older than 0.45"),
    ],
)
def test_without_a_usable_llvmlite_the_numpy_backend_runs_after_one_warning(module, reason):
    script = f"""if True:
        import sys, types, warnings
        sys.modules["llvmlite"] = {module}
        import minigraph as mg
        warnings.simplefilter("always")
        for k in (1, 2):
            graph = mg.trace(lambda x: x + k, mg.Spec((1,), "int8"))
            print(graph([1]), mg.Executor().plan(graph).steps[0].backend)
    """
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert done.stdout.splitlines() == ["[2] numpy", "[3] numpy"], done.stderr
    assert done.stderr.count(reason) == done.stderr.count("Warning") == 1


def test_the_oldest_llvmlite_is_the_one_that_pip_asks_for():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert '"llvmlite>={}.{};'.format(*OLDEST_LLVMLITE) in project
