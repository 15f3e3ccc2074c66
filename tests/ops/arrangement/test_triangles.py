import numpy as np
import pytest

import minigraph as mg
from tests.ops.arrangement.cases import assert_moves_like_numpy
from tests.support import assert_like_numpy


def test_they_match_numpy(mode):
    def program(xp, x):
        return xp.tril(x), xp.triu(x, k=1), xp.tril(x[None], k=-2), xp.triu(x[:, 0], k=-9)

    assert_moves_like_numpy(mode, program)


def test_what_is_cut_off_becomes_zero_even_if_it_is_not_finite(mode):
    x = np.array([[np.nan, -np.inf], [np.inf, -0.0]])
    assert_like_numpy(mode, lambda xp, x, k: (xp.tril(x), xp.triu(x, k=k)), x, np.array(1))


def test_bad_calls_name_their_cause():
    with pytest.raises(mg.ShapeError, match="0-d"):
        mg.tril(1.0)
    with pytest.raises(TypeError, match="k must be an integer"):
        mg.triu(np.eye(2), k=0.5)
