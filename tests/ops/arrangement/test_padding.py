import numpy as np
import pytest

import minigraph as mg
from tests.ops.arrangement.cases import assert_copies, assert_moves_like_numpy
from tests.support import assert_identical, run_in

WIDTHS = [1, (2,), (0, 9), ((1, 2),), ((1,), (2,)), np.array([[0, 1], [7, 0]])]


@pytest.mark.parametrize("how", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_each_mode_and_form_of_width_matches_numpy(mode, how):
    def program(xp, x):
        return [xp.pad(x, width, mode=how) for width in [*WIDTHS, (x.shape[0], 1)]]

    assert_moves_like_numpy(mode, program, rows=(0, 1, 4) if how == "constant" else (1, 4))
    assert_copies(mode, lambda x: mg.pad(x, 0, mode=how))


def test_each_form_of_constant_matches_numpy(mode):
    def program(xp, x):
        forms = [7, 2.5, (1, 2), ((1, 2), (3, 4)), xp.sum(x[:1])]
        return [xp.pad(x, (1, 2), constant_values=values) for values in forms]

    x = np.arange(6, dtype=np.int16).reshape(2, 3)
    for got, right in zip(run_in(mode, lambda x: program(mg, x), x), program(np, x), strict=True):
        assert_identical(got, right)


def test_widths_by_axis():
    x = np.ones((2, 2, 2))
    assert_identical(mg.pad(x, {-1: (1, 2), 0: 3}), np.pad(x, ((3, 3), (0, 0), (1, 2))))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pad_width": -1}, "must not be negative"),
        ({"pad_width": 1.5}, "must be an integer"),
        ({"pad_width": (1, 2, 3)}, "a pair for each of 2 axes"),
        ({"pad_width": 1, "mode": "mirror"}, "mode must be"),
        ({"pad_width": 1, "mode": "wrap"}, "nothing to copy"),
        ({"pad_width": 0, "mode": "edge", "constant_values": 1}, "is for mode 'constant'"),
    ],
)
def test_bad_calls_name_their_cause(mode, options, cause):
    with pytest.raises(ValueError, match=cause):
        run_in(mode, lambda x: mg.pad(x, **options), np.ones((0, 2)))
