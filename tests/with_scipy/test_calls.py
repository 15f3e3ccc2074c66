"""The ways in which a program reaches SciPy, and the error for what is not covered."""

import functools
import statistics

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.sparse
import scipy.stats
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp, softmax
from scipy.stats import norm

import minigraph as mg
from minigraph.core.base.errors import GradientError
from tests.with_scipy.comparing import assert_close, assert_near, differences

X, K = np.array([0.3, 0.6, 0.8]), np.eye(3) + 0.2
FROZEN, SPARSE, FACTOR = norm(1, 2), scipy.sparse.csr_array(K), scipy.linalg.cho_factor(K)
TABLE = {"family": norm, "method": FROZEN.logpdf, "function": logsumexp}
SPLINE = scipy.interpolate.CubicSpline([0, 1, 2], [1, 2, 0])


class Model:
    def __init__(self):
        self.prior, self.family, self.design = norm(0, 3), scipy.stats.t, SPARSE

    def __call__(self, x):
        return self.prior.logpdf(x) + self.family.logpdf(self.design @ x, df=3)


def importing(x):
    import scipy.linalg
    from scipy.stats import gamma

    return scipy.linalg.solve(a=K, b=gamma.logpdf(x, 2))


def by_default(x, family=norm, reduce=logsumexp):
    return reduce(family.logpdf(x))


def in_a_loop(x):
    total = 0.0
    for i in range(12):
        if x[i % 3] > 0.5:
            total += norm(x[0], 2).logpdf(x[1]) + FROZEN.logpdf(x[2]) + gammaln(x[0])
        total += SPARSE.dot(x)[1] + scipy.linalg.cho_solve(FACTOR, x)[0]
    return total


def writing(x):
    constant, y = scipy.linalg.cholesky(K), x.copy()
    constant[0] *= gammaln(y, out=y)
    return constant


WAYS = {
    "full name": lambda x: scipy.stats.norm.logpdf(x, loc=x[0], scale=x[1]),
    "table": lambda x: TABLE["family"].logpdf(x) + TABLE["method"](x) + TABLE["function"](x),
    "attributes": Model(),
    "importing": importing,
    "default": by_default,
    "loop": in_a_loop,
    "writing": writing,
    "partial": functools.partial(norm.logpdf, scale=2),
    "itself": logsumexp,
    "frozen method itself": FROZEN.logpdf,
    "passed to NumPy": lambda x: np.apply_along_axis(logsumexp, 1, K * x),
    "on constants": lambda x: x * norm.ppf(0.9) + norm(1, 2).std() + norm.logpdf(1.0),
}


@pytest.mark.parametrize("function", WAYS.values(), ids=WAYS)
def test_however_it_is_reached(function):
    def loss(x):
        return np.sum(function(x))

    assert_close(mg.jit(function, backend="numpy")(X), function(X))
    assert_close(mg.vmap(function)(X[None])[0], function(X))
    assert_near(mg.grad(loss)(X), differences(loss, X))
    assert_near(mg.jit(mg.grad(loss), backend="numpy")(X), differences(loss, X))


def test_a_loop_that_calls_scipy_is_not_unrolled():
    assert [node.op.name for node in mg.jit(in_a_loop).graph(X).nodes].count("loop") == 1


def test_sizes_may_be_symbols():
    def f(x):
        y, covariance = x[:, 0], np.exp(-cdist(x, x)) + np.eye(x.shape[0])
        weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(covariance), softmax(y))
        density = scipy.stats.multivariate_normal.logpdf(y, weights, covariance)
        return density + scipy.linalg.expm(covariance) @ (x @ SPARSE)

    graph = mg.trace(f, mg.Spec(("n", 3), "float64"))
    for rows in (1, 2, 3):
        assert_close(graph(K[:rows]), f(K[:rows]))


@pytest.mark.parametrize("function", [lambda x: x @ SPARSE, lambda x: cdist(x, K)])
def test_a_symbolic_size_of_one_is_not_broadcast(function):
    graph = mg.trace(function, mg.Spec((3, "n"), "float64"))
    with pytest.raises(mg.ShapeError):
        graph(K[:, :1])


def test_a_saved_graph_gives_scipys_values(tmp_path):
    def f(x):
        return scipy.stats.multivariate_normal.logpdf(gammaln(x), SPARSE @ x, K * x[0])

    mg.trace(f, X).save(tmp_path / "f.mgraph")
    assert_close(mg.load(tmp_path / "f.mgraph")(X), f(X))


NOT_COVERED = {
    "scipy.linalg.sqrtm": lambda x: scipy.linalg.sqrtm(K * x),
    "scipy.stats.chi2.logpdf": lambda x: scipy.stats.chi2.logpdf(x, 3),
    "scipy.stats.norm.ppf": lambda x: FROZEN.ppf(x),
    "scipy.stats.skew": lambda x: scipy.stats.skew(x),
    "scipy.interpolate.CubicSpline": lambda x: SPLINE(x),
    "scipy.spatial.distance.cdist": lambda x: cdist(K * x, K, "dice"),
    "statistics.fmean": lambda x: statistics.fmean(x),
}


@pytest.mark.parametrize(("how", "error"), [(mg.jit, mg.TraceError), (mg.grad, GradientError)])
@pytest.mark.parametrize("name", NOT_COVERED)
def test_the_error_for_another_call_names_it_and_the_users_line(name, how, error):
    function = NOT_COVERED[name]
    with pytest.raises(error) as raised:
        how(lambda x: np.sum(function(x)))(X)
    assert str(raised.value).startswith(name)
    assert f"at {__file__}:{function.__code__.co_firstlineno}:" in str(raised.value)
    assert "-packages" not in str(raised.value)


def test_a_frozen_distribution_cannot_be_changed_in_a_trace():
    def f(x):
        frozen = norm(0, 1)
        frozen.args = (1, 2)
        return frozen.logpdf(x)

    with pytest.raises(mg.TraceError, match="change to `args`"):
        mg.jit(f)(X)


def test_a_librarys_own_error_about_a_tensor_gets_the_users_line():
    with pytest.raises(ValueError, match=f"diags got a traced tensor.*\n  at {__file__}"):
        mg.jit(lambda x: scipy.sparse.diags(x) @ x)(X)
