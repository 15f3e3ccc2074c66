import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_like_numpy, edge_pairs, edge_values


@pytest.mark.parametrize("name", dt.INTEGER)
def test_bitwise_ops_and_shifts_by_any_count(mode, name):
    counts = np.concatenate([np.arange(70).astype(name), edge_values(name)])

    def results(xp, x, n):
        return x << n, x >> n, x & n, x | n, x ^ n, ~(x + n)

    assert_like_numpy(mode, results, edge_values(name)[:, None], counts)


@pytest.mark.parametrize("name", ["bool", "int64", "float16", "float64", "complex64"])
def test_anything_but_zero_is_true(mode, name):
    def results(xp, a, b):
        return xp.logical_and(a, b), xp.logical_or(a, b), xp.logical_xor(a, b), xp.logical_not(a)

    assert_like_numpy(mode, results, *edge_pairs(name))


def test_integers_whose_common_dtype_is_a_float_have_no_common_bits():
    with pytest.raises(mg.DTypeError):
        mg.bitwise_and(np.ones(1, np.uint64), np.ones(1, np.int64))
