import re

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.spec import Spec
from minigraph.core.tracing.loops import counting
from minigraph.display.diagram import opened
from tests.files.graphs import loops_and_checks


@pytest.fixture
def graph():
    def f(xs, w):
        def step(c, x):
            return mg.cond(x > 0, lambda: c * w + x, lambda: c), c

        return mg.scan(step, 0.0, xs)

    return mg.trace(f, mg.Spec(["n"], "float32"), mg.Spec((), "float32"))


def test_the_dump_nests_regions(graph):
    lines = str(graph).splitlines()
    indents = {line.split("(")[0].strip(): len(line) - len(line.lstrip()) for line in lines}
    assert indents["graph"] < indents["step"] < indents["if_true"] == indents["if_false"]
    defined = [line.split(":")[0].strip() for line in lines if " = " in line]
    assert len(set(defined)) == len(defined)


def test_the_plan_shows_what_is_fused_inside(graph):
    text = str(mg.Executor().plan(graph))
    assert "native kernel of 2 ops" in text[text.index("if_true(") : text.index("if_false(")]


def test_pictures_nest_regions_and_kernels(graph):
    pygraphviz = pytest.importorskip("pygraphviz")

    def labels(parent):
        return {each.graph_attr["label"]: labels(each) for each in parent.subgraphs()}

    branches = {"cond: if_true": {}, "cond: if_false": {}}
    assert labels(pygraphviz.AGraph(string=graph.to_dot())) == {"scan: step": branches}
    planned = labels(pygraphviz.AGraph(string=mg.Executor().plan(graph).to_dot()))
    assert planned["scan: body"]["cond: if_true"] == {"step 1": {}}


def test_loops_checks_and_symbols_are_shown(tmp_path):
    graph = loops_and_checks()
    text, dot = str(graph), graph.to_dot()
    assert re.search(r"int64\[\] as \?\d+ = position\(", text)
    assert re.search(r"body\(%\d+: int64\[\] as \?1\.0, ", text)
    assert "error='ValueError'" in text and "<" not in text
    assert "loop: body" in dot and "int64[] as ?1.0" in dot
    for subject in (graph, mg.Executor().plan(graph)):
        subject.draw(tmp_path / "loops.html")
        page = (tmp_path / "loops.html").read_text()
        assert "loop: body" in page and "int64[] as ?" in page and '"check' in page


def boxes_of(graph):
    boxes, arrows = opened(*graph._subject())
    titles = {box.key: box.title for box in boxes}
    assert len(titles) == len(boxes)
    return boxes, {(titles[arrow.source], titles[arrow.target]) for arrow in arrows}


def test_each_value_of_a_scan_has_a_role():
    def f(x, w):
        return mg.scan(lambda c, row: ((c[1] * w, c[0] + row), (row, -row)), (w, w), x)

    boxes, arrows = boxes_of(mg.trace(f, np.ones((3, 2)), np.ones(2)))
    assert [box.role for box in boxes if box.role] == [
        *("carry 0", "carry 1", "row of xs", "outer value"),
        *("next carry 0", "next carry 1", "row of ys 0", "row of ys 1"),
    ]
    assert {("multiply", "next carry 0"), ("add", "next carry 1")} <= arrows


def test_a_while_loop_shows_its_test_and_a_first_carry_that_is_a_number():
    graph = mg.trace(lambda n: mg.while_loop(lambda c: c < n, lambda c: c + 1, 0.5), np.ones(()))
    boxes, arrows = boxes_of(graph)
    assert [box.notes for box in boxes if box.role == "carry"] == [["first carry = 0.5"]] * 2
    assert {("less", "goes on"), ("add(·, 1.0)", "next carry")} <= arrows


def test_a_result_names_its_branch_and_the_predicate_keeps_its_arrow():
    def f(p, x):
        return mg.cond(p, lambda: (mg.sin(x), ~p), lambda: (mg.cos(x), p))

    _, arrows = boxes_of(mg.trace(f, np.array(True), np.ones(2)))
    assert {("sin", "result 0 if true"), ("cos", "result 0 if false"), ("p", "cond")} <= arrows


def test_a_loop_that_threads_share_is_not_taken_for_one_that_never_ran():
    def f(x):
        out = x[:, 0] * 0
        with counting(0, 1000) as i:
            out[i] = mg.scan(lambda t, each: (mg.sin(t + each), None), 0.0, x[i])[0]
        return out

    x = np.ones((1000, 300))
    profile = mg.Executor(threads=2).profile(mg.trace(f, x), {"x": x})
    [loop] = [step for step in profile.steps if step.inside]
    loop.seconds = 2.0
    dot = profile.to_dot()
    assert "on several threads" in dot and "never ran" not in dot
    assert f"loop: body, in step {loop.name}: 2.000 s" in dot
    assert re.search(r'label="sin[^"]*", fillcolor="#ff7f50"', dot)


def test_no_arrow_leads_to_the_index_of_a_loop():
    def f(x):
        y = x * 1
        with counting(0, 3) as i:
            y[i] = 0
        return y

    graph = mg.trace(f, mg.Spec(3, float))
    body = graph.nodes[-1].attrs["body"]
    block = graph._builder.block()
    begins = Value(Spec((), bool), "begins")
    loop = block.nodes[-1]._replace(inputs=(begins, *block.nodes[-1].inputs[1:]))
    boxes, arrows = opened(Block((*block.inputs, begins), (*block.nodes[:-1], loop), ()), [])
    [index] = [box.key for box in boxes if box.values[0] is body.inputs[0]]
    assert index not in {arrow.target for arrow in arrows}
