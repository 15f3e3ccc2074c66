import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, assert_identical, edge_values, run_in, widened


@pytest.mark.parametrize("name", dt.ORDERED)
def test_searchsorted_matches_numpy(mode, name):
    x = edge_values(name)
    order = np.argsort(widened(x))

    def program(xp, x, ordered, order):
        return xp.searchsorted(ordered, x), xp.searchsorted(x, x, side="right", sorter=order)

    got = run_in(mode, lambda x, ordered, order: program(mg, x, ordered, order), x, x[order], order)
    assert_all_identical(got, program(np, widened(x), widened(x)[order], order))


def test_a_sought_number_need_not_fit_the_dtype(mode):
    assert run_in(mode, lambda x: mg.searchsorted(x, 300), np.uint8([1, 255])) == 2


@pytest.mark.parametrize("name", dt.ORDERED)
@pytest.mark.parametrize("largest", [True, False])
def test_top_k_keeps_ties_in_order_and_counts_nan_as_largest(mode, name, largest):
    x = np.random.default_rng(0).choice(edge_values(name), (60, 3))
    keys = [[(v != v, v if v == v else 0) for v in column] for column in widened(x).T.tolist()]
    order = np.array([sorted(range(60), key=key.__getitem__, reverse=largest) for key in keys]).T
    counts = (0, 1, 25, 60)
    got = run_in(
        mode, lambda x: sum((mg.top_k(x, k, axis=0, largest=largest) for k in counts), ()), x
    )
    assert_all_identical(got[1::2], [order[:k] for k in counts])
    assert_all_identical(got[::2], [np.take_along_axis(x, order[:k], 0) for k in counts])


def test_k_is_checked_against_a_symbolic_size_when_it_is_fed(backend):
    graph = mg.trace(lambda x: mg.top_k(x, 3), mg.Spec(("n",), "float64"))
    with pytest.raises(mg.ShapeError, match="less than k, 3"):
        mg.Executor(backend).run(graph, {"x": np.ones(2)})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: mg.top_k(x, -1), "k must not be negative"),
        (lambda x: mg.searchsorted(x, 1, side="up"), "side must be"),
        (lambda x: mg.searchsorted(x[None], 1), "x1 must have 1 axis"),
        (lambda x: mg.searchsorted(x, 1, sorter=[0]), "sorter has 1"),
        (lambda x: mg.searchsorted(x, 1, sorter=[0, 2]), "from 0 to 1"),
    ],
)
def test_bad_calls_name_their_cause(mode, call, cause):
    with pytest.raises(ValueError, match=cause):
        run_in(mode, call, np.ones(2))


def test_a_table_that_is_not_sorted_gives_numpys_answer(mode):
    table, x = np.random.default_rng(0).normal(size=(2, 50_000))
    for each in (table[:49], np.sort(table[:49]), np.sort(table)[::-1]):
        assert_identical(run_in(mode, mg.searchsorted, each, x), np.searchsorted(each, x))
