"""Comparing a `jit` function with the plain one."""

import copy
import re

import numpy as np

import minigraph as mg
from tests.support import without_numpy_kernels


def assert_same(got, expected):
    if isinstance(expected, tuple | list):
        for a, b in zip(got, expected, strict=True):
            assert_same(a, b)
    elif expected is None:
        assert got is None
    else:
        np.testing.assert_allclose(np.asarray(got), expected, rtol=1e-12, strict=True)


def assert_like_plain(function, *arguments, backend="native"):
    """The results and the written arguments agree. Returns the plan, as text."""
    compiled = mg.jit(function, backend=backend)
    ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    assert_same((compiled(*ours), ours), (function(*theirs), theirs))
    return str(compiled.plan(*arguments))


def assert_compiled(function, *arguments):
    with without_numpy_kernels():
        plan = assert_like_plain(function, *arguments)
    assert "unrolled" not in plan
    assert not re.search(": numpy +(?! |solve)", plan)  # that one is for a singular matrix
