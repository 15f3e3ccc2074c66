import itertools
import linecache

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm import compiler
from minigraph.front.jit_traces import Trace

X = np.linspace(3, 1, 1000)


def sorted_between(x):
    doubled = x * 2
    ordered = mg.sort(doubled)
    return ordered[::-1] + 1


def test_steps_are_the_plans_and_name_the_users_lines(backend):
    graph, executor = mg.trace(sorted_between, X), mg.Executor(backend)
    profile = executor.profile(graph, {"x": X})
    np.testing.assert_array_equal(profile.results[0], X * 2 + 1)
    assert str(profile.plan) == str(executor.plan(graph))
    lines = [[linecache.getline(*at[:2]).strip() for at in s.locations] for s in profile.steps]
    assert lines[:2] == [["doubled = x * 2"], ["ordered = mg.sort(doubled)"]]
    assert all(step.calls == 1 for step in profile.steps)
    text = str(profile)
    assert "test_profile.py:" in text and "ordered = mg.sort(doubled)" in text
    assert text.splitlines()[-1].startswith("total") and "8.0 kB" in text
    assert "step 2: " in profile.to_dot() and len(profile.to_networkx()) > 3


def test_freed_memory_leaves_the_peak_and_views_are_free(backend):
    def chain(x):
        for _ in range(5):
            x = mg.callback(np.negative, mg.Spec(x.shape, x.dtype), x[::-1])
        return x

    profile = mg.Executor(backend).profile(mg.trace(chain, X), {"x": X})
    assert (profile.allocated_bytes, profile.peak_bytes) == (5 * X.nbytes, 2 * X.nbytes)


def test_writing_over_an_operand_allocates_nothing():
    profile = mg.Executor().profile(mg.trace(lambda x: mg.sort(x) + 1, X), {"x": X})
    assert [step.allocated_bytes for step in profile.steps] == [X.nbytes, 0]


def test_a_kernels_scratch_space_is_counted():
    x = np.ones((50, 300))
    graph = mg.trace(lambda x: (x - x.sum(axis=1, keepdims=True)).sum(axis=1), x)
    profile = mg.Executor().profile(graph, {"x": x})
    assert profile.results[0].nbytes < profile.peak_bytes < x.nbytes


def test_compilation_is_not_a_steps_time(monkeypatch):
    ticks, compiling, load = itertools.count(), [], compiler._Host.load
    monkeypatch.setattr("time.perf_counter", lambda: next(ticks) + 1000 * len(compiling))
    monkeypatch.setattr(compiler._Host, "load", lambda *how: compiling.append(1) or load(*how))
    compiler.compiled.cache_clear()
    profile = mg.Executor().profile(mg.trace(sorted_between, X), {"x": X})
    assert compiling and 0 < sum(step.seconds for step in profile.steps) < profile.seconds < 1000


def test_the_steps_of_a_loop_are_counted_inside_it(backend):
    def loop(x):
        return mg.scan(lambda carry, row: (carry + mg.argsort(row), row[0]), x[0], x)[0]

    x = X.reshape(4, 250)
    profile = mg.Executor(backend).profile(mg.trace(loop, x), {"x": x})
    [scan] = [step for step in profile.steps if step.inside]
    [sort] = [each for each in scan.inside if each.step.nodes[0].op.name == "argsort"]
    assert (scan.calls, sort.calls) == (1, 4) and sort.name in str(profile)
    assert scan.allocated_bytes >= x.nbytes and scan.peak_bytes >= sort.peak_bytes > 0
    assert f"step {sort.name}: " in profile.to_dot()


def test_state_advances_once(backend):
    count = mg.Parameter(np.zeros(3))
    with mg.Graph() as graph:
        count += mg.input("step", (3,), mg.float64)
        mg.output("twice", count * 2)
    profile = mg.Executor(backend).profile(graph, {"step": [1, 2, 3]})
    assert count.numpy().tolist() == [1, 2, 3]
    assert [each.tolist() for each in profile.results] == [[2, 4, 6]]


def test_later_runs_are_not_measured():
    graph, executor = mg.trace(sorted_between, X), mg.Executor()
    profile = executor.profile(graph, {"x": X})
    executor.run(graph, {"x": X})
    assert all(step.calls == 1 for step in profile.steps)


def test_fetch_prunes_and_the_feed_is_checked(backend):
    with mg.Graph() as graph:
        x = mg.input("x", ("n",), mg.float64)
        mg.output("y", x + mg.input("other", ("n",), mg.float64))
    profile = mg.Executor(backend).profile(graph, {"x": X}, fetch=x)
    assert not profile.steps and profile.peak_bytes == X.nbytes and "total" in str(profile)
    with pytest.raises(mg.FeedError, match="other"):
        mg.Executor(backend).profile(graph, {"x": X})


def test_it_opens_with_the_slowest_steps_and_a_loop_has_only_its_own_time():
    def loop(x):
        return mg.scan(lambda carry, row: (carry + mg.sort(row), row[0]), -x[0], x)[0]

    x = X.reshape(4, 250)
    profile = mg.Executor("numpy").profile(mg.trace(loop, x), {"x": x})
    [scan] = [step for step in profile.steps if step.inside]
    [sort] = [each for each in scan.inside if "sort" in each.step.nodes[0].op.name]
    profile.seconds, scan.seconds, sort.seconds, profile.steps[0].seconds = 100, 70, 60, 30
    opening = str(profile).partition("\n\n")[0].splitlines()
    rows = [line.split() for line in opening if not line.startswith(" ")]
    assert rows[0] == ["slowest", "time", "share"] and len(rows) <= 6
    assert [(row[0], row[3]) for row in rows[1:4]] == [
        (sort.name, "60%"),
        ("1", "30%"),
        (scan.name, "10%"),
    ]
    assert "mg.sort(row)" in opening[2]


@pytest.mark.parametrize("as_graph", [True, False])
def test_the_total_is_that_of_the_users_own_call(monkeypatch, as_graph):
    """Time passes only in the user's call, outside its steps: 1 ms each, and a second at first."""
    calls, (kind, name) = [], (mg.Executor, "run") if as_graph else (Trace, "run")
    real = getattr(kind, name)
    monkeypatch.setattr(kind, name, lambda *given: calls.append(1) or real(*given))
    monkeypatch.setattr("time.perf_counter", lambda: bool(calls) + len(calls) / 1000)
    if as_graph:
        profile = mg.Executor().profile(mg.trace(sorted_between, X), {"x": X})
    else:
        profile = mg.jit(sorted_between).profile(X)
    assert (profile.seconds, profile.first_call_seconds) == pytest.approx((0.001, 1.001))
    other, total = str(profile).splitlines()[-2:]
    assert other.startswith("other") and total.endswith("first such call took 1.001 s")


def test_a_callback_is_called_only_twice(backend):
    calls = []
    graph = mg.trace(
        lambda x: mg.callback(lambda x: calls.append(1) or x, mg.Spec(X.shape, X.dtype), x), X
    )
    assert mg.Executor(backend).profile(graph, {"x": X}).first_call_seconds is None
    assert len(calls) == 2
