import numpy as np
import pytest

import minigraph as mg
from tests.compat.numpy_cases import check_error, check_result, each_way

CASES = [
    'np.convolve(v, short), np.convolve(short, v, "same"), np.convolve(v, [1, 2, 1], "valid")',
    "np.convolve(labels, u8), np.convolve(z[0], short), np.convolve(point, v)",
    "np.convolve(mask[0], mask[1])",
    'np.correlate(v, short), np.correlate(short, v, "same"), np.correlate(z[0], z[1], "full")',
    "np.gradient(v), np.gradient(f32, t), np.gradient(i8, 2, 0.5), np.gradient(u8)",
    "np.gradient(wild)",
    "np.gradient(cube, axis=(2, 0), edge_order=2), np.gradient(z, t, axis=1), np.gradient(v[:2])",
    "np.gradient(v, rising), np.gradient(v, rising, edge_order=2), np.gradient(m, short, 2.0)",
    "np.gradient(wild, np.arange(7))",
    "np.trapezoid(v), np.trapezoid(v, rising), np.trapezoid(m, short, axis=0)",
    "np.trapezoid(empty.T)",
    "np.trapezoid(f32, dx=t), np.trapezoid(i8), np.trapezoid(m, f32, axis=0)",
    "np.interp(m * 3, rising, v), np.interp(t, rising, labels), np.interp(v, [0, 1], [1j, 2])",
    "np.interp(v * 9, rising, u, t, nan), np.interp(gaps, rising, u), np.interp(m, v, u, period=t)",
    "np.unwrap(v * 5), np.unwrap(f32 * 9, axis=0), np.unwrap(v * 5, 5), np.unwrap(v, period=t)",
    "np.unwrap(labels, period=4), np.unwrap(labels * 2, period=5)",
    "np.unwrap(labels * 180, period=360.0)",
]
ERRORS = {
    "np.convolve(v, m)": "1 axis",
    "np.convolve(v, empty[:, 0])": "at least 1",
    'np.correlate(v, u, "wide")': "mode must be",
    "np.gradient(v, edge_order=3)": "1 or 2",
    "np.gradient(m, 1, 2, 3)": "spacing for each",
    "np.gradient(v, short)": "size|positions",
    "np.interp(v, rising, short)": "xp",
    "np.interp(v, rising, u, period=t - t)": "must not be 0",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])


def test_a_gradient_keeps_a_symbolic_size_and_needs_two_samples():
    def slope(x):
        result = np.gradient(x)
        assert str(result.shape[0]) == "n"
        return result

    graph = mg.trace(slope, mg.Spec(("n",), "float64"))
    assert graph(np.array([1.0, 4.0])).tolist() == [3, 3]
    with pytest.raises(mg.Error):
        graph(np.array([1.0]))
    with pytest.raises(mg.ShapeError, match="at least 2"):
        np.gradient(mg.ones(1))
