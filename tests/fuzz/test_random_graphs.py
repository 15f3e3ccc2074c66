"""A seeded run of the random graphs, and proof that it notices faults. `make fuzz` runs longer."""

import subprocess

import numpy as np
import pytest

from minigraph.executor.runtime.runner import Runner
from tests.fuzz import run
from tests.fuzz.check import check
from tests.ops.operands import OPS


def test_every_mode_agrees_on_graphs_that_leave_no_op_out():
    outcomes = list(run.outcomes_of(range(3 * len(OPS))))
    faults = [run.report(outcome) for outcome in outcomes if outcome.fault]
    assert not faults, "\n".join(faults)
    assert len(outcomes) == 3 * len(OPS)
    assert not {op.name for op in OPS} - {name for outcome in outcomes for name in outcome.ops}


def test_one_wrong_element_is_noticed(monkeypatch):
    correct = Runner.__call__

    def wrong(runner, arguments):
        results = correct(runner, arguments)
        if results[0].dtype == np.float32 and results[0].size:
            results[0][(-1,) * results[0].ndim] *= 1.001
        return results

    monkeypatch.setattr(Runner, "__call__", wrong)
    with pytest.raises(AssertionError, match=r"in v\d"):
        for seed in range(50):
            check(seed)


def test_a_stray_load_is_reported_with_its_seed_and_the_other_seeds_still_run(monkeypatch):
    stray = """
import ctypes, resource, tests.fuzz.check
from tests.executor.fences import fenced
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
x = fenced((4,), "uint8", (1,))
tests.fuzz.check.check = lambda seed: ctypes.string_at(x.ctypes.data, 4 + (seed == 2))
"""
    start = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda words, **how: start([*words[:-1], stray + words[-1]], **how)
    )
    outcomes = list(run.outcomes_of([0, 2, 4]))
    assert [(o.seed, bool(o.fault)) for o in outcomes] == [(0, False), (2, True), (4, False)]
    assert run.report(outcomes[1]).startswith("seed 2, compiled for host:\nthe process ended")
