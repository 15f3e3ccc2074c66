"""Ctrl-C is noticed soon, and leaves everything working and state all old or all new."""

import gc
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm import command_writer
from minigraph.executor.runtime.runner import Runner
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
                for _ in iter(int, 1):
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
            "array_loop": lambda: warmed(loop(lambda a: a / 2)),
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
    stopped = ["tracing", "compiling", "kernel", "one_thread", "native_loop", "array_loop"]
    assert output_of(program, tmp_path) == stopped


@posix_only
@pytest.mark.parametrize("threads", [1, 3])
def test_a_signal_stops_native_code_within_a_second(tmp_path, threads):
    program = """
        def scalar_loop(a):
            return mg.while_loop(lambda c: c > a[0] - 2, mg.sin, a[0] * 0)

        def huge_angles(a):  # each takes the slow path of argument reduction
            return mg.sin(a[:, None] * 1e16 + a).sum()

        def few_huge_angles(a):  # quick enough, were the angles small
            b = a[:6000]
            return mg.sin(mg.sin(b[:, None] * 1e16 + b) * 1e16).sum()

        def huge_angles_in_a_loop(a):
            return mg.while_loop(lambda c: c[0] > a[0] - 2, lambda c: mg.sin(c * 1e16), a[:64])

        x, executor = np.linspace(0.5, 1, 1 << 17), mg.Executor(threads=int(sys.argv[1]))
        for function in scalar_loop, huge_angles, few_huge_angles, huge_angles_in_a_loop:
            graph, sent = mg.trace(function, mg.Spec(("n",), "float64")), []
            executor.run(graph, {"a": x[:300] + 9})

            def interrupt():
                sent.append(time.process_time())
                os.kill(os.getpid(), signal.SIGINT)

            try:
                threading.Timer(0.1, interrupt).start()
                while True:
                    executor.run(graph, {"a": x})
            except KeyboardInterrupt:
                print(time.process_time() - sent[0] < executor.threads)
    """
    assert output_of(program, tmp_path, str(threads)) == ["True"] * 4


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
def test_looking_for_a_signal_changes_no_result(monkeypatch, function, threads):
    x = np.random.default_rng(0).random((701, 333), np.float32)
    executor, results = mg.Executor(threads=threads), []
    for nanoseconds in (1 << 60, 1):  # no kernel looks, and every kernel does
        monkeypatch.setattr(command_writer, "_NANOSECONDS_UNPOLLED", nanoseconds)
        graph = mg.trace(lambda a: function(a), x)
        executor.run(graph, {"a": x + 1})  # so that no kept buffer holds the answer
        results += executor.run(graph, {"a": x})
    assert_identical(*results)


def interrupted_at(moment, work):
    """The interrupt, raised where Python would: at a call, or a return from a built-in."""
    moments = itertools.count()

    def hook(frame, event, _):
        if event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    gc.disable()  # Hypothesis has a callback in the collector, which would take the interrupt
    try:
        sys.setprofile(hook)
        work()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.setprofile(None)
        gc.enable()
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


def test_a_signal_after_the_last_write_undoes_none_of_them(monkeypatch):
    @mg.jit
    def step(early, late, at):
        early += 1
        late[...] = early[at]  # which can fail, so `early` is saved first

    make = Runner.__init__

    def interrupted_on_return(runner, *how):
        make(runner, *how)
        entry = runner._entry

        def late(*arguments):
            entry(*arguments)
            raise KeyboardInterrupt

        runner._entry = late

    monkeypatch.setattr(Runner, "__init__", interrupted_on_return)
    early, late = np.zeros(9), np.zeros(9)
    with pytest.raises(KeyboardInterrupt):
        step(early, late, np.array(3))
    assert_identical(early, late)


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


@posix_only
def test_a_real_signal_never_leaves_a_lock_held(tmp_path):
    program = """
        from minigraph.core.base.locks import reentrant_lock

        def take_for_ever(lock):
            while True:
                with lock:
                    pass

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        locks = [reentrant_lock() for _ in range(500)]
        for lock in locks:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0002)
                take_for_ever(lock)
            except KeyboardInterrupt:
                pass
        print(sum(lock._is_owned() for lock in locks))
    """
    assert output_of(program, tmp_path) == ["0"]
