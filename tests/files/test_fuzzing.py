from tests.files.fuzzing import fuzz, one_graph_for_each_op
from tests.files.graphs import GRAPHS


def test_a_damaged_file_is_refused_or_is_a_sound_graph(path):
    outcomes = fuzz([make() for make in GRAPHS], path, 40, 0, "numpy")
    assert outcomes["refused"] > 140 and outcomes["ran"] > 20


def test_a_damaged_node_of_any_op_is_refused_or_is_sound(path):
    outcomes = fuzz(one_graph_for_each_op(0), path, 3, 0, "numpy")
    assert outcomes["refused"] > 200 and outcomes["ran"] > 50
