"""Tiny matrices inside a loop need no call to Python."""

import numpy as np
import pytest

import minigraph as mg

RNG = np.random.default_rng(0)


def each(function, *stacks):
    compiled = mg.jit(
        lambda *xs: mg.scan(lambda s, x: (s, function(*x)), 0, xs)[1], backend="native"
    )
    assert ": numpy" not in str(compiled.plan(*stacks))
    return compiled(*stacks)


def matrices(shape, dtype):
    real, imag = RNG.normal(size=(2, *shape))
    return (real + 1j * imag if "complex" in dtype else real).astype(dtype)


def assert_close(got, expected, condition):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    for a, b, c in zip(got, expected, condition, strict=True):
        assert abs(a - b).max() <= 8 * c * np.finfo(b.dtype).eps * abs(b).max()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("n", [1, 3, 8])
def test_results_are_lapacks(n, dtype):
    def function(a, b):
        return (
            np.linalg.inv(a),
            np.linalg.solve(a, b),
            np.linalg.solve(a, b[:, 0]),
            np.linalg.det(a),
        )

    a, b = matrices((20, n, n), dtype), matrices((20, n, 2), dtype)
    expected = zip(*map(function, a, b), strict=True)
    for got, wanted in zip(each(function, a, b), expected, strict=True):
        assert_close(got, np.array(wanted), np.linalg.cond(a))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_reads_one_triangle(dtype, upper):
    a = matrices((6, 4, 4), dtype) + 9 * np.eye(4, dtype=dtype)
    got = each(lambda a: np.linalg.cholesky(a, upper=upper), a)
    assert_close(got, np.linalg.cholesky(a, upper=upper), np.ones(6))


def test_rows_are_swapped_for_a_small_pivot():
    a = np.array([[[1e-20, 1], [1, 1]], [[0, 2], [4, 0]]])
    assert each(np.linalg.solve, a, np.array([[1.0, 2], [2, 8]])).tolist() == [[1, 1], [2, 1]]
    assert each(np.linalg.det, a).tolist() == [-1, -8]


def test_stacks_broadcast():
    a, b = matrices((2, 3, 1, 2, 2), "float64"), matrices((2, 4, 2, 5), "float64")
    np.testing.assert_allclose(a @ each(np.linalg.solve, a, b), np.stack([b] * 3, 1), atol=1e-12)


def test_a_large_stack_needs_no_loop():
    a, inv = matrices((5000, 3, 3), "float64"), mg.jit(lambda a: np.linalg.inv(a), backend="native")
    assert ": numpy" not in str(inv.plan(a))
    assert_close(inv(a), np.linalg.inv(a), np.linalg.cond(a))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_singular_matrix(dtype):
    a = np.array([np.eye(3), [[1, 2, 3], [2, 4, 6], [1, 0, 1]]], dtype)
    assert each(np.linalg.det, a).tolist() == [1, 0]
    with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
        each(np.linalg.inv, a)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        each(np.linalg.cholesky, a)


@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.det, np.linalg.cholesky])
def test_nan_spreads_without_an_error(function):
    assert np.isnan(each(function, np.array([[[np.nan, 1], [1, 2]]]))).any()
