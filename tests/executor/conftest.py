import itertools

import numpy as np
import pytest

from minigraph.executor.binding import python_calls
from minigraph.executor.runtime import runner
from tests.executor.fences import fenced


@pytest.fixture
def fenced_outputs(monkeypatch):
    """Native code writes next to unreadable pages: before them and after them in turn."""
    at_end = itertools.cycle([True, True, False])

    def allocate(shape, dtype, strides=None):
        return fenced(shape, dtype, strides or np.empty(shape, dtype).strides, next(at_end))

    monkeypatch.setattr(runner, "_LARGEST_IN_ARENA", 0)  # each slot gets pages of its own
    for module in (runner, python_calls):
        monkeypatch.setattr(module, "allocate", allocate)
