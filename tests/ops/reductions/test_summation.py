import math

import numpy as np
import pytest

from minigraph.core.base.mode import in_mode
from minigraph.core.runtime import thread_pool
from minigraph.ops.reductions.pairwise import pairwise_sum


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((300_007,), (0,)),
        ((1 << 18,), (0,)),
        ((2, 270_001), (1,)),
        ((9001, 3), (0,)),
        ((7, 5), (0,)),
        ((3, 1001), (1,)),
        ((5, 67, 9), (1,)),
        ((11, 13, 170), (0, 2)),
    ],
)
def test_threads_do_not_change_a_sum(monkeypatch, shape, axes):
    monkeypatch.setattr(thread_pool, "NANOSECONDS_PER_THREAD", 0.01)
    x = np.random.default_rng(0).uniform(0, 1, shape).astype(np.float32)
    totals = []
    for threads in (1, 2, 3, 7):
        with in_mode(threads=threads):
            totals.append(pairwise_sum(x, axes))
    assert len({total.tobytes() for total in totals}) == 1
    exact = x.sum(axes, np.float64, keepdims=True)
    np.testing.assert_allclose(totals[0], exact, rtol=2.0**-24 * math.log2(x.size))
