import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import minigraph as mg
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.runtime import thread_pool


@pytest.fixture(autouse=True)
def four_threads():
    with in_mode(threads=4):
        yield


@pytest.fixture
def set_threads(monkeypatch):
    thread_pool.default_threads.cache_clear()
    yield lambda text: monkeypatch.setenv("MINIGRAPH_NUM_THREADS", text)
    thread_pool.default_threads.cache_clear()


def test_the_threads_work_at_once_in_the_callers_context():
    barrier, seen = threading.Barrier(4), {}

    def work():
        barrier.wait(timeout=20)
        seen[threading.current_thread()] = current_mode().threads

    thread_pool.run_together(work, 4)
    assert list(seen.values()) == [4] * 4 and threading.current_thread() in seen


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_each_item_is_done_once(count):
    done = []
    thread_pool.for_each(done.append, range(count), 4)
    assert sorted(done) == list(range(count))


def test_nested_use_finishes():
    done = []
    thread_pool.for_each(
        lambda i: thread_pool.for_each(done.append, range(i, 64, 8), 4), range(8), 4
    )
    assert sorted(done) == list(range(64))


def test_the_first_item_that_fails_decides_the_error():
    later_failed = threading.Event()

    def task(item):
        if item == 0:
            assert later_failed.wait(timeout=20)
        later_failed.set()
        raise KeyError(item)

    with pytest.raises(KeyError, match="0"):
        thread_pool.for_each(task, range(2), 2)


def test_a_helpers_error_reaches_the_caller():
    caller, barrier = threading.current_thread(), threading.Barrier(2)

    def work():
        barrier.wait(timeout=20)
        if threading.current_thread() is not caller:
            raise KeyError("helper")

    for _ in range(2):
        with pytest.raises(KeyError, match="helper"):
            thread_pool.run_together(work, 2)


def test_the_caller_does_not_wait_for_a_helper_that_has_not_woken(monkeypatch):
    awake, serve, workers = threading.Event(), thread_pool._Helper._serve, []
    monkeypatch.setattr(thread_pool, "_idle", [])
    monkeypatch.setattr(thread_pool, "_helpers", [])
    monkeypatch.setattr(thread_pool._Helper, "_serve", lambda self: awake.wait(20) and serve(self))
    for _ in range(3):
        thread_pool.run_together(lambda: workers.append(threading.current_thread()), 4)
    awake.set()
    barrier = threading.Barrier(4)
    thread_pool.run_together(
        lambda: barrier.wait(timeout=20), 4
    )  # the same helpers serve the next job
    assert workers == [threading.current_thread()] * 3 and len(thread_pool._helpers) == 3


def test_the_caller_does_the_job_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(thread_pool, "_idle", [])
    monkeypatch.setattr(thread_pool, "_helpers", [])
    monkeypatch.setattr(threading.Thread, "start", refuse)
    done = []
    thread_pool.for_each(done.append, range(5), 4)
    assert done == [0, 1, 2, 3, 4]


def test_threads_grow_with_the_work_up_to_the_limit():
    shares = [0, 1.9, 2, 3.5, 1000]
    assert [thread_pool.threads_for(s * thread_pool.NANOSECONDS_PER_THREAD) for s in shares] == [
        1,
        1,
        2,
        3,
        4,
    ]


def test_the_environment_sets_the_default(set_threads):
    set_threads(" 3 ")
    assert thread_pool.default_threads() == 3


def test_the_default_is_the_cpus_that_the_process_may_use(set_threads, monkeypatch):
    set_threads("")
    monkeypatch.setattr(thread_pool, "usable_cpus", lambda: 3)
    assert thread_pool.default_threads() == 3


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5", "99999"])
def test_a_bad_setting_is_an_error(set_threads, text):
    set_threads(text)
    with pytest.raises(mg.AttrError, match="MINIGRAPH_NUM_THREADS"):
        thread_pool.default_threads()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_runs_and_compiles():
    script = """if True:
        import os, signal, numpy as np, minigraph as mg
        x = np.arange(2e6)
        def right(f):
            results = [mg.jit(f)(x), f(mg.asarray(x))]
            return all(np.array_equal(result, f(x)) for result in results)
        assert right(lambda x: x * x)
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(not (right(lambda x: x * x) and right(lambda x: x / 3)))
        assert os.wait()[1] == 0
    """
    environment = os.environ | {"MINIGRAPH_NUM_THREADS": "3"}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, cwd=root)
