"""Native convolutions, and products with constant weights, with each array against a fence.

Small whole numbers make every sum exact, so the results equal those of the NumPy kernels.
"""

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm.compiler import host
from minigraph.ops.convolution.convolutions import convolution
from minigraph.ops.convolution.pools import max_pool
from minigraph.ops.convolution.sweeps import Sweep
from tests.executor.fences import fenced_copy
from tests.support import assert_all_identical, assert_identical, run_in, run_symbolic

pytestmark = pytest.mark.usefixtures("fenced_outputs")
SAME = [Sweep(3, before=1, after=1)] * 2


def whole(rng, shape, dtype=np.float32):
    return rng.integers(-2, 3, shape).astype(dtype)


def with_vectors(monkeypatch, seed):
    monkeypatch.setattr(host(), "vector_bytes", [32, 64, 16][seed % 3])
    monkeypatch.setattr(host(), "vector_registers", [16, 32, 32][seed % 3])
    return np.random.default_rng(seed), np.float64 if seed % 4 == 3 else np.float32


def shuffled(array, rng):
    return fenced_copy(array, rng.permutation(array.ndim).tolist(), at_end=rng.random() < 0.7)


def check_product(rng, dtype):
    lead = [int(n) for n in rng.choice([1, 1, 2, 3, 7, 50, 130], rng.integers(0, 3))]
    depth, columns = (int(rng.choice([24, 33, 64, 100, 257, 1030])) for _ in "kn")
    weights, x = whole(rng, (columns, depth), dtype), whole(rng, (*lead, depth), dtype)
    like = [[n if rng.random() < 0.6 else 1 for n in (*lead, columns)] for _ in "ab"]
    a, b = (whole(rng, shape, dtype) for shape in like)

    def layer(x, a, b):
        y = x @ weights.T + a
        return np.where(y > 0, y, y * b) - 1

    given = [shuffled(each, rng) for each in (x, a, b)]
    got = (
        run_symbolic("native", layer, *given)[0]
        if rng.random() < 0.3
        else run_in("native", layer, *given)
    )
    np.testing.assert_array_equal(got, layer(x, a, b), strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_products_with_constant_weights(seed, monkeypatch):
    check_product(*with_vectors(monkeypatch, seed))


def check_network(rng, dtype):
    """Two convolutions with a shortcut between them, and the gradients."""
    rank, groups = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 9, 20]))
    inputs, outputs = (1, 1) if groups > 2 else rng.choice([1, 3, 8, 10, 24, 40], 2).tolist()
    sweeps = [Sweep(*rng.integers([1, 1, 1, 0, 0], [4, 3, 3, 3, 3]).tolist()) for _ in range(rank)]
    lengths = [s.span + int(rng.integers(24 // rank**2)) for s in sweeps]
    x = whole(rng, (rng.integers(1, 4), groups * inputs, *lengths), dtype)
    first = whole(rng, (groups * outputs, inputs, *(s.size for s in sweeps)), dtype)
    second = whole(rng, (groups * outputs, outputs, *[3] * rank), dtype)
    bias = whole(rng, (groups * outputs, *[1] * rank), dtype)

    def network(x, first):
        y = mg.clip(convolution(x, first, sweeps, groups) + bias, -1, 2)
        return mg.clip(convolution(y, second, SAME[:1] * rank, groups) + y, -3, 3)

    def with_gradients(x, first):
        value, pull = mg.vjp(network, x, first)
        return value, *pull(value)

    function = with_gradients if rng.random() < 0.5 else lambda *given: (network(*given), bias * 1)
    got = run_in("native", function, shuffled(x, rng), shuffled(first, rng))
    for ours, expected in zip(got, run_in("eager", function, x, first), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("seed", range(9))
def test_networks_of_convolutions(seed, monkeypatch):
    check_network(*with_vectors(monkeypatch, seed))


def test_an_image_that_several_layers_read_at_any_size():
    rng = np.random.default_rng(0)
    narrow, wide, mixing = (whole(rng, (16, n, k, k)) for n, k in ((16, 3), (16, 5), (48, 1)))

    def network(x):
        y = abs(x)
        parts = [convolution(y, narrow, SAME), convolution(y, wide, [Sweep(5, 1, 1, 2, 2)] * 2)]
        joined = mg.concat([*parts, max_pool(y, SAME)], axis=1)
        return convolution(joined, mixing, [Sweep(1)] * 2), y

    graph = mg.trace(network, mg.Spec(("n", 16, "h", "w"), "float32"))
    for shape in (1, 16, 1, 1), (0, 16, 5, 5), (2, 16, 9, 70), (5, 16, 7, 6):
        x = whole(rng, shape)
        results = mg.Executor().run(graph, {"x": x})
        assert_all_identical([y + 0 for y in results], [y + 0 for y in run_in("eager", network, x)])
        assert results[0].flags.c_contiguous


def test_a_bias_and_an_activation_are_part_of_the_product():
    weights = np.ones((64, 64), np.float32)

    def layer(x):
        y = x @ weights + weights[0]
        return y / (1 + np.exp(-y))

    plan = str(mg.Executor().plan(mg.trace(layer, weights)))
    assert "plan: 1 step" in plan and "then=(add, " in plan


def test_a_value_that_is_read_later_ends_the_epilogue():
    rng = np.random.default_rng(0)
    weights, x = whole(rng, (64, 64)), whole(rng, (9, 64))

    def layer(x):
        y = x @ weights + 1
        return y * y + y.sum(), y > 0

    assert_all_identical(run_in("native", layer, x), layer(x))


def test_live_weights_are_not_packed_once():
    weights, x = (
        mg.Parameter(np.ones((16, 16, 3, 3), np.float32)),
        np.ones((1, 16, 3, 3), np.float32),
    )
    graph = mg.trace(lambda x: convolution(x, weights, [Sweep(3)] * 2), x)
    assert np.all(graph(x) == 144)
    with mg.no_grad():
        weights *= 2
    assert np.all(graph(x) == 288)


def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads():
    rng = np.random.default_rng(0)
    weights, x = (rng.normal(size=shape).astype(np.float32) for shape in [(3000, 200), (99, 3000)])
    graph = mg.trace(lambda x: x @ weights, mg.Spec(("n", 3000), "float32"))
    [many] = mg.Executor(threads=3).run(graph, {"x": x})
    np.testing.assert_allclose(many, x.astype(float) @ weights, atol=1e-4)
    if host().multiplies_well:
        for rows in (1, 2, 20):
            assert_identical(mg.Executor(threads=1).run(graph, {"x": x[:rows]})[0], many[:rows])
