import numpy as np
import pytest
from scipy import stats
from scipy.stats import multivariate_normal

import minigraph as mg
from tests.with_scipy.comparing import assert_close, assert_like_scipy, assert_transforms

SHAPES = {
    **dict.fromkeys(["norm", "expon", "cauchy", "halfnorm", "uniform"], ()),
    **dict.fromkeys(["t", "gamma", "lognorm", "poisson", "bernoulli"], (0.7,)),
    "beta": (0.7, 2.0),
    "binom": (5, 0.3),
}
POINTS = np.array([0, 1, -1, 0.3, 2, 2.5, 5, 300, np.inf, -np.inf, np.nan])
PARAMETERS = np.array([0, 1, -1, 0.3, 2, 5, np.nan])
MEAN, COV = np.array([0.5, -1, 2]), np.eye(3) + 0.3
ROWS = np.sin(np.arange(12.0)).reshape(4, 3)


@pytest.mark.parametrize("name", SHAPES)
def test_inside_and_outside_the_support_with_good_and_bad_parameters(name):
    family, shapes = getattr(stats, name), SHAPES[name]
    method, placed = ("pmf", 1) if hasattr(family, "pmf") else ("pdf", 2)
    log_density = getattr(family, f"log{method}")
    grid = np.ix_(POINTS, *[PARAMETERS] * len(shapes))
    assert_like_scipy(log_density, *grid, backend="native")
    assert_like_scipy(getattr(family, method), *grid)
    grid = np.ix_(POINTS, *[PARAMETERS] * placed)
    assert_like_scipy(lambda x, *rest: log_density(x, *shapes, *rest), *grid)
    for x in (np.arange(4), POINTS.astype("float32")):
        assert_like_scipy(lambda x: getattr(family(*shapes, loc=1), f"log{method}")(x), x)
    assert_like_scipy(lambda x: log_density(x, *shapes, 0, 1, 2), POINTS)


@pytest.mark.parametrize("method", ["cdf", "sf", "logcdf", "logsf"])
def test_the_tails_of_the_normal(method):
    assert_like_scipy(getattr(stats.norm, method), *np.ix_(POINTS, PARAMETERS, PARAMETERS))


def test_multivariate_normal_on_any_shape_of_points():
    for x in (ROWS, ROWS[0], ROWS[:1], ROWS.reshape(2, 2, 3), ROWS[:, :2], 1.0, ROWS * np.nan):
        assert_like_scipy(multivariate_normal.logpdf, x, MEAN, COV)
    assert_like_scipy(multivariate_normal.logpdf, ROWS[0])
    assert_like_scipy(lambda x: multivariate_normal.pdf(x, cov=COV), ROWS)


@pytest.mark.parametrize(
    "cov",
    [2.0, [1, 2, 3], np.tril(COV), -COV, 1 + 0 * COV, 1 + 1e-12 * COV, COV[1:, 1:], COV * np.nan],
)
def test_multivariate_normal_takes_and_refuses_the_covariances_that_scipy_does(cov):
    assert_like_scipy(lambda cov: multivariate_normal(MEAN, cov).logpdf(ROWS), np.array(cov))


def test_a_singular_covariance_is_refused_even_if_scipy_allows_it():
    frozen = multivariate_normal(MEAN, np.ones((3, 3)), allow_singular=True)
    for function in (frozen.logpdf, lambda x: multivariate_normal.logpdf(x, x, frozen.cov, True)):
        with pytest.raises(mg.TraceError, match="where cov is singular"):
            mg.jit(function)(MEAN)


def test_a_write_to_the_covariance_after_freezing_changes_nothing():
    outside = multivariate_normal(MEAN, cov := COV.copy())
    cov *= 2

    def f(x):
        inside = multivariate_normal(x, own := COV * x[0])
        own *= 2
        return inside.logpdf(ROWS) + outside.logpdf(x)

    assert_like_scipy(f, MEAN)


def test_each_call_sees_the_frozen_distribution_as_it_is_now():
    priors = []
    compiled = mg.jit(lambda x: priors[0].logpdf(x) + priors[1].logpdf(x), backend="numpy")
    for i, family in enumerate([stats.norm, stats.norm, stats.norm, stats.cauchy], 1):
        priors[:] = family(i, scale=2.0 * i), multivariate_normal(i * MEAN, i * COV)
        assert_close(compiled(MEAN), priors[0].logpdf(MEAN) + priors[1].logpdf(MEAN))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: stats.norm.logpdf(x, x[0], x[1]) + stats.t(df=x[0], scale=x[2]).logpdf(x),
        lambda x: stats.gamma.logpdf(x, a=x[0], scale=x[1]) + stats.expon.logpdf(x, 0.1, x[0]),
        lambda x: stats.beta(x[0], x[1]).logpdf(x) + stats.lognorm.logpdf(x, x[2], scale=x[0]),
        lambda x: stats.poisson(x).logpmf([0, 1, 4]) + stats.binom.logpmf(k=[0, 2, 5], n=5, p=x),
        lambda x: multivariate_normal.logpdf(ROWS, x, COV + np.outer(x, x)),
        lambda x: multivariate_normal(x, x[0]).logpdf(ROWS),  # whose eigenvalues are all equal
    ],
)
def test_transforms(function):
    assert_transforms(function, np.array([0.3, 0.6, 0.8]))


def test_a_point_outside_the_support_does_not_spoil_the_gradient_of_a_mixture():
    def mixture(a):
        x = np.array([-1.0, 2.0])
        return np.sum(np.log(stats.gamma.pdf(x, a[0]) + stats.norm.pdf(x, a[0])))

    assert_transforms(mixture, np.array([1.5]))
