import numpy as np
import pytest

import minigraph as mg
from tests.compat.numpy_cases import DATA, check_error, check_result, each_way
from tests.support import assert_identical, run_in

CASES = [
    "np.sum(m), np.sum(m, 0), np.sum(cube, (0, -1), None, None, True), np.sum(point, 0)",
    "np.sum(i8), np.sum(u8), np.sum(mask, 1), np.sum(i8, 1, np.int8), np.sum(empty, 0)",
    "np.sum(f32, 1, where=mask, initial=t), np.sum(i8, initial=2.5), np.sum(z, where=mask[0])",
    "np.prod(m, 1), np.prod(i8, 0, initial=2, where=mask), np.prod(empty), np.prod(f16, 0)",
    "np.max(m), np.amax(i8, 0), np.min(gaps, 1), np.amin(mask, 1, None, True)",
    "np.max(empty, 0, initial=-1), np.min(f32, 1, where=mask, initial=t), np.max(m, initial=9)",
    "np.ptp(m), np.ptp(u8), np.ptp(cube, (0, 1), keepdims=True)",
    "np.all(mask, 0), np.any(i8, 1, keepdims=1), np.all(m > 0, 1, where=mask), np.any(empty)",
    "np.any(m > 1, 0, where=mask), np.count_nonzero(i8, 0), np.count_nonzero(gaps)",
    "np.argmax(m), np.argmin(gaps, 1), np.argmax(cube, 1, keepdims=True), np.argmin(point, 0)",
    "np.mean(m, 0), np.mean(i8), np.mean(f16, 1), np.mean(z), np.mean(empty, 0)",
    "np.mean(f32, 0, np.float64), np.mean(u8, dtype=int), np.mean(f32, 1, where=mask)",
    "np.var(m), np.std(f32, 0, ddof=1), np.var(i8, 1, None, None, 1, True), np.std(z, 1)",
    "np.var(m, 1, where=mask), np.std(m, correction=t), np.var(f32, dtype=float), np.std(f16)",
    "np.var(short, ddof=4), np.var(empty, 0), np.std(m, 1, mean=np.mean(m, 1, keepdims=True))",
    "np.average(v), np.average(v, weights=w), np.average(i8, 0, returned=True)",
    "np.average(m, 0, short, True), np.average(f32, 1, f16, keepdims=True), np.average(u8, 0, u8)",
    "np.average(cube, (2, 1), abs(cube[0].T), True)",
    "np.allclose(v, v + 1e-9), np.allclose(v, u), np.allclose(gaps, gaps, equal_nan=True)",
    "np.array_equal(v, v), np.array_equal(v, u), np.array_equal(v, v[:4])",
    "np.array_equal(v, short)",
    "np.array_equal(gaps, gaps), np.array_equal(gaps, gaps, True)",
    "np.sum(m, 1, None, short), short",
    "np.mean(m, 1, out=short), short",
    "np.max(m, 1, short), short",
]
ERRORS = {
    "np.sum(m, 2)": "out of range",
    "np.sum(m, where=i8)": "dtype bool",
    "np.max(empty, 0)": "at least 1",
    "np.max(m, where=mask)": "needs initial",
    "np.var(m, ddof=1, correction=1)": "only one",
    "np.average(v, weights=w - w)": "sum to zero",
    "np.average(m, weights=short)": "axis must be given",
    "np.average(m, 1, short)": "size|shape",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])


@pytest.mark.parametrize("reduce", [np.mean, np.std, np.nanmean, np.average, np.median])
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_half_types_are_rounded_once(mode, reduce, name):
    x = np.linspace(50, 90, 3001).astype(getattr(mg, name))
    assert_identical(run_in(mode, reduce, x), reduce(x.astype(float)).astype(x.dtype))


def test_a_full_reduction_is_a_scalar_that_is_rebound_and_not_written():
    for reduce in (np.sum, np.std, np.nanmax, np.nanargmax, np.median, np.average, np.corrcoef):
        first = second = reduce(mg.asarray(DATA["v"]))
        second += 1
        assert float(second) == float(first) + 1


def test_sizes_that_turn_out_to_differ_make_arrays_unequal():
    graph = mg.trace(np.array_equal, mg.Spec(("n",), "int64"), mg.Spec(("m",), "int64"))
    assert [bool(graph(np.arange(2), np.arange(n))) for n in (0, 2, 3)] == [False, True, False]


def test_complex_extremes_are_left_to_numpy():
    assert np.max(mg.asarray(DATA["z"])) == np.max(DATA["z"])
    with pytest.raises(mg.TraceError, match="complex values"):
        mg.jit(lambda z: np.max(z))(DATA["z"])
