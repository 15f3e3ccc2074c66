"""Random operands, and comparisons with NumPy in which rounding may differ."""

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_identical, run_in, run_symbolic


def random(shape, dtype="float64", seed=0):
    rng = np.random.default_rng([seed, *shape])
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.4)
    if dtype in dt.INTEGER:
        return np.asarray(rng.integers(0, 100, shape), dtype)
    values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype in dt.COMPLEX else 0)
    return np.asarray(values).astype(dt.named(dtype))


def assert_close(got, expected, ulps=64):
    """The same shape and dtype, and values within `ulps` of the largest one."""
    got, expected = np.asarray(got), np.asarray(expected)
    if not dt.within(expected.dtype, dt.INEXACT):
        return assert_identical(got, expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    tolerance = ulps * mg.finfo(expected.dtype).eps
    got, expected = got.astype(complex), expected.astype(complex)
    scale = abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale)


def assert_all_close(got, expected, ulps=64):
    for position, (a, b) in enumerate(zip(got, expected, strict=True)):
        try:
            assert_close(a, b, ulps)
        except AssertionError as error:
            error.add_note(f"in result {position}")
            raise


def assert_near_numpy(mode, function, *arrays):
    """`function(xp, *arrays)` gives the same arrays with minigraph as with NumPy.

    The numpy backend runs it with symbolic sizes, and the native one with numbers.
    """
    run = run_symbolic if mode == "numpy" else run_in
    got = run(mode, lambda *tensors: tuple(function(mg, *tensors)), *arrays)
    assert_all_close(got, function(np, *arrays))


def assert_covered(mode, function, *arrays):
    """A function of plain NumPy gives the same on tensors, or under `jit`, as on arrays."""
    if mode == "eager":
        got = function(*map(mg.asarray, arrays))
        assert all(isinstance(result, mg.Tensor) for result in got)
    else:
        got = mg.jit(function, backend=mode)(*arrays)
    assert_all_close(got, function(*arrays))
