"""The native threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm import work_board as board
from minigraph.executor.llvm.thread_pool import POOL
from tests.executor.graphs import graph_of
from tests.support import assert_identical

X = np.arange(600_000, dtype="f")
DOUBLED = graph_of(lambda a: a * 2, ("n",))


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
