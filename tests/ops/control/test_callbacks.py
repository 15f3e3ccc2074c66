import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_all_identical, assert_identical, run_in, run_symbolic

X = np.array([3.0, 1.0, 3.0, 2.0])


def distinct(x):
    specs = mg.Spec([None], x.dtype), mg.Spec(x.shape, "int64"), mg.Spec((), "float32")
    values, inverse, half = mg.callback(
        lambda a: (*np.unique(a, return_inverse=True), 0.5), specs, x
    )
    return values * values.shape[0], inverse, half


def test_several_results_with_symbolic_and_unknown_sizes(mode):
    expected = np.array([3.0, 6.0, 9.0]), np.array([2, 0, 2, 1]), np.float32(0.5)
    assert_all_identical(run_in(mode, distinct, X), expected)
    if mode != "eager":
        assert_all_identical(run_symbolic(mode, distinct, X), expected)


def test_a_name_that_the_graph_lacks_is_left_to_the_function(mode):
    got = run_in(mode, lambda x: mg.callback(np.sort, mg.Spec(["k"], "float64"), x), X)
    assert_identical(got, np.sort(X))


def test_in_jit_the_function_may_use_captured_arrays_and_return_tensors(backend):
    table = np.arange(4.0)

    @mg.jit(backend=backend)
    def f(x, t):
        return mg.callback(lambda a, s: table * np.sort(a) * s, mg.Spec(4, "float64"), x, t) + 1

    assert_identical(f(X, 2.0), table * np.sort(X) * 2 + 1)
    assert_identical(f(X, 3.0), table * np.sort(X) * 3 + 1)


def test_what_the_function_keeps_is_not_written_over(mode):
    kept = np.ones(4)
    got = run_in(mode, lambda x: mg.callback(lambda: kept, mg.Spec(4, "float64")).sinc_() + x, X)
    assert_identical(got, X)
    assert_identical(kept, np.ones(4))


@pytest.mark.parametrize(
    ("fn", "error", "message"),
    [
        (lambda a: a[1:], mg.ShapeError, r"returned float64\[3\], but its spec says float64\[4\]"),
        (lambda a: a > 0, mg.DTypeError, r"returned bool\[4\]"),
        (lambda a: (a, a), mg.ShapeError, "2 results"),
        (lambda a: None, mg.DTypeError, "returned None"),
        (lambda a: a.sort(), ValueError, "read-only"),
        (lambda a: 1 / 0, ZeroDivisionError, "test_callbacks.py"),
        (None, TypeError, "must be a function"),
    ],
)
def test_bad_functions(mode, fn, error, message):
    with pytest.raises(error, match=message):
        run_in(mode, lambda x: mg.callback(fn, mg.Spec(4, "float64"), x), X)


def test_a_traced_tensor_must_be_an_argument():
    with pytest.raises(mg.TraceError, match="pass it as one of args"):
        mg.jit(lambda x: mg.callback(lambda: x, mg.Spec(4, "float64")))(X)


def test_a_spec_is_needed():
    with pytest.raises(TypeError, match="must be a Spec"):
        mg.callback(np.sort, (4,), X)
