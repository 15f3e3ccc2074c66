import numpy as np
import pytest

import minigraph as mg
from minigraph.ops.arrangement.windows import diagonal, sliding_window
from tests.ops.arrangement.cases import assert_moves_like_numpy
from tests.support import run_in


def test_they_match_numpy(mode):
    def program(xp, x):
        window = sliding_window if xp is mg else np.lib.stride_tricks.sliding_window_view
        along = diagonal if xp is mg else np.diagonal
        return (
            window(x, 2, 1),
            window(x[::-1], x.shape[0], 0),
            *(along(x, offset) for offset in (0, 1, -2, 9)),
            along(window(x, 2, -1), 1, 2, 0),
        )

    assert_moves_like_numpy(mode, program)


@pytest.mark.parametrize("view", [diagonal, lambda x: sliding_window(x, 2)])
def test_they_see_writes_to_their_base_and_take_none(mode, view):
    def write_to_base(x):
        seen = view(x)
        x += 1
        return seen * 1

    def write_to_view(x):
        view(x)[...] = 0
        return x

    assert (run_in(mode, write_to_base, np.ones((3, 3))) == 2).all()
    with pytest.raises(ValueError, match="read-only"):
        run_in(mode, write_to_view, np.ones((3, 3)))


def test_bad_calls_name_their_cause():
    with pytest.raises(mg.ShapeError, match="less than a window of 3"):
        sliding_window(np.ones(2), 3)
    with pytest.raises(ValueError, match="must differ"):
        diagonal(np.eye(2), 0, 1, -1)
