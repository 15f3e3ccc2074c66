import mpmath
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, run_in, run_symbolic

inf, nan = np.inf, np.nan


def all_three(x):
    return mg.softmax(x), mg.log_softmax(x), mg.logsumexp(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("name", [*dt.FLOAT, "int16"])
def test_they_are_accurate_far_from_zero_and_where_one_value_dominates(mode, name):
    x = np.array([[1, 2, 3], [1024, 1024, 1016], [-1024, -1032, -1024], [0, -8, -9], [0, -40, -50]])
    with mpmath.workdps(60):
        totals = [[mpmath.log(sum(mpmath.exp(v) for v in row))] for row in x.tolist()]
        logs = x.astype(object) - np.array(totals)
        expected = [np.vectorize(mpmath.exp)(logs), logs, totals]
    result = dt.named(name if name in dt.FLOAT else "float64")
    info = mg.finfo(result)
    for got, right in zip(run_in(mode, all_three, x.astype(dt.named(name))), expected, strict=True):
        assert got.dtype == result
        np.testing.assert_allclose(
            got.astype(float), np.array(right, float), 4 * info.eps, info.smallest_subnormal
        )


def test_infinities_and_nan(mode):
    x = np.array([[-inf, 5], [inf, 5], [inf, -inf], [inf, inf], [-inf, -inf], [nan, inf], [nan, 1]])
    weights, logs, totals = run_in(mode, all_three, x)
    right = [[0, 1], [1, 0], [1, 0], [0.5, 0.5], *[[nan, nan]] * 3]
    np.testing.assert_array_equal(weights, right)
    np.testing.assert_allclose(np.exp(logs), right, rtol=1e-15)
    np.testing.assert_array_equal(totals[:, 0], [5, inf, inf, inf, -inf, nan, nan])


def test_an_empty_axis(backend):
    x = np.ones((2, 0))
    assert_all_identical(run_symbolic(backend, all_three, x), [x, x, np.full((2, 1), -inf)])


def test_logsumexp_reduces_all_axes_by_default(mode):
    got = run_in(mode, mg.logsumexp, np.zeros((2, 3)))
    assert got.shape == ()
    np.testing.assert_allclose(got, np.log(6), rtol=1e-15)


def test_complex_is_refused():
    with pytest.raises(mg.DTypeError, match=r"softmax.*complex128"):
        mg.softmax([1j])
