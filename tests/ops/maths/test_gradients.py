"""Elementwise gradients where finite differences cannot go: far out, at kinks, and to the digit."""

import math

import mpmath
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.base.errors import GradientError
from tests.support import run_in

INF = math.inf


def derivative(function, position=0):
    return mg.grad(lambda *operands: function(*operands).sum(), position)


def both_orders(function):
    first = derivative(function)
    return lambda x: (first(x), derivative(first)(x))


def partials(mode, function, *operands, dtype="float32"):
    arrays = (np.array(x, dtype) for x in operands)
    return run_in(mode, derivative(function, tuple(range(len(operands)))), *arrays)


def exact(function, points, order):
    with mpmath.workdps(150):
        return [float(mpmath.diff(function, mpmath.mpf(float(x)), order)) for x in points]


@pytest.mark.parametrize("function", [mg.sinc, lambda x: (x * 1).sinc_()], ids=["new", "in place"])
@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-6), ("float64", 2e-15)])
def test_sinc_keeps_its_digits_near_zero(mode, function, dtype, rtol):
    sizes = np.concatenate([np.geomspace(1e-30, 0.5, 60), np.linspace(0.01, 0.5, 30)])
    x = np.concatenate([sizes, -sizes[::5]]).astype(dtype)
    for order, got in enumerate(run_in(mode, both_orders(function), x), 1):
        assert got.dtype == dtype
        np.testing.assert_allclose(got, exact(mpmath.sincpi, x, order), rtol=rtol)


def test_sinc_at_known_points(mode):
    first, second = run_in(
        mode, both_orders(mg.sinc), np.float32([0, 1e-4, 1e-5, INF, -INF, np.nan])
    )
    np.testing.assert_allclose(first, [0, -3.289868e-4, -3.289868e-5, 0, 0, np.nan], rtol=3e-7)
    np.testing.assert_allclose(second, [-(math.pi**2) / 3] * 3 + [0, 0, np.nan], rtol=3e-7)


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-6), ("float64", 4e-15)])
def test_sinc_far_from_zero(mode, dtype, rtol):
    x = np.array([0.501, 0.9, 1, -2, 2.25, 3, 7.5, -100.125, 1000000.5, 2**23 + 1, 2.0**60], dtype)
    for order, got in enumerate(run_in(mode, both_orders(mg.sinc), x), 1):
        np.testing.assert_allclose(got, exact(mpmath.sincpi, x, order), rtol=rtol)


def test_sinc_to_the_fourth_order(mode):
    x = np.array([0, 1e-9, 0.3, 0.9, 1.3, 6.25])
    second = derivative(derivative(mg.sinc))
    for order, got in enumerate(run_in(mode, both_orders(second), x), 3):
        np.testing.assert_allclose(got, exact(mpmath.sincpi, x, order), rtol=1e-13, atol=1e-100)


def test_angle_is_flat_on_reals_and_at_the_origin_and_does_not_overflow(mode):
    [real] = partials(mode, mg.angle, [-2, 0, 3])
    np.testing.assert_array_equal(real, 0)
    z = [0j, 1e-30 + 1e-30j, 1e30 + 1e30j, 3 + 4j, complex(INF, 1)]
    [got] = partials(mode, mg.angle, z, dtype="complex64")
    assert got.dtype == np.complex64
    expected = [0, -5e29 + 5e29j, -5e-31 + 5e-31j, -0.16 + 0.12j, 0]
    np.testing.assert_allclose(got, expected, rtol=1e-6)


NEAR_ONE = [1 - 2**-24, -1 + 2**-20, 1e-20, 0.6]
HARD_POINTS = {
    "tanh": (mg.tanh, mpmath.tanh, [1e-20, 0.3, -10, 20, 40, 1e30]),
    "sigmoid": (mg.sigmoid, mpmath.sigmoid, [1e-20, 20, -20, 80, -80, 1e30]),
    "expm1": (mg.expm1, mpmath.expm1, [1e-20, -30, -80]),
    "erf": (mg.erf, mpmath.erf, [1e-20, 1.5, -8, 100]),
    "asin": (mg.asin, mpmath.asin, NEAR_ONE),
    "acos": (mg.acos, mpmath.acos, NEAR_ONE),
    "atanh": (mg.atanh, mpmath.atanh, NEAR_ONE),
    "atan": (mg.atan, mpmath.atan, [1e-20, 1e10, -1e18, 1e30]),
    "asinh": (mg.asinh, mpmath.asinh, [1e-20, 1e10, -1e30, 1e37]),
    "acosh": (mg.acosh, mpmath.acosh, [1 + 2**-23, 1e10, 1e30]),
    "log1p": (mg.log1p, mpmath.log1p, [1e-20, -1 + 2**-24, 1e15]),
    "log": (
        lambda x: mg.log(x, base=3, scale=1e10, shift=-1e10 + 1),
        lambda x: mpmath.log(x * 10**10 - 10**10 + 1, 3),
        [1, 2, 1e35],
    ),
}


@pytest.mark.parametrize("name", HARD_POINTS)
def test_derivatives_keep_their_digits(mode, name):
    function, reference, points = HARD_POINTS[name]
    x = np.float32(points)
    for order, got in enumerate(run_in(mode, both_orders(function), x), 1):
        np.testing.assert_allclose(got, exact(reference, x, order), rtol=2e-6, atol=1e-44)


@pytest.mark.parametrize("function", [mg.tanh, mg.sigmoid, mg.erf, mg.atan, mg.asinh])
def test_what_levels_off_is_flat_at_infinity(mode, function):
    np.testing.assert_array_equal(run_in(mode, both_orders(function), np.float32([INF, -INF])), 0)


HALF = math.sqrt(0.5)
# For each function: rows of the two operands and the two partial derivatives.
CORNERS = {
    mg.pow: [(0, 0, 0, 0), (0, 1, 1, 0), (0, 2, 0, 0), (0, 0.5, INF, 0), (INF, -1, 0, 0)],
    mg.hypot: [(0, 0, 0, 0), (3e-30, 4e-30, 0.6, 0.8), (3e38, 3e38, HALF, HALF), (-INF, 5, -1, 0)],
    mg.atan2: [(0, 0, 0, 0), (1e-30, 1e-30, 5e29, -5e29), (1e30, 0, 0, -1e-30), (1, INF, 0, 0)],
    mg.logaddexp: [(-INF, -INF, 0.5, 0.5), (INF, 1, 1, 0), (-INF, 1, 0, 1), (1e9, 1e9, 0.5, 0.5)],
    mg.maximum: [(1, 1, 0.5, 0.5), (2, 1, 1, 0), (np.nan, 1, 1, 1)],
    mg.minimum: [(1, 1, 0.5, 0.5), (2, 1, 0, 1)],
    mg.divide: [(1e-30, 1e-30, 1e30, -1e30), (1e30, 1e30, 1e-30, -1e-30)],
    mg.copysign: [(0, -1, 0, 0), (-2, -0.0, 1, 0), (2, -1, -1, 0)],
    mg.remainder: [(1, 0.1, 1, -9), (-7, 2, 1, 4)],
}


@pytest.mark.parametrize("function", CORNERS)
def test_corners_of_two_operands(mode, function):
    a, b, *expected = np.transpose(CORNERS[function])
    np.testing.assert_allclose(partials(mode, function, a, b), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("exponent", "first", "second"),
    [(0, 0, 0), (1, 1, 0), (2, 0, 2), (3, 0, 0), (2.5, 0, 0)],
)
def test_a_constant_power_at_zero(mode, exponent, first, second):
    got = run_in(mode, both_orders(lambda x: x**exponent), np.float32([0]))
    np.testing.assert_array_equal(got, [[first], [second]])


@pytest.mark.parametrize("exponent", [-2, -1, 0.5, 2, 3.5])
def test_a_constant_power(mode, exponent):
    x = np.array([0.3, 7])
    for order, got in enumerate(run_in(mode, both_orders(lambda x: x**exponent), x), 1):
        np.testing.assert_allclose(got, exact(lambda t: t**exponent, x, order), rtol=1e-14)


def test_the_gradient_of_a_square_takes_no_power():
    graph = mg.trace(lambda x, g: mg.vjp(lambda t: t**2, x)[1](g)[0], np.ones(3), np.ones(3))
    names = [node.op.name for node in graph.nodes]
    assert names.count("pow") <= 1  # the value itself
    assert not {"log", "where"} & set(names)


@pytest.mark.parametrize("exponent", [0.0, 1.0, 2.0])
def test_an_exponent_that_is_differentiated_is_no_constant(mode, exponent):
    mixed = mg.grad(mg.grad(mg.pow), 1)
    got = run_in(mode, lambda x: mixed(x, exponent), np.array(3.0))
    np.testing.assert_allclose(got, 3 ** (exponent - 1) * (1 + exponent * math.log(3)))


def test_kinks(mode):
    np.testing.assert_array_equal(partials(mode, mg.abs, [-2, 0, 2]), [[-1, 0, 1]])
    got = partials(mode, mg.abs, [0, 3e30 + 4e30j], dtype="complex64")
    np.testing.assert_allclose(got, [[0, 0.6 + 0.8j]], rtol=1e-6)
    got = partials(mode, mg.clip, [-1, 0, 0.5, 1, 2], [0] * 5, [1] * 5)
    np.testing.assert_array_equal(got, [[0, 1, 1, 1, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1]])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.maximum.accumulate(x), [1, 2, 0]),
        (lambda x: np.logaddexp.reduce(x), np.exp([1, 4, 3]) / np.exp([1, 4, 3]).sum()),
        (lambda x: np.hypot.reduce(x), np.array([1, 4, 3]) / math.sqrt(26)),
        (lambda x: np.ldexp(x, np.array([1, -2, 0])), [2, 0.25, 1]),
        (lambda x: np.frexp(x)[0], [0.5, 0.125, 0.25]),
    ],
)
def test_ufuncs_without_an_op_of_their_own(mode, function, expected):
    np.testing.assert_allclose(partials(mode, function, [1, 4, 3]), [expected], rtol=1e-6)


def test_a_ufunc_without_a_rule_is_named(mode):
    with pytest.raises(GradientError, match=r"arctan2\.accumulate has no gradient rule"):
        partials(mode, lambda x: np.arctan2.accumulate(x), [1, 4, 3])


@pytest.mark.parametrize("dtype", [mg.float16, mg.bfloat16])
def test_half_types(mode, dtype):
    x = np.array([0.25, 0.75])
    functions = {mg.sinc: mpmath.sincpi, mg.tanh: mpmath.tanh, mg.atan: mpmath.atan}
    for function, reference in functions.items():
        [got] = partials(mode, function, x, dtype=dtype)
        assert got.dtype == dtype
        np.testing.assert_allclose(got.astype(float), exact(reference, x, 1), rtol=2**-6)
