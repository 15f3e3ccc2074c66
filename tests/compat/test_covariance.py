import pytest

from tests.compat.numpy_cases import check_error, check_result, each_way

CASES = [
    "np.cov(m), np.cov(v), np.cov(v, u), np.cov(f32, rowvar=False), np.cov(i8, bias=True)",
    "np.cov(z), np.cov(m, m[0], ddof=2), np.cov(f32, dtype=np.float32), np.cov(m[:, :1])",
    "np.cov(v, u, fweights=labels), np.cov(v, u, aweights=w)",
    "np.cov(v, fweights=labels, aweights=w)",
    "np.corrcoef(v, u), np.corrcoef(m, rowvar=False), np.corrcoef(v), np.corrcoef(z)",
]
ERRORS = {
    "np.cov(cube)": "at most 2",
    "np.cov(v, aweights=u)": "negative",
    "np.cov(v, ddof=0.5)": "whole number",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])
