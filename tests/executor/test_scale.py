"""Nothing recurses over a graph's length, or is quadratic in it. Work is counted, not timed."""

import sys

import numpy as np
import pytest

import minigraph as mg
from tests.executor.graphs import graph_of, repeated
from tests.support import assert_identical

X = np.arange(8.0)


def tapped_views(xp, x, count):
    return [(x := x[::-1]) + 1 for _ in range(count)]


def writes(xp, x, count):
    x = x + 1
    for i in range(count):
        x[i % 7 + 1] = x[i % 7] + 1
    return [x]


def chain(step):
    return lambda xp, x, count: [repeated(lambda y: step(xp, y), count)(x) + 1]


PROGRAMS = {
    "adds": chain(lambda xp, x: x + 1),
    "diamonds": chain(lambda xp, x: (x + x[::-1]) / 2),
    "views": chain(lambda xp, x: x[::-1]),
    "rolls": chain(lambda xp, x: xp.concat([x[-1:], x[:-1]])),
    "outputs": lambda xp, x, count: [x + i for i in range(count)],
    "operands": lambda xp, x, count: [xp.concat([x * i for i in range(count)])],
    "fan": lambda xp, x, count: [sum(x * i for i in range(count))],
    "tapped views": tapped_views,
    "writes": writes,
}


def calls_made(program, count, backend):
    """The Python calls that building and running take, apart from writing LLVM's text."""
    calls = 0

    def note(frame, event, _):
        nonlocal calls
        calls += "llvm" not in frame.f_code.co_filename

    before = sys.gettrace()
    sys.settrace(note)
    try:
        graph = graph_of(lambda a: program(mg, a, count), ("n",), dtype="float64")
        results = mg.Executor(backend, threads=2).run(graph, {"a": X})
    finally:
        sys.settrace(before)
    assert_identical(results, program(np, X, count))
    return calls


@pytest.mark.parametrize("name", PROGRAMS)
def test_work_grows_in_step_with_the_graph(name, backend):
    _, short, long = (calls_made(PROGRAMS[name], count, backend) for count in (2, 30, 120))
    assert long < 5 * short


@pytest.mark.parametrize("name", ["adds", "views", "outputs", "operands"])
def test_a_graph_longer_than_the_stack_is_deep(name, backend):
    count = 2 * sys.getrecursionlimit()
    graph = graph_of(lambda a: PROGRAMS[name](mg, a, count), (8,), dtype="float64")
    assert_identical(mg.Executor(backend).run(graph, {"a": X}), PROGRAMS[name](np, X, count))


def test_sizes_that_never_simplify_do_not_explode(backend):
    def padded(x, xp=mg):
        return repeated(lambda y: xp.concat([y[:1], y, y[-1:]]), 30)(x).reshape(1, -1) + 1

    graph = graph_of(padded, ("n",), dtype="float64")
    for x in (X, X[:1], X[:0]):
        assert_identical(*mg.Executor(backend).run(graph, {"a": x}), padded(x, np))
