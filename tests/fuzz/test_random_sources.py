"""A seeded run of the random Python functions. `make fuzz-sources` runs longer."""

import copy

import numpy as np
import pytest

import minigraph as mg
from tests.fuzz import run_sources, source_gradients
from tests.fuzz.sources import generate


def test_jit_does_what_the_plain_functions_do():
    outcomes = list(run_sources.outcomes_of(range(30)))
    faults = [run_sources.report(o) for o in outcomes if o.verdict == "disagreed"]
    assert not faults, "\n".join(faults)
    slow = [run_sources.report(o) for o in outcomes if o.plan != "native"]
    assert len(slow) <= 3, "\n".join(slow)


@pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.2.2",
    reason="this NumPy crashes when it compares a strided unsigned array with a negative int",
)
def test_some_programs_fail_and_only_in_the_ways_meant():
    failed = set()
    for seed in range(200):
        program = generate(seed)
        for turn in range(2):
            try:
                with np.errstate(all="ignore"):
                    program.function()(*program.arguments(turn))
            except (ArithmeticError, AssertionError, LookupError, RuntimeError, ValueError):
                failed.add(seed)
    assert 10 <= len(failed) <= 40


def _loses_writes(function):
    return lambda *arguments: function(*(a.copy() if np.ndim(a) else a for a in arguments))


def _keeps_writes_on_failure(function):
    return lambda *arguments: function(*arguments)


def _reverses_results(function):
    return lambda *arguments: function(*arguments)[::-1]


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (_loses_writes, ": argument"),
        (_keeps_writes_on_failure, "after a failed call"),
        (_reverses_results, ": result 0"),
    ],
)
def test_a_wrong_jit_is_noticed(monkeypatch, wrong, complaint):
    def jit(function):
        jitted = np.errstate(all="ignore")(wrong(function))
        jitted.plan = lambda *arguments: ""
        return jitted

    monkeypatch.setattr(mg, "jit", jit)
    assert any(complaint in run_sources.check(seed).detail for seed in range(200))


def test_jit_changes_the_world_as_the_plain_functions_do():
    outcomes = list(run_sources.outcomes_of(range(20), kind="stateful"))
    others = [run_sources.report(o, True) for o in outcomes if o.verdict != "agreed"]
    assert len(others) <= 1 and "disagreed" not in "".join(others), "\n".join(others)


def test_a_jit_that_forgets_state_is_noticed(monkeypatch):
    def jit(function):
        return lambda self, *arguments: function(copy.deepcopy(self), *arguments)

    monkeypatch.setattr(mg, "jit", jit)
    assert any("self." in run_sources.check_stateful(seed).detail for seed in range(20))


def test_gradients_under_jit_match_differences_of_the_plain_functions():
    outcomes = list(run_sources.outcomes_of(range(10), kind="gradients"))
    verdicts = [outcome.verdict for outcome in outcomes]
    assert verdicts.count("agreed") >= 7 and set(verdicts) <= {"agreed", "undecided"}, outcomes


def test_a_wrong_gradient_is_noticed(monkeypatch):
    monkeypatch.setattr(mg, "jit", lambda _: lambda point: [np.ones_like(x) for x in point])
    assert any(source_gradients.judge(seed)[0] == "disagreed" for seed in range(5))
