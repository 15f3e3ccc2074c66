import operator

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_all_identical, assert_like_numpy, run_in, run_symbolic

NAMES = ["add", "sub", "mul", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"]
X = np.int32([[1, 2], [3, 4]])


def test_operators_on_either_side_of_anything(mode):
    def results(xp, x):
        others = (3, np.int32(3), X.T, [2, 1])
        functions = [getattr(operator, f"__{name}__") for name in (*NAMES, "truediv", "lt", "eq")]
        both = [y for f in functions for other in others for y in (f(x, other), f(other, x))]
        return *both, x @ X.T, X.T @ x, [1, 2] @ x, -x, +x, ~x, abs(x), *divmod(x, 3), *divmod(7, x)

    assert_like_numpy(mode, results, X)


def test_an_operator_in_place_writes_through_every_name(mode):
    def results(xp, x, y):
        written = []
        for name in (*NAMES, "matmul"):
            base = x.copy()
            view = base.T
            assert getattr(operator, f"__i{name}__")(view, X.astype(np.int64)) is view
            written.append(base)
        y /= x
        return *written, y

    assert_like_numpy(mode, results, X, X.astype(np.float32))


def test_a_scalar_is_rebound_and_a_0d_array_written(mode):
    def results(xp, x):
        total, cell = x.sum(), xp.zeros(())
        names = total, cell
        total += 0.5
        cell += 1
        return total, *names

    assert_like_numpy(mode, results, X)


@pytest.mark.parametrize(
    ("function", "other", "error"),
    [
        (operator.iadd, 0.5, mg.DTypeError),
        (operator.itruediv, 2, mg.DTypeError),
        (operator.iadd, np.ones((1, 2, 2), int), mg.ShapeError),
        (operator.imatmul, np.ones(2, int), mg.ShapeError),
        (operator.imatmul, np.ones((2, 1), int), mg.ShapeError),
    ],
)
def test_a_result_that_does_not_fit_its_target_is_not_written(mode, function, other, error):
    def attempt(x):
        with pytest.raises(error):
            function(x, other)
        return x

    assert run_in(mode, attempt, X).tolist() == X.tolist()


def test_a_symbolic_size_promotes_as_a_python_number(backend):
    def results(x):
        n = x.shape[0]
        return x / n, n * x, x * (1 / n), x + (n / 2 + 1), x - (n > 2), x * -(n / 4)

    x = np.float32([1, 2, 3])
    assert_all_identical(run_symbolic(backend, results, x), results(x))


def test_other_objects_get_their_turn():
    class Unit:
        __array_ufunc__ = None

        def __rmul__(self, other):
            return "quantity"

    x = mg.ones(2)
    assert x * Unit() == "quantity"
    assert (operator.eq(x, None).tolist(), (x != "a").tolist()) == ([False] * 2, [True] * 2)
    with pytest.raises(mg.DTypeError, match="'a'"):
        x + "a"
