"""Counted loops, checks and positions."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tracing.loops import counting
from minigraph.ops.casts import size_as_tensor
from tests.files.graphs import ROWS, X, asserted, counted_loops, loops_and_checks
from tests.files.keeping import FOLDER
from tests.onnx.exporting.runtime import checked_model, runner


@pytest.mark.parametrize("rows", [1, 2, 4])
@pytest.mark.parametrize("optimised", [False, True])
def test_nested_loops_are_onnx_loops_without_our_own_checks(rows, optimised):
    graph = mg.trace(counted_loops, ROWS)
    assert [node.op_type for node in checked_model(graph).graph.node].count("Loop") == 1
    [got] = runner(graph, optimised)(X[:rows])
    np.testing.assert_allclose(got, graph(X[:rows]), 1e-14, strict=True)


def test_the_gradient_of_loops():
    graph = mg.trace(mg.grad(lambda x: mg.sum(counted_loops(x) ** 2)), ROWS)
    np.testing.assert_allclose(runner(graph)(X)[0], graph(X), 1e-13, strict=True)


def test_loops_come_back_from_onnx(tmp_path):
    graph = mg.trace(counted_loops, ROWS)
    mg.onnx.export(graph, tmp_path / "loops.onnx")
    np.testing.assert_allclose(mg.onnx.load(tmp_path / "loops.onnx")(X), graph(X), 1e-14)


def test_an_assert_is_refused_with_its_line():
    with pytest.raises(mg.GraphFileError, match=r"check: .*`assert` or `raise`.*\n.*graphs.py:\d"):
        checked_model(loops_and_checks())


@pytest.mark.parametrize("limit", [3, 4])
def test_an_assert_that_each_round_decides_is_refused_only_if_it_fails(limit):
    def function(x):
        y = x * 1
        with counting(0, 4) as i:
            asserted(size_as_tensor(i) < limit, "AssertionError", y[i, 0])
            y[i] = y[i] * 2
        return y

    if limit == 4:
        np.testing.assert_array_equal(runner(mg.trace(function, X))(X)[0], X * 2)
    else:
        with pytest.raises(mg.GraphFileError, match="`assert`"):
            checked_model(mg.trace(function, X))


def test_slices_with_bounds_from_the_data():
    graph = mg.trace(lambda x, i: (x[i:], x[:i], x[i::-1], x[:i:-2]), ROWS, mg.Spec((), int))
    run = runner(graph)
    for i in [*range(-6, 7), -(2**63), 2**63 - 1, 2**31]:
        for got, expected in zip(run(X, i), (X[i:], X[:i], X[i::-1], X[:i:-2]), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(("i", "j"), [(1, 3), (3, 2), (0, 4)])
def test_the_positions_of_an_old_file(i, j):
    graph = mg.load(FOLDER / "regions_version_1.mgraph")
    for got, expected in zip(runner(graph)(X, i, j), graph(X, i, j), strict=True):
        np.testing.assert_allclose(got, expected, 1e-14, strict=True)
