"""Gradients at ties, zeros and infinities, which random samples do not reach."""

import numpy as np
import pytest

import minigraph as mg
from tests.ops.slopes import assert_curvature_of_numpy, assert_slope_of_numpy, gradient_in
from tests.support import assert_identical

inf, nan = np.inf, np.nan

EXACT = {
    "ties share a max": (
        lambda x: mg.max(x, axis=1),
        [[3, 1, 3], [0, 2, 1]],
        [[0.5, 0, 0.5], [0, 1, 0]],
    ),
    "ties share a min": (mg.min, [-inf, 1, -inf], [0.5, 0, 0.5]),
    "a NaN is the max": (mg.max, [1, nan, 2], [0, 1, 0]),
    "ties share a distinct value": (mg.unique_values, [2, 1, 2], [0.5, 1, 0.5]),
    "ties keep their order in a sort": (lambda x: mg.sort(x)[1], [2, 1, 2], [1, 0, 0]),
    "and among the largest": (lambda x: mg.top_k(x, 1)[0], [1, 2, 2], [0, 1, 0]),
    "a product that underflows": (mg.prod, [2.0**-100, 2.0**-100], [2.0**-100, 2.0**-100]),
    "equal values have no spread": (mg.std, [2, 2, 2], [0, 0, 0]),
    "masked terms": (
        lambda x: mg.logsumexp(x, axis=1),
        [[0, -inf, 0], [-inf] * 3],
        [[0.5, 0, 0.5], [0, 0, 0]],
    ),
    "a masked weight": (lambda x: mg.softmax(x)[0], [1, -inf, 1], [0.25, 0, -0.25]),
    "a masked class": (lambda x: mg.log_softmax(x)[0], [900, -inf, 900], [0.5, 0, -0.5]),
    "a mean of some": (lambda x: x[x > 0].mean(), [1, -1, 2], [0.5, 0, 0.5]),
    "a mean of none": (lambda x: x[x > 0].mean(), [-1, -2], [0, 0]),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_gradient(mode, name):
    function, x, expected = EXACT[name]
    got = gradient_in(mode, function, np.float32(x))
    assert (got.dtype, got.tolist()) == (np.float32, expected)


@pytest.mark.parametrize("function", [np.prod, np.cumprod])
def test_products_with_zeros(mode, function):
    x = np.array([[2.0, 0, 3, 0.5], [0, 2, 0, 3], [0, 0, 1, 0], [1, 2, 3, 0]])
    assert_slope_of_numpy(mode, lambda x: function(x, axis=1), x)
    assert_curvature_of_numpy(mode, lambda x: function(x, axis=1), x)


@pytest.mark.parametrize("function", [mg.mean, mg.max])
def test_a_count_may_be_beyond_float16(mode, function):
    got = gradient_in(mode, function, np.ones(2**17, np.float16))
    assert_identical(got, np.full(2**17, 2.0**-17, np.float16))


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "var", "std"])
def test_composites(mode, name):
    plain = {
        "softmax": lambda x: np.exp(x) / np.exp(x).sum(),
        "log_softmax": lambda x: x - np.log(np.exp(x).sum()),
        "logsumexp": lambda x: np.log(np.exp(x).sum()),
        "var": np.var,
        "std": np.std,
    }

    def function(x):
        return getattr(mg, name)(x) if isinstance(x, mg.Tensor) else plain[name](x)

    x = np.array([1.5, -0.5, 1.5, 0.25])
    assert_slope_of_numpy(mode, function, x)
    assert_curvature_of_numpy(mode, function, x)
