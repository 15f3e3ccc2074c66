import itertools
import threading
import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from tests.executor.graphs import graph_of, names_of, own_op, repeated
from tests.support import assert_identical

X = np.arange(6, dtype=np.float32)
opaque = own_op(lambda x: x)


def fail(x):
    raise ZeroDivisionError("no good")


def test_only_what_is_fetched_runs(backend):
    graph = graph_of(lambda a, b: (a + 1, own_op(fail)(b), own_op(fail)(mg.ones(2))), (6,), (6,))
    executor = mg.Executor(backend)
    assert [names_of(step.nodes) for step in executor.plan(graph, "y0").steps] == [["add"]]
    assert_identical(*executor.run(graph, {"a": X}, "y0"), X + 1)


def test_a_pruned_condition_cannot_fail(backend):
    graph = graph_of(lambda a: (a + 1, a[100], a.reshape(7, -1)), ("n",))
    assert_identical(*mg.Executor(backend).run(graph, {"a": X}, "y0"), X + 1)


@pytest.mark.parametrize("width", [2, 4])
def test_independent_steps_run_side_by_side(backend, width):
    barrier = threading.Barrier(width)

    def meet(x):
        barrier.wait(timeout=20)
        return x

    meeting = own_op(meet)
    graph = graph_of(lambda a: sum(meeting(meeting(a + i) * 2) for i in range(width)), (6,))
    [result] = mg.Executor(backend, threads=width).run(graph, {"a": X})
    assert_identical(result, sum((X + i) * 2 for i in range(width)))


def test_one_thread_means_the_callers(backend):
    seen = set()

    def note(x):
        seen.add(threading.current_thread())
        return x

    noting = own_op(note)
    graph = graph_of(lambda a: [noting(a + i) for i in range(4)], (6,))
    mg.Executor(backend, threads=1).run(graph, {"a": X})
    assert seen == {threading.current_thread()}


def test_results_do_not_depend_on_threads(backend):
    x = np.random.default_rng(0).normal(size=(701, 603)).astype(np.float32)
    graph = graph_of(lambda a: (mg.sin(a).sum(0), mg.exp(a).mean(), mg.sinc(a.T)), x.shape)
    alone, *others = (mg.Executor(backend, n).run(graph, {"a": x}) for n in (1, 2, 5))
    for results in others:
        for got, expected in zip(results, alone, strict=True):
            assert_identical(got, expected)


def write_after_view(a, through):
    b = through(a)
    before = through(b[::-1])
    b[1:3] = 9
    return before, b


def write_while_viewed(a, through):
    b = through(a)
    b[1:] = b[:-1]
    return [b]


@pytest.mark.parametrize(
    "function",
    [
        lambda a, through: [through(a) + 1],
        lambda a, through: [(b := through(a)) + b[::-1]],
        lambda a, through: [(b := through(a)) - b[3]],
        lambda a, through: [(b := through(a).reshape(2, 3)) + b[0]],
        lambda a, through: [(b := through(a)), b + 1],
        lambda a, through: [(b := through(a))[::2], b + 1],
        lambda a, through: [(b := through(a)) + 1, b * 2, b > 2],
        lambda a, through: [(v := (b := through(a))[::-1]) @ through(b + 1), v @ v],
        write_after_view,
        write_while_viewed,
    ],
)
def test_a_buffer_is_reused_only_when_nothing_needs_it(backend, function):
    graph, a = graph_of(lambda a: function(a, opaque), (6,)), X.copy()
    for got, expected in zip(
        mg.Executor(backend).run(graph, {"a": a}), function(X, np.copy), strict=True
    ):
        assert_identical(got, expected)
    assert_identical(a, X)


def test_writes_that_read_their_own_array_do_not_copy_it(backend):
    def recurrence(a):
        b = a + 1
        for i in range(1, 6):
            b[i] = b[i - 1] * 2
        return b

    graph, x = graph_of(recurrence, (60,)), np.resize(X, 60)
    steps = mg.Executor(backend).plan(graph).steps
    assert [s.reuses for s in steps if "update_slice" in names_of(s.nodes)] == [{0: 0}] * 5
    assert_identical(*mg.Executor(backend).run(graph, {"a": x}), recurrence(x))


def test_a_long_chain_holds_few_buffers(backend):
    x = np.zeros(100_000)
    graph = graph_of(repeated(lambda x: opaque(x[::-1] + 1), 60), x.shape, dtype="float64")
    executor = mg.Executor(backend)
    executor.run(graph, {"a": x})
    tracemalloc.start()
    try:
        [result] = executor.run(graph, {"a": x})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_identical(result, x + 60)
    assert peak < 3 * x.nbytes


def test_results_are_the_callers_own(backend):
    kept = np.ones(6, np.float32)

    def results(a):
        b, constant = a + 1, mg.asarray(X) * 2
        views = [a[::-1], b.reshape(2, 3), b[:2], mg.broadcast_to(b, (1, 6)), constant[1:]]
        copies = [a * 1.0, +a, mg.real(a), mg.conj(a), a.astype("float32"), a[0], a.sum(())]
        return [a, *views, b, b, a + 1, constant, constant, own_op(lambda x: kept)(a), *copies]

    graph, executor, a = graph_of(results, (6,)), mg.Executor(backend), X.copy()
    first = executor.run(graph, {"a": a})
    saved = [each.copy() for each in first]
    for each in first:
        assert type(each) is np.ndarray
        each[...] = -1
    second = executor.run(graph, {"a": a})
    for x, y in itertools.combinations([a, kept, *first, *second], 2):
        assert not np.shares_memory(x, y)
    for got, expected in zip(second, saved, strict=True):
        assert_identical(got, expected)


def test_a_small_result_keeps_no_large_buffer_alive(backend):
    [result] = mg.Executor(backend).run(graph_of(lambda a: (a + 1)[:2], (6,)), {"a": X})
    assert result.base is None


@pytest.mark.parametrize("threads", [1, 3])
def test_a_failure_names_the_users_line_and_spoils_nothing(backend, threads):
    picky = own_op(lambda x: fail(x) if x[0] > 0 else x)

    def function(a):
        checked = picky(a * 2)
        return checked + opaque(a) + opaque(-a)

    graph, executor = graph_of(function, (6,)), mg.Executor(backend, threads)
    for _ in range(2):
        with pytest.raises(
            ZeroDivisionError, match=r"(?s)no good.*test_scheduler.*checked = picky"
        ):
            executor.run(graph, {"a": X + 1})
        assert_identical(*executor.run(graph, {"a": X}), X * 2)


@pytest.mark.parametrize("size", [2**24, 2**28, 2**30, 2**40, 2**62])
@pytest.mark.parametrize("finish", [lambda x: x + 1, lambda x: x])
def test_a_result_too_large_to_allocate_is_an_error(backend, size, finish):
    graph = graph_of(lambda a: finish(mg.broadcast_to(a, (size, size, 6))), (6,))
    with pytest.raises((MemoryError, ValueError), match="test_scheduler"):
        mg.Executor(backend).run(graph, {"a": X})
