"""Comparing a function that calls SciPy, compiled or transformed, with the plain function."""

import warnings

import numpy as np
import pytest

import minigraph as mg

TOLERANCES = {"e": 2e-3, "f": 2e-5, "F": 2e-5}
STEP = 1e-6


def assert_close(got, expected):
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_close(*pair)
        return
    got, expected = np.asarray(got), np.asarray(expected)
    tolerance = TOLERANCES.get(expected.dtype.char, 1e-11)
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance / 100, strict=True)


def assert_like_scipy(function, *args, backend="numpy"):
    """The same values, shapes and dtypes under `jit`, or an error of the same class."""
    compiled = mg.jit(function, backend=backend)
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = function(*args)
    except (ValueError, TypeError) as error:
        with pytest.raises(type(error)):
            compiled(*args)
    else:
        assert_close(compiled(*args), expected)


def differences(function, x):
    """The Jacobian at a vector, with its axis last."""
    steps = STEP * np.eye(len(x))
    slopes = [np.subtract(function(x + h), function(x - h)) / (2 * STEP) for h in steps]
    return np.stack(slopes, axis=-1)


def assert_near(got, expected):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-7 * (1 + abs(expected).max()))


def assert_transforms(function, x):
    """Each transform of a function of a vector, against differences and a loop over SciPy."""

    def loss(x):
        return np.sum(np.sin(function(x)))

    jacobian, direction, batch = differences(function, x), np.cos(x), np.stack([x, 0.9 * x])
    assert_near(mg.grad(loss)(x), differences(loss, x))
    assert_near(mg.jvp(function, (x,), (direction,))[1], jacobian @ direction)
    assert_near(mg.jacobian(function)(x), jacobian)
    assert_near(mg.hessian(loss)(x), differences(mg.grad(loss), x))
    assert_close(mg.vmap(function)(batch), np.stack([function(row) for row in batch]))
