"""Users' kernels and callbacks that fail, or that call minigraph themselves."""

import threading
import time

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical

pytestmark = pytest.mark.timeout(60)

X = np.arange(4.0)


def as_op(kernel):
    same = {"infer_shape": lambda a: a.shape, "infer_dtype": lambda a: a.dtype}
    return mg.register_op("under_load", **same, kernel=kernel)


def as_callback(kernel):
    return lambda a: mg.callback(kernel, mg.Spec(a.shape, a.dtype), a)


PLACES = {
    "wave": lambda f, a: (f(a) + f(a * 1) + f(a + 0)) / 3,
    "cond": lambda f, a: mg.cond(a[0] < 9, f, mg.negative, a),
    "scan": lambda f, a: mg.scan(lambda c, _: (f(c), None), a, length=2)[0],
    "while": lambda f, a: mg.while_loop(lambda c: f(c)[0] < a[0], mg.abs, a),
}


@pytest.fixture(params=[as_op, as_callback])
def wrapped(request):
    return request.param


def runner(backend, function):
    graph, executor = mg.trace(function, X), mg.Executor(backend, threads=3)
    return lambda a: executor.run(graph, {"a": a})[0]


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("place", PLACES)
def test_a_failure_changes_no_state(backend, wrapped, place, error):
    total = mg.Parameter(np.zeros(4), requires_grad=False)

    def kernel(a):
        if a[0] < 0:
            raise error("negative")
        return a

    def function(a):
        total[...] += a
        return PLACES[place](picky, a)

    picky = wrapped(kernel)
    run = runner(backend, function)
    for done in range(2):
        with pytest.raises(error, match="negative"):
            run(X - 1)
        assert_identical(total.numpy(), X * done)
        assert_identical(run(X), X)


@pytest.mark.parametrize("place", PLACES)
def test_user_code_may_call_minigraph(backend, wrapped, place):
    large, total = np.ones(300_000), mg.jit(mg.sum)

    def kernel(a):
        return a * (total(large) / (mg.asarray(large) * 1).sum()).numpy() + mg.random.integers(1)

    inner = wrapped(kernel)
    assert_identical(runner(backend, lambda a: PLACES[place](inner, a))(X), X)


@pytest.mark.parametrize("place", PLACES)
def test_a_draw_inside_a_graph_that_draws_is_refused(backend, wrapped, place):
    """It would repeat the graph's own draw, or wait for the graph's end."""

    def kernel(a):
        time.sleep(0.002)
        return a + mg.random.uniform() if a[0] else a

    inner = wrapped(kernel)
    run = runner(backend, lambda a: PLACES[place](inner, a) + mg.random.integers(1))
    assert_identical(run(X), X)
    with pytest.raises(mg.Error, match=r"cannot draw from mg\.random"):
        run(X + 1)
    assert_identical(run(X), X)


@pytest.mark.parametrize("first", [0, 1])
def test_a_callback_may_update_what_a_waiting_run_wants(first):
    counters = [mg.Parameter(np.zeros(4), requires_grad=False) for _ in range(2)]
    outer, inner = counters[first], counters[1 - first]

    def count(*states):
        for state in states:
            state += 1

    both, one = mg.jit(lambda: count(outer, inner)), mg.jit(lambda: count(inner))
    both()
    waiting = threading.Thread(target=both, daemon=True)

    def callback(a):
        waiting.start()
        time.sleep(0.05)
        one()
        return a

    mg.jit(lambda a: (count(outer), as_callback(callback)(a)))(X)
    waiting.join()
    assert [float(each[0]) for each in counters] == [3, 3]
