"""Each op of today goes through a file, with no edit here."""

import pytest

import minigraph as mg
from tests.files.graphs import SAVABLE_OPS, cases_of, graph_of
from tests.support import assert_all_identical


@pytest.mark.parametrize("op", SAVABLE_OPS, ids=str)
def test_the_samples_come_back_the_same(op, reloaded):
    graph, feed = graph_of(op, cases_of(op), symbolic=True)
    loaded, run = reloaded(graph), mg.Executor("numpy").run
    assert str(loaded) == str(graph)
    assert [node.conditions for node in loaded.nodes] == [node.conditions for node in graph.nodes]
    assert_all_identical(run(loaded, feed), run(graph, feed))
