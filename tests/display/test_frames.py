"""Loops, branches and kernels on the page."""

import re

import numpy as np
import pytest

import minigraph as mg

NOTHING = (0, 0, 0, 0)
GREY, HOT = (220, 223, 228), (255, 127, 80)


@pytest.fixture
def recurrence():
    def f(xs):
        return mg.scan(lambda h, x: (np.tanh(h + x), h), np.zeros(8), xs)

    return mg.trace(f, np.ones((5, 8)))


def test_the_first_carry_is_outside_the_frame(show, recurrence):
    for drawable in (recurrence, mg.Executor().plan(recurrence)):
        viewer = show(drawable)
        assert viewer.behind("constant") == NOTHING != viewer.behind("tanh")


def test_a_click_on_a_region_lists_its_values_in_order(show, recurrence):
    viewer = show(recurrence)
    viewer.tab.mouse.click(*viewer.frame("scan: step").centre)
    assert viewer.heading() == "scan: step"
    assert viewer.section("Takes") == ["carry: %2 float64[8]", "row of xs: %3 float64[8]"]
    assert viewer.section("Gives") == ["next carry %5 float64[8]", "row of ys %2 float64[8]"]
    viewer.tab.keyboard.press("ArrowDown")
    assert viewer.heading() == "carry: %2"
    viewer.click("scan")
    assert viewer.section("Operands") == ["first carry $0 float64[8]", "xs xs float64[5, 8]"]
    assert viewer.section("Results") == ["last carry %0 float64[8]", "ys %1 float64[5, 8]"]


def test_a_kernel_shows_all_its_lines_and_its_stages(show):
    def softmax(x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        total = e.sum(axis=1, keepdims=True)
        return e / total

    viewer = show(mg.jit(softmax).profile(np.ones((1000, 500))))
    [row] = viewer.section("Slowest steps")
    assert re.search(r"time [\d.]+ m?s, share \d+%, calls 1, allocated .*, peak memory", row)
    assert all(line in row for line in ("e = np.exp(", "total = e.sum(", "return e / total"))
    viewer.tab.click("#panel button:text-is('step 1')")
    assert viewer.heading() == "step 1"
    viewer.tab.keyboard.press("Escape")
    viewer.tab.mouse.click(*viewer.frame("step 1").centre)
    assert len(viewer.section("Source")) == 3 and "calls 1" in viewer.section("Measured")
    assert viewer.section("Stage 1") == ["It ends because max must be complete first.", "max %0"]
    assert viewer.section("Stage 3")[1:] == ["divide %4"]


def test_a_native_loop_has_its_time_and_a_branch_not_taken_has_none(show):
    def f(x):
        total = x[0]
        for i in range(len(x)):
            if x[i] > 0:
                total = np.sin(total)
            else:
                total = np.tanh(total)
                total = total * 2
        return total

    profile = mg.jit(f).profile(np.ones(5000))
    [loop] = [step for step in profile.steps if step.inside]
    loop.seconds = 2.0
    viewer = show(profile)
    first = viewer.section("Slowest steps")[0]
    assert "time 2.000 s" in first and "np.sin(total)" in first and "np.tanh" not in first
    viewer.search("sin")
    assert viewer.fill("sin") == HOT
    time, calls, *_ = viewer.section("Its step")
    assert time.startswith(f"time part of step {loop.name}: 2.000 s") and calls == "calls 5,000"
    viewer.search("tanh")
    assert viewer.fill("tanh") == GREY and viewer.section("Its step") == ["calls 0: it never ran"]
    assert viewer.frame("cond: if_false").title == "cond: if_false, never ran"
    assert viewer.search(f"loop: body, in step {loop.name}: 2.000 s") == "1 of 1"
