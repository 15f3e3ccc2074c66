import itertools

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, assert_like_numpy, edge_pairs, run_in, widened

NUMPY_DTYPES = [name for name in dt.ALL if name != "bfloat16"]
OPERANDS = [*(np.ones(2, name) for name in NUMPY_DTYPES), True, 1, 1.0, 1j]
BINARY = [
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "equal"),
    *("logical_and", "bitwise_or", "bitwise_left_shift"),
]


def dtype_or_refusal(function, *operands):
    try:
        return np.asarray(function(*operands)).dtype
    except TypeError:
        return "refused"


@pytest.mark.parametrize("name", BINARY)
def test_promotion_is_numpys_for_every_pair(name):
    for a, b in itertools.product(OPERANDS, repeat=2):
        expected = dtype_or_refusal(getattr(np, name), a, b)
        assert str(dtype_or_refusal(getattr(mg, name), a, b)) == str(expected), (a, b)


@pytest.mark.parametrize("name", ["negative", "positive", "square", "abs", "sqrt"])
def test_unary_dtypes_are_numpys(name):
    for x in OPERANDS:
        # NumPy 2.6 takes `positive` of bool, but we refuse it on every version, as `negative`.
        expected = dtype_or_refusal(np.negative if name == "positive" else getattr(np, name), x)
        assert str(dtype_or_refusal(getattr(mg, name), x)) == str(expected), x


def test_a_graph_promotes_as_eager_does():
    def sums(*arrays):
        return [a + b for a in arrays for b in (*arrays, True, 1, 1.0, 1j)]

    arrays = [np.ones(2, dt.named(name)) for name in dt.ALL]
    traced = mg.trace(sums, *arrays).outputs.values()
    assert [x.dtype for x in traced] == [x.dtype for x in sums(*map(mg.asarray, arrays))]


def test_bfloat16_promotes_as_float16_does():
    x = mg.ones(2, dtype=mg.bfloat16)
    for other in OPERANDS:
        expected = (np.ones(2, np.float16) + other).dtype
        if expected == np.float16:
            expected = np.float32 if np.asarray(other).dtype == np.float16 else mg.bfloat16
        assert (x + other).dtype == (other + x).dtype == expected


def test_a_numpy_scalar_is_not_weak(mode):
    x = np.ones(2, np.float32)
    assert_like_numpy(mode, lambda xp, x: (x + np.float64(1), np.int64(2) * x, x + 1e300), x)


@pytest.mark.parametrize("name", dt.REAL)
def test_real_arithmetic_is_exact_at_the_edges(mode, name):
    def results(xp, a, b):
        return a + b, a - b, a * b, a / b, -a, abs(a), xp.square(a), xp.sqrt(a)

    assert_like_numpy(mode, results, *edge_pairs(name))


@pytest.mark.parametrize("name", dt.ORDERED)
def test_maximum_and_minimum_keep_nan(mode, name):
    a, b = edge_pairs(name)
    got = run_in(mode, lambda a, b: (mg.maximum(a, b), mg.minimum(a, b)), a, b)
    for result, pick in zip(got, (np.maximum, np.minimum), strict=True):
        np.testing.assert_array_equal(widened(result), pick(widened(a), widened(b)))


@pytest.mark.parametrize("name", dt.HALF)
def test_half_types_round_after_each_op(mode, name):
    arrays = np.random.default_rng(0).normal(size=(3, 500)).astype(dt.named(name))
    assert_like_numpy(mode, lambda xp, a, b, c: ((a * b + c) / a - b,), *arrays)


def test_complex_sums_keep_their_parts_apart(mode):
    assert_like_numpy(mode, lambda xp, a, b: (a + b, a - b, -a), *edge_pairs("complex64"))


def test_bool_adds_as_or(mode):
    got = run_in(mode, lambda a, b: (a + b, a * b), *edge_pairs("bool"))
    assert_all_identical(got, np.array([[0, 1, 1, 1], [0, 0, 0, 1]], bool))


@pytest.mark.parametrize(("name", "number"), [("int8", 128), ("uint8", -1), ("float32", 10**400)])
def test_a_python_int_that_does_not_fit_is_refused(mode, name, number):
    with pytest.raises(OverflowError) as caught:
        run_in(mode, lambda x: x + number, np.ones(2, name))
    assert isinstance(caught.value, mg.DTypeError)


def test_shapes_that_do_not_broadcast_are_named(mode):
    with pytest.raises(mg.ShapeError, match="axis -1 has sizes 3 and 4"):
        run_in(mode, mg.add, np.ones((2, 3)), np.ones(4))


@pytest.mark.parametrize("bad", ["1", None, {}, {1}, object(), [None], np.array(["a"]), len])
def test_an_operand_that_is_no_number_is_refused(bad):
    with pytest.raises(mg.DTypeError):
        mg.add(mg.ones(1), bad)
