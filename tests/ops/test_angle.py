import itertools
import math

import numpy as np
import pytest

import minigraph as mg
from tests.ops import founding
from tests.ops.founding import FLOATS, INTEGERS, array, assert_within
from tests.support import assert_identical, run_in

phase = np.vectorize(lambda z: math.atan2(z.imag, z.real), otypes=[float])


@pytest.mark.parametrize(("dtype", "part"), [("complex64", "float32"), ("complex128", "float64")])
def test_signed_zeros_infinities_and_nan(mode, dtype, part):
    values = [0.0, -0.0, 2.0, -2.0, math.inf, -math.inf, math.nan]
    pairs = [(a, b) for a, b in itertools.product(values, repeat=2) if not abs(a) == abs(b) == 2]
    z = array([complex(*pair) for pair in pairs], dtype)
    expected = array([math.atan2(imag, real) for real, imag in pairs], part)
    for result in run_in(mode, lambda t: (mg.angle(t), t.angle()), z):
        assert_identical(result, expected)


def test_parts_whose_squares_are_out_of_range(mode):
    z = array([1e-30 + 1e-30j, 3e38 - 2e38j, -1e-45 + 3e-45j, 1e30 + 1e-10j], "complex64")
    assert_within(3, run_in(mode, mg.angle, z), phase(z))


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_keep_their_dtype_and_nan(mode, dtype):
    x = array([-2, -1e-7, -np.inf, -0.0, 0, 3, np.inf, np.nan, -np.nan], dtype)
    expected = array([np.pi] * 3 + [0] * 4 + [np.nan] * 2, dtype)
    assert_identical(run_in(mode, mg.angle, x), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_give_float64(mode, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, 0, limits.max], dtype)
    assert_identical(run_in(mode, mg.angle, x), np.array([np.pi if limits.min else 0.0, 0, 0]))


def test_bool_gives_float64(mode):
    assert_identical(run_in(mode, mg.angle, np.array([True, False])), np.zeros(2))


def test_numbers_and_lists():
    assert_identical(mg.angle(1j), np.float64(np.pi / 2))
    assert_identical(mg.angle([-1, 1]), np.array([np.pi, 0]))


def test_shapes_and_layouts(mode):
    z = np.exp(1j * np.arange(95)).astype(np.complex64).reshape(5, 19)
    founding.check_layouts(mode, mg.angle, z, lambda y, z: assert_within(3, y, phase(z)))


def test_large_operands(backend):
    z = np.exp(1j * np.arange(300_007)).astype(np.complex64)
    assert_within(4, founding.check_threads(backend, mg.angle, z), np.angle(z.astype(complex)))


def test_bad_calls():
    founding.check_bad_calls(mg.angle, "angle")
