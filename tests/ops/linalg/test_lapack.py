import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.ops.linalg.comparing import assert_all_close, assert_near_numpy, random
from tests.support import layouts, run_as_held, run_in


def factorisations(xp, square, tall, vector):
    la, wide = xp.linalg, tall.mT
    return [
        *(la.det(square), *la.slogdet(square), la.solve(square, wide), la.solve(square, vector)),
        *(*la.eigh(square), la.eigvalsh(square), la.svdvals(tall), *la.svd(tall)),
        *(*la.svd(wide, full_matrices=False), *la.qr(wide), *la.qr(tall, mode="complete")),
    ]


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "complex64", "complex128"])
def test_factorisations_match_numpy(mode, dtype):
    arrays = [random(shape, dtype) for shape in ((2, 3, 3), (5, 3), (3,))]
    assert_near_numpy(mode, factorisations, *arrays)


@pytest.mark.parametrize("shapes", [[(0, 0), (2, 0), (0,)], [(0, 1, 1), (1, 1), (1,)]])
def test_empty_matrices_and_stacks(mode, shapes):
    assert_near_numpy(mode, factorisations, *map(random, shapes))


@pytest.mark.parametrize("dtype", dt.HALF)
def test_half_types_are_rounded_once(mode, dtype):
    arrays = [random(shape, dtype) for shape in ((2, 3, 3), (5, 3), (3,))]
    expected = factorisations(np, *(x.astype(np.float64) for x in arrays))
    got = run_in(mode, lambda *x: tuple(factorisations(mg, *x)), *arrays)
    assert_all_close(got, [x.astype(dt.named(dtype)) for x in expected], ulps=1)


def test_cholesky_reads_one_triangle(mode):
    lower = np.array([[2, 0], [1j, 3]])
    x = lower @ lower.conj().T
    got = run_in(
        mode,
        lambda a, b: (mg.linalg.cholesky(a), mg.linalg.cholesky(b, upper=True)),
        *(np.tril(x), np.triu(x)),
    )
    assert_all_close(got, [lower, lower.conj().T])


def test_eig_is_complex_for_real_eigenvalues_too(mode):
    x = np.array([[[0, -1], [1, 0]], [[2, 1], [0, 3]]], np.float32)
    values, vectors, alone = run_in(mode, lambda x: (*mg.linalg.eig(x), mg.linalg.eigvals(x)), x)
    expected = np.array([[1j, -1j], [2, 3]], np.complex64)
    assert_all_close([values, alone, x @ vectors], [expected, expected, vectors * values[:, None]])
    assert mg.linalg.eigvals(x[1]).dtype == mg.complex64


def test_the_layout_does_not_matter(mode):
    x = random((4, 4))
    for held in layouts(x).values():
        got = run_as_held(mode, lambda x: tuple(factorisations(mg, x, x, x[0])), held)
        assert_all_close(got, factorisations(np, x, x, x[0]))


@pytest.mark.parametrize(
    ("function", "x", "message"),
    [
        (mg.linalg.inv, np.ones((2, 2)), "Singular"),
        (lambda x: mg.linalg.solve(x, x[0]), np.ones((2, 2)), "Singular"),
        (mg.linalg.cholesky, -np.eye(2), "not positive definite"),
        (mg.linalg.svd, np.diag([np.inf, 0, 0]) + 1, "infinity"),
        (mg.linalg.det, np.ones((2, 3)), "2 rows and 3 columns"),
        (mg.linalg.qr, np.ones(3), "at least 2 axes"),
    ],
)
def test_a_bad_matrix_raises_numpys_error(mode, function, x, message):
    with pytest.raises(np.linalg.LinAlgError, match=f"(?s){message}.*shape"):
        run_in(mode, function, x)


def test_symbolic_sizes_are_inferred_and_checked(backend):
    graph = mg.trace(mg.linalg.svdvals, mg.Spec(("b", "m", "n"), "complex64"))
    [values] = graph.outputs.values()
    assert (str(values.shape), values.dtype) == ("(b, min(m, n))", mg.float32)
    graph = mg.trace(lambda x: mg.linalg.det(x), mg.Spec(("m", "n"), "float64"))
    with pytest.raises(mg.ShapeError, match="square"):
        mg.Executor(backend).run(graph, {"x": np.ones((2, 3))})
