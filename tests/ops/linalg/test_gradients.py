"""Gradients of linear algebra where the samples of its ops do not reach."""

import itertools

import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_close, random
from tests.support import run_in, run_symbolic

each_dtype = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def gradient(mode, loss, x):
    return (
        run_symbolic(mode, mg.grad(loss), x)[0]
        if mode == "numpy"
        else run_in(mode, mg.grad(loss), x)
    )


def differences(loss, x, step=1e-6):
    result = np.zeros_like(x)
    for index, unit in itertools.product(np.ndindex(x.shape), (1, 1j)[: 1 + np.iscomplexobj(x)]):
        shift = np.zeros_like(x)
        shift[index] = step * unit
        result[index] += unit * (float(loss(x + shift)) - float(loss(x - shift))) / (2 * step)
    return result


def assert_like_differences(mode, function, x):
    weights = random(np.shape(function(x)), "complex128", seed=1)

    def loss(x):
        return np.sum(np.real(function(x) * weights))

    np.testing.assert_allclose(gradient(mode, loss, x), differences(loss, x), rtol=1e-5, atol=1e-6)


def matrix_function(values, vectors):
    return (vectors * np.sin(values)) @ np.conj(vectors).mT


def polar_factor(x):
    u, values, vh = np.linalg.svd(x)
    return u[:, : values.shape[0]] @ vh[: values.shape[0]]


OF_SQUARES = {
    "cholesky": np.linalg.cholesky,
    "upper cholesky": lambda x: np.linalg.cholesky(x, upper=True),
    "eigh": lambda x: matrix_function(*np.linalg.eigh(x)),
    "upper eigh": lambda x: matrix_function(*np.linalg.eigh(x, "U")),
    "eigvalsh": np.linalg.eigvalsh,
    "upper eigvalsh": lambda x: np.linalg.eigvalsh(x, "U"),
    "eigvals": lambda x: np.sum(mg.linalg.eigvals(x) ** 2),
    "inv": np.linalg.inv,
    "matrix_power": lambda x: np.linalg.matrix_power(x, -3),
    "solve": lambda x: np.linalg.solve(x, x[0] ** 2),
    "cond": np.linalg.cond,
    "einsum": lambda x: np.einsum("ii,jk,kl->lj", x, x, x),
}
OF_RECTANGLES = {
    "pinv": np.linalg.pinv,
    "pinv that cuts": lambda x: mg.linalg.pinv(x, rtol=0.7),
    "svd": polar_factor,
    "qr": lambda x: np.linalg.qr(x, "r"),
    "lstsq": lambda x: np.linalg.lstsq(x, x[:, 0] ** 2)[0],
    "lstsq that cuts": lambda x: np.linalg.lstsq(x, x**2, 0.7)[0],
    "residuals": lambda x: np.sum(np.linalg.lstsq(x, x**2)[1]),
    "norms": lambda x: sum(np.linalg.norm(x, p) for p in ("fro", "nuc", 1, 2, -2, np.inf)),
    "vector norms": lambda x: sum(np.linalg.norm(x, p, axis=0) for p in (0.5, 1, 3, -2)),
    "fft2": lambda x: np.fft.fft2(x, (4, 4)),
    "hfft": np.fft.hfft,
}


@each_dtype
@pytest.mark.parametrize("mode", ["eager", "numpy"])
@pytest.mark.parametrize("name", OF_SQUARES)
def test_a_square_matrix_that_is_not_hermitian(mode, name, dtype):
    assert_like_differences(mode, OF_SQUARES[name], random((3, 3), dtype) + 6 * np.eye(3))


@pytest.mark.parametrize("mode", ["eager", "numpy"])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
@pytest.mark.parametrize("name", OF_RECTANGLES)
def test_a_rectangle(mode, name, shape):
    assert_like_differences(mode, OF_RECTANGLES[name], random(shape, "complex128"))


@pytest.mark.parametrize("mode", ["eager", "numpy"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("length", [4, 5])
def test_transforms_of_every_length_and_scale(mode, name, length):
    options = list(itertools.product((None, 1, 2, 3, 10, 11), ("backward", "ortho", "forward")))

    def transforms(x):
        return np.concatenate([getattr(np.fft, name)(x, n, 0, norm) for n, norm in options])

    x = random((length, 1), "float64" if name == "rfft" else "complex128")
    assert_like_differences(mode, transforms, x)


@each_dtype
@pytest.mark.parametrize("rank", [0, 1, 2, 3])
def test_det_of_a_singular_matrix_has_two_derivatives(mode, rank, dtype):
    x = random((3, 3), dtype)
    x[rank:] = 0
    assert_like_differences(mode, np.linalg.det, x)
    assert_like_differences(mode, mg.grad(lambda x: np.real(np.linalg.det(x))), x)


def test_det_has_a_gradient_where_it_underflows():
    x = np.diag([1e-200, 2e-200])
    assert_close(gradient("eager", np.linalg.det, x), np.diag([2e-200, 1e-200]))


def test_a_singular_matrix_spoils_only_its_own_slogdet(mode):
    x = np.stack([np.zeros((2, 2)), 2 * np.eye(2)])
    got = gradient(mode, lambda x: np.sum(np.linalg.slogdet(x)[1]), x)
    assert np.isnan(got[0]).all()
    assert_close(got[1], np.eye(2) / 2)


@pytest.mark.parametrize(
    "values",
    [
        lambda x: mg.linalg.eigh(x)[0],
        lambda x: mg.linalg.eig(x)[0].real,
        lambda x: mg.linalg.svd(x)[1],
        mg.linalg.eigvalsh,
        mg.linalg.svdvals,
    ],
)
def test_repeated_values(mode, values):
    x = np.diag(np.float32([2, 2, 3]))
    assert_close(gradient(mode, lambda x: mg.sum(values(x) ** 2), x), 2 * x)


def test_values_may_repeat_among_unused_vectors(mode):
    x = np.diag([0.0, 0.0, 3.0])
    assert_like_differences(mode, lambda x: (v := np.linalg.eigh(x)[1][:, -1]) * v[-1], x)
    assert_like_differences(
        mode, lambda x: np.linalg.svd(x)[0][:, 0, None] * np.linalg.svd(x)[2][0], x
    )


def test_pinv_and_lstsq_with_repeated_singular_values(mode):
    x = np.eye(4, 3)
    assert_like_differences(mode, mg.linalg.pinv, x)
    assert_like_differences(mode, lambda x: np.linalg.lstsq(x, np.arange(4.0))[0], x)
    assert_like_differences(mode, mg.grad(lambda x: mg.sum(mg.linalg.pinv(x) ** 2)), x)


@each_dtype
@pytest.mark.parametrize("order", [2, 1, 3, 0.5, -1])
def test_the_norm_of_zeros_has_a_zero_gradient(mode, order, dtype):
    x = np.zeros(3, dtype)
    assert_close(gradient(mode, lambda x: np.linalg.norm(x, order), x), x)


@pytest.mark.parametrize("factors", [np.linalg.svd, lambda x: np.linalg.qr(x, "complete")])
def test_extra_columns_have_no_gradient(mode, factors):
    with pytest.raises(mg.Error, match=r"no gradient for the .* past the first"):
        gradient(mode, lambda x: np.sum(factors(x)[0][:, -1]), random((5, 3)))


@pytest.mark.parametrize("shapes", [[(7, 3, 4), (4, 5)], [(3, 4), (7, 4, 5)]])
def test_a_shared_matrix_gets_its_gradient_from_one_product(shapes):
    shared = [len(shape) for shape in shapes].index(2)
    graph = mg.trace(mg.grad(lambda a, b: mg.sum(a @ b), shared), *map(random, shapes))
    products = [node for node in graph.nodes if node.op.name == "matmul"]
    assert products[-1].outputs[0].shape == shapes[shared]


def test_eigvals_of_a_large_matrix_keep_their_own_cotangents():
    x, weights = random((160, 160)), random((160,))
    values, vectors = np.linalg.eig(x)
    order = abs(np.linalg.eigvals(x)[:, None] - values).argmin(axis=1)
    expected = ((vectors[:, order] * weights) @ np.linalg.inv(vectors)[order]).real.T
    got = gradient("eager", lambda x: mg.sum(mg.linalg.eigvals(x).real * weights), x)
    np.testing.assert_allclose(got, expected, atol=1e-9)
