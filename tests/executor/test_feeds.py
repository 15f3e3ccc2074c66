import numpy as np
import pytest

import minigraph as mg
from tests.executor.graphs import graph_of, own_op
from tests.support import assert_identical

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones(2, np.float32)


def watched(calls):
    return own_op(lambda x: calls.append(x) or x)


@pytest.mark.parametrize(
    ("feed", "problem"),
    [
        (None, "missing 'a'"),
        ({"a": A}, "missing 'b'"),
        ({"a": A, "b": B, "bb": B}, "no input named 'bb'; did you mean 'b'"),
        ({"a": A, "b": B, 0: B}, "no input named 0"),
        ([A, B], "maps input names"),
        ({"a": A.ravel(), "b": B}, "has 1 axes"),
        ({"a": A[:, :2], "b": B}, r"expected \(2, 3\)"),
        ({"a": A.astype(float), "b": B}, "dtype float64"),
        ({"a": A, "b": B[:1]}, "n is 2 in input 'a'"),
        ({"a": A, "b": None}, "cannot take"),
        ({"a": A, "b": "12"}, "cannot take"),
        ({"a": A, "b": [1j, 2]}, "cannot take"),
        ({"a": [[1, 2, 3], [4]], "b": B}, "cannot take"),
        ({"a": A, "b": np.ma.array(B)}, "mask"),
        ({"a": A, "b": np.array(["1", "2"])}, "cannot take"),
    ],
)
def test_a_bad_feed_is_refused_before_any_work(backend, feed, problem):
    calls = []
    graph = graph_of(lambda a, b: watched(calls)(a).T + b, ("n", 3), ("n",))
    with pytest.raises(mg.FeedError, match=f"(?s){problem}.*test_feeds"):
        mg.Executor(backend).run(graph, feed)
    assert not calls


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a, b: a + b, mg.FeedError),
        (lambda a, b: a.reshape(4, -1), mg.FeedError),
        (lambda a, b: a.reshape(b.shape[0] - 1, -1), mg.FeedError),
        (lambda a, b: mg.ones(b.shape[0] - 5) * a[0], mg.FeedError),
        (lambda a, b: a[6] + 1, IndexError),
    ],
)
def test_conditions_are_checked_before_any_work(backend, function, error):
    calls = []
    graph = graph_of(lambda a, b: function(watched(calls)(a), b), ("n",), ("m",))
    with pytest.raises(error, match="test_feeds"):
        mg.Executor(backend).run(graph, {"a": A.ravel(), "b": B[:1]})
    assert not calls


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (3, "float16"),
        (0.1, "float32"),
        ([1, 2.5], "complex64"),
        ((1, 2), "int8"),
        ([2**64 - 1, 1], "uint64"),
        ([True, False], "bool"),
        (range(3), "int16"),
        ([], "int32"),
    ],
)
def test_python_numbers_take_the_declared_dtype(backend, given, dtype):
    graph = graph_of(lambda a: a, np.shape(given), dtype=dtype)
    assert_identical(*mg.Executor(backend).run(graph, {"a": given}), np.array(given, dtype))


@pytest.mark.parametrize(
    ("given", "dtype"),
    [(300, "int8"), (-1, "uint8"), (1.5, "int32"), (np.nan, "int64"), (range(3), "bool")],
)
def test_numbers_that_do_not_fit_are_refused(given, dtype):
    with pytest.raises(mg.FeedError):
        graph_of(lambda a: a, np.shape(given), dtype=dtype)(given)


def test_arrays_as_users_hold_them(backend, tmp_path):
    np.save(tmp_path / "a.npy", A)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    graph = graph_of(lambda a: a * a[::-1], ("n", 3))
    for given in (np.asfortranarray(A), A.astype(">f4"), mapped, mg.asarray(A), A.tolist()):
        assert_identical(*mg.Executor(backend).run(graph, {"a": given}), A * A[::-1])


def test_a_size_may_come_from_any_input_that_has_it(backend):
    graph = graph_of(lambda a, b: (b / b.shape[0], mg.ones(b.shape)), ("n", 3), ("n",))
    executor = mg.Executor(backend)
    assert_identical(*executor.run(graph, {"b": B}, "y0"), B / 2)
    assert_identical(*executor.run(graph, {"a": A}, "y1"), np.ones(2))
    with pytest.raises(mg.FeedError, match=r"missing 'a' .* or 'b' .*gives the size n"):
        executor.run(graph, {}, "y1")


def test_an_input_whose_size_is_an_expression(backend):
    with mg.Graph() as graph:
        a = mg.input("a", ("n",), "float32")
        mg.output("y", mg.input("b", (3 * a.shape[0],), "float32") + 1)
    executor = mg.Executor(backend)
    assert_identical(*executor.run(graph, {"a": B, "b": A.ravel()}), A.ravel() + 1)
    with pytest.raises(mg.FeedError, match=r"expected \(6,\)"):
        executor.run(graph, {"a": B, "b": B})
    with pytest.raises(mg.FeedError, match="missing 'a'"):
        executor.run(graph, {"b": B})
