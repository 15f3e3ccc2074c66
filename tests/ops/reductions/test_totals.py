import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import (
    assert_all_identical,
    assert_identical,
    assert_like_numpy,
    layouts,
    run_as_held,
    run_in,
    run_symbolic,
    widened,
)

AXES = [None, 0, 1, -1, (0, 1), (2, 0), (1, 2), ()]


@pytest.mark.parametrize("name", ["bool", "int8", "uint8", "int64", "uint64", "float32"])
def test_exact_reductions_are_numpys(mode, name):
    def results(xp, x):
        functions = (xp.sum, xp.mean, xp.max, xp.min)
        return [
            f(x, axis=a, keepdims=keep) for f in functions for a in AXES for keep in (False, True)
        ]

    assert_like_numpy(
        mode, results, np.random.default_rng(0).integers(0, 120, (3, 21, 5)).astype(name)
    )


def test_a_sum_takes_a_dtype_and_integers_wrap(mode):
    def results(xp, x):
        return x.sum(), *(
            xp.sum(x, dtype=name) for name in ("int8", "float64", "bool", "complex64")
        )

    assert_like_numpy(mode, results, np.array([2**62, 2**62, 2**62]))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(200_003, 2, 1), (2, 50_001, 3), (3, 2, 70_001), (301, 3, 299)])
def test_sums_are_accurate_along_every_axis(mode, name, shape):
    x = np.full(shape, 0.1).astype(dt.named(name))  # equal terms make rounding errors add up
    axes = AXES[:-1]
    got = run_in(mode, lambda x: tuple(f(x, axis=a) for a in axes for f in (mg.sum, mg.mean)), x)
    value = complex(widened(x).flat[0]).real
    tolerance = {"float16": 2**-11, "bfloat16": 2**-8}.get(name, 0) + 16 * 2**-24
    for total, mean in zip(got[::2], got[1::2], strict=True):
        assert total.dtype == mean.dtype == x.dtype
        for result, right in ((total, value * (x.size // total.size)), (mean, value)):
            assert abs(widened(result).astype(complex) / right - 1).max() <= tolerance


def test_a_sum_depends_on_neither_layout_nor_threads(mode):
    def results(x):
        return tuple(x.sum(axis) for axis in AXES)

    x = np.random.default_rng(0).normal(size=(3, 11, 9001)).astype(np.float32)
    expected = run_in(mode, results, x)
    for held in layouts(x).values():
        assert_all_identical(run_as_held(mode, results, held), expected)
    for threads in (1, 5) if mode != "eager" else ():
        assert_all_identical(
            mg.Executor(mode, threads).run(mg.trace(results, x), {"x": x}), expected
        )


@pytest.mark.parametrize("name", dt.FLOAT)
def test_nan_wins_wherever_it_is(mode, name):
    x = np.where(np.eye(37), np.nan, np.inf).astype(dt.named(name))
    for got in run_in(mode, lambda x: (x.max(0), x.max(1), x.min(0), x.min(1), x.sum(1)), x):
        assert np.isnan(widened(got)).all()


def test_a_sum_starts_from_positive_zero(mode):
    x = np.full((2, 9), -0.0)
    assert_like_numpy(mode, lambda xp, x: (x.sum(()), x.sum(1), x[0, 0].sum(), x[0, 0].mean()), x)


def test_reducing_nothing(mode):
    x = np.ones((0, 3), np.float32)
    got = run_in(mode, lambda x: (x.sum(0), x.mean(0), x.max(1), x.sum(1), x.sum()), x)
    assert_all_identical(got, [np.float32(v) for v in ([0] * 3, [np.nan] * 3, [], [], 0)])


def test_nothing_has_no_maximum(mode):
    with pytest.raises(mg.ShapeError, match="axis 0 has size"):
        (run_in if mode == "eager" else run_symbolic)(mode, mg.max, np.ones((0, 3)))


def test_the_methods_take_axis_and_dtype_by_position():
    x = mg.ones((2, 3), dtype="int8")
    assert_identical(x.sum(0, "float32", keepdims=True), np.float32([[2, 2, 2]]))


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"axis": 2}, IndexError, r"\[-2, 1\]"),
        ({"axis": (0, -2)}, mg.AttrError, "twice"),
        ({"axis": 0.0}, mg.AttrError, "integer"),
        ({"keepdims": "yes"}, mg.AttrError, "True or False"),
        ({"dtype": "float32"}, mg.DTypeError, "imaginary"),
        ({"dim": 0}, mg.AttrError, "dim"),
    ],
)
def test_bad_input(mode, options, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, lambda x: mg.sum(x, **options), np.ones((2, 3), complex))
