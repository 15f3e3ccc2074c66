import numpy as np
import pytest

from tests.ops.slopes import assert_slope_of_numpy, gradient_in

X = np.random.default_rng(1).normal(size=(3, 4))
GAPS = np.where(np.eye(3, 4), np.nan, 0)

FUNCTIONS = {
    "median": lambda x: np.median(x, axis=1),
    "percentile": lambda x: np.percentile(x, [10, 50, 100], axis=0),
    "nanmean": lambda x: np.nanmean(x + GAPS, axis=1),
    "average": lambda x: np.average(x, axis=1, weights=x[0] ** 2),
    "diff": lambda x: np.diff(x, 2, prepend=x[0, 0]),
    "cov": np.cov,
    "trapezoid": lambda x: np.trapezoid(x, x * x),
    "bincount": lambda x: np.bincount([0, 3, 3, 1], x[0]),
    "density": lambda x: np.histogram(x, 3, density=True)[0],
    "interp": lambda x: np.interp(x, np.sort(x[0]) * 0.9, x[1], x[2, 0]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_like_differences(mode, name):
    assert_slope_of_numpy(mode, FUNCTIONS[name], X)


@pytest.mark.parametrize("function", [np.convolve, np.correlate])
@pytest.mark.parametrize("extent", ["full", "same", "valid"])
@pytest.mark.parametrize("split", [2, 3, 4, 5, 6])
def test_either_signal_may_be_the_longer(function, extent, split):
    assert_slope_of_numpy("eager", lambda x: function(x[:split], x[split:], extent), X.ravel()[:8])


def test_partition_follows_its_own_arrangement(mode):
    x = np.random.default_rng(1).normal(size=1000)
    got = gradient_in(mode, lambda x: np.partition(x, 300) * np.arange(1000), x)
    np.testing.assert_array_equal(np.partition(x, 300)[got.astype(int)], x)


def test_interp_at_knots_and_far_outside(mode):
    x = [-np.inf, 0, 1, 3, np.inf]
    got = gradient_in(mode, lambda x: np.interp(x, [0, 1, 1, 3], [0, 2, 5, 6]), x)
    assert got.tolist() == [0, 2, 0.5, 0.5, 0]


def test_a_gradient_checks_what_the_value_would(mode):
    with pytest.raises(ValueError, match="q must be"):
        gradient_in(mode, lambda q: np.quantile(q * X[0], q), 1.5)
