import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_near_numpy, random
from tests.support import assert_identical, run_in


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_every_order(mode, dtype):
    def function(xp, x):
        la, inf = xp.linalg, np.inf
        return [
            *(la.vector_norm(x, axis=1, ord=p) for p in (0, 1, 2, 3, -1.5, inf, -inf)),
            *(la.matrix_norm(x, ord=p) for p in ("fro", "nuc", 1, -1, 2, -2, inf, -inf)),
            la.vector_norm(x),
            la.vector_norm(x, axis=(2, 0), keepdims=True, ord=inf),
            la.matrix_norm(x, keepdims=True),
        ]

    assert_near_numpy(mode, function, random((2, 3, 4), dtype) + 1)


def test_squares_of_half_types_do_not_overflow(mode):
    got = run_in(mode, mg.linalg.vector_norm, np.array([3000, 4000], np.float16))
    assert_identical(got, np.float16(5000))


def test_the_norm_of_nothing_is_0(backend):
    def function(x):
        return [mg.linalg.vector_norm(x, ord=np.inf), mg.linalg.matrix_norm(x, ord=2)]

    graph = mg.trace(function, mg.Spec(("m", "n"), "float64"))
    assert mg.Executor(backend).run(graph, {"x": np.ones((2, 0))}) == [0, 0]
    assert function(mg.ones((2, 0))) == [0, 0]


def test_an_unknown_order_is_named():
    with pytest.raises(mg.AttrError, match=r"vector_norm.*'fro'"):
        mg.linalg.vector_norm(np.ones(3), ord="fro")
    with pytest.raises(mg.AttrError, match=r"matrix_norm.*not 3"):
        mg.linalg.matrix_norm(np.eye(3), ord=3)
