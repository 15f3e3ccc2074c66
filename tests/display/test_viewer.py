"""The page in a browser. The `show` fixture also checks that it is silent and asks for nothing."""

import re

import numpy as np
import pytest
from pytest import approx

import minigraph as mg

NOTHING = (0, 0, 0, 0)
NAMES = [
    "</script><script>console.log('ran')</script>",
    "<!--<script>",
    "<img src=x onerror=console.log('ran')>",
    "\"'`${1}` $scene &amp; \\u003c",
    "数据 ورودی चित्र 🙂",
]


@pytest.fixture
def graph():
    with mg.Graph() as g:
        x = mg.input("x", ("n", 3), mg.float32)
        scaled = mg.log(x, base=2) * np.array([1, 2, 3], np.float32)
        mg.output("top", mg.exp(mg.cumulative_sum(scaled, axis=0)))
    return g


def test_a_small_graph_opens_whole_and_flows_down(show, graph):
    viewer = show(graph)
    assert viewer.heading() == "4 nodes"
    assert viewer.section("Inputs") == ["x float32[n, 3]"]
    path = [viewer.label(t) for t in ("x", "log", "multiply", "cumulative_sum", "exp", "top")]
    assert path == sorted(path, key=lambda label: label.y)
    assert path[0].y > 0 and path[-1].y + path[-1].height < 800
    x, y = path[-1].centre[0], path[-1].y - 14
    assert set(viewer.pixels((x - 1, y), (x, y))) != {NOTHING}
    assert viewer.pixels((x + 20, y)) == [NOTHING]


def test_a_click_shows_attributes_shapes_and_the_source_line(show, graph):
    viewer = show(graph)
    viewer.click("log")
    assert viewer.heading() == "log"
    assert "base=2.0" in viewer.section("Attributes")
    assert viewer.section("Operands") == ["x x float32[n, 3]"]
    assert viewer.section("Results") == ["%0 float32[n, 3]"]
    [source] = viewer.section("Source")
    assert f"{__file__}:" in source and "scaled = mg.log(x, base=2)" in source
    viewer.tab.click("#panel button:text-is('multiply')")
    assert viewer.heading() == "multiply"
    viewer.click("constant")
    assert viewer.section("Values") == ["1.0, 2.0, 3.0"]
    viewer.tab.mouse.click(100, 400)
    assert viewer.heading() == "4 nodes"


def test_a_drag_pans_and_selects_nothing(show, graph):
    viewer = show(graph)
    x, y = viewer.label("log").centre
    viewer.drag((x, y), (x + 70, y + 40))
    assert viewer.label("log").centre == approx((x + 70, y + 40), abs=1)
    assert viewer.heading() == "4 nodes"
    viewer.click("exp")
    assert viewer.heading() == "exp"


def test_zoom_keeps_the_point_under_the_pointer_and_fit_undoes_it(show, graph):
    viewer = show(graph)
    before = viewer.label("multiply")
    viewer.tab.mouse.move(*before.centre)
    viewer.tab.mouse.wheel(0, -200)
    viewer.labels()  # the wheel's event comes a frame late
    after = viewer.label("multiply")
    assert after.width > 1.3 * before.width and after.centre == approx(before.centre, abs=1)
    viewer.tab.click("#zoom-out")
    assert viewer.label("multiply").width == approx(after.width / 1.5, abs=1)
    viewer.tab.click("#fit")
    assert viewer.label("multiply")[1:] == approx(before[1:], abs=1)


def test_search_ranks_exact_names_first_and_goes_round(show):
    viewer = show(mg.trace(lambda x: mg.sin(mg.sinh(mg.cos(x))), mg.Spec([2], "float32")))
    seen = [(viewer.search("SIN"), viewer.heading())]
    for _ in range(3):
        viewer.tab.keyboard.press("Enter")
        seen.append((viewer.tab.inner_text("#count"), viewer.heading()))
    # The last is found by its source line.
    assert seen == [("1 of 3", "sin"), ("2 of 3", "sinh"), ("3 of 3", "cos"), ("1 of 3", "sin")]
    assert viewer.search("test_viewer.py") == "1 of 3"
    assert viewer.search("s.n(") == "no match"


def test_search_finds_what_was_typed(show):
    offset = np.ones(3)

    def f(x, xs):
        running_total = np.cumsum(x) * np.arange(3.0)
        shifted = running_total + offset
        return mg.scan(lambda h, row: (h - row, h), shifted, xs)

    graph = mg.trace(f, np.ones(3), np.ones((4, 3)))
    graph.nodes[-2].inputs[1].name = "offset"  # as an ONNX model's constants have names
    viewer = show(graph)
    for text, heading in {
        "cumsum": "cumulative_sum",
        "shifted = running": "add",
        "offset running_total": "add",
        "scan: step": "scan: step",
        "$1": "offset",
        "carry": "carry: %6",
        "nothing of the kind": "6 nodes",
    }.items():
        viewer.search(text)
        assert viewer.heading() == heading, text


def test_search_puts_a_step_before_those_that_start_like_it(show):
    with mg.Graph() as g:
        y = mg.input("x", ("n",), float)
        for _ in range(11):
            y = mg.cumulative_sum(y)
        mg.output("y", -y)
    viewer = show(mg.Executor().plan(g))
    assert viewer.search("step 1") == "1 of 4"
    assert viewer.section("Runs in")[0].startswith("step 1native")
    assert viewer.search("step 10") == "1 of 1"
    assert viewer.section("Runs in")[0].startswith("step 10")


@pytest.mark.parametrize("button", ["#fit", "#zoom-in", "#next"])
def test_the_arrow_keys_work_after_a_click_on_the_toolbar(button, show, graph):
    viewer = show(graph)
    viewer.search("cumulative_sum")
    viewer.tab.click(button)
    before = viewer.heading()
    viewer.tab.keyboard.press("ArrowDown")
    assert viewer.heading() == {"cumulative_sum": "exp", "exp": "top"}[before]


def test_the_keyboard_walks_along_edges(show, graph):
    viewer = show(graph)
    viewer.click("x")
    seen = []
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Escape"):
        viewer.tab.keyboard.press(key)
        seen.append(viewer.heading())
    assert seen == ["log", "multiply", "cumulative_sum", "multiply", "4 nodes"]


def test_a_plan_frames_each_kernel(show, graph):
    viewer = show(mg.Executor().plan(graph))
    assert [label.title for label in viewer.labels(".group")] == ["step 1", "step 3"]
    assert viewer.behind("log") == viewer.behind("multiply") == viewer.behind("exp") != NOTHING
    assert viewer.behind("cumulative_sum") == NOTHING
    viewer.click("multiply")
    assert viewer.section("Runs in")[0].startswith("step 1native kernel of 2 ops")


def test_a_profile_is_coloured_by_time(show, graph):
    profile = mg.Executor().profile(graph, {"x": np.ones((2, 3), np.float32)})
    for step, seconds in zip(profile.steps, (0.001, 0.004, 0.002), strict=True):
        step.seconds = seconds
    viewer = show(profile)
    fills = [viewer.fill(title) for title in ("log", "exp", "cumulative_sum")]
    redness = [red - blue for red, _, blue in fills]
    assert redness[0] < redness[1] < redness[2]
    assert viewer.fill("multiply") == fills[0]
    slowest = [re.match(r"(step \d).*time (\S+)", row) for row in viewer.section("Slowest steps")]
    assert [each.groups() for each in slowest] == [
        ("step 2", "4.000"),
        ("step 3", "2.000"),
        ("step 1", "1.000"),
    ]
    assert "4.000 ms" in viewer.tab.inner_text("#legend")


def test_regions_nest(show):
    def f(xs):
        return mg.scan(lambda c, x: (mg.cond(x > 0, lambda: mg.sin(x), lambda: x), c), 0.0, xs)

    viewer = show(mg.trace(f, mg.Spec(["n"], "float32")))
    viewer.tab.click("#fit")
    frames = {label.title for label in viewer.labels(".group")}
    assert frames == {"scan: step", "cond: if_true", "cond: if_false"}
    assert viewer.behind("sin") != NOTHING == viewer.behind("xs")
    viewer.click("sin")
    assert "scan: step · cond: if_true" in viewer.tab.inner_text("#panel")


def test_names_stay_text(show):
    with mg.Graph() as g:
        for name in NAMES:
            mg.output(name, -mg.input(name, (name,), mg.int8))  # </script><b>
    viewer = show(g, title := "<b>&lt; 'a' $style")
    assert viewer.tab.title() == viewer.tab.text_content("h1") == title
    assert viewer.section("Inputs") == [f"{name} int8[{name}]" for name in NAMES]
    for name in NAMES:
        viewer.search(name)
        assert viewer.heading() == name and name in [label.title for label in viewer.labels()]
    viewer.search("negative")
    assert "# </script><b>" in viewer.section("Source")[0]
    assert viewer.tab.locator("img, b").count() == 0 and viewer.tab.locator("script").count() == 2


def test_an_empty_graph_opens(show):
    viewer = show(mg.Graph())
    assert viewer.labels() == [] and viewer.heading() == "0 nodes"
    viewer.tab.keyboard.press("Enter")
    assert viewer.search("x") == "no match"


def test_a_wide_graph_opens_at_its_input(show):
    def f(x):
        return mg.concat([x + (1 if i < 60 else 0.123456789) for i in range(120)])

    viewer = show(mg.trace(f, np.ones(2)))
    assert 0 < viewer.label("x").x < 800
    before = {label.title for label in viewer.labels()}
    viewer.tab.click("#map", position={"x": 3, "y": 80})
    assert "x" in before - {label.title for label in viewer.labels()}


def test_a_large_graph_opens_at_full_size_on_a_first_input_that_is_read_last(show):
    with mg.Graph() as g:
        late, x = mg.input("late", (), float), mg.input("x", (), float)
        for _ in range(60):
            x = mg.sin(x)
        mg.output("y", x + late)
    label = show(g).label("late")
    assert 0 < label.x < 800 and 50 < label.y < 400 and label.height == 42


def test_five_thousand_nodes_open_legibly_and_can_be_searched(show):
    with mg.Graph() as g:
        y = x = mg.input("x", (3,), mg.float32)
        for _ in range(1250):
            y = y + mg.sin(y * x) * 2
        mg.output("last", y)
    viewer = show(g)
    assert viewer.heading() == "5,000 nodes"
    assert viewer.label("x").height > 25 and len(viewer.labels()) < 50
    assert viewer.search("sin") == "1 of 5000" and viewer.heading() == "sin"
    viewer.search("last")
    assert 0 < viewer.label("last").y < 800
    viewer.tab.click("#fit")
    assert viewer.labels() == []
    viewer.tab.mouse.click(480, 400)  # on the graph, which is a thread from this far
    assert viewer.heading() in [label.title for label in viewer.labels()]
    viewer.search("x")
    assert len(viewer.section("Read by")) == 12
    viewer.tab.click("text=1,239 more…")
    assert len(viewer.section("Read by")) == 512
