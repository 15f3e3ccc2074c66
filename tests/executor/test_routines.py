"""Native products and sorts, on every layout, with each array against an unreadable page."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm.compiler import host
from minigraph.executor.routines import ROUTINES, product
from minigraph.executor.schedule.steps import Routine
from tests.executor.fences import fenced_copy
from tests.executor.graphs import graph_of
from tests.support import assert_identical

pytestmark = pytest.mark.usefixtures("fenced_outputs")
RNG = np.random.default_rng(0)


def laid_out(array, rng):
    order, steps = list(range(array.ndim)), [1] * array.ndim
    if rng.random() < 0.5:
        order[-2:] = order[-2:][::-1]
    if rng.random() < 0.2:
        order, steps = rng.permutation(order).tolist(), rng.choice([1, -1, 2], array.ndim).tolist()
    return fenced_copy(array, order, steps, at_end=rng.random() < 0.7)


def random_operands(rng, dtype):
    rows, depth, columns = (int(rng.choice([1, 2, 3, 7, 16, 33, 64, 130, 257, 530])) for _ in "mkn")
    batch = [int(n) for n in rng.integers(1, 4, rng.integers(0, 3))]
    a, b = ([n if rng.random() < 0.6 else 1 for n in batch][rng.integers(0, 2) :] for _ in "ab")
    shapes = [(*a, rows, depth), (*b, depth, columns)]
    if rng.random() < 0.15:
        shapes[rng.integers(0, 2)] = (depth,)
    # Small whole numbers make float sums exact, in any order. Integers wrap round.
    most = 9 if np.dtype(dtype).kind == "f" else 2**31
    return [rng.integers(-most, most, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint64"])
def test_products_of_every_shape_and_layout(dtype, vector_bytes, monkeypatch):
    monkeypatch.setattr(host(), "vector_bytes", vector_bytes)
    monkeypatch.setitem(ROUTINES, "product", Routine(product.bind))  # which refuses no shape
    rng = np.random.default_rng(vector_bytes)
    for _ in range(25):
        a, b = random_operands(rng, dtype)
        given = laid_out(a, rng), laid_out(b, rng)
        assert_identical(mg.jit(mg.matmul)(*given), a @ b)


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
@pytest.mark.parametrize("rows", [192, 241, 700, 1700])
def test_a_matrix_times_its_own_transpose(rows, vector_bytes, monkeypatch):
    monkeypatch.setattr(host(), "vector_bytes", vector_bytes)
    x = RNG.integers(-9, 9, (rows, 300 if rows < 1000 else 20)).astype("f")
    for given in (fenced_copy(x, [0, 1], [1, 1]), fenced_copy(x, [1, 0], [1, 1])):
        assert_identical(mg.jit(lambda a: a @ a.T)(given), x @ x.T)
        assert_identical(mg.jit(lambda a: a[1:] @ a[:-1].T)(given), x[1:] @ x[:-1].T)


@pytest.mark.parametrize("rows", [4, 7, 13])
def test_few_rows_of_a_large_product_are_those_of_many(rows):
    a, b = (RNG.normal(size=shape).astype("f") for shape in [(40, 1111), (1111, 1203)])
    few, many = (mg.jit(mg.matmul)(each, fenced_copy(b, [0, 1], [1, 1])) for each in (a[:rows], a))
    np.testing.assert_allclose(few, a[:rows].astype("d") @ b, atol=1e-3)
    if host().multiplies_well:
        assert_identical(few, many[:rows])


def test_a_product_is_accurate_and_does_not_depend_on_the_threads():
    a, b = (RNG.uniform(0, 1, shape).astype("f") for shape in [(3, 70, 3000), (3000, 90)])
    graph = graph_of(mg.matmul, ("n", "m", "k"), ("k", 90))
    first, *others = (mg.Executor(threads=n).run(graph, {"a": a, "b": b})[0] for n in (1, 2, 5))
    np.testing.assert_allclose(first, a.astype("d") @ b, rtol=1e-6)
    if host().multiplies_well:
        assert "native matmul" in str(mg.Executor().plan(graph))
        assert all(np.array_equal(first, other) for other in others)


def test_special_values_stay_in_their_row_and_column():
    a, b = np.ones((67, 65), "f"), np.ones((65, 69), "f")
    a[-1, -1], b[0, -1] = np.inf, np.nan
    expected = np.full((67, 69), 65, "f")
    expected[-1], expected[:, -1] = np.inf, np.nan
    for right in (b, np.asfortranarray(b)):
        assert_identical(mg.jit(mg.matmul)(a, right), expected)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16", "bfloat16"])
def test_narrow_products_are_widened_for_the_routine(dtype):
    a = RNG.integers(0, 12, (70, 70)).astype(mg.asarray(0, dtype=dtype).dtype)
    function = mg.jit(lambda a: a @ a.T)
    assert "runs on the NumPy kernel" not in str(function.plan(a))
    wide = a.astype("int64")
    assert_identical(function(a), (wide @ wide.T).astype(a.dtype))


@pytest.mark.parametrize("rows", [0, 1, 5, 400])
def test_each_run_chooses_for_its_sizes(rows):
    a, b = RNG.integers(-9, 9, (rows, 50)).astype("f"), RNG.integers(-9, 9, (50, 50)).astype("f")
    graph = graph_of(lambda a, b: (a @ b, mg.argsort(a, axis=0)), ("n", 50), (50, 50))
    made, order = graph(a, b)
    assert_identical(made, a @ b)
    assert_identical(order, np.argsort(a, axis=0, kind="stable"))


def values_to_sort(dtype, shape):
    """All bit patterns, with many ties and the special values among them."""
    count = np.prod(shape)
    x = np.frombuffer(RNG.bytes(count * dtype.itemsize), dtype).copy()
    if dtype.kind == "b":
        return (x.view("u1") > 99).reshape(shape)
    x[RNG.integers(0, count, count // 2)] = RNG.choice(x[:9], count // 2)
    if dtype.kind not in "iu":
        special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]).astype(dtype)
        x[RNG.integers(0, count, count // 8)] = RNG.choice(special, count // 8)
    return x.reshape(shape)


@pytest.mark.parametrize(
    "shape, axis",
    [((97, 3, 31), 0), ((9, 1001), 1), ((3001, 17), 0), ((3, 3001), 1), ((2, 70_001), 1)],
)
@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint32", "int64", "float16", "bfloat16", "float32", "float64"]
)
def test_sorts_are_stable_both_ways(dtype, shape, axis):
    x = values_to_sort(mg.asarray(0, dtype=dtype).dtype, shape)
    with np.errstate(invalid="ignore"):
        _, ranks = np.unique(x if x.dtype.kind in "biu" else x.astype("d"), return_inverse=True)
    for descending in (False, True):
        function = mg.jit(lambda x, d: mg.sort_with_indices(x, axis=axis, descending=d))
        assert "native argsort" in str(function.plan(x, descending))
        values, order = function(laid_out(x, RNG), descending)
        assert_identical(order, np.argsort(-ranks if descending else ranks, axis, kind="stable"))
        assert_identical(values, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("length", [10_000, 100_000])
@pytest.mark.parametrize("distinct", [1, 200, 70_000])
def test_digits_that_all_keys_share_change_nothing(length, distinct):
    x = RNG.integers(0, distinct, length) << 28
    assert_identical(mg.jit(mg.argsort)(x), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("shape", [(5, 9001), (140_001,)])
@pytest.mark.parametrize("run", [2, 7, 32, 33, 34, 70_000])
def test_floats_that_differ_in_their_low_halves(shape, run):
    """Runs of them lie across the pieces that threads take, each in its worst order."""
    count = np.arange(shape[-1])
    for low in (-(count % run), RNG.integers(0, 9, shape), 0):
        x = np.broadcast_to(1 + count // run * 2.0**-19 + (low + run) * 2.0**-52, shape)
        assert_identical(mg.jit(mg.argsort)(x), np.argsort(x, kind="stable"))
        assert_identical(mg.jit(lambda x: mg.argsort(-x))(x), np.argsort(-x, kind="stable"))


@pytest.mark.parametrize("shape", [(20_001,), (70, 301), (45, 131, 3), (2, 33, 259)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint64"])
def test_running_totals_round_as_in_numpy(dtype, shape):
    x = RNG.uniform(0.99, 1.01, shape) if "f" in dtype else RNG.integers(1, 99, shape) * 2 + 1
    x = x.astype(dtype)
    for axis in range(x.ndim):
        function = mg.jit(lambda x, a: (mg.cumulative_sum(x, axis=a), np.cumprod(x, a)))
        assert str(function.plan(x, axis)).count("native cumulative") == 2
        totals = function(laid_out(x, RNG), axis)
        assert_identical(totals[0], np.cumsum(x, axis))
        assert_identical(totals[1], np.cumprod(x, axis))


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_short_rows_of_every_length(vector_bytes, monkeypatch):
    monkeypatch.setattr(host(), "vector_bytes", vector_bytes)
    graph = graph_of(mg.argsort, ("n", "m"))
    for length in [*range(2, 35), 127, 128, 129, 2048]:
        x = RNG.integers(-9, 9, (8192 // length + 11, length)).astype("f")
        assert_identical(graph(fenced_copy(x)), np.argsort(x, kind="stable"))
