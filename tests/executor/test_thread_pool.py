"""The native threads."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.runtime.cpus import usable_cpus
from minigraph.executor.llvm import work_board as board
from minigraph.executor.llvm.thread_pool import POOL
from minigraph.executor.runtime import runner
from tests.executor.graphs import graph_of
from tests.load.processes import output_of
from tests.support import assert_identical

X = np.arange(600_000, dtype="f")
DOUBLED = graph_of(lambda a: a * 2, ("n",))


@pytest.fixture(autouse=True)
def eight_cpus(monkeypatch):
    monkeypatch.setattr(runner, "usable_cpus", lambda: 8)


def doubled(x, threads):
    return mg.Executor(threads=threads).run(DOUBLED, {"a": x})[0]


def all_asleep():
    words = POOL.words[board.MEMBERS + board.ASLEEP :: board.MEMBER_WORDS]
    return words[1 : POOL.size].all()


@pytest.mark.parametrize("threads", [2, 7])
def test_helpers_fall_asleep_and_are_woken_again(threads):
    for _ in range(3):
        assert_identical(doubled(X, threads), X + X)
        deadline = time.monotonic() + 60
        while not all_asleep():
            assert time.monotonic() < deadline
            time.sleep(0.001)


def test_callers_that_meet_each_get_their_own_result():
    start = threading.Barrier(4)

    def call(number):
        start.wait()
        return all(np.array_equal(doubled(X + number, 3), (X + number) * 2) for _ in range(30))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(call, range(4)))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize("cpus", [1, 2])
def test_there_are_no_more_native_threads_than_cpus(tmp_path, cpus):
    program = f"""
        os.environ["MINIGRAPH_NUM_THREADS"] = "64"
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cpus}])
        x = np.arange(4e6).reshape(2000, -1)
        got = mg.jit(lambda x: (x * 2, x.cumsum(1)))(x)
        print(np.array_equal(got, (x * 2, x.cumsum(1))), len(os.listdir("/proc/self/task")))
    """
    assert output_of(program, tmp_path) == ["True", str(min(cpus, usable_cpus()))]
