import numpy as np

from minigraph.core.tensors.dispatch import apply
from minigraph.ops.reductions.cumulative import products_of_others
from minigraph.ops.reductions.recurrence import LINEAR_RECURRENCE
from tests.support import run_in


def recurrence(terms, factors):
    return apply(LINEAR_RECURRENCE, terms, factors)


def test_every_length_matches_a_loop():
    terms, factors = np.random.default_rng(0).normal(size=(2, 35, 3))
    expected = terms.copy()
    for i in range(1, len(terms)):
        expected[i] += factors[i] * expected[i - 1]
    for n in range(len(terms)):
        np.testing.assert_allclose(
            run_in("eager", recurrence, terms[:n], factors[:n]), expected[:n]
        )


def test_nothing_carried_stays_nothing_where_the_factors_overflow(mode):
    got = run_in(mode, recurrence, np.array([0.0, 0, 0, 1]), np.full(4, 1e200))
    assert got.tolist() == [0, 0, 0, 1]


def test_an_infinity_stays_in_its_run(mode):
    x, runs = np.array([np.inf, 2, 3, 0, 5, 7]), np.array([0, 0, 2, 2, 2, 5])
    got = run_in(mode, lambda x, runs: products_of_others(x, 0, runs), x, runs)
    assert got.tolist() == [2, np.inf, 0, 15, 0, 1]
