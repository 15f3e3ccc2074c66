import itertools

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_like_numpy, run_in

X = np.arange(24.0).reshape(2, 3, 4)


def test_transposes_and_broadcasts_are_numpys(mode):
    def results(xp, x):
        views = (
            *(xp.permute_dims(x, axes) for axes in itertools.permutations(range(3))),
            *(x.T, x.mT, x.transpose(), x.transpose(1, 0, 2), x.transpose((-1, 0, 1))),
            *(xp.moveaxis(x, 0, -1), xp.moveaxis(x, (0, 1), (2, 0)), x[0, 0].transpose(0)),
            *(xp.broadcast_to(x[:, :1], (5, 2, 3, 4)), *xp.broadcast_arrays(x[0], x[:, :1, :1])),
        )
        return [view + 1 for view in views]

    assert_like_numpy(mode, results, X)


def test_a_write_through_a_transpose_reaches_its_base(mode):
    def results(xp, x):
        xp.moveaxis(x, 0, -1)[1, :2] = [-1, -2]
        return (x,)

    assert_like_numpy(mode, results, X)


def test_broadcast_shapes():
    for shapes in [(), ((3, 1), (4,), ()), ((0,), (1, 1)), (2, (3, 1))]:
        assert mg.broadcast_shapes(*shapes) == np.broadcast_shapes(*shapes)


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: mg.permute_dims(x, (0, 1)), mg.AttrError, "each of the 3"),
        (lambda x: mg.permute_dims(x, (0, 1, 1)), mg.AttrError, "twice"),
        (lambda x: mg.moveaxis(x, 3, 0), IndexError, "out of range"),
        (lambda x: mg.moveaxis(x, (0, 1), 0), mg.AttrError, "equally many"),
        (lambda x: x[0, 0].mT, mg.ShapeError, "at least 2"),
        (lambda x: mg.broadcast_to(x, (3, 4)), mg.ShapeError, "fewer axes"),
        (lambda x: mg.broadcast_to(x, (2, 1, 4)), mg.ShapeError, "from size 3 to 1"),
        (lambda x: mg.broadcast_to(x, x.shape).__setitem__(0, 1), ValueError, "read-only"),
    ],
)
def test_bad_input(mode, function, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, function, X)
