"""Counted loops, checks and positions on chunks."""

import dask.array as da
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.loops import counting
from minigraph.ops.casts import size_as_tensor
from minigraph.ops.checks.positions import as_size
from tests.dask.chunks import computed, halved, largest_chunk, own_tasks
from tests.files.graphs import ROWS, X, asserted, loops_and_checks
from tests.files.keeping import FOLDER

DATA = np.linspace(0, 1, 60).reshape(20, 3)


def relaxed(x, rounds):
    y = x * 1
    with counting(0, rounds) as i:
        y[...] = y * 0.5 + x / (size_as_tensor(i) + 1)
    return y


@pytest.mark.parametrize("fed", [False, True])
def test_a_loop_of_known_rounds_stays_in_chunks(fed):
    graph = mg.trace(lambda x, n: relaxed(x, as_size(n) if fed else 30), ROWS, mg.Spec((), int))
    y = graph(x := da.from_array(DATA, (5, 3)), 30)
    assert y.chunks == x.chunks and largest_chunk(y) == 15
    assert sum(own_tasks(y).values()) == 4
    np.testing.assert_allclose(computed([y])[0], graph(DATA, 30), 1e-14)


@pytest.mark.parametrize("rounds", [lambda x: 10**6, lambda x: as_size(mg.argmax(x))])
def test_a_loop_of_too_many_or_unknown_rounds_is_one_task(rounds):
    graph = mg.trace(lambda x: relaxed(x, rounds(x)), ROWS)
    y = graph(halved(DATA))
    assert own_tasks(y)["minigraph_loop"] == 1
    np.testing.assert_allclose(computed([y])[0], graph(DATA), 1e-14)


def test_checks_raise_when_a_result_is_computed():
    graph = loops_and_checks()
    np.testing.assert_allclose(computed([graph(halved(X))])[0], graph(X), 1e-14)
    asserting, overflowing = graph(halved(X * 1000)), graph(halved(X * [[1], [1e6], [1], [1]]))
    with pytest.raises(ValueError, match=r"^got 500\.0"):
        asserting[:1].compute()
    with pytest.raises(OverflowError, match="too large"):
        overflowing.compute()


def test_a_check_leaves_the_chunks_and_does_not_hold_up_a_write():
    calls = mg.Parameter(np.int64(0), requires_grad=False)

    def function(x):
        asserted(x.min() >= 0, "ValueError", x.min())
        calls[...] += 1
        return x * 2, x[x > 0.5]

    x = halved(DATA)
    y, picked = mg.trace(function, ROWS)(x)
    assert y.chunks == x.chunks and int(calls) == 1
    for got, expected in zip(computed([y, picked]), (DATA * 2, DATA[DATA > 0.5]), strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("wrap", [np.asarray, da.asarray])
def test_an_unused_index_out_of_range_fails_if_it_is_pinned(wrap):
    def function(x, i):
        current_builder().keeps_failures = True
        x[i]
        return x + 1

    graph = mg.trace(function, ROWS, mg.Spec((), int))
    np.testing.assert_array_equal(graph(halved(X), wrap(3)).compute(), X + 1)
    with pytest.raises(IndexError):
        graph(halved(X), wrap(4)).compute()


@pytest.mark.parametrize("wrap", [np.asarray, da.asarray])
def test_regions_that_capture_positions(wrap):
    graph = mg.load(FOLDER / "regions_version_1.mgraph")
    lazy = graph(halved(X), wrap(1), wrap(3))
    for got, expected in zip(computed(lazy), graph(X, 1, 3), strict=True):
        np.testing.assert_allclose(got, expected, 1e-14, strict=True)
