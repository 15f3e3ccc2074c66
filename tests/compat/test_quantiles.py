import numpy as np
import pytest

import minigraph as mg
from tests.compat.numpy_cases import DATA, check_error, check_result, each_way

CASES = [
    "np.nanquantile(labels[labels > 9], t)",
    "np.median(v), np.median(m, 1), np.median(cube, (0, 2), keepdims=True), np.median(point)",
    "np.median(i8, 0), np.median(mask), np.median(f16), np.median(gaps, 1), np.median(empty, 0)",
    "np.median(wild), np.nanmedian(gaps, 1), np.nanmedian(gaps), np.nanmedian(u8)",
    "np.quantile(v, t), np.quantile(f32, t, 1), np.quantile(f32, [0, 0.5, 1], 0)",
    "np.percentile(i8, 30), np.percentile(cube, [[10, 20], [75, 99]], (2, 0), keepdims=True)",
    "np.quantile(i8, 1), np.quantile(m, w / 2), np.percentile(gaps, [25, 75], 1)",
    'np.quantile(wild, [0, 0.4, 0.5, 1]), np.quantile(mask, 0.5, method="lower")',
    "np.nanquantile(gaps, t, 1), np.nanpercentile(gaps, [5, 50], 0), np.nanpercentile(i8, 40)",
    'np.nanquantile(gaps, 0.6, 1, method="higher"), np.nanquantile(empty[:, 0], 0.5)',
    "np.median(m, 1, short), short",
]
ERRORS = {
    "np.quantile(v, t + 1)": "from 0 to 1",
    "np.percentile(v, [50, nan])": "from 0 to 100",
    'np.quantile(v, 0.5, method="best")': "method must be",
    "np.quantile(z, 0.5)": "real numbers",
    "np.median(m, 2)": "out of range",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])


METHODS = """linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf hazen weibull
closest_observation interpolated_inverted_cdf median_unbiased normal_unbiased"""


@pytest.mark.parametrize("method", METHODS.split())
@pytest.mark.parametrize("quantile", [np.quantile, np.nanquantile])
def test_each_method_at_every_size(quantile, method):
    def function(x, q):
        return quantile(x, q, method=method)

    graph = mg.trace(function, mg.Spec(("n",), "float64"), mg.Spec(("k",), "float64"))
    executor, q = mg.Executor("numpy"), np.arange(41) / 40
    for n in (1, 2, 4, 5, 10, 11):
        [got] = executor.run(graph, {"x": DATA["v"][:n], "q": q})
        np.testing.assert_allclose(got, function(DATA["v"][:n], q), rtol=0, atol=1e-14)


def test_a_new_q_or_range_is_no_new_trace():
    def summary(x, q):
        return np.quantile(x, q) + np.histogram(x, 3, (-q, q))[0] + np.std(x, ddof=q)

    compiled, shares = mg.jit(summary), (0.1, 0.5, 0.9)
    got = [compiled(DATA["v"], q) for q in shares]
    assert len(compiled._traces) == 1
    np.testing.assert_allclose(got, [summary(DATA["v"], q) for q in shares], rtol=1e-14)


def test_the_median_of_a_selection_may_be_of_nothing(backend):
    compiled = mg.jit(lambda x, limit: np.median(x[x > limit]), backend=backend)
    x = np.array([1.0, 8.0, 2.0, 4.0])
    got = [compiled(x, limit) for limit in (0.0, 1.0, 5.0, 9.0)]
    np.testing.assert_array_equal(got, [3, 4, 8, np.nan])
