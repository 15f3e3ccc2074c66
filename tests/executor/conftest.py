import itertools

import numpy as np
import pytest

from minigraph.executor import copying, native_step
from tests.executor.fences import fenced


@pytest.fixture
def fenced_outputs(monkeypatch):
    """Native kernels write next to unreadable pages: before them and after them in turn."""
    at_end = itertools.cycle([True, True, False])
    monkeypatch.setattr(native_step, "_allocate", lambda *how: fenced(*how, next(at_end)))

    def in_c_order(shape, dtype):
        return fenced(shape, dtype, np.empty(shape, dtype).strides, next(at_end))

    monkeypatch.setattr(copying, "allocate", in_c_order)
