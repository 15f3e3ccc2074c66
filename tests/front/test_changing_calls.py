"""Ints and sizes that keep changing soon cost no trace, and give the same results."""

import tracemalloc
import types
import weakref

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_same_world

X = np.arange(1.0, 41.0)
TABLE = {n: n * 2 for n in range(100)}


def sweep(x):
    total = 0.0
    for i in range(1, len(x)):
        total += x[i] * x[i - 1]
    return total


OF_ANY_SIZE = [
    lambda x: (x * 2 + 1).sum() / len(x),
    lambda x: np.concatenate([x[1:] - x[:-1], np.zeros(x.shape[0] // 2)]),
    lambda x: (x[::2], x.size, np.arange(len(x)) * x),
    lambda x: x[:5] if len(x) > 20 else x.sum(),
    lambda x: np.outer(x, x).max(axis=0)[x > 3],
    sweep,
]
OF_THEIR_OWN_SIZE = [
    lambda x: TABLE.get(len(x), 0) * x,
    lambda x: {7: 1.0}.get(x.shape[0], 2.0) * x,
    lambda x: x.shape in {(9,), (30,)},
    lambda x: f"{x.shape}",
    lambda x: [v * 2 for v in x],
    lambda x: x[1:].squeeze(),
    lambda x: x[1:] + np.ones((3, 1)) + x[:1],
]


@pytest.mark.parametrize("function", OF_ANY_SIZE + OF_THEIR_OWN_SIZE)
def test_sizes(function, backend):
    compiled = mg.jit(function, backend=backend)
    for n in [*range(5, 32, 2), 2, 1, 30, 7]:
        assert_same_world(compiled(X[:n]), function(X[:n]))
    assert function in OF_THEIR_OWN_SIZE or len(compiled._traces) <= 7


def test_sizes_that_were_equal_may_part():
    add = mg.jit(lambda a, b: a + b)
    for n in range(2, 9):
        assert add(X[:n], X[:n]).tolist() == (2 * X[:n]).tolist()
    assert add(X[:9], X[:1]).tolist() == (X[:9] + 1).tolist()
    with pytest.raises(mg.ShapeError, match="sizes 9 and 8"):
        add(X[:9], X[:8])


def repeat(x, n):
    for _ in range(n):
        x = x * 0.5 + 1
    return x


@pytest.mark.parametrize(
    ("function", "most"),
    [
        (lambda x, n: x * n + n / 4, 4),
        (lambda x, n: (x[n], x[:n].sum(), np.zeros(n), n + 1), 4),
        (lambda x, n: x if n % 2 else None, 5),
        (lambda x, n: 0 if n > 9 else x[0], 5),
        (repeat, 4),
        (lambda x, n: x[0] * np.arange(-n, n + 1, 2), 4),
        (lambda x, n: 7**n, 14),
    ],
)
def test_ints(function, most, backend):
    compiled = mg.jit(function, backend=backend)
    for n in range(30):
        assert_same_world(compiled(X, n), function(X, n))
    assert len(compiled._traces) <= most


def test_instances_share_a_trace_and_are_not_kept_alive():
    class Counter:
        def __init__(self):
            self.n, self.u = 0, np.zeros(2)

        @mg.jit
        def step(self):
            self.n += 1
            self.u = self.u + self.n

    counters = [Counter() for _ in range(20)]
    for each in counters * 2:
        each.step()
    assert len(Counter.step._traces) == 1 and each.u.tolist() == [3, 3]
    watched = weakref.ref(counters[5])
    del counters
    assert watched() is None


def test_a_captured_table_is_never_copied():
    table = np.ones((1 << 19, 4))
    lookup = mg.jit(lambda ids: table[ids].sum(0))
    lookup(np.arange(2))
    tracemalloc.start()
    try:
        for n in range(3, 13):
            assert lookup(np.arange(n)).tolist() == [n] * 4
        assert tracemalloc.get_traced_memory()[1] < table.nbytes / 2
    finally:
        tracemalloc.stop()


def test_a_small_write_to_state_costs_no_copy():
    s = types.SimpleNamespace(u=np.zeros((2000, 2000)))

    @mg.jit
    def f():
        s.u[0] = s.u[1] + 1

    f()
    tracemalloc.start()
    try:
        f()
        assert tracemalloc.get_traced_memory()[1] < s.u.nbytes / 100 and s.u.sum() == 2000
    finally:
        tracemalloc.stop()


def test_a_value_that_python_needs_is_named_once_when_it_keeps_changing():
    s = types.SimpleNamespace(n=0)
    f = mg.jit(lambda: TABLE[s.n], backend="numpy")
    with pytest.warns(RuntimeWarning, match=r"'s\.n' keeps changing") as caught:
        for s.n in range(40):
            assert f() == 2 * s.n
    assert len(caught) == 1


def test_a_growing_list_of_floats_is_one_array():
    def outcome(wrap):
        history = []

        @wrap
        def f(x):
            history.append(x.max())
            return np.max(history), np.array(history) * 2

        return f, [f(X * i) for i in range(40)]

    compiled, results = outcome(mg.jit)
    assert_same_world(results, outcome(lambda f: f)[1])
    assert len(compiled._traces) < 12
