import ml_dtypes
import mpmath
import numpy as np
import pytest

import minigraph as mg
from tests.ops import founding
from tests.ops.founding import COMPLEXES, FLOATS, INTEGERS, array, assert_refused, assert_within
from tests.support import assert_identical, run_in

exact = np.vectorize(lambda x: float(mpmath.sincpi(float(x))), otypes=[float])


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(mode, dtype):
    info = ml_dtypes.finfo(getattr(mg, dtype))
    ones = [0, float(info.smallest_subnormal), float(info.tiny)]
    zeros = [
        *range(1, 20),
        2.0 ** (info.nmant + 1) - 1,
        2.0**info.nmant + 1,
        float(info.max),
        np.inf,
    ]
    x = array([*ones, *zeros, np.nan], dtype)
    expected = array([1] * len(ones) + [0] * len(zeros) + [np.nan], dtype)
    for result in run_in(mode, lambda t: (mg.sinc(t), t.sinc(), mg.sinc(-t)), x):
        assert_identical(result, expected)


def test_the_argument_is_reduced_before_it_meets_pi(mode):
    assert_within(3, run_in(mode, mg.sinc, np.float32(1000000.5)), 3.1830973e-7)
    for dtype in (np.float32, np.float64):
        whole = np.arange(-100, 101, dtype=dtype)
        x = np.concatenate([np.nextafter(whole, 200), np.nextafter(whole, -200), whole + 0.3])
        assert_within(3, run_in(mode, mg.sinc, x), exact(x))


def test_numbers_and_lists():
    assert_within(3, mg.sinc(0.5).numpy(), 2 / np.pi)
    assert_identical(mg.sinc([0.0, 1.0]), np.array([1.0, 0.0]))


def test_shapes_and_layouts(mode):
    x = np.linspace(-9, 9, 95, dtype=np.float32).reshape(5, 19)
    founding.check_layouts(mode, mg.sinc, x, lambda y, x: assert_within(3, y, exact(x)))


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_in_place(mode, dtype):
    founding.check_in_place(mode, "sinc", np.linspace(-9, 9, 23, dtype=dtype))


def test_in_place_on_a_0d_tensor_and_on_a_numpy_array():
    tensor, plain = mg.asarray(0.0), np.array([0.0, 2.0])
    assert tensor.sinc_() is tensor
    assert mg.sinc_(plain) is plain
    assert (tensor.item(), plain.tolist()) == (1, [1, 0])


def test_in_place_needs_something_to_write_into():
    with pytest.raises(ValueError, match="read-only"):
        mg.sinc_(np.broadcast_to(0.5, (3,)))
    with pytest.raises(mg.DTypeError, match="to write into"):
        mg.sinc_([0.5])


def test_large_operands(backend):
    x = np.linspace(-100, 100, 300_007, dtype=np.float32)
    assert_within(3, founding.check_threads(backend, mg.sinc, x)[::499], exact(x[::499]))


@pytest.mark.parametrize("function", [mg.sinc, mg.sinc_])
def test_bad_calls(function):
    founding.check_bad_calls(function, "sinc")
    for dtype in ["bool", *COMPLEXES]:
        assert_refused(mg.DTypeError, function, array([1], dtype), dtype, *FLOATS)
    for dtype in INTEGERS:
        assert_refused(mg.DTypeError, function, array([1], dtype), dtype, *FLOATS, "astype")
