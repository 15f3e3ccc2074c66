"""Searching and counting in native code give exactly what NumPy gives."""

import numpy as np
import pytest

import minigraph as mg
from tests.support import (
    assert_all_identical,
    assert_identical,
    edge_values,
    run_symbolic,
    without_numpy_kernels,
)

MANY = 20_000
RNG = np.random.default_rng(0)


def check(function, *arrays):
    compiled = mg.jit(function, backend="native")
    assert ": numpy" not in str(compiled.plan(*arrays))
    assert_all_identical(compiled(*arrays), function(*arrays))


def in_a_loop(function):
    return lambda rows, *rest: mg.scan(lambda s, row: (s, function(row, *rest)), 0, rows)[1]


def check_in_a_loop(function, rows, *rest):
    compiled = mg.jit(in_a_loop(function), backend="native")
    assert ": numpy" not in str(compiled.plan(rows, *rest))
    assert_identical(compiled(rows, *rest), np.array([function(row, *rest) for row in rows]))


def both_sides(table, x):
    return np.searchsorted(table, x), np.searchsorted(table, x, "right")


def check_searches(table, x):
    """The plan has NumPy's kernel too, but only for a table that is not sorted."""
    compiled = mg.jit(both_sides, backend="native")
    with without_numpy_kernels():
        assert_all_identical(compiled(table, x), both_sides(table, x))


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint64", "float16", "float64"])
def test_searches_among_the_edge_values_of_a_dtype(dtype):
    values = edge_values(dtype)
    check_searches(np.sort(np.repeat(values, 2)), np.resize(values, MANY))


@pytest.mark.parametrize("size", [0, 1, 7, 8, 64, 1000])
def test_searches_in_tables_of_any_size(size):
    table = np.sort(RNG.lognormal(0, 3, size).round(1))
    x = np.resize([*table, *np.nextafter(table, 0), -np.inf, np.inf, np.nan, 1e300], MANY)
    check_searches(table, x)
    assert_all_identical(run_symbolic("native", both_sides, table, x), both_sides(table, x))


def test_searches_in_a_loop():
    table, x = RNG.normal(size=20), RNG.normal(size=(5, 3))
    check_in_a_loop(lambda x, t: np.searchsorted(t, x), x[:, 0], np.sort(table))
    check_in_a_loop(lambda x, t, s: np.searchsorted(t, x, sorter=s), x, table, table.argsort())
    with pytest.raises(ValueError, match="sorter must hold"):
        mg.jit(lambda t, x, s: np.searchsorted(t, x, sorter=s))(
            table, np.ones(MANY), np.arange(1, 21)
        )


@pytest.mark.parametrize(
    "bins",
    [
        [],
        [1],
        [1, 1, 1],
        [0, 1, 1, 2],
        [2, 2, 1, 0],
        [0, 1, np.nan],
        [np.nan, 1, 0],
        range(9, -9, -1),
    ],
)
def test_digitize(bins):
    x = np.resize([-20, 0, 0.5, 1, 2, 30, np.nan], MANY)
    bins = np.array(bins, float)
    try:
        np.digitize(x, bins)
    except ValueError:  # newer NumPy refuses NaN
        with pytest.raises(ValueError, match="monotonically"):
            mg.jit(np.digitize)(x, bins)
    else:
        check(lambda x, b: (np.digitize(x, b), np.digitize(x, b, True)), x, bins)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64"])
def test_bincount(dtype):
    x, w = RNG.integers(0, 200, MANY).astype(dtype), RNG.normal(size=MANY).astype("float32")
    check(lambda x, w: (np.bincount(x), np.bincount(x, w), np.bincount(x, minlength=300)), x, w)
    check_in_a_loop(lambda x: np.bincount(x, minlength=200).reshape(200), x.reshape(-1, 100))


def test_a_count_of_no_values_is_empty():
    assert_identical(run_symbolic("native", np.bincount, np.zeros(0, int))[0], np.zeros(0, int))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize("bins", [1, 7, 1000])
@pytest.mark.parametrize("span", [None, (0.1, 90.7), (5, 5)])
def test_values_on_and_beside_equal_edges(dtype, bins, span):
    edges = np.histogram_bin_edges(np.array([-3.3, 97.1], dtype), bins, span).astype(dtype)
    x = np.resize([edges, np.nextafter(edges, 50), np.nextafter(edges, -50)], MANY).astype(dtype)
    if span and dtype != "int16":
        x[:3] = np.nan, np.inf, -np.inf
    weights = RNG.integers(-9, 9, MANY).astype(float)
    check(
        lambda x, w: (*np.histogram(x, bins, span), np.histogram(x, bins, span, weights=w)[0]),
        x,
        weights,
    )


@pytest.mark.parametrize("edges", [[0, 1], [-np.inf, 0, 0, 1, np.inf], np.geomspace(1e-3, 2, 40)])
def test_given_edges(edges):
    edges = np.array(edges, float)
    x = np.concatenate([RNG.normal(size=MANY), edges, [np.nan]])
    weights = RNG.integers(0, 9, x.size)
    check(
        lambda x, e, w: (np.histogram(x, e)[0], np.histogram(x, e, weights=w)[0]), x, edges, weights
    )


def test_histograms_in_a_loop():
    rows = np.vstack([RNG.normal(size=(4, 30)), np.ones(30)])
    check_in_a_loop(lambda x: np.histogram(x, 5)[0], rows)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.bincount(x.astype(int) - 1), "negative"),
        (lambda x: np.digitize(x, x[:3] % 2), "monotonic"),
        (lambda x: np.histogram(1 / x), "not finite"),
        (lambda x: np.histogram(x, 3, (x[1], x[0])), "max must be larger"),
        (lambda x: np.histogram(x * 1e-20 + 1, 100), "Too many bins"),
    ],
)
def test_bad_values_are_refused(function, message):
    with pytest.raises(ValueError, match=message):
        mg.jit(function, backend="native")(np.arange(float(MANY)))
