"""Eight threads in one function or executor, from its first call on."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical

THREADS, ROUNDS, SIZES = 8, 4, (1, 50, 30_000)
CALLS = THREADS * ROUNDS * len(SIZES)


def on_all_threads(work):
    """All that `work(thread, size)` returns."""
    start, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def run(thread):
        start.wait()
        return [work(thread, size) for size in np.roll(SIZES * ROUNDS, thread)]

    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return [each for results in pool.map(run, range(THREADS)) for each in results]
    finally:
        sys.setswitchinterval(interval)


@pytest.fixture(params=["jit", "executor"])
def compiled(request, backend):
    def with_executor(function):
        graph, executor = mg.trace(function, mg.Spec(("n", 4), "int64")), mg.Executor(backend, 3)
        return lambda a: executor.run(graph, {"a": a})[0]

    return mg.jit(backend=backend) if request.param == "jit" else with_executor


def test_each_caller_gets_its_own_result(compiled):
    weights = mg.Parameter(np.arange(16).reshape(4, 4), requires_grad=False)

    @compiled
    def function(a):
        doubled = mg.scan(lambda c, _: (c * 2, None), a[0], length=3)[0]
        return (a - a.max(1, keepdims=True)) @ weights + doubled

    def check(thread, size):
        a = np.random.default_rng(thread).integers(99, size=(size, 4))
        assert_identical(function(a), (a - a.max(1, keepdims=True)) @ weights.numpy() + a[0] * 8)

    on_all_threads(check)


def test_no_update_or_draw_is_lost_or_repeated(compiled):
    small, large = (mg.Parameter(np.zeros(n, int), requires_grad=False) for n in (1, 20_000))

    @compiled
    def step(a):
        small[...] += a[0, 0]
        large[...] += a[-1, -1]
        return mg.stack([small[0], large[-1], mg.random.integers(2**62)])

    mg.random.seed(0)
    results = sorted(on_all_threads(lambda _, size: step(np.ones((size, 4), int)).tolist()))
    mg.random.seed(0)
    assert results == [[n + 1, n + 1, int(mg.random.integers(2**62))] for n in range(CALLS)]
