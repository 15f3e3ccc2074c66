import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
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


@pytest.mark.parametrize("name", ["float32", "complex64"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((9001,), (9001, 6)),
        ((2, 1, 1, 9001), (3, 9001, 2)),
        ((9001,), (0, 9001, 3)),
        ((3, 9001), (9001, 5)),
    ],
)
def test_a_long_thin_product_does_not_drift(mode, name, shapes):
    rng = np.random.default_rng(0)
    a, b = (rng.choice([0.1, 0.7], shape).astype(name) for shape in shapes)
    exact = a.astype(np.complex128) @ b.astype(np.complex128)
    for got in (
        run_in(mode, mg.matmul, a, b),
        run_in(mode, lambda a, b: b.mT @ a if a.ndim == 1 else (b.mT @ a.mT).mT, a, b),
    ):
        assert (got.shape, got.dtype) == (exact.shape, a.dtype)
        assert (abs(got - exact) <= 8 * np.spacing(abs(got))).all()
