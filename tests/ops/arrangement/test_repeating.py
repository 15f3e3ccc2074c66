import numpy as np
import pytest

import minigraph as mg
from tests.ops.arrangement.cases import assert_copies, assert_moves_like_numpy
from tests.support import assert_like_numpy, run_in


def test_they_match_numpy(mode):
    def program(xp, x):
        return (
            xp.tile(x, 2),
            xp.tile(x, (2, 3, 1)),
            xp.tile(x, (0, 1)),
            xp.repeat(x, 2),
            xp.repeat(x[:0], [], axis=0),
            xp.repeat(x, x.shape[1], axis=0),
            xp.repeat(x, [2, 0, 1], axis=-1),
            *xp.meshgrid(x[:, 0], x),
            *xp.meshgrid(x[:, 0], x[:, 1], x[:1], indexing="ij"),
        )

    assert_moves_like_numpy(mode, program)


@pytest.mark.parametrize("counts", [[2, 0, 3], [0, 0, 0], [2], 3])
def test_traced_counts(mode, counts):
    x = np.arange(6.0).reshape(2, 3)
    assert_like_numpy(mode, lambda xp, x, n: (xp.repeat(x, n, axis=1) + 1,), x, np.uint8(counts))


def test_constant_counts_give_a_known_size():
    with mg.Graph():
        assert mg.repeat(mg.input("x", (3,), "int8"), [1, 2, 4]).shape == (7,)


@pytest.mark.parametrize(
    "function",
    [lambda x: mg.tile(x, 1), lambda x: mg.repeat(x, 1, axis=0), lambda x: mg.meshgrid(x)[0]],
)
def test_a_single_repetition_is_still_a_copy(mode, function):
    assert_copies(mode, function)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: mg.tile(x, -1), "must not be negative"),
        (lambda x: mg.repeat(x, -x), "not -1"),
        (lambda x: mg.repeat(x, [1, 2, 3]), "size 2, but repeats has 3"),
        (lambda x: mg.meshgrid(x, indexing="yx"), "indexing must be"),
    ],
)
def test_bad_calls_name_their_cause(mode, call, cause):
    with pytest.raises(ValueError, match=cause):
        run_in(mode, call, np.ones(2, int))
