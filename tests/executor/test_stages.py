"""Fused reductions and joins, and kernels that run band by band, against NumPy."""

import math
import os
import random
import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.runtime import buffers
from tests.executor.fences import fenced_copy
from tests.support import assert_identical

pytestmark = pytest.mark.usefixtures("fenced_outputs")


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def layer_norm(xp, x):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)


def nearest(xp, x, centres):
    return xp.min(xp.sum((x[:, None] - centres) ** 2, axis=-1), axis=-1)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("program", "shapes"),
    [(softmax, [(2001, 500)]), (layer_norm, [(2001, 500)]), (nearest, [(20_001, 16), (64, 16)])],
)
def test_one_step_and_no_large_temporary(program, shapes, monkeypatch):
    monkeypatch.undo()  # fenced memory is not traced
    monkeypatch.setattr(buffers, "MOST_BYTES", 0)  # nor is a block that was kept
    arrays, function = [normal(*shape) for shape in shapes], mg.jit(lambda *xs: program(mg, *xs))
    expected = program(np, *(x.astype(float) for x in arrays))
    np.testing.assert_allclose(function(*arrays), expected, rtol=1e-5, atol=1e-6)
    assert len(function.plan(*arrays).steps) == 1
    tracemalloc.start()
    result = function(*arrays)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    per_thread = 200_000 * mg.core.runtime.thread_pool.default_threads()
    assert result.nbytes <= peak < result.nbytes + per_thread


def test_a_stage_that_reads_other_rows_is_not_banded():
    def program(xp, x):
        y = xp.sin(x) + xp.sum(x, axis=1, keepdims=True)
        return y[::-1] * y - xp.mean(y, axis=0)

    x = normal(3000, 20).astype(float)
    np.testing.assert_allclose(mg.jit(lambda x: program(mg, x))(x), program(np, x), atol=1e-11)


@pytest.mark.parametrize("shape", [(300_000,), (70_000, 3), (3, 70_000), (600, 700), (5, 40, 999)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_are_accurate_and_independent_of_the_threads(shape, dtype):
    x = (normal(*shape).astype(float) + 100.1).astype(dtype)
    graph = mg.trace(lambda x: [mg.sum(x * 1, axis=a) for a in (0, -1, None)], x)
    alone, shared = (mg.Executor(threads=n).run(graph, {"x": x}) for n in (1, 3))
    for a, b, axis in zip(alone, shared, (0, -1, None), strict=True):
        assert_identical(a, b)
        rows = x.reshape(1, -1) if axis is None else np.moveaxis(x, axis, -1).reshape(a.size, -1)
        exact = [math.fsum(row) for row in rows[:50].tolist()]
        np.testing.assert_allclose(a.ravel()[:50], exact, rtol=2 * np.finfo(dtype).eps)


def test_infinities_and_nan_survive_a_compensated_sum():
    x = np.ones((4, 40))
    x[0, 3], x[1, [0, 39]], x[2, 17], x[3, :2] = np.inf, (np.inf, -np.inf), np.nan, 1e308
    for function, array in ((lambda x: x.sum(1), x), (lambda x: x.sum(0), x.T.copy())):
        assert_identical(mg.jit(function)(array), np.array([np.inf, np.nan, np.nan, np.inf]))


def random_case(seed):
    """A program of exact ops on small whole numbers, so that every order of summing agrees."""
    rng = random.Random(seed)
    shape = rng.choices([0, 1, 2, 3, 5, 8, 16, 17, 70, 300, 1100, 40_000], k=rng.randint(1, 4))
    while math.prod(max(n, 1) for n in shape) > 200_000:
        shape.pop(rng.randrange(len(shape)))
    dtype = rng.choice(["float32", "float64", "float64", "int8", "int32", "uint64", "bool"])
    rank, numbers = len(shape), np.random.default_rng(seed)
    arrays = []
    for sizes in (shape, [n if rng.random() < 0.5 else 1 for n in shape]):
        order = rng.sample(range(rank), rank) if rng.random() < 0.4 else None
        steps = rng.choices([1, 1, -1, 2], k=rank) if rng.random() < 0.3 else None
        data = numbers.integers(0, 3, sizes).astype(dtype)
        arrays.append(fenced_copy(data, order, steps, rng.random() < 0.6, 0))
    names = ["sum", "sum", "any", "all", "count_nonzero", *["max", "min"] * all(shape)]
    axes = [tuple(rng.sample(range(rank), rng.randint(0, rank))) for _ in range(2)]
    axes = [(rank - 1,) if rng.random() < 0.5 else each for each in axes]
    first, second = rng.choices(names, k=2)
    join, keeps = rng.choice([None, None, rng.randrange(rank)]), rng.random() < 0.5

    def program(xp, a, b):
        mixed = a * b + a
        spread = xp.minimum(getattr(xp, first)(mixed, axis=axes[0], keepdims=True), 2) + mixed
        joined = spread if join is None else xp.concat([spread, mixed * b, a], axis=join)
        total = getattr(xp, second)(joined, axis=axes[1], keepdims=keeps)
        return (total, joined) if keeps else (total,)

    declared = [f"n{i}" if n != 1 and rng.random() < 0.3 else n for i, n in enumerate(shape)]
    specs = [
        mg.Spec([1 if n == 1 else d for n, d in zip(x.shape, declared, strict=True)], dtype)
        for x in arrays
    ]
    return program, arrays, specs


@pytest.mark.parametrize("seed", range(int(os.environ.get("MINIGRAPH_TEST_PROGRAMS", 60))))
def test_random_reductions(seed):
    program, arrays, specs = random_case(seed)
    graph = mg.trace(lambda a, b: program(mg, a, b), *specs)
    results = mg.Executor(threads=3).run(graph, dict(zip("ab", arrays, strict=True)))
    for got, expected in zip(results, program(np, *arrays), strict=True):
        assert_identical(got, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, x, r: ((a @ x) @ a,),
        lambda a, x, r: (r @ a, a @ x),
        lambda a, x, r: (a.T @ (a @ x - r),),
        lambda a, x, r: (a.mean(0), a.max(), (a > 3).sum(0)),
    ],
    ids=["row, then column", "column, then row", "transposed", "totals alone"],
)
def test_reductions_across_rows_share_a_pass(function, dtype):
    rng = np.random.default_rng(0)  # small integers, whose sums are exact in any order
    arrays = [rng.integers(-2, 5, shape).astype(dtype) for shape in ((1001, 131), 131, 1001)]
    graph = mg.trace(function, *arrays)
    assert "bands of the 1001 rows" in str(mg.Executor().plan(graph))
    feed = dict(zip(graph.inputs, arrays, strict=True))
    alone, shared = (mg.Executor(threads=n).run(graph, feed) for n in (1, 3))
    for first, second, expected in zip(alone, shared, function(*arrays), strict=True):
        np.testing.assert_allclose(first, expected, 1e-6, strict=True)
        np.testing.assert_array_equal(first, second)


def test_a_total_is_complete_before_it_is_read():
    a = np.random.default_rng(0).random((1001, 131))
    np.testing.assert_allclose(mg.jit(lambda a: a / a.sum(0))(a), a / a.sum(0), 1e-14)


def test_the_number_of_threads_does_not_decide_on_bands():
    graph = mg.trace(lambda x: x - (x * x).sum(-1, keepdims=True), mg.Spec(("n", "m"), "float64"))
    x = np.random.default_rng(0).normal(size=(7, 70_001))
    one, three = (mg.Executor(threads=count).run(graph, {"x": x})[0] for count in (1, 3))
    np.testing.assert_array_equal(one, three)
