import pytest

import minigraph as mg
from minigraph.core.graph import registry


@pytest.fixture
def path(tmp_path):
    return tmp_path / "g.mgraph"


@pytest.fixture
def reloaded(path):
    def save_and_load(graph):
        graph.save(path)
        return mg.load(path)

    return save_and_load


@pytest.fixture
def forget():
    """Unregisters the op named "own", as happens after the test too."""
    yield lambda: registry._OPS.pop("own")
    registry._OPS.pop("own", None)
