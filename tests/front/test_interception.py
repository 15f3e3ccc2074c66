"""What a traced function sees of NumPy, and of its globals, closures and objects."""

import collections
import copy
import dataclasses
import functools
import random
import sys
import types
import warnings

import numpy as np
import pytest
from numpy import float32, zeros

import minigraph as mg
from tests.support import assert_identical

TABLE = np.array([10.0, 20.0, 30.0])
SCALE = 2
SETTINGS = {"tables": [TABLE], "size": 3}
SPACE = types.SimpleNamespace(table=TABLE)


def filled(n, value):
    out = zeros(n, dtype=float32)
    out[1:] = value
    return out


@functools.cache
def cached_table(n):
    return np.arange(n) * 2.0


class Lookup:
    offset = np.array([1.0, 2.0, 3.0])

    def __init__(self):
        self.table = TABLE * 2

    def __call__(self, i):
        return self.table[i] + self.shifted[i] + self.pad(i)[2]

    @property
    def shifted(self):
        return self.offset + 1

    @staticmethod
    def pad(i):
        return filled(3, i)


class Doubled(Lookup):
    def __call__(self, i):
        return 2 * super().__call__(i)


@dataclasses.dataclass(frozen=True)
class Point:
    x: object

    def doubled(self):
        return Point(np.array([self.x, self.x]))


LOOKUP = Lookup()


def imports_inside(i):
    import numpy
    from numpy import ones

    return numpy.eye(3)[i] + ones(3)[i]


def defines_a_class(i):
    class Local:
        table = np.arange(3)

    return Local.table[i]


def recursive(i):
    def total(n):
        return TABLE[i] if n == 0 else total(n - 1) + np.arange(3)[i]

    return total(2)


def constants_stay_concrete(i):
    grid = np.arange(10_000)
    evens = grid[grid % 5000 == 0]
    names = {0: 1.0, 5000: 2.0}
    weights = [names[each] for each in evens]
    if np.hanning(5).max() > 0.5 and len(np.unique(grid // 4000)) == 3:
        return i * float(np.sum(weights)) + int(evens[-1])
    return None


def types_look_the_same(i):
    x = np.ones(2) * i
    checks = [
        isinstance(x, np.ndarray),
        isinstance(x[0], np.floating | float),
        isinstance(x[0], np.float64),
        not isinstance(x[0], np.ndarray),
        x.dtype == np.float64,
        np.issubdtype(x.dtype, np.floating),
        np.finfo(np.float32).eps > 0,
        isinstance(LOOKUP, Lookup),
    ]
    return x * sum(checks)


INDEXED = {
    "a table": lambda i: TABLE[i],
    "a default": lambda i, table=TABLE: table[i],
    "containers": lambda i: SETTINGS["tables"][0][i] + SPACE.table[i],
    "a helper": lambda i: filled(3, i),
    "a partial": functools.partial(filled, 3),
    "a cached helper": lambda i: cached_table(3)[i],
    "an object": lambda i: LOOKUP(i),
    "an object as the function": LOOKUP,
    "a bound method": LOOKUP.__call__,
    "an object made inside": lambda i: Lookup()(i),
    "super": lambda i: Doubled()(i),
    "a frozen dataclass": lambda i: Point(i).doubled().x,
    "a nested jit": lambda i: mg.jit(filled)(3, i),
    "a scalar type": lambda i: np.float32(i) / 3,
    "strings on the side": lambda i: i * len(np.array(["a", "b"])) * len(np.zeros(3, "U1")),
    **{
        f.__name__: f
        for f in (
            imports_inside,
            defines_a_class,
            recursive,
            constants_stay_concrete,
            types_look_the_same,
        )
    },
}


@pytest.mark.parametrize("name", INDEXED)
def test_arrays_that_numpy_never_dispatches_on(name):
    function = INDEXED[name]
    compiled = mg.jit(function)
    for i in map(np.int64, (1, 2)):
        assert_identical(compiled(i), function(i))
    assert len(compiled._traces) == 1


def test_numpy_itself_is_never_patched():
    numpy, seen = vars(np), []
    before = dict(numpy)
    mg.jit(lambda x: seen.append(sys.modules["numpy"].zeros(1)))(TABLE)
    assert type(seen[0]) is np.ndarray
    assert all(numpy[name] is value for name, value in before.items())


def test_rebinding_a_global_or_a_closure_variable_retraces(monkeypatch):
    offset = 0

    def helper(x):
        return x * SCALE + offset

    function = mg.jit(lambda x: helper(x))
    assert function(np.ones(1)) == 2
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert function(np.ones(1)) == 3
    offset = 10
    assert function(np.ones(1)) == 13


def test_a_constant_kept_in_a_cache_outlives_its_trace():
    cache = {}

    def function(x):
        return x + cache.setdefault("ramp", np.arange(3.0))

    for dtype in (float, int):
        assert mg.jit(function)(np.ones(3, dtype)).tolist() == [1, 2, 3]


def test_changes_to_argument_containers_reach_the_caller():
    @mg.jit
    def step(state, history):
        state["u"], state["t"] = state["u"] * 2, state["t"] + 0.5
        del state["old"]
        history.append(state["u"].sum())

    kept = np.zeros(1)
    state, history = {"u": np.ones(2), "t": 1.0, "old": 1, "kept": kept}, [kept]
    step(state, history)
    assert list(state) == ["u", "t", "kept"] and state["kept"] is history[0] is kept
    assert (state["u"].tolist(), state["t"], history[1]) == ([2, 2], 1.5, 4)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: np.random.rand(3),
        lambda rng: np.random.default_rng(0).normal(size=3),
        lambda rng: np.random.RandomState(0).randn(3),
        lambda rng: rng.uniform(size=3),
        lambda rng: random.random(),
    ],
)
def test_a_graph_refuses_to_freeze_a_draw(draw):
    with pytest.raises(mg.TraceError, match=r"minigraph\.random"):
        mg.trace(lambda x, rng: x + draw(rng), TABLE, np.random.default_rng(0))


def test_what_is_not_covered_is_named_with_the_way_out():
    with pytest.raises(mg.TraceError, match=r"(?s)np\.roots is not covered.*mg\.callback"):
        mg.jit(lambda x: np.roots(x))(TABLE)
    assert_identical(np.roots(mg.asarray(TABLE)), np.roots(TABLE))


def test_an_error_that_numpy_hides_is_raised_again():
    def store(x):
        sys.modules["numpy"].zeros(3)[0] = x[0]

    with pytest.raises(mg.TraceError):
        mg.jit(store)(TABLE)


def test_checking_a_terabyte_allocates_nothing():
    def model(x):
        out = np.zeros(x.shape)
        out[:, 0] = np.arange(x.shape[0])
        return (out + x) @ np.ones((4, 2))

    for rows in ("n", 10**12):
        with pytest.raises(mg.ShapeError, match="3 columns"):
            mg.trace(model, mg.Spec((rows, 3), "float32"))


def test_a_long_unrolled_loop_warns_once():
    def iterate(x, rounds):
        for _ in [None] * rounds:
            x = x * x * x * x * x
        return x

    function = mg.jit(iterate, backend="numpy")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for rounds in (100, 1000, 1001):
            function(np.ones(1), rounds)
    assert [("was unrolled" in str(each.message), each.filename) for each in caught] == [
        (True, __file__)
    ]


@dataclasses.dataclass
class Ball:
    centre: np.ndarray
    radius: float = 1.0

    def box(self):
        return np.array([self.centre - self.radius, self.centre + self.radius])


BALL = Ball(np.array([1.0, 2.0]))
ORDERED = collections.OrderedDict(table=TABLE)
DEFAULTING = collections.defaultdict(list, table=TABLE)
QUEUE = collections.deque([TABLE], maxlen=2)


def moved_copy(x):
    ball = copy.deepcopy(BALL)
    ball.centre += x[:2]
    return ball.box() + BALL.box()


def resized_copy(x):
    ball = copy.copy(BALL)
    ball.radius = x[0]
    return ball.box() + BALL.box()


@pytest.mark.parametrize(
    "function",
    [
        moved_copy,
        resized_copy,
        lambda x: dataclasses.replace(BALL, radius=x[0]).box(),
        lambda x: dataclasses.replace(Ball(x), radius=x[0]).box(),
        lambda x: dataclasses.asdict(Ball(x * 2))["centre"],
        lambda x: ORDERED["table"][x.argmax()] + DEFAULTING["table"][x.argmin()],
        lambda x: np.fromiter((v * 2 for v in x), float),
        lambda x: QUEUE[0][x.argmax()] * QUEUE.maxlen,
        lambda x: np.mean(collections.deque([x, x * 2, x * 4], maxlen=2), axis=0),
        lambda x: np.array([max(0, x[1]), min(x), max(1, 2, x[0]), max(abs(v) for v in x)]),
        lambda x: np.array([max(x[0], np.nan), max(np.nan, x[0]), min(0.0, x[0] * -0.0)]),
        lambda x: x[: max(1, 2)] * min([], default=3) * max([1, -2], key=abs),
    ],
)
def test_the_standard_library_works_in_the_view(function):
    compiled = mg.jit(function, backend="numpy")
    for x in (np.array([0.5, -4.0, 3.0]), np.array([7.0, 2.0, -1.0])):
        assert_identical(compiled(x), np.asarray(function(x)))
