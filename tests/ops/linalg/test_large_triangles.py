"""The shortcuts that `solve` and the gradient of `cholesky` take on large matrices."""

import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import random
from tests.ops.linalg.test_gradients import gradient

N = 170


def definite(size, dtype):
    x = random((2, size, size), dtype)
    return x @ np.conj(x).mT / size + np.eye(size, dtype=dtype)


def slope(function, x, direction, step=1e-5):
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("mode", "size"), [("eager", 49), ("eager", 96), ("numpy", 110)])
def test_two_derivatives_of_cholesky(mode, size, upper, dtype):
    x = definite(size, dtype)
    weights, direction = (random(x.shape, dtype, seed=seed) for seed in (1, 2))

    def loss(x):
        return np.sum(np.real(np.linalg.cholesky(x, upper=upper) ** 2 * weights))

    def along(x):
        return np.sum(np.real(np.conj(mg.grad(loss)(x)) * direction))

    for function in (loss, along):
        got = np.vdot(gradient(mode, function, x), direction).real
        np.testing.assert_allclose(got, slope(function, x, direction), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_gradient_of_a_gaussian_likelihood(mode, dtype):
    matrix, y = definite(N, dtype)[0], random((N,), dtype)

    def loss(matrix):
        factor = np.linalg.cholesky(matrix + np.eye(N, dtype=dtype))
        weights = np.linalg.solve(factor.T, np.linalg.solve(factor, y))
        return y @ weights / 2 + np.log(np.diag(factor)).sum()

    inverse = np.linalg.inv(matrix + np.eye(N))
    whole = inverse - np.outer(inverse @ y, inverse @ y)
    expected = np.tril(whole) - np.diag(np.diag(whole)) / 2
    got = gradient(mode, loss, matrix)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, expected, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("stray", [None, (0, 1), (0, N - 1), (159, 160), (N - 2, N - 1)])
def test_solve_reads_all_of_what_looks_like_a_triangle(dtype, transposed, stray):
    a, b = np.linalg.cholesky(definite(N, dtype)), random((N, 3), dtype)
    if stray:
        a[(1, *stray)] = 0.5
    a = a.mT if transposed else a
    got = mg.linalg.solve(a, b).numpy()
    assert got.dtype == dtype
    np.testing.assert_allclose(got, np.linalg.solve(a, b), atol=100 * np.finfo(dtype).eps)


def test_solve_is_numpys_on_a_triangle_that_is_singular_or_holds_a_nan():
    a, b = np.linalg.cholesky(definite(N, "float64")[0]), np.ones(N)
    a[-1, -2] = np.nan
    np.testing.assert_allclose(mg.linalg.solve(a, b).numpy(), np.linalg.solve(a, b))
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        mg.linalg.solve(np.diag(np.arange(N, dtype=float)), b)
