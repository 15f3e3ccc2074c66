"""One check for the functions that only move elements about."""

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, layouts, run_as_held


def assert_moves_like_numpy(mode, program, rows=(0, 1, 4)):
    """`program(xp, x)` on a matrix: in several dtypes and layouts, and with symbolic sizes."""

    def ours(x):
        return tuple(program(mg, x))

    x = np.arange(1, 13).reshape(4, 3)
    for dtype in map(dt.named, ("bool", "uint8", "bfloat16", "complex64")):
        expected = [np.asarray(each).astype(dtype) for each in program(np, x)]
        assert_all_identical(run_as_held(mode, ours, x.astype(dtype)), expected)
    for held in layouts(x).values():
        assert_all_identical(run_as_held(mode, ours, held), program(np, x))
    graph = mg.trace(lambda x: [y * 2 for y in ours(x)], mg.Spec(("n", "m"), x.dtype))
    for part in (x[:count] for count in rows):
        if mode == "eager":
            got = [y * 2 for y in ours(part)]
        else:
            got = mg.Executor(mode).run(graph, {"x": part})
        assert_all_identical(got, [y * 2 for y in program(np, part)])


def assert_copies(mode, function):
    """A write to `function(x)` does not reach `x`."""

    def overwrite(x):
        function(x)[...] = 0
        return x + 0

    assert run_as_held(mode, overwrite, np.ones((2, 2))).all()
