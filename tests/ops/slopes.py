"""Gradients of weighted sums, and finite differences of NumPy's results to compare them with."""

import numpy as np

import minigraph as mg
from tests.support import run_in


def gradient_in(mode, function, x, weights=1):
    """The gradient of `sum(function(x) * weights)`."""
    return run_in(mode, mg.grad(lambda x: mg.sum(function(x) * weights)), np.asarray(x))


def differences(function, x, step=1e-6):
    """The central difference of a scalar function for each element of `x`."""
    steps = step * np.eye(x.size).reshape(x.size, *x.shape)
    return np.reshape([function(x + h) - function(x - h) for h in steps], x.shape) / (2 * step)


def assert_slope_of_numpy(mode, function, x):
    """`function` takes arrays and tensors alike."""
    weights = np.random.default_rng(0).normal(size=np.shape(function(x)))
    expected = differences(lambda x: np.sum(function(x) * weights), x)
    np.testing.assert_allclose(gradient_in(mode, function, x, weights), expected, atol=1e-6)


def assert_curvature_of_numpy(mode, function, x):
    """As `assert_slope_of_numpy`, for the second derivative along one direction."""
    rng, step = np.random.default_rng(0), 1e-4
    weights, direction = rng.normal(size=np.shape(function(x))), rng.normal(size=x.shape)

    def total(x):
        return np.sum(function(x) * weights)

    def slope(x):
        return (total(x + step * direction) - total(x - step * direction)) / (2 * step)

    got = gradient_in(mode, mg.grad(total), x, direction)
    np.testing.assert_allclose(got, differences(slope, x, step), atol=1e-5)
