import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size, same
from tests.support import (
    assert_all_identical,
    assert_identical,
    edge_values,
    run_in,
    run_symbolic,
    widened,
)


@pytest.mark.parametrize("name", dt.ALL)
def test_unique_matches_numpy(mode, name):
    x = np.random.default_rng(0).choice(edge_values(name), (9, 11))
    _, indices, inverse, counts = np.unique_all(widened(x))
    values = x.ravel()[indices]

    def program(x):
        return *mg.unique_all(x), *mg.unique_counts(x), *mg.unique_inverse(x), mg.unique_values(x)

    expected = [values, indices, inverse, counts, values, counts, values, inverse, values]
    assert_all_identical(run_in(mode, program, x), expected)


def test_the_outputs_share_one_symbol():
    with mg.Graph():
        found = mg.unique_all(mg.input("x", ("n", 2), mg.float32))
    [size] = found.values.shape
    assert isinstance(size, Size)
    assert same(found.indices.shape[0], size)
    assert same(found.counts.shape[0], size)
    assert found.inverse_indices.shape == ("n", 2)


@pytest.mark.parametrize("values", [[], [4, 4], [3, 1, 3, 7]])
def test_each_output_works_alone_and_in_arithmetic(backend, values):
    x = np.array(values, np.int64)
    right = np.unique_all(x)
    for use in (
        lambda found: found.counts + 1,
        lambda found: found.indices,
        lambda found: found.inverse_indices,
        lambda found: found.values * found.counts,
    ):
        [got] = run_symbolic(backend, lambda x, use=use: use(mg.unique_all(x)), x)
        assert_identical(got, use(right))


@pytest.mark.parametrize(
    ("first", "second"),
    [("uint64", "int64"), ("int8", "uint64"), ("bfloat16", "float16"), ("complex64", "bool")],
)
def test_isin_agrees_with_pythons_equality(mode, first, second):
    x1, x2 = edge_values(first), edge_values(second)[::2]
    right = np.array([any(a == b for b in widened(x2).tolist()) for a in widened(x1).tolist()])
    got = run_in(mode, lambda a, b: (mg.isin(a, b), mg.isin(a, b, invert=True)), x1, x2)
    assert_all_identical(got, [right, ~right])
