import collections
import dataclasses
import math
import warnings

import numpy as np
import pytest

import minigraph as mg
from minigraph.front.jit import MOST_TRACES
from tests.support import assert_identical

SHIFTS = [2.0]
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class State:
    position: object
    label: str = "a"


def test_containers_in_and_out():
    @mg.jit
    def step(state, pair, *, gains):
        return {"s": State(state.position + pair.left * gains[0], state.label), 1: [Pair(None, 3)]}

    result = step(State(np.ones(2), "b"), Pair(np.ones(2), "x"), gains=[2.0])
    assert result["s"].position.tolist() == [3, 3] and result["s"].label == "b"
    assert result[1] == [Pair(None, 3)]


def test_the_kind_of_array_that_goes_in_comes_out():
    double = mg.jit(lambda x: x * 2)
    assert type(double(np.ones(2))) is np.ndarray
    assert type(double(mg.ones(2))) is mg.Tensor


def test_arrays_as_users_hold_them(tmp_path):
    clean = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.save(tmp_path / "x.npy", clean)
    held = [
        np.asfortranarray(clean),
        np.repeat(clean, 2, axis=1)[:, ::2],
        clean.astype(">f4"),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
    ]
    function = mg.jit(lambda x: mg.sinc(x / 3).reshape(-1))
    for array in held:
        assert_identical(function(array), function(clean))
    assert_identical(mg.jit(mg.sinc)(clean.tolist()), mg.jit(mg.sinc)(clean.astype(float)))


def test_floats_are_inputs_that_promote_as_python_floats():
    scale = mg.jit(lambda x, t: x * (t / 2 + 1))
    x = np.ones(3, np.float32)
    for t in np.linspace(0, 1, 1000).tolist():
        assert_identical(scale(x, t), x * (t / 2 + 1))
    assert len(scale._traces) == 1
    assert_identical(scale(x, np.float64(0.1)), x * (np.float64(0.1) / 2 + 1))


def test_a_float_becomes_static_only_if_python_needs_it():
    function = mg.jit(lambda x, a, b: x * math.fsum([a, a]) + b)
    for a, b in [(1.0, 1.0), (1.0, 2.0), (2.0, 3.0), (1.0, 4.0)]:
        assert function(np.ones(1), a, b) == a * 2 + b
    assert len(function._traces) == 2


def test_static_arguments_are_keyed_by_type_and_value():
    add = mg.jit(lambda m, k: m + k)
    assert [add(np.array([True]), k).dtype for k in (1, True, 1.0)] == [np.int64, bool, np.float64]


def test_the_profile_is_static():
    function = mg.jit(mg.trunc)
    function(np.ones(1))
    with mg.dtype_profile("strict"), pytest.raises(mg.DTypeError):
        function(np.ones(1))


def test_many_retraces_warn_once_and_the_cache_is_bounded():
    function = mg.jit(lambda x, steps: x + len(steps), backend="numpy")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for size in range(30):
            function(np.ones(size), "")
        assert not caught
        for steps in range(MOST_TRACES + 10):
            function(np.ones(1), "." * steps)
    assert ["'steps'" in str(each.message) for each in caught] == [True]
    assert caught[0].filename == __file__ and len(function._traces) == MOST_TRACES


def test_a_written_argument_comes_back_as_itself():
    for x in (np.array([0.5], ">f8"), mg.asarray([0.5])):
        assert mg.jit(lambda t: t.sinc_())(x) is x
        assert float(x[0]) == pytest.approx(2 / math.pi)


def test_writes_that_cannot_be_honoured_change_nothing():
    @mg.jit
    def add_to_both(a, b):
        a += 1
        b += a

    x, frozen = np.zeros(4), np.broadcast_to(0.0, (2,))
    add_to_both(x[::2], x[1::2])
    for other, error in ((x[1:3], "overlaps"), (frozen, "read-only")):
        with pytest.raises(ValueError, match=error):
            add_to_both(x[:2], other)
    assert x.tolist() == [1, 1, 1, 1]


def test_methods_and_nested_functions():
    inner = mg.jit(lambda x: x + 1)

    class Model:
        gain = 3

        @mg.jit
        def forward(self, x):
            return inner(x) * self.gain

    assert Model().forward(np.ones(1)) == 6
    assert [node.op.name for node in Model().forward.graph(np.ones(1)).nodes] == ["add", "multiply"]


def test_check_finds_what_a_trace_cannot_see():
    state = {"shift": 0.0}
    hidden = np.frompyfunc(lambda _: SHIFTS[-1], 1, 1)

    @mg.jit(check=True)
    def function():
        state["shift"] = float(hidden(0))

    function()
    SHIFTS.append(3.0)
    with pytest.raises(mg.TraceError, match=r"'state\.shift' is 3\.0.*not 2\.0"):
        function()
    assert state == {"shift": SHIFTS.pop(0)}


def test_refusals():
    with pytest.raises(mg.DTypeError, match=r"(?s)'x'.*filled"):
        mg.jit(lambda x: x)(np.ma.array([1.0]))
    with pytest.raises(mg.DTypeError, match="not a supported dtype"):
        mg.jit(lambda x: x)(np.array(["a"]))
    with pytest.raises(mg.TraceError, match="cannot be reached"):
        mg.jit(lambda x: collections.deque([x]))(np.ones(1))
    with pytest.raises(mg.AttrError, match="backend"):
        mg.jit(backend="gpu")


def test_a_flag_that_goes_back_and_forth_traces_once_for_each_value():
    negated = False
    function = mg.jit(lambda x: -x if negated else x + 0)
    for negated in [False, True] * 20:
        assert function(np.ones(1)) == (-1 if negated else 1)
    assert len(function._traces) == 2
