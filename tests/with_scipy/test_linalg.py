"""`scipy.linalg`, `cdist` and sparse products."""

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.linalg import cho_factor, cho_solve, cholesky, expm, solve, solve_triangular
from scipy.spatial.distance import cdist

import minigraph as mg
from tests.support import layouts
from tests.with_scipy.comparing import assert_close, assert_like_scipy, assert_transforms

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(3, 3)), RNG.normal(size=(3, 2))
K = A @ A.T + np.eye(3)
LOPSIDED = K + np.triu(A, 1) / 10  # which shows the triangle that is read
MATRICES = {
    "lopsided": LOPSIDED,
    "single": K.astype("float32"),
    "integers": 3 * np.eye(3, dtype=int) + 1,
    "hermitian": K + 0.1j * (A - A.T),
    "stack": np.stack([K, K + 1]),
    "indefinite": -K,
    "singular": 0 * K,
    "nan": np.where(np.eye(3, k=2), np.nan, K),
    "oblong": K[:2],
    "empty": np.zeros((0, 0)),
}
SOLVERS = [solve, solve_triangular, lambda a, b: cho_solve(cho_factor(a, lower=True), b)]


def upper_factor(a):
    """SciPy promises nothing of the other triangle, and 1.18 sometimes clears it."""
    factor, lower = cho_factor(a)
    return np.triu(factor), lower


@pytest.mark.parametrize("a", MATRICES.values(), ids=MATRICES)
def test_values_dtypes_and_errors(a):
    for function in (cholesky, upper_factor, expm, linalg.inv, lambda a: cholesky(a, lower=True)):
        assert_like_scipy(function, a)
    for function in SOLVERS:
        assert_like_scipy(function, a, np.ones(a.shape[-1], a.dtype))


@pytest.mark.parametrize("function", SOLVERS)
def test_right_hand_sides(function):
    for b in (B, B[:2], B * np.nan, B * 1j, np.stack([B, B]), B[:, :0], B.tolist()):
        assert_like_scipy(function, LOPSIDED, b)
    for a in layouts(LOPSIDED).values():
        assert_close(mg.jit(function)(a, B), function(LOPSIDED, B))


@pytest.mark.parametrize("lower", [False, True])
def test_options(lower):
    structures = ["gen", "pos", "sym", "her", "diagonal", "tridiagonal", "lower triangular", "no"]
    for options in ({"assume_a": s, "transposed": t} for s in structures for t in (False, True)):
        assert_like_scipy(lambda a, options: solve(a, B, lower, **options), LOPSIDED, options)
    for trans in (0, "T", "C"):
        assert_like_scipy(
            lambda a, trans: solve_triangular(a, B, trans, lower, trans == "T"), A + 1j * K, trans
        )
    assert_like_scipy(lambda a: cholesky(a, no_such_option=lower), K)


@pytest.mark.parametrize("a", [30 * A, 1e-9 * A, np.array([[1, 1e8], [0, -1.0]]), 1j * K])
def test_expm_of_large_small_and_lopsided_matrices(a):
    assert_like_scipy(expm, a)


@pytest.mark.parametrize(
    "metric",
    [
        "braycurtis",
        "canberra",
        "chebyshev",
        "cityblock",
        "correlation",
        "cosine",
        "euclidean",
        "hamming",
        "minkowski",
        "sqeuclidean",
    ],
)
def test_cdist(metric):
    odd = np.array([[0, 0, 0], [np.nan, 1, 2], [1, np.inf, 2], A[0]])
    for x in (odd, K.astype("float32"), np.eye(3, dtype="uint8"), B, B[0]):
        assert_like_scipy(lambda x: cdist(x, A, metric), x)


def test_cdist_with_options():
    for metric, options in [
        ("minkowski", {"p": 3, "w": [1, 0, 2]}),
        ("euclidean", {"w": [1, -1, 2]}),
        ("seuclidean", {"V": [1, 2, 3]}),
        ("mahalanobis", {"VI": K}),
    ]:
        assert_like_scipy(lambda x, m, options: cdist(x, A, m, **options), K, metric, options)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_sparse_products(form, kind):
    matrix = getattr(sparse, f"{form}_{kind}")(np.maximum(B.T, 0))

    def products(x):
        return matrix @ x, matrix.dot(x[:, 0]), x[:, :2] @ matrix, matrix.T @ x[:2]

    assert_like_scipy(products, A)
    assert_like_scipy(lambda matrix, x: matrix @ x, matrix, np.array([1, np.inf, 2], "float32"))
    assert_like_scipy(lambda x: matrix @ x, np.ones(2))


def test_each_call_sees_the_sparse_matrix_as_it_is_now():
    matrix, x = sparse.csr_array(np.triu(A)), B[:, 0]
    product, bound = mg.jit(lambda x: matrix @ x), mg.jit(matrix.dot)
    for _ in range(3):
        assert_close((product(x), bound(x)), (matrix @ x, matrix @ x))
        matrix.data *= 2
    matrix = sparse.csc_array(B.T)
    assert_close(product(x), matrix @ x)


SPARSE = sparse.csr_array(np.triu(A))


def covariance(x):
    return K + np.outer(x, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: solve(A * x, x) + solve(covariance(x), x, assume_a="pos"),
        lambda x: solve_triangular(K * x, B * x[0], trans="T", lower=True),
        lambda x: cholesky(LOPSIDED + np.outer(x, x)) + upper_factor(covariance(x))[0],
        lambda x: cho_solve(cho_factor(LOPSIDED + np.outer(x, x), lower=True), x),
        lambda x: expm(A * x) + expm([[x[0], 1, 0], [0, x[1], 0], [0, 0, x[1]]]),
        lambda x: cdist(A * x, A * x) + cdist(A, K * x, "sqeuclidean") / 9,
        lambda x: cdist(A * x, K, "cosine") + cdist(A * x, K, "minkowski", p=3),
        lambda x: SPARSE @ x + SPARSE.T.dot(x**2) + x @ (2 * SPARSE),
        lambda x: sparse.diags([1.0, -2], [0, 1], (3, 3)).tocsr() @ x + sparse.csr_matrix(K) * x,
    ],
)
def test_transforms(function):
    assert_transforms(function, np.array([0.3, 0.6, 0.8]))
