import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import minigraph as mg
from minigraph.ops.arrangement.windows import sliding_window
from tests.ops.slopes import assert_slope_of_numpy, gradient_in

X = np.random.default_rng(1).normal(size=(3, 4))

FUNCTIONS = {
    "tile": lambda x: np.tile(x, (2, 1, 2)),
    "repeat": lambda x: np.repeat(x, 2, axis=1),
    "roll by an unsigned shift": lambda x: np.roll(x, np.uint8(5)),
    "pad with a value": lambda x: np.pad(x, 2, constant_values=x[0, 0]),
    "pad with two": lambda x: np.pad(x, 1, constant_values=x[0, :2]),
    "pad beyond one mirror image": lambda x: np.pad(x, (7, 2), "reflect"),
    "strided patches": lambda x: sliding_window_view(x, (2, 2))[:, ::2].max(axis=(-2, -1)),
    "diag": lambda x: np.diag(np.diag(x, 1), -1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_like_differences(mode, name):
    assert_slope_of_numpy(mode, FUNCTIONS[name], X)


@pytest.mark.parametrize("size", [1, 3, 20, 38, 40])
def test_windows_short_and_long(mode, size):
    x = np.random.default_rng(1).normal(size=(40, 2))
    assert_slope_of_numpy(mode, lambda x: sliding_window_view(x, size, axis=0), x)


def test_a_window_of_symbolic_size(backend):
    gradient = mg.grad(lambda x, kernel: mg.sum(sliding_window(x, kernel.size) * kernel))
    graph = mg.trace(gradient, mg.Spec(("n",), float), mg.Spec(("k",), float))
    feeds = dict(zip(graph.inputs, [np.zeros(5), np.array([1.0, 2, 4])], strict=True))
    assert mg.Executor(backend).run(graph, feeds)[0].tolist() == [1, 3, 7, 6, 4]


@pytest.mark.parametrize("size", [3, 500])
def test_the_gradient_of_windows_is_a_small_graph_without_a_scatter(size):
    graph = mg.trace(mg.grad(lambda x: mg.sum(sliding_window(x, size) ** 2)), np.zeros(1000))
    names = [node.op.name for node in graph.nodes]
    assert "scatter" not in names
    assert len(names) < 50


def test_counts_that_the_data_decide(mode):
    got = gradient_in(mode, lambda x: mg.repeat(x, x.astype("int64")), [2.5, 0.5, 3.5])
    assert got.tolist() == [2, 0, 3]


def test_arange_passes_gradients_to_its_start_and_step():
    assert gradient_in("eager", lambda x: mg.arange(*x), [1.0, 2.9, 0.5]).tolist() == [4, 0, 6]
