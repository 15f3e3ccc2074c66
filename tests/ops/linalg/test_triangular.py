import numpy as np
import pytest
import scipy.linalg

import minigraph as mg
from minigraph.ops.linalg.triangular import solve_triangular

each_triangle = pytest.mark.parametrize("lower", [False, True])
each_diagonal = pytest.mark.parametrize("unit_diagonal", [False, True])


def system(size, columns, dtype="float64"):
    rng = np.random.default_rng(size)
    a = rng.normal(size=(size, size)) / size + np.diag(rng.uniform(1, 2, size))
    a = a * (1 + 0.5j) if dtype == "complex128" else a
    return a.astype(dtype), rng.normal(size=(size, *columns)).astype(dtype)


@each_triangle
@each_diagonal
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_it_agrees_with_scipy_and_reads_one_triangle(lower, unit_diagonal, transposed, dtype):
    form = {"lower": lower, "unit_diagonal": unit_diagonal}
    for size, columns in [(1, ()), (32, (3,)), (33, ()), (150, (70,))]:
        a, b = system(size, columns, dtype)
        expected = scipy.linalg.solve_triangular(a, b, trans=int(transposed), **form)
        unread = np.tri(size, k=0 if unit_diagonal else -1, dtype=bool)
        a[unread.T if lower else unread] = np.nan
        got = solve_triangular(a, b, transposed=transposed, **form).numpy()
        assert got.dtype == dtype
        np.testing.assert_allclose(got, expected, rtol=0, atol=50 * np.finfo(dtype).eps)


@each_triangle
@each_diagonal
def test_small_systems_in_a_loop_are_native(lower, unit_diagonal):
    form = {"lower": lower, "unit_diagonal": unit_diagonal}
    a, b = system(4, (2,))

    @mg.jit
    def repeat(a, b):
        return mg.scan(lambda x, _: (solve_triangular(a, x, **form), None), b, np.arange(20))[0]

    expected = b
    for _ in range(20):
        expected = scipy.linalg.solve_triangular(a, expected, **form)
    np.testing.assert_allclose(repeat(a, b), expected, rtol=1e-13)
    assert ": numpy" not in str(repeat.plan(a, b))
    if not unit_diagonal:
        a[2, 2] = 0
        with pytest.raises(np.linalg.LinAlgError, match="Singular"):
            repeat(a, b)


def test_a_zero_on_the_diagonal_is_an_error():
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        solve_triangular(np.diag([1.0, 0.0]), np.ones(2))
