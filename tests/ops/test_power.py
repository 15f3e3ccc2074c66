import itertools
import math
from math import inf, nan

import mpmath
import numpy as np
import pytest

import minigraph as mg
from tests.ops.founding import FLOATS, INTEGERS, array, assert_within
from tests.support import assert_identical, run_in

# Every power among these is exact, or is one of C99's special cases.
BASES = [0.0, -0.0, 1, -1, 4, -4, 0.25, -0.25, inf, -inf, nan]
EXPONENTS = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 4, 0.5, -0.5, 1.5, 2.0**15, -(2.0**15), inf, -inf, nan]


def c99_pow(x, y):
    """`math.pow` follows C99, but raises where that would set a flag."""
    try:
        return math.pow(x, y)
    except (ValueError, OverflowError):
        if x < 0 and y % 1:
            return nan
        return math.copysign(inf, x) if y % 2 == 1 else inf


def scalar_pow(x, y):
    if y == 0.5:
        return nan if x < 0 else math.sqrt(x)
    return c99_pow(x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_cases(mode, dtype):
    x, y = array(BASES, dtype)[:, None], array(EXPONENTS, dtype)
    expected = array([[c99_pow(a, b) for b in EXPONENTS] for a in BASES], dtype)
    assert_identical(run_in(mode, mg.pow, x, y), expected)
    assert_identical(run_in(mode, mg.pow, x.T, y[:, None]), expected.T)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_0d_exponent_whether_constant_or_fed(mode, dtype):
    x = array(BASES, dtype)
    constant = run_in(mode, lambda t: tuple(t**y for y in EXPONENTS), x)
    for y, result in zip(EXPONENTS, constant, strict=True):
        expected = array([scalar_pow(a, y) for a in BASES], dtype)
        assert_identical(result, expected)
        assert_identical(run_in(mode, mg.pow, x, array(y, dtype)), expected)


def test_only_a_0d_half_is_a_square_root(mode):
    x, root, power = np.array([-0.0, -inf]), np.array([-0.0, nan]), np.array([0.0, inf])
    assert_identical(run_in(mode, lambda t: t**0.5, x), root)
    assert_identical(run_in(mode, mg.pow, x, np.array([0.5])), power)
    assert_identical(run_in(mode, lambda t: t ** mg.full((2,), 0.5), x), power)
    spread = run_in(mode, lambda t, y: t ** mg.broadcast_to(y, (2,)), x, np.array(0.5))
    assert_identical(spread, power)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_parity_of_huge_exponents(mode, dtype):
    info = np.finfo(dtype)
    top = 2.0 ** (info.nmant + 1)
    y = array([top - 1, top, top + 2, 1 - top, top / 2 - 0.5, info.max, -info.max], dtype)
    assert_identical(
        run_in(mode, lambda t: (-1.0) ** t, y), array([-1, 1, 1, -1, nan, 1, 1], dtype)
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_of_two_are_exact(mode, dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_identical(
        run_in(mode, lambda t: 2.0**t, n.astype(dtype)), np.ldexp(1.0, n).astype(dtype)
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_whole_powers_are_exact(mode, dtype):
    pairs = [(a, b) for a, b in itertools.product(range(-40, 41), range(30)) if abs(a**b) < 2**24]
    x, y = array(pairs, dtype).T
    assert_identical(run_in(mode, mg.pow, x, y), array([a**b for a, b in pairs], dtype))


def test_a_logarithm_of_a_power_is_not_rewritten(mode):
    assert run_in(mode, lambda a, b: mg.log(a**b), np.float32(0), np.float32(0)) == 0


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_around(mode, dtype):
    limits, exponents = np.iinfo(dtype), [0, 1, 2, 5, 127]
    x = np.array([limits.min, 0, 1, 3, limits.max], dtype)
    modulus = 1 << limits.bits
    rows = [[pow(a, b, modulus) for a in x.tolist()] for b in exponents]
    expected = np.array(rows, np.uint64).astype(dtype)
    assert_identical(run_in(mode, lambda t: tuple(t**b for b in exponents), x), expected)
    assert_identical(run_in(mode, mg.pow, x, np.array(exponents, dtype)[:, None]), expected)


def test_an_integer_to_a_negative_power_is_an_error(mode):
    x = np.array([1, 2])
    with pytest.raises(ValueError, match="negative"):
        run_in(mode, lambda t: t**-1, x)
    with pytest.raises(ValueError, match="negative"):
        run_in(mode, mg.pow, x, np.array([1, -1]))


def test_promotion_is_numpys(mode):
    flags, whole = np.array([True, False]), np.int32([4, 9])
    assert_identical(run_in(mode, mg.pow, flags, flags), np.int8([1, 1]))
    assert_identical(run_in(mode, lambda t: t**0.5, whole), np.array([2.0, 3.0]))
    assert_identical(run_in(mode, lambda t: t**-1.0, whole), np.array([1 / 4, 1 / 9]))


def test_complex_operands(mode):
    z = np.array([3 + 4j, -4 + 0j])
    assert_identical(run_in(mode, lambda t: t**0.5, z), np.array([2 + 1j, 2j]))
    assert_within(4, run_in(mode, lambda t: t**t, np.array(1j)).real, math.exp(-math.pi / 2))


def test_a_complex64_power_keeps_its_digits_at_a_large_exponent(mode):
    base, exponent = np.complex64([1.7, 0.3 + 2j]), np.complex64([28.5 - 61j, -20.25 + 9j])
    pairs = zip(base.tolist(), exponent.tolist(), strict=True)
    exact = np.array([complex(mpmath.power(x, y)) for x, y in pairs])
    assert (abs(run_in(mode, mg.pow, base, exponent) - exact) <= 2e-7 * abs(exact)).all()
