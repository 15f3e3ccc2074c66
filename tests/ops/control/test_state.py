import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tensors.state import State


@pytest.fixture
def w():
    return State(np.array([1.0, 2.0]))


def test_each_run_reads_the_present_data_and_stores_its_writes(backend, w):
    with mg.Graph() as g:
        x = mg.input("x", (), "float64")
        before, other = mg.output("before", w), x + 1
        mg.output("doubled", before * 2)
        w[1:] += x
    assert list(g.inputs) == ["x"]
    assert w.tolist() == [1, 2]
    executor = mg.Executor(backend)
    assert [y.tolist() for y in executor.run(g, {"x": 10})] == [[1, 2], [2, 4]]
    w[0] = 5
    executor.run(g, {"x": 10}, [other])
    assert w.tolist() == [5, 22]
    assert "state#0 (written)" in str(g)
    assert "state#0 (written)" in executor.plan(g).to_dot()


def test_a_run_that_fails_changes_nothing(backend, w):
    @mg.jit(backend=backend)
    def f(i):
        w[...] = w * 2
        return mg.take(w, i)

    with pytest.raises(IndexError):
        f(np.array([2]))
    assert w.tolist() == [1, 2]
    assert f(np.array([1])).tolist() == [4]


def test_calls_and_inlining(w):
    def bump(x):
        w[...] = w + x
        return w

    g = mg.trace(bump, mg.Spec((), "float64"))
    assert g(1.0).tolist() == [2, 3]
    twice = mg.jit(lambda x: (g(x), g(x), w * 1), check=True)
    assert [y.tolist() for y in twice(1.0)] == [[3, 4], [4, 5], [4, 5]]
    assert w.tolist() == [4, 5]


def test_regions_thread_their_writes(mode, w):
    steps, scale = State(np.array(0)), State(np.array(2.0))

    def f(xs):
        head = w[:1]

        def add(x):
            w[0] += x * scale

        def step(c, x):
            mg.cond(x > 0, add, lambda _: None, x)
            return c, head[0]

        def test(_):
            steps[...] += 1
            return steps < 3

        def body(_):
            w[1] *= 2

        mg.while_loop(test, body, None)
        return mg.scan(step, None, xs)[1]

    run = f if mode == "eager" else mg.jit(f, backend=mode)
    assert run(np.array([1.0, -1.0, 3.0])).tolist() == [3, 3, 9]
    assert (w.tolist(), steps.item()) == ([9, 8], 3)


def test_a_state_as_an_operand_is_live_and_as_xs_is_not(mode, w):
    def bump(seen):
        w[...] += 1
        return seen * 1

    def f():
        return mg.cond(w[0] > 0, bump, abs, w), mg.scan(lambda c, x: (c, bump(x)), None, w)[1]

    run = f if mode == "eager" else mg.jit(f, backend=mode)
    assert [y.tolist() for y in run()] == [[2, 3], [2, 3]]
    assert w.tolist() == [4, 5]


def test_python_cannot_look_at_a_state_during_a_trace(w):
    with pytest.raises(mg.TraceError, match="known only when the graph runs"):
        mg.jit(w.tolist)()


def test_a_state_cannot_also_be_an_argument_that_changes(w):
    with pytest.raises(mg.TraceError, match="overlaps a state"):
        mg.jit(lambda a: a.sinc_() + w)(mg.asarray(w.numpy()))
    assert w.tolist() == [1, 2]


@pytest.mark.parametrize("runs_before", [0, 2])
@pytest.mark.parametrize("look", [lambda p: p.numpy(), lambda p: p[::2], lambda p: p.numpy()[1:].T])
def test_what_shares_a_large_state_sees_each_write(look, runs_before):
    p = mg.Parameter(np.zeros(50_000), requires_grad=False)
    step = mg.jit(lambda: p.__iadd__(1) * 2)
    for _ in range(runs_before):
        step()
    seen, results = look(p), [step() for _ in range(3)]
    assert (np.asarray(seen) == runs_before + 3).all()
    assert [set(each.tolist()) for each in results] == [{2 * (runs_before + n)} for n in (1, 2, 3)]


def test_a_large_state_that_is_returned_is_the_callers_own():
    p = mg.Parameter(np.zeros(50_000), requires_grad=False)
    step = mg.jit(lambda: p.__iadd__(1))
    step()[:] = 9
    assert (step() == 2).all()
