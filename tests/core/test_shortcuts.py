import warnings

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tensors import dispatch, fast_path


def twice(call):
    """The result of a call that has been seen before."""
    call()
    return call()


def test_a_repeated_call_is_not_inferred_again(monkeypatch):
    x = mg.asarray(np.arange(6, dtype=np.float32))
    calls = [lambda: x + x, lambda: 2.0 * x, lambda: mg.sum(x, axis=0), lambda: x[1:4]]
    expected = [call().tolist() for call in calls]
    monkeypatch.delattr(fast_path, "infer")
    monkeypatch.delattr(dispatch, "_infer_call")
    assert [call().tolist() for call in calls] == expected


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32", "complex64"])
def test_operands_of_equal_value_keep_their_own_promotion(dtype):
    array = np.array([1, 0, 1], dtype)
    x = mg.asarray(array)
    for other in (True, 1, 1.0, 1 + 0j, np.ones(3, np.int8), np.ones((), np.float64)) * 2:
        result = x * (mg.asarray(other) if isinstance(other, np.ndarray) else other)
        np.testing.assert_array_equal(result.numpy(), array * other, strict=True)


def test_attributes_of_equal_value_are_told_apart():
    x = mg.ones((2, 3))
    assert twice(lambda: mg.sum(x, axis=1)).shape == (2,)
    for axis in (True, 1.0, (True,)):
        with pytest.raises(TypeError, match="integer"):
            mg.sum(x, axis=axis)


def test_a_number_that_does_not_fit_is_refused_as_on_a_first_call():
    x = mg.asarray([1, 2], dtype=mg.uint8)
    twice(lambda: x + 1)
    with pytest.raises(OverflowError, match=r"(?s)add.*300.*test_shortcuts"):
        x + 300
    assert twice(lambda: x < 1).tolist() == [False, False]
    assert (x < 300).tolist() == [True, True]


def test_floating_point_events_give_no_warning():
    x = mg.asarray([1.0], dtype=mg.float32)
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert twice(lambda: x / 0.0).item() == twice(lambda: x * 1e300).item() == np.inf


def test_what_watches_a_call_still_sees_a_repeated_one():
    x = mg.asarray([-1.0, 2.0])
    twice(lambda: (mg.sqrt(x), mg.trunc(x), x * x))
    with mg.debug_nans(), pytest.raises(FloatingPointError):
        mg.sqrt(x)
    zero = mg.zeros(2)
    twice(lambda: zero / zero)
    with mg.debug_nans(), pytest.raises(FloatingPointError):
        zero / zero
    with mg.Graph():
        assert "traced" in repr(x * x)
    with mg.dtype_profile("strict"), pytest.raises(mg.DTypeError):
        mg.trunc(x)
    assert mg.grad(lambda x: mg.sum(x * x))(x).tolist() == [-2.0, 4.0]


def test_a_repeated_view_shares_its_history():
    x, weight = mg.zeros(3), mg.Parameter([5.0, 7.0])
    twice(lambda: x[1:])[...] = weight
    mg.sum(x * x).backward()
    assert weight.grad.tolist() == [10.0, 14.0]


def test_a_repeated_0d_result_is_a_scalar():
    x = mg.asarray(2.0)
    first = second = twice(lambda: x + x)
    second += 1
    assert (first.item(), second.item()) == (4.0, 5.0)
