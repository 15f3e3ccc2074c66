"""Errors in compiled loops and branches: Python's own, at the user's line, with nothing changed."""

import math
import signal
import threading
import time

import numpy as np
import pytest

import minigraph as mg
from tests.statements.plain import assert_like_plain

X = np.linspace(1.0, 2.0, 20)


class TooLarge(Exception):
    pass


def out_of_range(x, n):
    for i in range(20):
        x[i] = x[i + n]


def asserting(x, n):
    for i in range(20):
        x[i] *= n
        assert x[i] < 4, "too large"


def raising(x, n):
    for i in range(20):
        x[i] *= n
        if x[i] > 4:
            raise TooLarge(f"x[{i}] is {x[i]:.2f}")


def dividing(x, n):
    for i in range(20):
        x[i] = 7 // (i + 1 - 3 * int(n))


def outside_the_domain(x, n):
    for i in range(20):
        x[i] = math.sqrt(x[19 - i] + 1 - n)


def unequal_slices(x, n):
    for i in range(10):
        x[i : i + 2] = x[: 2 + n]


def never_assigned(x, n):
    for i in range(20):
        x[i] += 1
        if x[i] > 2 * n:
            last = i
    return last


FAILING = {
    out_of_range: IndexError,
    asserting: AssertionError,
    raising: TooLarge,
    dividing: ZeroDivisionError,
    outside_the_domain: ValueError,
    unequal_slices: ValueError,
    never_assigned: UnboundLocalError,
}


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("function", FAILING)
def test_a_failed_call_raises_as_python_does_and_changes_nothing(function, backend):
    compiled, x = mg.jit(function, backend=backend), X.copy()
    with pytest.raises(FAILING[function]):
        function(X.copy(), np.int64(3))
    for _ in range(2):
        compiled(X.copy(), np.int64(0))
        with pytest.raises(FAILING[function]):
            compiled(x, np.int64(3))
        np.testing.assert_array_equal(x, X)


def test_a_large_argument_is_restored_too():
    @mg.jit
    def scatter(x, places):
        for i in range(len(places)):
            x[places[i]] += i

    x = np.zeros(1_000_000)
    with pytest.raises(IndexError):
        scatter(x, np.array([5, 7, 5, *range(20), 1_000_000]))
    assert not x.any()


def test_an_index_error_names_the_line():
    with pytest.raises(IndexError, match=r"(?s)index 20 is out of range.*x\[i\] = x\[i \+ n\]"):
        mg.jit(out_of_range)(X.copy(), np.int64(3))


def test_a_message_has_the_values_of_the_round():
    with pytest.raises(TooLarge) as caught:
        mg.jit(raising)(X.copy(), np.int64(3))
    assert caught.value.args == ("x[7] is 4.11",)


def test_a_python_int_does_not_wrap_round():
    @mg.jit
    def power(x):
        total = 1
        for value in x:
            total *= int(value)
        return total

    assert power(np.full(20, 2)) == 2**20
    with pytest.raises(OverflowError):
        power(np.full(20, 10))


def test_a_check_in_a_small_branch_fires_only_where_that_is_taken():
    @mg.jit
    def count(x, start):
        n = int(start[0])
        for value in x:
            if value > 1.5:
                n += 1
        return n

    highest = 2**63 - 1
    assert count(X, np.array([highest - 10])) == count(X / 2, np.array([highest])) == highest
    with pytest.raises(OverflowError):
        count(X, np.array([highest - 9]))


def test_an_effect_in_a_traced_branch_is_refused_with_its_line():
    seen = set()

    def noting(x):
        if x[0] > 0:
            seen.add("positive")

    with pytest.raises(mg.TraceError, match=r'(?s)Move that out of it.*seen\.add\("positive"\)'):
        mg.jit(noting)(X)
    assert not seen


def test_a_variable_of_two_kinds_is_refused():
    def either(x):
        return (x if x[0] > 0 else "none")[0]

    with pytest.raises(mg.TraceError, match="on one path"):
        mg.jit(either)(X)


def test_the_plan_says_why_a_loop_is_unrolled():
    waves = [np.sin, np.cos] * 6

    def layered(x):
        for i in range(12):
            x = waves[i](x)
        return x

    assert "was unrolled, because" in assert_like_plain(layered, X)


def endless(x):
    while x[0] > 0:
        x[1] += 1


def many_rounds(x):
    for i in range(10**6):
        for j in range(10**6):
            x[j % 20] += i


def huge_angles(x):
    angles = np.linspace(1e16, 2e16, 20_000) * x[0]
    return np.sin(angles[:, None] + angles).sum()


@pytest.mark.parametrize("function", [endless, many_rounds, huge_angles])
def test_ctrl_c_stops_it_and_changes_nothing(function):
    compiled, x, sent = mg.jit(function), X.copy(), []
    compiled.plan(x)

    def press():
        sent.append(time.monotonic())
        signal.raise_signal(signal.SIGINT)

    previous, timer = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        threading.Timer(1, press),
    )
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            compiled(x)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - sent[0] < 1
    np.testing.assert_array_equal(x, X)


def test_the_error_that_comes_first_is_raised():
    @mg.jit
    def function(x):
        assert x[0] > 0
        return x[5]

    with pytest.raises(AssertionError):
        function(-np.ones(3))
    with pytest.raises(IndexError, match="index 5"):
        function(np.ones(3))


def test_a_reduction_of_nothing_fails_only_where_it_is_reached():
    @mg.jit
    def function(x):
        for i in range(3):
            if x[i] > 0:
                return x[:i].min()
        return x[0]

    assert function(np.array([-2.0, 1, 1])) == -2
    with pytest.raises(ValueError, match="size 0"):
        function(np.ones(3))


def test_a_new_shape_for_an_argument_is_refused():
    def function(x):
        x.shape = 2, 2

    with pytest.raises(mg.TraceError, match="sets the shape of its argument 'x'"):
        mg.jit(function)(np.ones(4))
