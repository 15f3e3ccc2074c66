import runpy
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pygraphviz
import pytest

import minigraph as mg

DOCS = Path(__file__).parents[2] / "docs"
SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return [element.text for element in ET.parse(svg).iter(f"{SVG}text")]


def arrows(drawable):
    dot = pygraphviz.AGraph(string=drawable.to_dot())
    return {
        (*(end.attr["label"].split("\\n")[0] for end in edge), edge.attr["style"] or "solid")
        for edge in dot.edges()
    }


def test_the_picture_in_the_readme_is_up_to_date(tmp_path):
    def content(svg):  # without the places, which depend on the fonts at hand
        return sorted(
            e.text for e in ET.parse(svg).iter() if e.tag[len(SVG) :] in ("text", "title")
        )

    runpy.run_path(str(DOCS / "generate.py"))["pictured_plan"]().draw(tmp_path / "plan.svg")
    assert content(DOCS / "plan.svg") == content(tmp_path / "plan.svg"), "run `make docs`"


def test_an_arrow_for_a_size_is_dashed_and_drawn_only_where_there_is_no_other():
    def f(x):
        return mg.broadcast_to(mg.sum(x), x.shape), mg.arange(x.shape[0])

    drawn = arrows(mg.trace(f, mg.Spec(["n"], "float32")))
    assert {arrow for arrow in drawn if arrow[0] == "x"} == {
        ("x", "sum", "solid"),
        ("x", "arange", "dashed"),
    }


def test_a_profile_is_coloured_by_time():
    graph = mg.trace(lambda x: mg.exp(mg.cumulative_sum(x)), np.ones(3))
    profile = mg.Executor().profile(graph, {"x": np.ones(3)})
    profile.steps[0].seconds, profile.steps[1].seconds = 0.0, 2.0
    dot = pygraphviz.AGraph(string=profile.to_dot())
    fills = {node.attr["label"].split("\\n")[0]: node.attr["fillcolor"] for node in dot.nodes()}
    assert (fills["cumulative_sum"], fills["exp"]) == ("#fff8dc", "#ff7f50")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("</script><!--]]>", "</script><!--]]>"),
        ("two\nlines\0", "two\\nlines\\x00"),
        ("\u202eflipped\udc80", "\\u202eflipped\\udc80"),
        ("w" * 20_000, "w" * 79 + "…"),
    ],
    ids=["markup", "controls", "unprintable", "long"],
)
def test_odd_names_can_be_seen(name, shown, tmp_path):
    with mg.Graph() as g:
        mg.output("y", -mg.input(name, (), mg.int8))
    for suffix in ("svg", "dot", "html"):
        g.draw(tmp_path / f"g.{suffix}")
    assert shown in texts(tmp_path / "g.svg")


def test_too_large_a_picture_is_refused_and_the_old_one_kept(tmp_path):
    with mg.Graph() as g:
        y = mg.input("x", (), mg.float32)
        for _ in range(5001):
            y = -y
        mg.output("y", y)
    (path := tmp_path / "g.svg").write_text("old")
    with pytest.raises(mg.AttrError, match=r"5,001 nodes as \.svg.*5,000.*\.html"):
        g.draw(path)
    assert path.read_text() == "old"
