"""Complex arithmetic in native code, against NumPy's special values and mpmath's digits."""

import mpmath
import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical, run_in

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_dtype = pytest.mark.parametrize("dtype", ["complex64", "complex128"])

FUNCTIONS = {
    "sqrt": (np.sqrt, mpmath.sqrt),
    "exp": (np.exp, mpmath.exp),
    "log": (np.log, mpmath.log),
    "log2": (np.log2, lambda z: mpmath.log(z, 2)),
}


def grid(sizes, dtype):
    parts = np.array([*sizes, *(-size for size in sizes), np.nan])
    return np.array([complex(a, b) for a in parts for b in parts], dtype)


def extremes(dtype):
    info = np.finfo(dtype)
    return grid([0.0, info.tiny, 0.5, 1.0, 3.0, 710.0, 1e16, info.max, np.inf], dtype)


def pairs(z):
    return np.repeat(z, z.size), np.tile(z, z.size)


def natively(function, *arrays):
    compiled = mg.jit(function, backend="native")
    assert ": numpy" not in str(compiled.plan(*arrays))
    return compiled(*arrays)


def assert_same_kinds(got, expected):
    """Parts that are 0, infinite or NaN agree, and the others are close."""
    for a, b in ((got.real, expected.real), (got.imag, expected.imag)):
        special = ~np.isfinite(b) | (b == 0)
        assert_identical(a[special], b[special])
        info = np.finfo(a.dtype)
        np.testing.assert_allclose(a, b, rtol=32 * info.eps, atol=info.smallest_subnormal)


def worst_error(results, exact):
    """In units in the last place of each part."""
    return max(
        abs(float(part) - true) / float(np.spacing(abs(type(part)(true))))
        for z, w in zip(results, exact, strict=True)
        for part, true in ((z.real, w.real), (z.imag, w.imag))
    )


@each_dtype
def test_quotients_are_numpys_bit_for_bit(dtype):
    a, b = pairs(extremes(dtype))
    assert_identical(natively(lambda a, b: a / b, a, b), a / b)
    assert_identical(natively(lambda a: np.reciprocal(a), a), np.reciprocal(a))


@each_dtype
@pytest.mark.parametrize("n", [0, 1, 3, 4, 7, 99, -1, -2, -6])
def test_whole_powers_are_numpys_bit_for_bit(dtype, n):
    z = np.append(extremes(dtype), np.array([0.3 - 0.97j, 1.1 + 0.7j], dtype))
    exponents = np.full(z.shape, n, dtype)
    expected = np.power(z, exponents)
    assert_identical(natively(lambda z: z**n, z), expected)
    assert_identical(natively(lambda z, w: z**w, z, exponents), expected)


@each_dtype
def test_a_square_rounds_as_numpys_operator_does(mode, dtype):
    z = np.random.default_rng(0).normal(size=512).view(complex).astype(dtype)
    assert_identical(run_in(mode, lambda z: z**2, z), z**2)
    assert_identical(run_in(mode, lambda z, w: z**w, z, np.array(2, dtype)), z**2)


@each_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_are_numpys(dtype, name):
    z, function = extremes(dtype), FUNCTIONS[name][0]
    assert_same_kinds(natively(lambda z: function(z), z), function(z))


@each_dtype
@pytest.mark.parametrize("name", ["sqrt", "exp", "log"])
def test_no_digit_is_lost_that_numpy_keeps(dtype, name):
    z = np.random.default_rng(1).normal(size=4000).view(complex) * 4
    z[::3] /= abs(z[::3])
    z[1::6] *= 10.0 ** np.linspace(-30, 0, z[1::6].size)
    z, (function, exact) = z.astype(dtype), FUNCTIONS[name]
    with mpmath.workprec(200):
        true = [exact(mpmath.mpc(complex(each))) for each in z]
        ours = worst_error(natively(lambda z: function(z), z), true)
        assert ours <= min(2, worst_error(function(z), true))


def test_an_exponential_may_be_in_range_where_its_size_is_not():
    z = np.array([710 + 0.8j, 1400 + 1e-310j, -0.5 + 5e-324j, -740 + 1j, 1 + 1e300j])
    assert_same_kinds(natively(lambda z: np.exp(z), z), np.exp(z))


@each_dtype
def test_other_powers(dtype):
    z, w = np.random.default_rng(2).normal(size=(2, 400)).view(complex).astype(dtype)
    with mpmath.workprec(100):
        true = np.array(
            [complex(mpmath.power(complex(a), complex(b))) for a, b in zip(z, w, strict=True)]
        )
    np.testing.assert_allclose(
        natively(lambda z, w: z**w, z, w), true, rtol=8 * np.finfo(dtype).eps
    )
    z, w = pairs(grid([0.0, 2.0, np.inf], dtype))
    odd = ~np.isfinite(z) | ~np.isfinite(w) | (z == 0) | (w == 0)
    got, expected = natively(lambda z, w: z**w, z[odd], w[odd]), z[odd] ** w[odd]
    np.testing.assert_array_equal(got.view(got.real.dtype), expected.view(got.real.dtype))


def test_a_large_exponent_costs_a_power_no_digits(mode):
    rng = np.random.default_rng(3)
    z, exponent = rng.normal(size=(2, 1200)).view(complex)
    z[::3] /= abs(z[::3])
    z[1::3] *= 10.0 ** np.linspace(-300, 300, 200)
    w = exponent / abs(exponent) * 10 ** rng.uniform(-1, 2.8, 600) / np.log(z)
    with mpmath.workprec(200):
        true = [mpmath.power(complex(a), complex(b)) for a, b in zip(z, w, strict=True)]
        got = run_in(mode, lambda z, w: z**w, z, w)
        errors = [abs(complex(a) - b) / abs(b) for a, b in zip(got, true, strict=True)]
    assert max(errors) <= 4 * np.finfo(float).eps


def test_the_modes_agree_on_a_power_with_a_huge_phase():
    z = np.array([-1, 1j, -1j, 0.6 + 0.8j])[:, None]
    w = 10 ** np.random.default_rng(4).uniform(3, 15, 50) + 0.5j
    eager = run_in("eager", lambda z, w: z**w, z, w)
    np.testing.assert_allclose(natively(lambda z, w: z**w, z, w), eager, rtol=1e-15)


def test_multiply_at_rounds_as_numpy_does(mode):
    z, w = np.random.default_rng(5).normal(size=(2, 40, 600)).view(complex)
    places = np.arange(300) // 2

    def multiplied(z, w):
        np.multiply.at(z := z.copy(), (slice(None), places), w)
        return z

    assert_identical(run_in(mode, multiplied, z, w), multiplied(z, w))
