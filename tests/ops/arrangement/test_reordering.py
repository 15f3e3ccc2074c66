import numpy as np
import pytest

import minigraph as mg
from tests.ops.arrangement.cases import assert_copies, assert_moves_like_numpy
from tests.support import assert_like_numpy, run_in


def test_flip_and_roll_match_numpy(mode):
    def program(xp, x):
        return (
            xp.flip(x),
            xp.flip(x, axis=-1),
            xp.roll(x, 5),
            xp.roll(x, -7, axis=0),
            xp.roll(x, (1, 2), axis=(1, 0)),
            xp.roll(x, 1, axis=(0, 1, 1)),
            xp.roll(x, x.shape[0] // 2, axis=0),
        )

    assert_moves_like_numpy(mode, program)


def test_flip_and_unstack_give_views(mode):
    def program(xp, x):
        xp.flip(x, axis=0)[0] = -1
        xp.unstack(x, axis=1)[2][...] *= 5
        return x, *xp.unstack(x), *xp.unstack(x[0])

    assert_like_numpy(mode, program, np.arange(6).reshape(2, 3))


def test_roll_copies_and_takes_a_traced_shift(mode):
    assert_copies(mode, lambda x: mg.roll(x, 0))
    assert_like_numpy(mode, lambda xp, x: (xp.roll(x, -xp.argmax(x)),), np.array([1, 5, 2]))


def test_bad_calls_name_their_cause(mode):
    with pytest.raises(ValueError, match="a shift for each of 2 axes"):
        run_in(mode, lambda x: mg.roll(x, (1, 2, 3), axis=(0, 1)), np.ones((2, 2)))
    with pytest.raises(np.exceptions.AxisError, match="axis 1 is out of range"):
        run_in(mode, lambda x: mg.flip(x, axis=1), np.ones(2))
    with pytest.raises(mg.TraceError, match="symbolic size n"):
        mg.trace(mg.unstack, mg.Spec(("n",), "int8"))
