import pytest

from tests.compat.numpy_cases import check_error, check_result, each_way

CASES = [
    "np.nansum(gaps, 0, None, None, False, 1, gaps != 2)",
    "np.nansum(gaps), np.nansum(gaps, 1), np.nanprod(gaps, 0), np.nansum(i8, 0)",
    "np.nanmean(gaps, 1), np.nanmean(gaps, 0, keepdims=True), np.nanmean(i8), np.nanmean(z)",
    "np.nanvar(gaps, 1), np.nanstd(gaps, 0, ddof=1), np.nanvar(gaps, 0, ddof=2), np.nanstd(u8)",
    "np.nanmax(gaps), np.nanmin(gaps, 1), np.nanmax(gaps, 1, initial=3), np.nanmin(i8, 0)",
    "np.nanmax(wild), np.nanmin(wild), np.nansum(gaps, where=gaps != 2)",
    "np.nanmin(gaps, 1, where=gaps != 1, initial=4), np.nanmean(gaps, where=gaps != 2)",
    "np.nanargmax(gaps), np.nanargmin(gaps, 0), np.nanargmax(i8, 1, keepdims=True)",
]
ERRORS = {
    "np.nanargmax(gaps, 1)": "all NaN",
    "np.nanmin(empty)": "at least 1",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])
