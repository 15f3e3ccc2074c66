import pytest

from tests.compat.numpy_cases import check_error, check_result, each_way

CASES = [
    "np.polyval([1, -2, 3], m), np.polyval(short[[0, 1, 2]], t), np.polyval([2, 1], i8)",
    "np.polyval(short[[1, 2]], f32), np.polyval(np.poly1d([1, 2]), v)",
    "np.polyval(labels[[0, 2]], 2)",
    "np.polyval(np.polyfit(v, u, 2), v), np.polyval([], v), np.polyval(m[[0, 1]], m[0])",
    "np.vander(short), np.vander(labels, 3, True), np.vander(f32[0], 2), np.vander(v, 0)",
    "np.polyfit(v, u, 1), np.polyfit(labels, v, 2, w=w), np.polyfit(short, m, 1)",
    'np.polyfit(v, u, 2, cov=True), np.polyfit(short, m, 1, cov="unscaled")',
    "np.polyfit(v, u, 1, full=True), np.polyfit(f32[0], f32[1], 1)",
]
ERRORS = {
    "np.vander(m)": "1 axis",
    "np.polyfit(v, u, -1)": "negative",
    "np.polyfit(m, m, 1)": "expected shapes",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])
