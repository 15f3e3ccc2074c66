"""Ctrl-C is noticed soon, and leaves everything working and state all old or all new."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor import crew
from tests.load.processes import output_of, posix_only
from tests.support import assert_identical


@posix_only
def test_a_signal_stops_each_kind_of_work(tmp_path):
    program = """
        from minigraph.executor.llvm import compiler
        x = np.linspace(0, 1, 1 << 20, dtype="f")

        def interrupt(after):
            threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()

        def tracing():
            def endless(a):
                interrupt(0.05)
                while True:
                    a = a + 1
            mg.jit(endless)(x)

        def compiling():
            assemble = compiler._Host.assemble
            def announced(*args):
                compiler._Host.assemble = assemble
                interrupt(0)
                return assemble(*args)
            compiler._Host.assemble = announced
            for count in range(20, 1000):
                mg.jit(lambda a: sum(mg.tan(a + i) for i in range(count)))(x[:9])

        def warmed(function, threads=None):
            graph = mg.trace(function, mg.Spec(("n",), "float32"))
            executor = mg.Executor(threads=threads)
            executor.run(graph, {"a": x[:300]})
            interrupt(0.15)
            executor.run(graph, {"a": x})

        def pairs(a):
            return mg.sin(a[:, None] * a).sum()

        def loop(carry):
            return lambda a: mg.while_loop(lambda c: c.sum() < a.sum() - 999, mg.sin, carry(a))

        for name, work in {
            "tracing": tracing,
            "compiling": compiling,
            "kernel": lambda: warmed(pairs),
            "one_thread": lambda: warmed(pairs, 1),
            "native_loop": lambda: warmed(loop(lambda a: a[0])),
            "python_loop": lambda: warmed(loop(lambda a: a / 2)),
        }.items():
            start = time.process_time()
            try:
                work()
            except KeyboardInterrupt:
                if time.process_time() - start < 5:  # left alone, each would take minutes
                    print(name)
            assert np.array_equal(mg.jit(lambda a: a * a)(x), x * x)
            assert np.array_equal(mg.asarray(x) * 2, x * 2)
    """
    stopped = ["tracing", "compiling", "kernel", "one_thread", "native_loop", "python_loop"]
    assert output_of(program, tmp_path) == stopped


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "function",
    [
        *(mg.sin, mg.sum, lambda a: a.max(0)),
        lambda a: mg.exp(a) / mg.exp(a).sum(1, keepdims=True),
        *(lambda a: a[:50] @ a.T, mg.argsort),
    ],
    ids=["elementwise", "sum", "columns", "stages", "product", "sort"],
)
def test_slices_give_the_result_of_a_whole_call(monkeypatch, function, threads):
    x = np.random.default_rng(0).random((701, 333), np.float32)
    graph, executor = mg.trace(lambda a: function(a), x), mg.Executor(threads=threads)
    [whole] = executor.run(graph, {"a": x})
    monkeypatch.setattr(crew, "_NANOSECONDS_UNSLICED", 0)
    for nanoseconds in (200, 4_000):  # more slices than tasks, and fewer
        monkeypatch.setattr(crew, "_NANOSECONDS_PER_SLICE", nanoseconds)
        executor.run(graph, {"a": x + 1})  # so that no kept buffer holds the answer
        assert_identical(*executor.run(graph, {"a": x}), whole)


def interrupted_at(moment, work):
    """The interrupt, raised where Python would: at a call, or a return from a built-in."""
    moments = itertools.count()

    def hook(frame, event, _):
        if event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(hook)
        work()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.setprofile(None)
    return None


def test_a_step_is_all_or_nothing_at_every_moment(backend):
    counters = [mg.Parameter(np.zeros(n, "f"), requires_grad=False) for n in (3, 40_000, 40_000)]
    seen = counters[2].numpy()  # so this one is copied into, where the others are swapped

    @mg.jit(backend=backend)
    def step():
        for counter in counters:
            counter += 1

    step()
    with ThreadPoolExecutor(1) as other:
        for moment in itertools.count():
            stopped = interrupted_at(moment, step) is not None
            other.submit(step).result(timeout=20)
            assert {float(each[at]) for each in counters for at in (0, -1)} == {seen[0]}
            if not stopped:
                break
    assert moment > 50


def test_no_moment_of_a_trace_leaves_the_caller_recording():
    x = np.arange(3.0)
    for moment in itertools.count():
        traced = mg.jit(lambda a: -a, backend="numpy")
        kept = interrupted_at(moment, lambda f=traced: f.graph(x))  # as a notebook keeps it
        assert_identical((mg.asarray(x) + 1).numpy(), x + 1)
        assert_identical(traced(x), -x)
        if kept is None:
            break
    assert moment > 50


@posix_only
@pytest.mark.parametrize("how", ["eager", "jit"])
def test_a_signal_leaves_a_whole_number_of_training_steps(tmp_path, how):
    program = """
        weights = [mg.Parameter(np.zeros(n)) for n in (3, 5, 20_000, 7)]
        optimizer = mg.optim.Adam(weights)

        def step():
            optimizer.zero_grad()
            sum(w.sum() for w in weights).backward()
            optimizer.step()

        step = mg.jit(step) if sys.argv[1] == "jit" else step
        step(), step()
        for delay in np.linspace(0.002, 0.02, 25):
            try:
                threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    step()
            except KeyboardInterrupt:
                counts = {float(s["step"]) for s in optimizer.state_dict()["state"].values()}
                [count] = counts
                # With a constant gradient, Adam moves by its learning rate in each step.
                print(all(np.allclose(w.numpy(), -1e-3 * count, rtol=1e-6) for w in weights))
    """
    assert output_of(program, tmp_path, how) == ["True"] * 25
