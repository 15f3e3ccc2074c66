import numpy as np
import pytest

import minigraph as mg
from minigraph.core import dtypes as dt
from tests.support import assert_identical, assert_like_numpy, layouts, run_as_held, run_in

SHAPES = [((4,), (4,)), ((3, 4), (4,)), ((4,), (2, 4, 3)), ((2, 1, 3, 4), (5, 4, 2))]
SHAPES += [((3, 0), (0, 2)), ((0, 4), (4, 2)), ((0, 3, 4), (4, 1))]


@pytest.mark.parametrize(
    "names", [("bool", "bool"), ("int8", "int8"), ("int64", "float32"), ("float16", "complex64")]
)
def test_products_of_small_integers_are_numpys(mode, names):
    rng = np.random.default_rng(0)
    for shapes in SHAPES:
        a, b = (rng.integers(0, 20, s).astype(n) for s, n in zip(shapes, names, strict=True))
        assert_like_numpy(mode, lambda xp, a, b: (a @ b,), a, b)


@pytest.mark.parametrize("name", dt.HALF)
def test_half_types_accumulate_in_float32(mode, name):
    x = np.ones(4096, dt.named(name))
    assert_identical(run_in(mode, mg.matmul, x, x), np.array(4096.0, x.dtype))


def test_an_odd_layout_costs_no_accuracy(mode):
    x = np.full((2, 100_000), 0.1, np.float32)
    worst = abs(run_in(mode, lambda x: x @ x.T, x) - 1000).max()
    for held in layouts(x).values():
        assert abs(run_as_held(mode, lambda x: x @ x.T, held) - 1000).max() <= max(2 * worst, 0.01)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        (((2, 3), (2, 3)), "3 columns, but x2 has 2 rows"),
        (((2, 1), (3,)), "1 columns"),
        (((), (3,)), "at least 1 axis"),
        (((2, 3, 3), (4, 3, 3)), "axis -3 has sizes 2 and 4"),
    ],
)
def test_shapes_that_do_not_fit(mode, shapes, cause):
    with pytest.raises(mg.ShapeError, match=cause):
        run_in(mode, mg.matmul, *map(np.ones, shapes))
