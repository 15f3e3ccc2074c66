"""Whole programs give the same results in ONNX Runtime, and after they are loaded again."""

from itertools import permutations

import numpy as np
import pytest

import minigraph as mg
import minigraph.onnx
from minigraph import nn
from minigraph.core.graph import trees
from minigraph.onnx.exporting.model import OPSETS
from tests.executor.programs import RandomProgram
from tests.onnx.exporting.runtime import checked_model, runner
from tests.support import assert_all_identical, assert_identical

PROGRAMS = {}


def program(function):
    """Each takes a matrix of 4 columns and any number of rows."""
    PROGRAMS[function.__name__] = function
    return function


WEIGHTS = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32) / 2


def flat(function):
    def leaves(*operands):
        trees.flatten(function(*operands), found := [])
        return tuple(found)

    return leaves


@program
def second_derivative(x):
    return mg.grad(lambda x: mg.sum(mg.grad(lambda x: mg.sum(mg.sinc(x) * x))(x) ** 2))(x)


def recur(x, weights, reverse=False):
    def step(state, row):
        state = mg.tanh(state @ weights + row)
        return state, {"state": state, "scaled": row * x.shape[0]}

    return mg.scan(step, mg.zeros(4, dtype=x.dtype), x, reverse=reverse)


@program
def scans(x):
    return recur(x, WEIGHTS), recur(x, WEIGHTS, reverse=True)


@program
def gradient_of_a_scan(x):
    return mg.grad(lambda x, w: mg.sum(recur(x, w)[1]["state"]), (0, 1))(x, mg.asarray(WEIGHTS))


@program
def branches_in_a_loop(x):
    def body(carry):
        count, y = carry
        return count + 1, mg.cond(count % 2 == 0, lambda: y * 2, lambda: y - x[::-1])

    return mg.while_loop(lambda carry: carry[0] < x.shape[0], body, (0, x))


@program
def gradient_of_a_branch(x):
    return mg.grad(lambda x: mg.cond(x.size > 4, mg.sum, lambda x: mg.sum(mg.exp(x)), x))(x)


@program
def writes_through_views(x):
    y = x.copy()
    column, odd = y.T[2], y[1::2]
    column += 1
    odd[:, ::-2] *= 3
    y[y < -1] = 0
    y[1:, [0, 0, 3]] = x[:-1, 1:]
    return y, column


@program
def transposed_products(x):
    stack = mg.stack([x, x * x, 1 - x])
    turned = (mg.permute_dims(stack, order) for order in permutations(range(3)))
    vectors = x.T @ x[:, 0], WEIGHTS[0] @ x.T, stack.mT @ x[:, 1]
    return vectors, [(y @ y.mT / 3, y.mT @ y.sum(0)) for y in turned]


@program
def sizes_that_depend_on_the_data(x):
    kept = x[x > 0]
    return kept * kept.size, mg.arange(kept.size // 2), mg.concat([kept, kept])[1:]


@program
def arithmetic_on_sizes(x):
    rows = x.shape[0]
    return x.reshape(2 * rows, 2)[rows // 2 : rows + 3], mg.ones((rows + 1) // 2), x / (rows + 1)


def graph_of_program(name):
    return mg.trace(flat(PROGRAMS[name]), mg.Spec(("rows", 4), mg.float32))


def assert_runs_as_eagerly(run, name):
    for rows in (0, 1, 6):
        x = np.random.default_rng(rows).normal(size=(rows, 4)).astype(np.float32)
        for got, expected in zip(run(x), flat(PROGRAMS[name])(mg.asarray(x)), strict=True):
            np.testing.assert_allclose(got, np.asarray(expected), 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("optimised", [False, True], ids=["plain", "optimised"])
def test_a_program_runs_at_any_size(name, optimised):
    assert_runs_as_eagerly(runner(graph_of_program(name), optimised), name)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_survives_the_round_trip(name):
    loaded = minigraph.onnx.load(checked_model(graph_of_program(name)))
    assert [str(size) for x in loaded.inputs.values() for size in x.shape] == ["rows", "4"]
    [key] = loaded.inputs
    assert_runs_as_eagerly(lambda x: mg.Executor("numpy").run(loaded, {key: x}), name)


@pytest.mark.parametrize("opset", OPSETS)
def test_every_opset_passes_the_checker(opset):
    def mixed(x):
        return scans(x), mg.fft.rfft(x), mg.sort(x), mg.max(x, axis=1), mg.isinf(x), x % 2

    model = checked_model(mg.trace(flat(mixed), mg.Spec(("rows", 4), mg.float32)), opset=opset)
    assert [each.version for each in model.opset_import] == [opset]


def test_the_oldest_opset_runs():
    assert_runs_as_eagerly(runner(graph_of_program("scans"), opset=OPSETS[0]), "scans")


@pytest.mark.parametrize("seed", range(25))
def test_random_programs_are_exact(seed):
    made = RandomProgram(seed)
    assert_all_identical(runner(made.graph)(*made.feed.values()), made.expected)


def test_a_perceptron_and_its_gradient_agree_with_numpy():
    mg.random.seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 3)).eval()
    with mg.Graph() as graph:
        x, labels = mg.input("x", ("batch", 4), mg.float32), mg.input("labels", ("batch",), "int64")
        loss = mg.output("loss", nn.functional.cross_entropy(model(x), labels))
        for number, slope in enumerate(mg.gradients(loss, list(model.parameters()))):
            mg.output(f"slope {number}", slope)
    run, rng = runner(graph), np.random.default_rng(0)
    w, b, v, c = (np.array(each.numpy(), np.float64) for each in model.parameters())
    for batch in (1, 7):
        x, labels = rng.normal(size=(batch, 4)).astype(np.float32), rng.integers(3, size=batch)
        hidden = np.maximum(x @ w.T + b, 0)
        odds = np.exp(hidden @ v.T + c)
        chances = odds / odds.sum(1, keepdims=True)
        outer = (chances - np.eye(3)[labels]) / batch
        inner = outer @ v * (hidden > 0)
        loss = -np.log(chances[range(batch), labels]).mean()
        expected = loss, inner.T @ x, inner.sum(0), outer.T @ hidden, outer.sum(0)
        for got, wanted in zip(run(x, labels), expected, strict=True):
            np.testing.assert_allclose(got, wanted, 1e-5, 1e-6)


def test_a_convolutional_network():
    mg.random.seed(0)
    layers = nn.Conv2d(2, 3, 3, padding=1), nn.GELU(), nn.MaxPool2d(2), nn.Flatten()
    model = nn.Sequential(*layers, nn.LayerNorm(27), nn.Linear(27, 5), nn.Softmax(-1))
    x = np.random.default_rng(0).normal(size=(3, 2, 6, 6)).astype(np.float32)
    [got] = runner(mg.trace(model, mg.Spec(("batch", 2, 6, 6), mg.float32)))(x)
    np.testing.assert_allclose(got, model(x).numpy(), 1e-5, strict=True)


@pytest.mark.parametrize("narrow", ["int8", "float16", "bfloat16", "float32"])
def test_a_region_may_read_a_value_that_was_widened_and_cast_back(narrow):
    def function(x):
        same = x.astype(mg.float64 if narrow == "float32" else mg.float32).astype(narrow)
        return mg.scan(lambda total, i: (total * 3 + same[i], None), x[0], mg.arange(3))[0]

    x = mg.asarray([1.1, 2.3, 4.7]).astype(narrow).numpy()
    assert_identical(runner(mg.trace(function, x))(x)[0], function(mg.asarray(x)))


@pytest.mark.parametrize("operation", [np.add, np.subtract, np.multiply, np.divide])
def test_a_constant_that_is_nearly_neutral_still_counts(operation):
    def function(x):
        constants = (0.0, -0.0, 1e-300, 1.0, 1 + 2.0**-40, 1e300)
        return tuple(-operation(*pair) for c in constants for pair in permutations([-x, c]))

    x = np.array([0.0, -0.0, 1e-300, 3])
    with np.errstate(all="ignore"):
        assert_all_identical(runner(mg.trace(function, x))(x), function(x))
