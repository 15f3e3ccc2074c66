"""Dtypes, layouts and exact points of the maths functions. test_accuracy.py measures the rest."""

import itertools
import math

import mpmath
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.ops.maths.exponential import exp2
from minigraph.ops.maths.roots import cbrt
from tests.ops.founding import assert_within
from tests.support import assert_all_identical, assert_identical, layouts, run_as_held, run_in

INF, NAN = math.inf, math.nan
UNARY = ["expm1", "log1p", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]
BINARY = ["atan2", "hypot", "logaddexp", "copysign", "nextafter"]
NUMPY_DTYPES = [name for name in dt.ALL if name != "bfloat16"]


@pytest.mark.parametrize("name", UNARY)
def test_one_operand_gives_what_numpy_does_in_each_dtype(name):
    for dtype in NUMPY_DTYPES:
        x = np.array([0.25 + 0.5j, -2 - 1j] if dtype in dt.COMPLEX else [0, 1, 2], dtype)
        with np.errstate(all="ignore"):
            got, expected = np.asarray(getattr(mg, name)(x)), getattr(np, name)(x)
        np.testing.assert_allclose(got, expected, 4 * np.finfo(got.dtype).eps, strict=True)


@pytest.mark.parametrize("name", BINARY)
def test_two_operands_promote_as_in_numpy(name):
    arrays = [np.ones(1, dtype) for dtype in NUMPY_DTYPES if dtype in dt.ORDERED]
    for a, b in itertools.product(arrays, [*arrays, True, 2, 2.5]):
        assert getattr(mg, name)(a, b).dtype == getattr(np, name)(a, b).dtype, (a, b)
        assert getattr(mg, name)(b, a).dtype == getattr(np, name)(b, a).dtype, (b, a)


def test_the_layout_makes_no_difference(mode):
    def several(t):
        return mg.erf(t), mg.sigmoid(t), mg.logaddexp(t, -0.7), mg.nextafter(t, 0), mg.sign(t)

    x = np.linspace(-2, 2, 24).reshape(2, 3, 4)
    expected = run_in(mode, several, x)
    for held in layouts(x).values():
        for got, clean in zip(run_as_held(mode, several, held), expected, strict=True):
            assert_within(1, got, clean)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_whole_powers_and_roots_are_exact(mode, dtype):
    info = np.finfo(dtype)
    powers = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_identical(run_in(mode, exp2, powers.astype(dtype)), np.ldexp(info.dtype.type(1), powers))
    a, b, c = np.array([[3, 5, 20], [4, 12, 21], [5, 13, 29]], dtype)
    assert_identical(run_in(mode, mg.hypot, a, b), c)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_native_roots_of_cubes_are_exact(dtype):
    roots = np.arange(-255, 256, dtype=dtype)
    assert_identical(run_in("native", cbrt, roots * roots * roots), roots)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logaddexp_of_a_probability_and_its_complement(mode, dtype):
    """The result is all rounding error of the operands, and NumPy gets none of its digits."""
    p = np.linspace(0.01, 0.99, 200)
    a, b = np.log(p).astype(dtype), np.log1p(-p).astype(dtype)
    with mpmath.workprec(300):
        sums = [mpmath.exp(float(x)) + mpmath.exp(float(y)) for x, y in zip(a, b, strict=True)]
        expected = np.array([float(mpmath.log(total)) for total in sums])
    got = run_in(mode, mg.logaddexp, a, b)
    bound = np.maximum(4 * np.spacing(abs(got)), 2.0**-103 * -np.maximum(a, b).astype(np.float64))
    assert np.all(abs(got - expected) <= bound)
    assert_identical(run_in(mode, mg.logaddexp, a[7, ...], b[7, ...]), got[7])


@pytest.mark.parametrize("dtype", dt.COMPLEX)
@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("expm1", (-0.0, 0), (0, 0)),
        ("expm1", (INF, 0), (INF, 0)),
        ("expm1", (1000, -0.0), (INF, -0.0)),
        ("expm1", (-INF, INF), (-1, 0)),
        ("expm1", (NAN, 0), (NAN, 0)),
        ("log1p", (-1, 0), (-INF, 0)),
        ("log1p", (2.0**-70, 0), (2.0**-70, 0)),
        ("tanh", (INF, 2), (1, 0)),
        ("tanh", (-INF, -2), (-1, -0.0)),
    ],
)
def test_complex_special_values(mode, dtype, name, x, expected):
    x, expected = (np.array(complex(*parts), dtype) for parts in (x, expected))
    got = run_in(mode, lambda *both: tuple(map(getattr(mg, name), both)), x, np.tile(x, 3))
    assert_all_identical(got, [expected, np.tile(expected, 3)])
