import itertools

import pytest

from minigraph.executor import native_step
from tests.executor.fences import fenced


@pytest.fixture
def fenced_outputs(monkeypatch):
    """Native kernels write next to unreadable pages: before them and after them in turn."""
    at_end = itertools.cycle([True, True, False])
    monkeypatch.setattr(native_step, "_allocate", lambda *how: fenced(*how, next(at_end)))
