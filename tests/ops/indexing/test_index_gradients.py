"""Gradients of reads and writes, where an element may be named several times."""

import numpy as np
import pytest

import minigraph as mg
from tests.ops.slopes import assert_curvature_of_numpy, assert_slope_of_numpy, gradient_in

X = np.random.default_rng(1).normal(size=(3, 4))
TWICE = np.array([2, 0, -1, 2])

WRITES = {
    "a row": lambda y, x: y.__setitem__(1, x[0] ** 2),
    "a row that the data choose": lambda y, x: y.__setitem__(np.argmax(x[:, 0]), x[1] ** 2),
    "one value under a mask": lambda y, x: y.__setitem__(x > 0, x[0, 0] ** 2),
    "many under a mask": lambda y, x: y.__setitem__(x > 0, x[x > 0] ** 2),
    "the last write wins": lambda y, x: y.__setitem__((slice(None), TWICE), x * x),
    "with two index arrays": lambda y, x: y.__setitem__((TWICE, [1, 1, 1, 1]), x[0] ** 2),
    "adding in place": lambda y, x: y.__setitem__([0, 0, 1], y[[0, 0, 1]] + x * x),
} | {
    ufunc.__name__: lambda y, x, ufunc=ufunc: ufunc.at(y, (slice(None), TWICE), x * x)
    for ufunc in (np.add, np.subtract, np.multiply, np.maximum, np.minimum)
}


def after(write):
    def function(x):
        y = x.copy()
        write(y, x)
        return y

    return function


@pytest.mark.parametrize("name", WRITES)
def test_a_write(mode, name):
    assert_slope_of_numpy(mode, after(WRITES[name]), X)


@pytest.mark.parametrize("name", WRITES)
def test_the_second_derivative_of_a_write(name):
    assert_curvature_of_numpy("numpy", after(WRITES[name]), X)


def test_factors_of_zero(mode):
    function = after(lambda y, x: np.multiply.at(y[0], [1, 0, 1, 1, 0, 2, 3, 3], x[1:].ravel()))
    x = np.array([[2.0, 3, 0, 1], [0, 5, 2, 3], [4, 2, 0, 0]])
    assert_slope_of_numpy(mode, function, x)
    assert_curvature_of_numpy(mode, function, x)


def test_old_and_new_values_share_a_tie(mode):
    write = after(lambda y, x: np.maximum.at(y, [0, 0, 0, 0], x[1:]))
    got = gradient_in(mode, lambda x: write(x)[0], [2.0, 2, 1, 2, 2])
    assert got.tolist() == [0.25, 0.25, 0, 0.25, 0.25]


def test_reads_of_one_half_add_up_widely(mode):
    got = gradient_in(mode, lambda x: mg.take(x, np.zeros(3000, int)), np.float16([1, 1]))
    assert (got.dtype, got.tolist()) == (np.float16, [3000, 0])
