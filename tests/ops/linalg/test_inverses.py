import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_near_numpy, random
from tests.support import assert_identical, run_in


@pytest.mark.parametrize("dtype", ["int64", "float32", "complex128"])
def test_inverses_and_powers(mode, dtype):
    def function(xp, x):
        return [xp.linalg.inv(x), *(xp.linalg.matrix_power(x, n) for n in (-3, -1, 0, 1, 2, 5, 6))]

    assert_near_numpy(mode, function, random((2, 3, 3), dtype))


def test_a_power_is_memory_of_its_own():
    x = mg.ones((2, 2))
    for n in (0, 1):
        mg.linalg.matrix_power(x, n)[0] = 7
    assert_identical(x, np.ones((2, 2)))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_small_singular_values_count_as_zero(mode, dtype):
    def function(xp, x, rtol):
        ranks = [xp.linalg.matrix_rank(x, rtol=each) for each in (None, 0.5, rtol)]
        return ranks + [xp.linalg.pinv(x, rtol=each) for each in (None, 0.5, rtol)]

    x = random((3, 5, 4), dtype)
    x[1, :, 0], x[2] = x[1, :, 1], 0
    assert_near_numpy(mode, function, x, np.array([0.6, 0.01, 0.1]))


def test_an_empty_matrix_has_rank_0(backend):
    def function(x):
        return mg.linalg.matrix_rank(x), mg.linalg.pinv(x)

    graph = mg.trace(function, mg.Spec(("m", "n"), "float64"))
    rank, inverse = mg.Executor(backend).run(graph, {"x": np.ones((0, 3))})
    assert (rank, inverse.shape) == (0, (3, 0))


def test_a_half_matrix_has_a_half_inverse(mode):
    x = np.diag([2, 0, 0.25]).astype(np.float16)
    assert_identical(run_in(mode, mg.linalg.pinv, x), np.diag([0.5, 0, 4]).astype(np.float16))


def test_a_power_needs_a_square_matrix_and_an_integer(backend):
    graph = mg.trace(lambda x: mg.linalg.matrix_power(x, 1), mg.Spec(("m", "n"), "float64"))
    with pytest.raises(mg.ShapeError):
        mg.Executor(backend).run(graph, {"x": np.ones((2, 3))})
    with pytest.raises(TypeError, match="n must be an integer"):
        mg.linalg.matrix_power(np.eye(2), 0.5)
