import math

import numpy as np
import pytest

import minigraph as mg
from tests.ops import founding
from tests.ops.founding import COMPLEXES, FLOATS, INTEGERS, array, assert_refused
from tests.support import assert_identical, run_in

STRICT = ["float16", "float32", "int8", "int32", "uint8"]


def truncated(x):
    with np.errstate(invalid="ignore"):
        values = x.astype(np.float64).ravel().tolist()
    whole = [math.copysign(int(v), v) if math.isfinite(v) else v for v in values]
    return np.array(whole).astype(x.dtype).reshape(x.shape)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_round_towards_zero(mode, dtype):
    x = array([-0.5, 0.5, -0.0, 2.75, -2.75, 3, np.inf, -np.inf, np.nan], dtype)
    expected = array([-0.0, 0, -0.0, 2, -2, 3, np.inf, -np.inf, np.nan], dtype)
    for result in run_in(mode, lambda t: (mg.trunc(t), t.trunc()), x):
        assert_identical(result, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_whole_range(mode, dtype):
    x = np.frombuffer(np.random.default_rng(0).bytes(1 << 15), getattr(mg, dtype))
    assert_identical(run_in(mode, mg.trunc, x), truncated(x))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_pass_unchanged(mode, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, 0, min(2**53 + 1, limits.max - 1), limits.max], dtype)
    assert_identical(run_in(mode, mg.trunc, x), x)


def test_the_result_is_no_alias_of_an_integer_operand():
    x = np.arange(3)
    assert not np.shares_memory(mg.trunc(x).numpy(), x)


def test_numbers_and_lists():
    assert_identical(mg.trunc(-2.5), np.float64(-2))
    assert_identical(mg.trunc([2**53 + 1]), np.array([2**53 + 1]))


def test_shapes_and_layouts(mode):
    x = np.linspace(-9, 9, 95, dtype=np.float32).reshape(5, 19)
    founding.check_layouts(mode, mg.trunc, x, lambda y, x: assert_identical(y, truncated(x)))


def test_in_place(mode):
    founding.check_in_place(mode, "trunc", np.linspace(-9, 9, 23))


def test_large_operands(backend):
    x = np.linspace(-900, 900, 1_000_003, dtype=np.float32)
    assert_identical(founding.check_threads(backend, mg.trunc, x), np.trunc(x))


def test_shape_and_type_inference_are_separate():
    op, spec = mg.get_op("trunc"), mg.Spec((2, 3), mg.int8)
    assert op.infer_shape(spec) == (2, 3)
    assert op.infer_dtype(spec) == mg.int8


@pytest.mark.parametrize("function", [mg.trunc, mg.trunc_])
def test_bad_calls(function):
    founding.check_bad_calls(function, "trunc")
    for dtype in ["bool", *COMPLEXES]:
        assert_refused(mg.DTypeError, function, array([1], dtype), dtype, *INTEGERS, *FLOATS)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_the_strict_profile(dtype):
    x = array([3], dtype)
    with mg.dtype_profile("strict"):
        if dtype in STRICT:
            assert_identical(mg.trunc(x), x)
        else:
            assert_refused(mg.DTypeError, mg.trunc, x, dtype, *STRICT)
            assert_refused(mg.DTypeError, mg.trunc_, x, dtype, *STRICT)
    assert_identical(mg.trunc(x), x)


def test_a_profile_of_ones_own():
    with mg.dtype_profile({"trunc": [mg.float64]}):
        assert mg.trunc(np.float64(1.5)) == 1
        assert_refused(mg.DTypeError, mg.trunc, array([1], "float32"), "float32", "float64")


def test_a_profile_reaches_a_function_that_is_already_traced():
    function, x = mg.jit(lambda t: mg.trunc(t)), np.array([1.5])
    assert function(x) == 1
    with mg.dtype_profile("strict"), pytest.raises(mg.DTypeError):
        function(x)
