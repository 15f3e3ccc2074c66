import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_all_close, assert_covered, random

dtypes = pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])


@dtypes
def test_factorisations(mode, dtype):
    def function(a, x):
        la = np.linalg
        definite = x.mT.conj() @ x
        return [
            *(la.inv(a), la.det(a), *la.slogdet(a), la.solve(a, x.T), la.matrix_power(a, -2)),
            *(la.cholesky(definite), *la.eigh(a), *la.eigh(a, "U"), la.eigvalsh(a, UPLO="u")),
            *(*la.qr(x), la.qr(x, "complete").Q, la.qr(x, "r"), *la.svd(x), la.svd(x, 0).U),
            *(la.svd(x, compute_uv=False), la.svdvals(x), *la.svd(a, hermitian=True)),
            *(la.pinv(x), la.pinv(x, 0.5), la.pinv(x / 1, rtol=None), la.pinv(a, hermitian=True)),
            *(la.matrix_rank(x), la.matrix_rank(a, 1.0), la.matrix_rank(a, hermitian=True)),
        ]

    assert_covered(mode, function, random((2, 3, 3), dtype), random((5, 3), dtype))


def test_what_numpy_shares_with_the_array_api(mode):
    def function(x):
        la = np.linalg
        return [
            *(la.cross(x, x.T), la.diagonal(x, offset=1), la.trace(x), la.matmul(x, x)),
            *(la.matrix_transpose(x), la.outer(x[0], x[1]), la.tensordot(x, x, axes=1)),
            *(la.vecdot(x, x), la.vector_norm(x, axis=0), la.matrix_norm(x, ord=1)),
        ]

    assert_covered(mode, function, random((3, 3)))


@dtypes
def test_norm(mode, dtype):
    def function(x):
        norm, orders = np.linalg.norm, (None, 1, -1, 2, -2, np.inf, -np.inf)
        return [
            *(norm(x), norm(x, keepdims=True), norm(x[0], "fro"), norm(x[0, 0], 3)),
            *(norm(x, order, 1) for order in (*orders, 0)),
            *(norm(x, order, (2, 0), True) for order in (*orders, "nuc", "f")),
        ]

    assert_covered(mode, function, random((2, 3, 4), dtype) + 1)


def test_the_order_of_a_norm_may_be_an_argument(backend):
    def function(x, p):
        return np.linalg.norm(x, p), np.linalg.norm(x[0], p), np.linalg.cond(x, p)

    compiled, x = mg.jit(function, backend=backend), random((3, 3))
    for p in (np.inf, 1.0):
        assert_all_close(compiled(x, p), function(x, p))


@dtypes
def test_lstsq_has_residuals_only_at_full_rank(mode, dtype):
    def function(a, b):
        la = np.linalg
        return [*la.lstsq(a, b), *la.lstsq(a, b[:, 0], rcond=0.9), *la.lstsq(a.T, b[:3], -1)]

    assert_covered(mode, function, random((6, 3), dtype), random((6, 2), dtype))


def test_cond_of_a_singular_matrix_is_infinite(mode):
    def function(x):
        return [np.linalg.cond(x, p) for p in (None, -2, 1, "fro", -np.inf)]

    assert_covered(mode, function, np.stack([random((2, 2)), np.diag([1.0, 0]), np.zeros((2, 2))]))


def test_multi_dot(mode):
    def function(a, v):
        chains = [[a, a.T], [a, a.T, a], [a.T, a, v], [v, a.T, a], [v, a.T, a, v]]
        return [np.linalg.multi_dot(chain) for chain in chains]

    assert_covered(mode, function, random((4, 3)), random((3,)))


def test_real_eigenvalues_are_real_where_the_data_is_known(backend):
    def function(x):
        return [*np.linalg.eig(x), np.linalg.eigvals(x)]

    x = np.array([[2.0, 1], [0, 3]])
    assert_covered("eager", function, x)
    assert_covered(backend, function, np.array([[0.0, -1], [1, 0]]))
    expected = [result.astype(complex) for result in function(x)]
    assert_all_close(mg.jit(function, backend=backend)(x), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.linalg.inv(x[:2]),
        lambda x: np.linalg.inv(x),
        lambda x: np.linalg.solve(x[:2], x[0]),
        lambda x: np.linalg.det(x.astype(np.float16)),
        lambda x: np.linalg.lstsq(x[:2], x[0, :1]),
        lambda x: np.linalg.lstsq(x[0], x[0]),
        lambda x: np.linalg.norm(x, 3),
        lambda x: np.linalg.norm(x[0], "fro"),
        lambda x: np.linalg.norm(x[None], 2),
        lambda x: np.linalg.eigh(x, "X"),
        lambda x: np.linalg.qr(x, "thin"),
        lambda x: np.linalg.pinv(x, 0.1, rtol=0.1),
        lambda x: np.linalg.cond(x[:0]),
        lambda x: np.linalg.multi_dot([x, x[:2], x]),
    ],
)
def test_errors_are_of_numpys_family(call):
    with pytest.raises((ValueError, TypeError)) as expected:
        call(np.ones((3, 3)))
    for function, x in ((call, mg.ones((3, 3))), (mg.jit(call), np.ones((3, 3)))):
        with pytest.raises(expected.type) as raised:
            function(x)
        assert isinstance(raised.value, mg.Error)
        assert not isinstance(raised.value, mg.TraceError)


def test_a_raw_qr_cannot_be_traced():
    with pytest.raises(mg.TraceError, match="mode='raw'"):
        mg.jit(lambda x: np.linalg.qr(x, "raw"))(np.eye(2))
