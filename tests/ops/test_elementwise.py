"""Large eager operands, which are cut into blocks and shared out among threads."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.base.mode import in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op
from minigraph.core.tensors.dispatch import dispatch
from tests.support import assert_all_identical, assert_identical, layouts


def results(xp, x, column):
    return (
        *(x + column, column < x, x * 3, x.T - x.T, xp.where(x > 0, x, column)),
        *(xp.maximum(x, x[0]), x.astype("int16"), xp.abs(x)),
    )


@pytest.mark.parametrize("shape", [(1_300_021,), (2, 650_011), (450_001, 3), (67, 1, 131, 151)])
def test_blocks_cover_any_shape_in_any_layout(shape):
    x = (np.arange(np.prod(shape), dtype=np.float32) % 1009 - 500).reshape(shape)
    column = x[..., :1] + 1
    expected = results(np, x, column)
    for name in ("strided", "fortran", "reversed", "rotated"):
        with in_mode(threads=3):
            got = results(mg, mg.asarray(layouts(x)[name]), mg.asarray(column))
        for a, b in zip(got, expected, strict=True):
            assert a.dtype == b.dtype
            assert np.array_equal(a, b), name


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64", "complex64"])
def test_no_result_depends_on_the_number_of_threads(name):
    parts = np.random.default_rng(0).normal(size=(2, 3, 100_003))
    x = (parts[0] + 1j * parts[1] if name in dt.COMPLEX else parts[0]).astype(dt.named(name))
    x, each = mg.asarray(x), []
    for threads in (1, 7):
        with in_mode(threads=threads):
            each.append((x * x[::-1], x[:, ::2] * x[:1, :1], x / x[0], abs(x), mg.exp(x[:, ::-1])))
    assert_all_identical(*each)


def test_a_large_result_is_laid_out_as_numpy_would():
    x = np.ones((1500, 1000), np.float32, order="F")
    with in_mode(threads=3):
        assert all(y.numpy().flags.f_contiguous for y in (mg.add(x, 1), mg.astype(x, "int8")))


def test_a_large_op_may_have_several_outputs():
    modf = Op(
        name="modf",
        kind="elementwise",
        infer_shape=lambda x: [x.shape] * 2,
        infer_dtype=lambda x: [x.dtype] * 2,
        kernel=np.modf,
        cost=50,
    )
    x = np.arange(100_000) / 4
    with in_mode(threads=3):
        assert_all_identical(dispatch(modf, [x], {}), np.modf(x))


def test_the_form_in_place_writes_into_a_numpy_array_in_either_byte_order():
    for dtype in ("<f8", ">f8"):
        x = np.array([1.5, -2.5], dtype)
        assert mg.trunc_(x) is x
        assert_identical(x.astype(float), [1.0, -2.0])


def test_the_form_in_place_does_not_drop_a_mask():
    with pytest.raises(mg.DTypeError, match="mask"):
        mg.trunc_(np.ma.array([1.5], mask=[True]))
