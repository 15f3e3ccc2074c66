import pytest

import minigraph as mg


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
    assert planned["scan: step"]["cond: if_true"] == {"step 1": {}}
