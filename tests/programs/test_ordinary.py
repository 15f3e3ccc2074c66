"""Each program gives NumPy's results under jit, and makes NumPy's changes to its arguments."""

import numpy as np
import pytest

import minigraph as mg
from examples import heat_equation, kmeans, mandelbrot
from minigraph.core.graph import trees
from tests.programs.ordinary import PROGRAMS

CASES = PROGRAMS | {
    "heat_equation": (heat_equation.diffuse, heat_equation.make_arguments),
    "kmeans": (kmeans.kmeans, kmeans.make_arguments),
    "mandelbrot": (mandelbrot.escape_times, mandelbrot.make_arguments),
}


@pytest.mark.parametrize("name", CASES)
def test_program(name, backend):
    function, make_arguments = CASES[name]
    compiled = mg.jit(function, backend=backend)
    for seed in (1, 2):
        ours, theirs = (make_arguments(np.random.default_rng(seed)) for _ in range(2))
        got, expected = [], []
        tree = trees.flatten((compiled(*ours), ours), got)
        assert tree == trees.flatten((function(*theirs), theirs), expected)
        for a, b in zip(got, expected, strict=True):
            assert not isinstance(a, mg.Tensor)
            np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12, strict=True)
