import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_all_identical, assert_like_numpy, run_in, run_symbolic

X = np.arange(24.0).reshape(2, 3, 4)
SHAPES = [(-1,), (6, 4), (2, 12), (4, 6), (1, 2, 1, -1), (3, 2, 2, 2)]
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-1],
    "strided": lambda x: x.reshape(2, 3, 4, 1)[..., ::2],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_reshape_reads_in_c_order(mode, view):
    def results(x):
        return [(view(x) + 1).reshape(shape) * view(x).reshape(shape) for shape in SHAPES]

    assert_like_numpy(mode, lambda xp, x: results(x), X)
    if mode != "eager":
        assert_all_identical(run_symbolic(mode, results, X), results(X))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_write_reaches_the_base_where_numpy_gives_a_view(mode, view):
    def results(xp, x):
        for shape in SHAPES:
            view(x).reshape(shape)[-1] += 1
            xp.reshape(view(x), shape, copy=True)[...] = 0
        return (x,)

    assert_like_numpy(mode, results, X)


@pytest.mark.parametrize("n", [0, 1, 5])
def test_symbolic_sizes_merge_and_split(backend, n):
    def results(x):
        n = x.shape[0]
        return [x.reshape(shape) + 1 for shape in (-1, (n, 2, 3), (-1, 3), (2, n, 3), (6, n))]

    x = np.arange(6.0 * n).reshape(n, 6)
    graph = mg.trace(results, mg.Spec(("n", 6), "float64"))
    assert_all_identical(mg.Executor(backend).run(graph, {"x": x}), results(x))


@pytest.mark.parametrize(
    ("function", "size"),
    [
        (lambda x: x.reshape(-1, 2), 3),
        (lambda x: x.reshape(x.shape[0], -1), 0),
        (lambda x: mg.squeeze(x, 0), 2),
    ],
)
def test_what_could_not_be_decided_is_checked_at_the_run(backend, function, size):
    with pytest.raises(mg.ShapeError):
        run_symbolic(backend, function, np.ones(size))


def test_axes_of_size_1_come_and_go(mode):
    def results(xp, x):
        wide = xp.expand_dims(x, axis=(0, -1))
        return wide, xp.squeeze(wide, axis=(0, 4)), xp.squeeze(wide, axis=-1), x[0, 0, 0].reshape(1)

    assert_like_numpy(mode, results, X)


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: x.reshape(5, 5), mg.ShapeError, "cannot reshape 24 elements"),
        (lambda x: x.reshape(5, -1), mg.ShapeError, "cannot reshape 24 elements"),
        (lambda x: x.reshape(-1, -1), mg.ShapeError, "only one"),
        (lambda x: x.reshape(-2, -12), mg.ShapeError, "negative"),
        (lambda x: x[:0].reshape(0, -1), mg.ShapeError, "cannot tell"),
        (lambda x: x.reshape(24.0), mg.AttrError, "integer"),
        (lambda x: x.T.reshape(-1, copy=False), mg.AttrError, "needs a copy"),
        (lambda x: mg.squeeze(x, 1), mg.ShapeError, "size 3"),
        (lambda x: mg.expand_dims(x, 4), IndexError, "out of range"),
    ],
)
def test_bad_input(mode, function, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, function, X)
