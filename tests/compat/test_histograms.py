import numpy as np
import pytest

import minigraph as mg
from tests.compat.numpy_cases import check_error, check_result, each_way

CASES = [
    "np.bincount(labels), np.bincount(labels, w), np.bincount(u8, minlength=300)",
    "np.bincount(mask[0])",
    "np.bincount(labels, w, 5) / np.arange(1, 6), np.bincount(labels[:0], minlength=2)",
    "np.bincount(labels, w, 5) / np.bincount(labels, minlength=5)",
    "np.digitize(m, rising), np.digitize(labels, [4, 3, 1], True), np.digitize(t, rising)",
    "np.histogram(v), np.histogram(f32, 4), np.histogram(labels, 4), np.histogram(empty, 2)",
    "np.histogram(v, 5, (-t, t + 1)), np.histogram(f32, 3, (-1, 1)), np.histogram(gaps, 4, (0, 4))",
    "np.histogram(f32, 7, (np.min(f32), np.max(f32))), np.histogram(point, 3)",
    "np.histogram(mask, 2)",
    "np.histogram(m, rising, density=True), np.histogram(labels, [0, 1, 3])",
    "np.histogram(v, 4, weights=w, density=True), np.histogram(labels, 2, (1, 3), weights=labels)",
    "np.histogram(m, 3, weights=z), np.histogram(gaps, [0, 2, 5], weights=np.ones_like(gaps))",
    'np.histogram(m, "auto"), np.histogram_bin_edges(v, "sqrt", (0, 1))',
    "np.histogram2d(v, u), np.histogram2d(v, labels, (2, 3), [[-t, 1], [0, 4]], weights=w)",
    "np.histogram2d(v, u, rising, density=True), np.histogram2d(f32[0], f32[1], [3, [-1, 0, 1]])",
]
ERRORS = {
    "np.bincount(labels - 1)": "negative",
    "np.bincount(v)": "float64",
    "np.bincount(labels, short)": "weights has",
    "np.digitize(v, u)": "monotonic",
    "np.histogram(v, 0)": "at least 1",
    "np.histogram(v, u)": "must not decrease",
    "np.histogram(gaps)": "not finite",
    "np.histogram(v, 3, (t, 0))": "max must be larger",
    'np.histogram(v, "auto", weights=w)': "weighted",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])


def test_the_size_of_a_count_is_checked_when_it_is_known(backend):
    shares = mg.jit(lambda x, total: np.bincount(x, minlength=3) / total, backend=backend)
    assert shares(np.array([0, 1, 1]), np.full(3, 2.0)).tolist() == [0.5, 1, 0]
    with pytest.raises(mg.ShapeError, match="sizes"):
        shares(np.array([0, 1, 3]), np.full(3, 2.0))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_on_an_edge_fall_where_numpy_puts_them(dtype):
    x = (np.arange(101) / 100).astype(dtype)
    for bins in (3, 10, 20, 50):
        for options in ({}, {"range": (0.1, 0.9)}, {"weights": np.arange(101)}):
            got = np.histogram(mg.asarray(x), bins, **options)
            for a, b in zip(got, np.histogram(x, bins, **options), strict=True):
                np.testing.assert_array_equal(np.asarray(a), b, strict=True)
