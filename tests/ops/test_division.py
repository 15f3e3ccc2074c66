import numpy as np
import pytest

from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, edge_pairs, run_in, widened


def operands(name):
    """Edge values, random bit patterns, and near multiples, where a quotient is easily off by 1."""
    dtype, rng = dt.named(name), np.random.default_rng(0)
    noise = np.frombuffer(rng.bytes(8000 * dtype.itemsize), dtype).reshape(2, -1)
    divisors = rng.uniform(-100, 100, 4000)
    with np.errstate(all="ignore"):
        multiples = divisors * np.rint(2 ** rng.uniform(0, 8 * dtype.itemsize - 7, 4000))
        near = np.stack([multiples, divisors]).astype(dtype)
    return np.concatenate([np.stack(edge_pairs(name)), noise, near], axis=1)


@pytest.mark.parametrize("name", dt.REAL)
def test_quotient_and_remainder_are_numpys_bit_for_bit(mode, name):
    a, b = operands(name)
    with np.errstate(all="ignore"):
        expected = [f(widened(a), widened(b)).astype(a.dtype) for f in (np.floor_divide, np.mod)]
    assert_all_identical(run_in(mode, lambda a, b: (a // b, a % b), a, b), expected)
