"""Whether a function's source is recognised as what it was compiled from, on any Python."""

import runpy

import pytest

from minigraph.capture.syntax.source import rewritten

SOURCE = """
import numpy as np

def f(x):
    if np.sum(x, axis=0) > 2:
        return x.max(axis=0)
"""


def test_keywords_to_an_imported_modules_function(tmp_path):
    """Python compiles that call in another way than one of a method."""
    (path := tmp_path / "kept.py").write_text(SOURCE)
    assert rewritten(runpy.run_path(str(path))["f"]) is not None


@pytest.mark.parametrize("edit", [("2", "3"), ("axis", "keep"), (">", "<")], ids=str)
def test_an_edit_of_the_same_length_is_noticed(tmp_path, edit):
    (path := tmp_path / "edited.py").write_text(SOURCE)
    f = runpy.run_path(str(path))["f"]
    path.write_text(SOURCE.replace(*edit))
    assert rewritten(f) is None
