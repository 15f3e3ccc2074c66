import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import (
    assert_all_identical,
    assert_identical,
    assert_like_numpy,
    edge_values,
    layouts,
    run_as_held,
    run_in,
    widened,
)

AXES = [None, 0, -1, (0, 2), ()]


def test_products_and_truth_match_numpy(mode):
    x = np.random.default_rng(0).integers(-2, 3, (2, 3, 4))

    def program(xp, *arrays):
        functions = (xp.all, xp.any, xp.prod, xp.count_nonzero)
        for f in functions:
            yield from (f(a, axis=axis, keepdims=axis == 0) for a in arrays for axis in AXES)

    arrays = [x > 0, x.astype(np.uint8), x.astype(np.float32), x[:0].astype(np.int16)]
    assert_like_numpy(mode, lambda *given: tuple(program(*given)), *arrays)


@pytest.mark.parametrize("name", dt.ORDERED)
def test_positions_of_extremes_and_truth_at_the_edges_of_each_dtype(mode, name):
    values = edge_values(name)
    x = np.stack([values, values[::-1], np.roll(values, 3)])

    def program(xp, x):
        functions = (xp.argmax, xp.argmin, xp.count_nonzero, xp.all)
        return tuple(
            f(a, axis=axis) for f in functions for a in (x, x[:1, :-1]) for axis in AXES[:3]
        )

    assert_all_identical(run_in(mode, lambda x: program(mg, x), x), program(np, widened(x)))


def test_nan_is_found_and_a_tie_goes_to_the_first(mode):
    def program(x, tied):
        return mg.argmax(x), mg.argmin(x), mg.max(x), mg.argmax(tied), mg.argmin(tied)

    got = run_in(mode, program, np.float32([3, np.nan, 8]), np.float32([7, 7]))
    np.testing.assert_array_equal(got, [1, 1, np.nan, 0, 0])


def test_a_half_product_survives_an_overflow_on_the_way(mode):
    x = np.float16([[1024] * 2, [1024] * 2, [2**-10] * 2])
    assert_identical(run_in(mode, lambda x: mg.prod(x, axis=0), x), np.float16([1024, 1024]))


def test_the_layout_changes_nothing(mode):
    x = np.random.default_rng(0).uniform(0.5, 2, (5, 7)).astype(np.float32)
    expected = np.prod(x), np.argmax(x)
    for held in layouts(x).values():
        assert_all_identical(
            run_as_held(mode, lambda x: (mg.prod(x), mg.argmax(x)), held), expected
        )


def test_bad_calls_name_their_cause(mode):
    with pytest.raises(mg.ShapeError, match="axis 0 has size 0"):
        run_in(mode, mg.argmax, np.ones((0, 2)))
    with pytest.raises(TypeError, match="axis must be an integer"):
        run_in(mode, lambda x: mg.argmin(x, axis=(0, 1)), np.ones((2, 2)))
