"""A call like an earlier one, or with only another size, repeats none of the preparation."""

import sys

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph.sizes import maximum, minimum, symbol
from minigraph.core.graph.substitution import evaluator
from minigraph.core.runtime import buffers
from minigraph.executor.binding.python_calls import RunState
from minigraph.executor.runtime.native import NativeProgram

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def doubling(shape=("n", 4)):
    with mg.Graph() as graph:
        mg.output("y", mg.input("x", shape, mg.float32) * 2)
    return graph


def python_calls_in(call):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        call()
    finally:
        sys.setprofile(None)
    return events.count("call") - 1


def test_a_repeated_call_passes_through_three_functions():
    graph, executor = doubling(), mg.Executor(threads=2)
    executor.run(graph, {"x": X})
    assert python_calls_in(lambda: executor.run(graph, {"x": X})) == 3


def test_each_call_sees_its_own_layout_and_is_still_checked(backend):
    graph, executor = doubling(), mg.Executor(backend)
    for x in (X, X[::-1], np.asfortranarray(X), X.astype(">f4"), X.tolist(), X[:2], X[::2]) * 2:
        for result in (*executor.run(graph, {"x": x}), graph(x)):
            np.testing.assert_array_equal(result, np.float32(x) + np.float32(x))
    for feed in ({"x": X.view(np.int32)}, {"y": X}, {"x": X, "y": X}, {"x": X[:, :3]}):
        with pytest.raises(mg.FeedError):
            executor.run(graph, feed)
    assert not np.shares_memory(graph(X), graph(X))


def test_a_repeated_call_sees_the_present_mode_and_state():
    weight = mg.Parameter(np.ones(4, np.float32))
    with mg.Graph() as graph:
        mg.output("y", mg.sqrt(mg.input("x", (3, 4), mg.float32) * weight))
    graph(X)
    with mg.no_grad():
        weight *= -1
    assert np.isnan(graph(X)[1:]).all()
    with mg.debug_nans(), pytest.raises(FloatingPointError):
        graph(X)


def test_a_decoder_is_bound_twice_and_never_calls_python(monkeypatch):
    with mg.Graph() as graph:
        ids, mask = mg.input("ids", ("n",), mg.int64), mg.input("mask", ("total",), mg.float32)
        past = mg.input("past", (2, "past", 4), mg.float32)
        new = mg.asarray(X)[ids] + mg.asarray(X)[np.array([2, 0])][:, None]
        keys = mg.output("keys", mg.concat([past, new], axis=1))
        mg.output("y", mg.sum(keys[0, :, 0] * mask * mg.arange(keys.shape[1], dtype=mg.float32)))
    bound, bind = [], NativeProgram.bind
    monkeypatch.setattr(NativeProgram, "bind", lambda *given: bound.append(1) or bind(*given))
    monkeypatch.setattr(RunState, "__call__", lambda _: pytest.fail("a step called Python"))
    keys, seen = np.zeros((2, 0, 4), np.float32), []
    for ids in ([2, 1], *([step % 3] for step in range(80))):
        seen += ids
        keys, y = graph(np.array(ids), np.ones(len(seen), np.float32), keys)
        np.testing.assert_array_equal(keys, X[seen] + X[[2, 0], None])
        assert y == keys[0, :, 0] @ np.arange(len(seen))
    assert len(bound) == 2


@pytest.mark.parametrize(("step", "dtype"), [(1, "int64"), (-3, "int64"), (2, "int16")])
def test_a_range_of_a_symbolic_size_is_native(step, dtype):
    with mg.Graph() as graph:
        [n] = mg.input("x", ("n",), mg.float32).shape
        mg.output("y", mg.arange(n - 3, 9, step, dtype=dtype))
    assert "numpy" not in str(mg.Executor().plan(graph))
    for n in (0, 2, 12, 40):
        expected = np.arange(n - 3, 9, step, dtype)
        np.testing.assert_array_equal(graph(np.zeros(n, np.float32)), expected, strict=True)


def test_sizes_as_python_code():
    def formulas(a, b, most, least):
        return 7, a, 11 * a - b, (a - 5) // 3 * b, most(a, b, 2) - least(a * b, 9) // (b + 1)

    evaluate = evaluator(formulas(symbol("a"), symbol("b; c"), maximum, minimum))
    for a, b in np.ndindex(7, 7):
        assert evaluate({"a": a, "b; c": b}) == formulas(a, b, max, min)


def test_an_array_that_grows_a_little_reuses_its_memory():
    addresses = {buffers.allocate((3 << 18 | n,), X.dtype).ctypes.data for n in range(50)}
    assert len(addresses) == 1
