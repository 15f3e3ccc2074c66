"""The values at which other frameworks get the five founding ops wrong."""

import math
from functools import partial

import numpy as np
import pytest

import minigraph as mg
from tests.onnx.exporting.runtime import runner
from tests.support import assert_all_identical, assert_identical

PI, NAN, INF = math.pi, math.nan, math.inf


def exported(function, x):
    return runner(mg.trace(function, mg.Spec(("n",), x.dtype)))(x)


def slope(function):
    return mg.grad(lambda x: mg.sum(function(x)))


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (mg.trunc, np.int64([2**53 + 1]), np.int64([2**53 + 1])),
        (mg.trunc, np.float16([-0.5, 0.5, -2.5, NAN]), np.float16([-0.0, 0, -2, NAN])),
        (partial(mg.log, shift=-16777216), np.int32([16777217]), np.float32([0])),
        (mg.log10, 10.0 ** np.arange(23), np.arange(23.0)),
        (mg.log2, 2.0 ** np.arange(-1074, 1024), np.arange(-1074.0, 1024)),
        (mg.log, np.float32([0, -0.0, -1]), np.float32([-INF, -INF, NAN])),
        (mg.log, np.array([-1 + 0j, complex(-1, -0.0)]), np.array([PI * 1j, complex(0, -PI)])),
        (mg.sinc, np.float32([0, 3, 3e38, -INF, NAN]), np.float32([1, 0, 0, 0, NAN])),
        (mg.angle, np.float16([-2, -0.0, 1, NAN]), np.float16([PI, 0, 0, NAN])),
        (mg.angle, np.int8([-1, 0]), np.array([PI, 0])),
        (
            mg.angle,
            np.array([complex(-0.0, -0.0), complex(0, -0.0), complex(INF, INF), complex(NAN, 1)]),
            np.array([-PI, -0.0, PI / 4, NAN]),
        ),
    ],
)
def test_exact_values(function, x, expected):
    assert_identical(exported(function, x)[0], expected)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (partial(mg.log, shift=1e-8), np.float32([0]), -18.420681),
        (partial(mg.log, base=3), np.float64([81]), 4),
        (partial(mg.log, scale=10), np.float16([1e4]), 11.516),
        (partial(mg.log, shift=1), np.float16([1e-4]), 1e-4),
        (mg.log, np.float32([1e-40]), -92.1034),
        (mg.sinc, np.float32([1000000.5]), 3.1830973e-7),
        (slope(mg.sinc), np.float32([0, 1e-4]), [0, -3.289868e-4]),
        (slope(slope(mg.sinc)), np.float32([0]), -(PI**2) / 3),
        (slope(mg.angle), np.complex64([0, 1e-30 + 1e-30j]), [0, -5e29 + 5e29j]),
    ],
)
def test_values_within_three_ulp(function, x, expected):
    [got] = exported(function, x)
    assert got.dtype == x.dtype
    np.testing.assert_allclose(got, expected, 3 * float(np.finfo(x.dtype).eps))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_descending_sort_is_stable_and_puts_nan_first(dtype):
    x, order = np.array([2, -NAN, -0.0, INF, 2, 0], dtype), np.int64([1, 3, 0, 4, 2, 5])
    got = exported(lambda x: tuple(mg.sort_with_indices(x, descending=True)), x)
    assert_all_identical(got, [x[order], order])
