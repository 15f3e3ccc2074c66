import pytest

from tests.compat.numpy_cases import check_error, check_result, each_way

CASES = [
    "np.cumsum(m), np.cumsum(i8, 1), np.cumsum(mask, 0), np.cumsum(point), np.cumsum(empty)",
    "np.cumprod(m, 0), np.cumprod(i8, 1, float), np.nancumsum(gaps, 1), np.nancumprod(gaps)",
    "np.cumulative_sum(v, include_initial=True), np.cumulative_prod(m, axis=1)",
    "np.cumsum(v, 0, None, u), u",
    "np.diff(v), np.diff(m, 2, 0), np.diff(mask), np.diff(u8), np.diff(v, 0), np.diff(short, 5)",
    "np.diff(v, prepend=0), np.diff(f32, 1, 0, t, f32[:2])",
    "np.ediff1d(m), np.ediff1d(v, t, [1, 2]), np.ediff1d(i8, to_begin=np.int8(3))",
]
ERRORS = {
    "np.cumsum(m, 2)": "out of range",
    "np.diff(v, -1)": "negative",
    "np.diff(point)": "0-d",
    "np.ediff1d(labels, to_end=0.5)": "cannot be cast",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])
