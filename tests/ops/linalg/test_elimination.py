"""Small matrices inside a loop need no call to Python, unless they are all but singular."""

import numpy as np
import pytest

import minigraph as mg
from tests.support import without_numpy_kernels

RNG = np.random.default_rng(0)


def in_a_loop(function):
    return mg.jit(lambda *xs: mg.scan(lambda s, x: (s, function(*x)), 0, xs)[1], backend="native")


def each(function, *stacks):
    with without_numpy_kernels():
        return in_a_loop(function)(*stacks)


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


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(("n", "columns"), [(9, 1), (33, 150), (64, 7)])
def test_larger_systems(n, columns, dtype):
    a, b = matrices((3, n, n), dtype), matrices((3, n, columns), dtype)
    assert_close(each(np.linalg.solve, a, b), np.linalg.solve(a, b), np.linalg.cond(a))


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
    with without_numpy_kernels():
        got = inv(a)
    assert_close(got, np.linalg.inv(a), np.linalg.cond(a))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_singular_matrix(dtype):
    a = np.array([np.eye(3), [[1, 2, 3], [2, 4, 6], [1, 0, 1]]], dtype)
    assert each(np.linalg.det, a).tolist() == [1, 0]
    with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
        in_a_loop(np.linalg.inv)(a)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        in_a_loop(np.linalg.cholesky)(a)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("function", "n"), [("inv", 8), ("inv", 20), ("cholesky", 6)])
def test_lapack_decides_on_a_matrix_that_is_singular_but_for_rounding(function, n, dtype):
    def outcome(function, a):
        try:
            return function(a).tobytes()
        except np.linalg.LinAlgError:
            return None

    plain, rng = getattr(np.linalg, function), np.random.default_rng(n)
    compiled, outcomes = in_a_loop(plain), []
    for _ in range(60):
        edges = np.triu(rng.random((n, n)) < 0.5, 1)
        laplacian = np.diag((edges + edges.T).sum(1)) - edges - edges.T
        a = np.stack([laplacian.astype(dtype)] * 2)
        outcomes.append(outcome(plain, a))
        assert outcome(compiled, a) == outcomes[-1]
    assert any(outcomes)
    assert not all(outcomes)


@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.det, np.linalg.cholesky])
def test_nan_spreads_without_an_error(function):
    assert np.isnan(in_a_loop(function)(np.array([[[np.nan, 1], [1, 2]]]))).any()


@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.cholesky])
def test_an_error_is_raised_though_the_result_is_unused(function):
    @mg.jit
    def check_all(stack):
        for i in range(len(stack)):
            function(stack[i])
        return stack.sum()

    stack = np.stack([np.eye(3)] * 40)
    assert check_all(stack) == 120
    stack[17] = 1
    with pytest.raises(np.linalg.LinAlgError):
        check_all(stack)
