import xml.etree.ElementTree as ET

import networkx as nx
import numpy as np
import pytest

import minigraph as mg


@pytest.fixture
def graph():
    with mg.Graph() as g:
        x = mg.input("x", ("n", 3), mg.float32)
        scaled = mg.log(x[1:], base=2) * np.ones(3, np.float32) + 0.5
        mg.output("top", mg.sort(scaled, descending=True))
    return g


def test_dump_shows_op_attributes_shape_and_dtype(graph):
    rows = "float32[max(n-1, 0), 3]"
    assert str(graph).splitlines() == [
        "graph(x: float32[n, 3]):",
        "    $0: float32[3] = constant",
        f"    %0: {rows} = slice(x, key=(1:, :))",
        f"    %1: {rows} = log(%0, base=2.0, scale=1.0, shift=0.0, dtype=None)",
        f"    %2: {rows} = multiply(%1, $0)",
        f"    %3: {rows} = add(%2, 0.5)",
        f"    %4: {rows}, %5: int64[max(n-1, 0), 3] = "
        "argsort(%3, axis=1, descending=True, stable=True)",
        "    return top=%4",
    ]


def test_networkx_has_the_nodes_in_order(graph):
    exported = graph.to_networkx()
    ops = [exported.nodes[key]["op"] for key in nx.dag_longest_path(exported)]
    assert ops == ["input", "slice", "log", "multiply", "add", "argsort", "output"]
    assert exported.nodes["%1"]["attrs"]["base"] == 2
    assert "test_looking.py" in exported.nodes["%1"]["source"]


def test_a_plan_draws_its_kernels_as_clusters(graph):
    assert "cluster" not in graph.to_dot()
    assert mg.Executor().plan(graph).to_dot().count("subgraph cluster") == 1


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF")]
)
def test_pictures(graph, tmp_path, suffix, start):
    for drawable in (graph, mg.Executor().plan(graph)):
        drawable.draw(path := tmp_path / f"a b.{suffix}")
        assert path.read_bytes().startswith(start)


@pytest.mark.parametrize("name", ['a"] -> b [x="', "<b>&amp;</b>", "back\\N\\", "数据 {a|b}"])
def test_names_stay_text(name):
    with mg.Graph() as g:
        mg.output(name, -mg.input(name, (name,), mg.int8))
    svg = ET.fromstring(g._repr_svg_())
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert texts.count(name) == 2 and texts.count(f"int8[{name}]") == 3
    assert mg.Executor().run(g, {name: [1]})[0].tolist() == [-1]


def test_an_unknown_format_writes_nothing(graph, tmp_path):
    with pytest.raises(mg.AttrError, match=r"\.svg"):
        graph.draw(tmp_path / "graph.bmp")
    assert not list(tmp_path.iterdir())
