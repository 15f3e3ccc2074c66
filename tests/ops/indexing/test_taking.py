import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import (
    assert_all_identical,
    assert_like_numpy,
    edge_values,
    layouts,
    run_as_held,
    run_in,
    run_symbolic,
)

X = np.arange(24.0).reshape(2, 3, 4) % 5
INDICES = np.array([[[1, -1, 0, 1]], [[0, 0, -2, 1]]])


def results(xp, x, i):
    return (
        xp.take(x, i, axis=1),
        xp.take(x[0, 0], i[0, 0]),
        xp.take(x, [], axis=-1),
        xp.take_along_axis(x, i, axis=1),
        np.take_along_axis(x, i, -1) if xp is np else xp.take_along_axis(x, i),
        xp.take_along_axis(x[0, None], i, axis=2),
        *xp.nonzero(x),
    )


def test_any_layout_gives_numpys_results(mode):
    for x in layouts(X).values():
        got = run_as_held(mode, lambda x, i: results(mg, x, i), x, INDICES)
        assert_all_identical(got, results(np, X, INDICES))


def test_symbolic_sizes(backend):
    got = run_symbolic(backend, lambda x, i: results(mg, x, i), X, INDICES)
    assert_all_identical(got, results(np, X, INDICES))


@pytest.mark.parametrize("name", dt.ALL)
def test_nonzero_of_edge_values(mode, name):
    assert_like_numpy(mode, lambda xp, x: xp.nonzero(x), edge_values(name))


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: mg.take(x, [0]), ValueError, "axis must be given"),
        (lambda x: mg.take(x, [0], axis=3), IndexError, "axis 3"),
        (lambda x: mg.take(x, [2], axis=0), IndexError, "index 2"),
        (lambda x: mg.take(x, [0.0], axis=0), TypeError, "float64"),
        (lambda x: mg.take_along_axis(x, [0]), ValueError, "3 axes"),
        (lambda x: mg.take_along_axis(x, x), IndexError, "integers"),
        (lambda x: mg.nonzero(x[0, 0, 0]), ValueError, "at least 1 axis"),
    ],
)
def test_bad_input(mode, function, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, function, X)
