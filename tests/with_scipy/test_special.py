import mpmath
import numpy as np
import pytest
from scipy import special

import minigraph as mg
from tests.with_scipy.comparing import assert_like_scipy, assert_transforms

SIZES = np.array([0, 1e-30, 0.5, 1, 2, 2.5, 7, 30, 800, 1e20, np.inf])
EDGES = np.concatenate([SIZES, -SIZES, [np.nan]])
PAIRS = np.stack(np.meshgrid(EDGES, EDGES), axis=-1).reshape(-1, 2)
UNARY = [
    "gammaln",
    "gamma",
    "digamma",
    "expit",
    "logit",
    "log_expit",
    "erf",
    "erfc",
    "ndtr",
    "log_ndtr",
    "expm1",
    "log1p",
]
BINARY = ["betaln", "xlogy", "xlog1py"]
SUMS = [special.logsumexp, special.softmax, special.log_softmax]


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_a_ufunc_has_scipys_edge_values_and_dtypes(name):
    ufunc = getattr(special, name)
    for x in (PAIRS, PAIRS.astype("float32"), np.arange(6).reshape(3, 2), np.ones((1, 2), "int8")):
        assert_like_scipy(lambda x: ufunc(*x.T[: ufunc.nin]), x)
    assert_like_scipy(lambda x: ufunc(*x.T[: ufunc.nin]), PAIRS, backend="native")


def test_they_fuse_with_what_is_around_them():
    def f(x):
        return np.sum(special.gammaln(2 * x) + special.xlogy(x, x) * special.log_ndtr(x))

    assert "1 step, 1 native kernel" in str(mg.jit(f).plan(np.ones(1000)))


@pytest.mark.parametrize("function", SUMS)
def test_sums_of_exponentials(function):
    x = np.sin(np.arange(24.0)).reshape(2, 3, 4)
    assert_like_scipy(lambda x: function(x, axis=1), PAIRS)
    for axis in (None, (0, 2), 3):
        assert_like_scipy(lambda x, axis: function(x, axis), x, axis)
    for each in (x.astype("float32"), np.arange(3), np.array(2.0), np.zeros(0), np.ones(2, bool)):
        assert_like_scipy(function, each)
    assert_like_scipy(lambda x: function([x[0], 2 * x[1]], axis=0), x)


@pytest.mark.parametrize("b", [0.5, [1, 2], [0, 1], [-1, 1], [0, 0]])
def test_logsumexp_with_weights_and_signs(b):
    x = np.array([[0, 1], [3, -2], [600, 601], [-np.inf, 0], [2, 2]])
    assert_like_scipy(lambda x: special.logsumexp(x, 1, b, keepdims=True), x)
    assert_like_scipy(lambda x: special.logsumexp(x, axis=1, b=b, return_sign=True), x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: special.gammaln(x - 2) + special.digamma(x - 2) + special.betaln(x, 9 * x[0]),
        lambda x: special.expit(x) * special.logit(x) + special.log_expit(x),
        lambda x: special.erf(x) * special.erfc(x) + special.ndtr(x) * special.log_ndtr(-9 * x),
        lambda x: special.xlogy(x, x[0]) + special.xlog1py(x[1], x) + special.polygamma(1, 9 * x),
        lambda x: special.softmax(x) * special.log_softmax(x) + special.logsumexp(x, b=x),
    ],
)
def test_transforms(function):
    assert_transforms(function, np.array([0.3, 0.6, 0.8]))


@pytest.mark.parametrize("x", [-1e6, -300.0, -41.0, -39.0, -3.0, 0.0, 9.0])
def test_log_ndtr_has_two_derivatives_far_into_its_tail(x):
    slope = mg.grad(special.log_ndtr)
    with mpmath.workdps(60):
        ratio = mpmath.npdf(x) / mpmath.ncdf(x)
        expected = float(ratio), float(-ratio * (x + ratio))
    np.testing.assert_allclose([slope(x), mg.grad(slope)(x)], expected, rtol=1e-11)


def test_a_weight_of_zero_keeps_the_gradient_finite():
    def bernoulli(p):
        y = np.array([0.0, 1.0])
        return np.sum(special.xlogy(y, p) + special.xlog1py(1 - y, -p))

    assert mg.grad(bernoulli)(np.array([0.0, 1.0])).tolist() == [-1, 1]


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_betaln_keeps_its_digits_where_large_terms_cancel(backend):
    a = np.array([7.9, 6.3, -50.3, -1e6 - 0.3, -1e9 - 0.7, -90.25, -3e5 - 0.1])
    b = np.array([0.1, 0.01, 52.5, 0.5, 1e-3, -0.4, 3e5 + 2.5])
    with mpmath.workprec(200):
        true = [float(mpmath.log(abs(mpmath.beta(*pair)))) for pair in zip(a, b, strict=True)]
    got = mg.jit(lambda a, b: special.betaln(a, b), backend=backend)(a, b)
    np.testing.assert_array_max_ulp(got, np.array(true), 4)
