import numpy as np
import pytest

import minigraph as mg
from minigraph.front import jit

FACTOR = 2.0


def test_a_repeated_call_is_not_taken_apart_again(monkeypatch, backend):
    function = mg.jit(lambda x, t, n: {"y": x * t + n, "rest": (t + 1, "text")}, backend=backend)
    function(np.ones(3), 0.5, 2)
    monkeypatch.delattr(jit.Jitted, "_search")
    result = function(np.arange(3.0), 1.5, 2)
    assert result["y"].tolist() == [2.0, 3.5, 5.0]
    assert result["rest"] == (2.5, "text") and type(result["rest"][0]) is float


def test_each_layout_gives_its_own_values(backend):
    function = mg.jit(lambda x: x * 2 + np.arange(4.0), backend=backend)
    whole = np.arange(64.0).reshape(8, 8)
    square = whole[:4, :4].copy()
    layouts = [square, square.T, whole[::2, ::2], square[::-1], square.astype(">f8")]
    for x in [*layouts, square.view(np.int64), np.broadcast_to(3.0, (4, 4))] * 2:
        np.testing.assert_array_equal(function(x), x * 2 + np.arange(4.0))


@pytest.mark.parametrize(
    "plain",
    [
        lambda unused, a, b: (b - a, a * b),
        lambda unused, a, b: (b - a.sum(), a.max()),
        lambda unused, a, b: (y := a + b, y, a, y[1:]),
        lambda unused, a, b: (np.sort(a * -1) + b,),
    ],
)
def test_results_share_memory_with_arguments_only_as_in_numpy(plain):
    function = mg.jit(plain)
    calls = [(np.ones(2), np.arange(5.0) + i, np.full(5, 3.0 * i)) for i in range(3)]
    results = [function(*args) for args in calls]
    for args, found in zip(calls, results, strict=True):
        for got, expected in zip(found, plain(*args), strict=True):
            np.testing.assert_array_equal(got, expected)
            for x in args:
                assert np.shares_memory(got, x) == np.shares_memory(expected, x)


def test_the_kinds_of_arguments_decide_those_of_results():
    function, x = mg.jit(lambda x, n: x * n), np.ones(2, np.int8)
    for _ in range(2):
        assert type(function(x, 1)) is np.ndarray and type(function(mg.asarray(x), 1)) is mg.Tensor
        for n in (1, 1.0, np.float32(1), np.int64(1), np.ones((), np.int32)):
            assert function(x, n).dtype == (x * n).dtype


def test_a_rebound_global_is_seen_after_repeats(monkeypatch):
    function = mg.jit(lambda x: x * FACTOR)
    assert [function(np.ones(1))[0] for _ in range(3)] == [2.0] * 3
    monkeypatch.setitem(globals(), "FACTOR", 3.0)
    assert [function(np.ones(1))[0] for _ in range(3)] == [3.0] * 3


def test_what_watches_a_call_still_sees_a_repeated_one():
    function, x = mg.jit(lambda x: mg.sqrt(x) + 0 * mg.trunc(x)), mg.asarray([4.0, -1.0])
    function(x), function(x)
    with mg.debug_nans(), pytest.raises(FloatingPointError):
        function(x)
    with mg.dtype_profile("strict"), pytest.raises(mg.DTypeError):
        function(x)
    x.requires_grad = True
    function(x)[0].backward()
    assert x.grad[0].item() == 0.25
