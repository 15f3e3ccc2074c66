import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import (
    assert_all_identical,
    assert_identical,
    assert_like_numpy,
    run_in,
    run_symbolic,
)


def program(xp, x):
    return (
        xp.cumulative_sum(x, axis=0),
        xp.cumulative_sum(x, axis=-1, include_initial=True, dtype=xp.int8),
        xp.cumulative_prod(x, axis=0, include_initial=True),
        xp.diff(x),
        xp.diff(x, axis=0, n=2),
        xp.diff(x, axis=0, prepend=0, append=x),
    )


@pytest.mark.parametrize("name", ["bool", "uint8", "int32", "float32"])
def test_they_match_numpy(mode, name):
    x = np.random.default_rng(0).uniform(0, 5, (4, 5))
    assert_like_numpy(mode, program, x > 2 if name == "bool" else x.astype(name))


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_symbolic_sizes(backend, rows):
    graph = mg.trace(lambda x: program(mg, x), mg.Spec(("n", 3), "int64"))
    x = np.arange(rows * 3).reshape(rows, 3)
    assert_all_identical(mg.Executor(backend).run(graph, {"x": x}), program(np, x))


def test_a_single_number_counts_as_a_vector(mode):
    assert_identical(run_in(mode, mg.cumulative_sum, np.float32(2.5)), np.float32([2.5]))


@pytest.mark.parametrize("name", dt.HALF)
def test_half_types_accumulate_in_float32(backend, name):
    [got] = run_symbolic(backend, mg.cumulative_sum, np.ones(3000, dt.named(name)))
    assert_identical(got, np.arange(1, 3001, dtype=np.float32).astype(dt.named(name)))


def test_bad_calls_name_their_cause():
    with pytest.raises(ValueError, match="axis must be given"):
        mg.cumulative_sum(np.ones((2, 2)))
    with pytest.raises(ValueError, match="n must not be negative"):
        mg.diff([1, 2], n=-1)
    with pytest.raises(ValueError, match="0-d"):
        mg.diff(1.0)
