"""What lazy results hold, and how their work is cut up."""

import runpy
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest

import minigraph as mg
from minigraph.nn.functional import cross_entropy
from tests.dask.chunks import computed, largest_chunk, own_tasks, ragged
from tests.support import assert_identical

RNG = np.random.default_rng(0)
X, W, LABELS = RNG.normal(size=(120, 6)), RNG.normal(size=(6, 4)), RNG.integers(0, 4, 120)
ROWS = da.from_array(X, (20, 6))


def lazily(function, *arrays):
    return computed([mg.jit(function)(*arrays)])[0]


def test_a_fused_region_is_one_native_task_for_each_chunk():
    result = mg.jit(lambda x, w: mg.softmax(np.sinc(x) * w + np.arange(120)[:, None]))(
        ROWS, W[:, 0]
    )
    assert (result.shape, result.dtype, result.chunks) == (X.shape, X.dtype, ROWS.chunks)
    assert sum(own_tasks(result).values()) == 6
    weights = np.exp(np.sinc(X) * W[:, 0])
    np.testing.assert_allclose(computed([result])[0], weights / weights.sum(1, keepdims=True))
    runner = result.dask[result.name, 0, 0].args[0]
    assert "backend native" in str(mg.Executor(runner._backend).plan(runner._graph))


def test_sizes_are_those_of_the_whole_array():
    with mg.Graph() as graph:
        x = mg.input("x", ("n", 6), mg.float64)
        mg.output("y", x / x.shape[0] + mg.arange(x.shape[0])[:, None])
        half = x[: x.shape[0] // 2]
    y, first = computed(mg.dask.run(graph, {"x": ROWS}, ["y", half]))
    assert_identical(y, X / 120 + np.arange(120)[:, None])
    assert_identical(first, X[:60])
    assert graph(ROWS).chunks == ROWS.chunks


def test_operands_that_are_cut_differently():
    a, b = da.from_array(X, ((50, 0, 70), 6)), da.from_array(X.T.astype(">f8"), (4, (30, 90)))
    result = mg.jit(lambda a, b: a * b.T)(a, b)
    assert result.chunks == ((30, 20, 70), (4, 2))
    assert_identical(computed([result])[0], X * X)


@pytest.mark.parametrize(
    "name", ["sum", "mean", "var", "std", "prod", "min", "max", "argmin", "argmax", "any", "all"]
)
def test_reductions_with_nan_and_ties(name):
    x = np.round(X[:40] * 2) / 2
    x[[7, 31], 2] = np.nan

    def both(x):
        return getattr(np, name)(x, axis=0), getattr(np, name)(x[:, 3:])

    lazy = mg.jit(both, backend="numpy")(da.from_array(x, ((1, 0, *[2] * 18, 3), (4, 2))))
    for got, expected in zip(computed(lazy), both(x), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-14, strict=True)


def test_partial_results_keep_their_digits():
    ones = da.ones(3000, dtype=np.float16, chunks=100)
    assert lazily(lambda x: np.mean(x * 1000), ones) == 1000
    assert lazily(lambda x: x @ x, ones) == 3000
    assert lazily(np.cumsum, ones)[-1] == 3000
    assert lazily(np.sum, da.from_array(np.float32([2**30, 1, -(2**30), 1]), 2)) == 2
    assert lazily(np.sum, da.from_array(np.array([2**62, 1, 1, 1]), 1)) == 2**62 + 3
    np.testing.assert_allclose(lazily(np.var, ROWS + 1e9), np.var(X + 1e9), rtol=1e-9)


def test_no_task_merges_many_partial_results():
    result = mg.jit(np.sum)(da.ones(300, chunks=1))
    assert max(len(result.dask[key].dependencies) for key in result.dask.layers[result.name]) == 16
    assert result.compute() == 300


def overwritten(x):
    y = x.copy()
    y[5:, 0] = y[:-5, 1]
    y[y > 1] = 0
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x, _: x.T @ x,
        lambda x, _: np.cumsum(x, axis=0),
        lambda x, _: x.reshape(-1)[::-3],
        lambda x, _: np.roll(x, 7, axis=0)[[3, 100, -1]],
        lambda x, _: np.concatenate([x, -x]),
        lambda x, _: np.tril(x, -50),
        lambda x, _: overwritten(x),
        lambda x, _: np.fft.rfft(np.sort(x)).real,
        lambda x, _: np.linalg.det(x.reshape(-1, 2, 3)[..., :2]),
        lambda x, _: mg.grad(lambda a: a[1:].std())(x),
        lambda x, labels: mg.grad(lambda w: cross_entropy(x @ w, labels))(W),
        lambda x, labels: mg.grad(lambda w: (w.T[labels] * x).sum())(W),
    ],
)
def test_no_task_gathers_the_rows(function):
    jitted = mg.jit(function, backend="numpy")
    result = jitted(ROWS, da.from_array(LABELS, 15))
    np.testing.assert_allclose(computed([result])[0], jitted(X, LABELS), atol=1e-12)
    assert largest_chunk(result) <= X.size // 6


def test_a_whole_axis_is_made_up_for_along_the_others():
    with dask.config.set({"array.chunk-size": "2kB"}):
        result = mg.jit(lambda x: np.sort(x, axis=0))(ROWS)
    assert result.chunks == ((120,), (2, 2, 2))
    assert_identical(computed([result])[0], np.sort(X, axis=0))
    with pytest.warns(da.PerformanceWarning, match="argsort at .* 7.45 GiB"):
        mg.jit(np.sort)(da.ones(10**9, chunks=10**8))


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.arange(-3, 700, 0.1, dtype="float32"),
        lambda xp: xp.arange(9000, 5, -2, dtype="uint16"),
        lambda xp: xp.linspace(-1, 0.3, 5000),
        lambda xp: xp.linspace(0, 5e-324, 5000, endpoint=False),
        lambda xp: xp.eye(90, 70, k=-3, dtype="int8"),
    ],
)
def test_values_that_depend_on_their_position(make):
    with dask.config.set({"array.chunk-size": "4kB"}):
        [result] = mg.dask.run(mg.trace(lambda: make(mg)))
    assert result.npartitions > 1
    assert_identical(computed([result])[0], make(np))


def test_a_write_along_the_diagonal():
    def hollowed(x):
        y, along = x.copy(), np.arange(6)
        y[along, along] = 0
        return y

    assert_identical(lazily(hollowed, da.from_array(X[:6], 2)), hollowed(X[:6]))


def test_draws_are_the_local_ones_and_are_fixed_at_the_call():
    noisy = mg.jit(lambda x: x + mg.random.normal(size=x.shape))
    mg.random.seed(1)
    expected = [noisy(X), noisy(X)]
    mg.random.seed(1)
    first, second = noisy(ROWS), noisy(ROWS)
    np.testing.assert_array_equal([second.compute(), first.compute()], expected[::-1])


def test_numpy_arrays_and_parameters_are_read_at_the_call():
    scale, shift = mg.Parameter(np.ones(6)), np.zeros(6)
    function = mg.jit(lambda x, shift: x * scale + shift)
    before = function(ROWS, shift)
    with mg.no_grad():
        scale[...] = 2
    shift += 1
    assert_identical(before.compute(), X)
    assert_identical(function(ROWS, shift).compute(), X * 2 + 1)


def test_containers_and_scalars():
    @mg.jit
    def step(data, rate, *, power):
        data["seen"] = data["x"].max()
        return {"y": data["x"] ** power * rate, "w": [data["w"] + rate]}, "done"

    for rate in (0.5, 0.25):
        data = {"x": ROWS.astype(np.float32), "w": mg.asarray(W)}
        result, word = step(data, rate, power=2)
        assert_identical(result["y"].compute(), X.astype(np.float32) ** 2 * rate)
        assert_identical(result["w"][0].compute(), W + rate)
        assert (word, data["seen"].compute()) == ("done", np.float32(X.max()))


def test_nothing_runs_early_and_fetches_share_their_work():
    seen = []

    def load(chunk):
        seen.append(chunk.shape)
        return chunk

    x = ROWS.map_blocks(load, meta=X[:0])
    graph = mg.trace(lambda x: (np.exp(x).sum(), np.exp(x).max(0)), x)
    results = mg.dask.run(graph, {"x": x})
    assert (seen, own_tasks(*results)["minigraph_exp"]) == ([], 6)
    total, largest = dask.compute(*results, scheduler="threads")
    np.testing.assert_allclose([total, *largest], [np.exp(X).sum(), *np.exp(X).max(0)])
    assert len(seen) == 6


def test_own_ops_split_through_their_lowering_or_get_whole_operands():
    same = {"infer_shape": lambda x: x.shape, "infer_dtype": lambda x: x.dtype}
    twice = mg.register_op("twice", kernel=lambda x: x * 2, lower=lambda x: x + x, **same)
    centred = mg.register_op("centred", kernel=lambda x: x - x.mean(), **same)
    assert mg.jit(twice)(ROWS).chunks == ROWS.chunks
    assert_identical(lazily(twice, ROWS), X * 2)
    assert_identical(lazily(centred, ROWS), X - X.mean())
    backwards = lazily(lambda x: x + mg.callback(np.flipud, mg.Spec(x.shape, x.dtype), x), ROWS)
    assert_identical(backwards, X + X[::-1])


def test_regions_and_sizes_that_depend_on_the_data():
    def function(x):
        _, totals = mg.scan(lambda total, row: (total + row,) * 2, np.zeros(6), x)
        kept = x[:, x[0] > 0]
        return totals, kept * kept.shape[1], mg.cond(x.max() > 9, np.abs, np.negative, x)

    lazy = mg.jit(function)(ragged(X, RNG))
    assert np.isnan(lazy[1].shape[1])
    kept = X[:, X[0] > 0]
    for got, expected in zip(computed(lazy), [X.cumsum(0), kept * len(kept.T), -X], strict=True):
        assert_identical(got, expected)


def test_names_depend_on_the_work_alone(tmp_path):
    script = (
        "import dask.array as da, minigraph as mg\n"
        "f = mg.jit(lambda x, k: (mg.sin(x[1:]) * k).var(0))\n"
        "names = [f(da.ones((9, 4), chunks=3), k).name for k in (1, 1, 2, 1.0, 2.0)]\n"
        "print(names)"
    )
    # A graph holds the text of its lines, so both processes must read them from one file.
    (file := tmp_path / "script.py").write_text(script)
    here = runpy.run_path(str(file), {"print": lambda _: None})
    there = subprocess.run(
        [sys.executable, "-c", f"import runpy; runpy.run_path({str(file)!r})"],
        capture_output=True,
        text=True,
    )
    assert there.stdout.strip() == str(here["names"]), there.stderr
    assert len(set(here["names"])) == 4


def test_dask_is_not_imported_before_it_is_needed():
    script = (
        "import sys, numpy, minigraph as mg, minigraph.dask\n"
        "mg.jit(abs, backend='numpy')(numpy.ones(2)); assert 'dask' not in sys.modules\n"
        "sys.modules['dask'] = None; mg.dask.run(mg.Graph())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "minigraph.dask.run needs the dask extra" in done.stderr
