"""Where eigenvalues or singular values nearly repeat, a gradient is right or else not finite."""

import numpy as np
import pytest
import scipy.linalg

import minigraph as mg
from tests.ops.linalg.comparing import random
from tests.ops.linalg.test_gradients import differences, gradient

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
GAPS = [0.3, 1e-2, 1e-3, 1e-4, 1e-5, 1e-7, 1e-9, 1e-11, 1e-13, 1e-15, 0]
WEIGHTS = np.random.default_rng(3).normal(size=(5, 5)).astype(np.float32)


def adjoint(x):
    return np.conj(x).mT


def weighed(x):
    return np.sum(np.real(x * WEIGHTS[: x.shape[-2], : x.shape[-1]]))


def widened(dtype):
    return np.promote_types(dtype, "float64").name


def unitary(rows, dtype, seed=0):
    return np.linalg.qr(random((rows, 4), widened(dtype), seed=seed))[0]


def hermitian(values, dtype):
    return ((unitary(4, dtype) * values) @ adjoint(unitary(4, dtype))).astype(dtype)


def rectangle(values, dtype):
    return ((unitary(5, dtype, seed=1) * values) @ unitary(4, dtype)).astype(dtype)


def similar(matrix, dtype):
    basis = random((4, 4), widened(dtype)) + 3 * np.eye(4)
    return (basis @ matrix @ np.linalg.inv(basis)).astype(dtype)


def by_eigh(function):
    def loss(x):
        values, vectors = np.linalg.eigh((x + adjoint(x)) / 2)
        return weighed((vectors * function(values)[..., None, :]) @ adjoint(vectors))

    return loss


def exp_by_eig(x):
    values, vectors = mg.linalg.eig(x)
    return weighed((vectors * np.exp(values)[..., None, :]) @ np.linalg.inv(vectors))


def sin_by_svd(x):
    u, values, vh = np.linalg.svd(x, full_matrices=False)
    return weighed((u * np.sin(values)[..., None, :]) @ vh)


def assert_right(got, x, reference):
    expected = differences(reference, x.astype(widened(x.dtype)), 1e-5)
    part = 3e-3 if np.finfo(x.dtype).bits == 32 else 2e-6
    np.testing.assert_allclose(got, expected, rtol=0, atol=part * abs(expected).max())


def assert_right_or_not_finite(loss, matrices, reference):
    """The first matrix has wide gaps, and its neighbours in the stack must not spoil it."""
    slopes = mg.grad(loss)(np.stack(matrices))
    assert np.isfinite(slopes[0]).all()
    for got, x in zip(slopes, matrices, strict=True):
        if np.isfinite(got).any():
            assert_right(got, x, reference)


@pytest.mark.parametrize("seed", range(4))
def test_the_root_of_the_identity_plus_rank_one(mode, seed):
    v = random((4,), "float64", seed=seed)
    assert np.isnan(gradient(mode, by_eigh(np.sqrt), np.eye(4) + np.outer(v, v))[-1]).all()


@each_dtype
@pytest.mark.parametrize("low", [0, 1])
def test_a_function_of_a_hermitian_matrix(dtype, low):
    matrices = [hermitian([low, low + gap, 2, 3], dtype) for gap in GAPS]
    assert_right_or_not_finite(
        by_eigh(np.exp), matrices, lambda x: weighed(scipy.linalg.expm((x + adjoint(x)) / 2))
    )


@each_dtype
@pytest.mark.parametrize("chain", [[0, 0, 0], [1, 0, 0], [0.3, 0.3, 0]])
def test_a_function_of_a_matrix_that_may_be_defective(dtype, chain):
    forms = [np.diag([1, 1 + gap, 1 + 2 * gap, 3]) + np.diag(chain, 1) for gap in GAPS]
    matrices = [*(similar(form, dtype) for form in forms), *(form.astype(dtype) for form in forms)]
    assert_right_or_not_finite(exp_by_eig, matrices, lambda x: weighed(scipy.linalg.expm(x)))
    assert_right_or_not_finite(
        lambda x: np.sum(np.exp(mg.linalg.eigvals(x)).real),
        matrices,
        lambda x: np.trace(scipy.linalg.expm(x)).real,
    )


@each_dtype
@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("last", [lambda gap: [1 + gap, 1], lambda gap: [1, gap], lambda g: [g, 0]])
def test_a_function_of_singular_values(dtype, is_wide, last):
    matrices = [rectangle([3, 2, *each], dtype) for each in [[1, 0.5], *map(last, GAPS)]]
    matrices = [x.T if is_wide else x for x in matrices]
    assert_right_or_not_finite(sin_by_svd, matrices, sin_by_svd)


@pytest.mark.parametrize("function", [np.sqrt, np.log])
@pytest.mark.parametrize("weights", [np.ones((3, 3)), np.eye(3, k=1)])
def test_weights_that_the_cotangents_of_the_identity_do_not_show(function, weights):
    def loss(x):
        values, vectors = np.linalg.eigh(x)
        return np.sum(weights * ((vectors * function(values)) @ vectors.T))

    assert np.isnan(mg.grad(loss)(np.eye(3))[-1]).all()


def test_a_singular_value_of_exactly_zero_that_is_used():
    assert np.isnan(mg.grad(sin_by_svd)(np.eye(3, 2) * [1.0, 0.0])).all()


def span(vectors):
    return weighed(vectors @ adjoint(vectors))


def polar(x):
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    return weighed(u @ vh)


def with_values(factors, columns):
    return span(factors[1][:, columns]) + np.sum(np.real(factors[0] ** 2))


def leading_by_eig(x):
    values, vectors = mg.linalg.eig(x)
    return with_values((values, vectors), np.argsort(np.real(values))[-1:])


UNHARMED = {
    "another vector": (hermitian, lambda x: with_values(np.linalg.eigh(x), slice(3, 4))),
    "their span": (hermitian, lambda x: span(np.linalg.eigh(x)[1][:, :2])),
    "their span and the values": (hermitian, lambda x: with_values(np.linalg.eigh(x), slice(2))),
    "a function that is flat there": (hermitian, by_eigh(lambda w: np.maximum(w - 1.5, 0))),
    "pinv": (hermitian, lambda x: weighed(np.linalg.pinv(x, hermitian=True))),
    "another vector of eig": (lambda w, dtype: similar(np.diag(w), dtype), leading_by_eig),
    "their left span": (rectangle, lambda x: span(np.linalg.svd(x)[0][:, 2:4])),
    "their right span": (rectangle, lambda x: span(np.linalg.svd(x)[2][2:].T)),
    "the polar factor": (rectangle, polar),
}


@each_dtype
@pytest.mark.parametrize("name", UNHARMED)
def test_a_loss_that_the_repeat_does_not_matter_to(dtype, name):
    make, loss = UNHARMED[name]
    for gap in GAPS[::2]:
        x = make([1, 1 + gap, 2, 3], dtype)
        assert_right(mg.grad(loss)(x), x, loss)


@pytest.mark.parametrize("mode", ["numpy", "native"])
def test_a_span_in_a_graph(mode):
    x, loss = hermitian([1, 1, 2, 3], "float64"), UNHARMED["their span and the values"][1]
    assert_right(gradient(mode, loss, x), x, loss)


@each_dtype
def test_the_null_space_and_the_leading_pair_of_a_matrix_of_low_rank(dtype):
    def loss(x):
        u, values, vh = np.linalg.svd(x, full_matrices=False)
        return span(vh[2:].T) + weighed(values[0] * u[:, :1] * vh[:1])

    x = rectangle([3, 2, 0, 0], dtype)
    assert_right(mg.grad(loss)(x), x, loss)


def test_values_that_are_small_but_well_apart():
    values = np.array([1e-12, 3e-12, 1e-6, 1], np.float32)
    roots = np.sqrt(values.astype(float))
    expected = (WEIGHTS + WEIGHTS.T)[:4, :4] / 2 / (roots + roots[:, None])
    np.testing.assert_allclose(mg.grad(by_eigh(np.sqrt))(np.diag(values)), expected, rtol=1e-4)


def test_the_derivative_of_a_pullback_does_not_hide_a_repeat():
    """This is how forward mode follows from the rule: its cotangent is then all zeros."""
    x = hermitian([1, 1, 2, 3], "float64")

    def along(cotangent):
        return weighed(mg.vjp(lambda x: np.linalg.eigh(x)[1], x)[1](cotangent)[0])

    tangent = mg.grad(along)(np.zeros((4, 4)))
    assert not np.isfinite(tangent[:, :2]).any()
    expected = weighed(mg.grad(lambda x: np.linalg.eigh(x)[1][0, 3])(x))
    np.testing.assert_allclose(tangent[0, 3], expected)
