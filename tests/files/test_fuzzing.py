from tests.files.fuzzing import fuzz
from tests.files.graphs import GRAPHS


def test_a_damaged_file_is_refused_or_is_a_sound_graph(path):
    outcomes = fuzz([make() for make in GRAPHS], path, 60, 0, "numpy")
    assert outcomes["refused"] > 200 and outcomes["ran"] > 20
