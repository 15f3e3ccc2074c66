import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_near_numpy, random


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_products_match_numpy(mode, dtype):
    def function(xp, a, b, v):
        la = xp.linalg
        return [
            *(xp.tensordot(a, b, axes=axes) for axes in (0, 2, (1, 0), ([2, -2], [1, 0]))),
            *(xp.vecdot(a, b), xp.vecdot(a, b, axis=-2), xp.vecdot(v, v), la.outer(v, b[0])),
            *(la.cross(a, b, axis=-2), la.cross(v, b.mT), la.diagonal(a, offset=2)),
            *(la.trace(a), la.trace(b, offset=-1, dtype=xp.complex128), la.trace(a, offset=9)),
        ]

    assert_near_numpy(mode, function, *(random(s, dtype) for s in ((2, 3, 4), (3, 4), (3,))))


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (mg.tensordot, [(2, 3), (3, 2)], "axis 0 of x1 has size 2, but axis 0 of x2 has 3"),
        (mg.tensordot, [(1, 3), (2, 3)], "size 1"),
        (mg.vecdot, [(2, 3), (2, 1)], "lengths 3 and 1"),
        (mg.linalg.cross, [(4,), (4,)], "4 components"),
    ],
)
def test_sizes_that_differ_are_an_error_even_if_symbolic(backend, function, shapes, message):
    a, b = map(np.ones, shapes)
    with pytest.raises(mg.ShapeError, match=message):
        function(a, b)
    graph = mg.trace(
        lambda a, b: function(a, b), *(mg.Spec([None] * a.ndim, a.dtype) for _ in "ab")
    )
    with pytest.raises(mg.ShapeError):
        mg.Executor(backend).run(graph, {"a": a, "b": b})
