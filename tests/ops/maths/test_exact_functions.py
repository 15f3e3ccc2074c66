"""The functions whose results are exact, against NumPy at the edge values of each dtype."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.ops.maths.quotients import fmod
from tests.support import (
    assert_all_identical,
    assert_identical,
    assert_like_numpy,
    edge_pairs,
    edge_values,
    run_in,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from NumPy's own answers
PLAIN = [name for name in dt.ORDERED if name != "bfloat16"]


@pytest.mark.parametrize("dtype", dt.ALL)
def test_functions_of_one_operand(mode, dtype):
    names = ["isnan", "isinf", "isfinite", "round"]
    names += ["floor", "ceil", "signbit"] * (dtype in dt.ORDERED)
    names += ["sign"] * (dtype in dt.REAL) + ["reciprocal"] * (dtype in dt.FLOAT)
    x = edge_values(dtype)
    wide = x.astype(np.float32) if dtype == "bfloat16" else x
    expected = [getattr(np, name)(wide) for name in names]
    expected = [y.astype(x.dtype) if y.dtype == wide.dtype else y for y in expected]
    got = run_in(mode, lambda t: tuple(getattr(mg, name)(t) for name in names), x)
    assert_all_identical(got, expected)


@pytest.mark.parametrize("dtype", PLAIN)
def test_copysign_and_fmod(mode, dtype):
    def both(xp, a, b):
        return xp.copysign(a, b), (np.fmod if xp is np else fmod)(a, b)

    assert_like_numpy(mode, both, *edge_pairs(dtype))


@pytest.mark.parametrize("dtype", dt.FLOAT)
def test_nextafter(mode, dtype):
    a, b = edge_pairs(dtype)
    if dtype in dt.HALF:
        every = np.arange(1 << 16, dtype=np.uint16).view(a.dtype)
        ends = np.repeat([-np.inf, np.inf], 1 << 16).astype(a.dtype)
        a, b = np.concatenate([a, every, every]), np.concatenate([b, ends])
    assert_identical(run_in(mode, mg.nextafter, a, b), np.where(a == b, b, np.nextafter(a, b)))


def test_the_reciprocal_of_an_integer_is_an_integer(mode):
    x = np.array([-128, -2, -1, 0, 1, 2], np.int8)
    assert_identical(run_in(mode, mg.reciprocal, x), np.array([0, 0, -1, 0, 1, 0], np.int8))


def test_the_sign_of_a_complex_number_of_any_size(mode):
    x = np.array([3 - 4j, 0, 1.5e308 + 1.5e308j, 5e-324 + 5e-324j, complex(np.inf, np.nan)])
    diagonal = (1 + 1j) / np.sqrt(2)
    expected = [0.6 - 0.8j, 0, diagonal, diagonal, np.nan]
    np.testing.assert_allclose(run_in(mode, mg.sign, x), expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("x", "low", "high", "expected"),
    [
        (np.float32([-2, 0.5, 3, np.nan]), 0, 1, np.float32([0, 0.5, 1, np.nan])),
        (np.float32([1, 2]), np.array([np.nan, 3]), None, np.float32([np.nan, 3])),
        (np.float32([1, 5]), 4, 2, np.float32([2, 2])),
        (np.int32([1, 5]), 1.5, None, np.array([1.5, 5])),
        (np.uint8([0, 255]), -1, 10**30, np.uint8([0, 255])),
        (np.uint8([0, 255]), np.array([[-1], [9]]), np.array(300), np.uint8([[0, 255], [9, 255]])),
        (np.uint64([2**64 - 1, 0]), np.array(3), None, np.uint64([2**64 - 1, 3])),
        (np.array([True, False]), None, None, np.array([True, False])),
    ],
)
def test_clip(mode, x, low, high, expected):
    assert_identical(run_in(mode, lambda t: mg.clip(t, low, max=high), x), expected)


def test_clip_without_bounds_copies():
    x = np.arange(3.0)
    assert not np.shares_memory(np.asarray(mg.clip(x)), x)


def test_clip_takes_new_bounds_and_sizes_without_wrapping():
    x = np.arange(300).astype(np.uint8)
    graph = mg.trace(lambda t: mg.clip(t, 2, t.shape[0]), mg.Spec(("n",), "uint8"))
    assert_identical(mg.Executor().run(graph, dict.fromkeys(graph.inputs, x))[0], np.maximum(x, 2))
    clip, y = mg.jit(mg.clip), np.float32([-1, 0.25, 1])
    for limit in (0.1, 0.5):
        assert_identical(clip(y, -limit, limit), np.clip(y, -limit, limit))


def test_an_error_in_clip_names_it():
    with pytest.raises(mg.ShapeError, match="clip"):
        mg.clip(np.ones(3), np.ones(2))
    with pytest.raises(mg.DTypeError, match="complex128"):
        mg.clip(np.ones(3), 1j)
