import operator

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import (
    assert_all_identical,
    assert_like_numpy,
    edge_pairs,
    edge_values,
    run_in,
    run_symbolic,
)

ORDERINGS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
MIXED = [("uint64", "int64"), ("int8", "uint64"), ("uint32", "int32"), ("int64", "float32")]


def compared(a, b):
    return tuple(compare(a, b) for compare in ORDERINGS)


@pytest.mark.parametrize("names", [*((name,) for name in dt.ORDERED), *MIXED], ids="-".join)
def test_comparisons_are_numpys_at_the_edges(mode, names):
    assert_like_numpy(mode, lambda xp, a, b: compared(a, b), *edge_pairs(*names))


def test_complex_numbers_are_equal_or_not_but_have_no_order(mode):
    a, b = edge_pairs("complex64")
    assert_like_numpy(mode, lambda xp, a, b: (a == b, a != b), a, b)
    with pytest.raises(mg.DTypeError, match="complex64"):
        run_in(mode, mg.less, a, b)


@pytest.mark.parametrize("name", ["bool", "int8", "int64", "uint64"])
def test_a_python_int_of_any_size_compares_exactly(mode, name):
    def results(x):
        numbers = (-(10**400), -129, -1, 128, 2**63 - 1, 2**63, 2**64 - 1, 2**64)
        return tuple(y for n in numbers for y in (x == n, x < n, n <= x))

    x = edge_values(name)
    assert_all_identical(run_in(mode, results, x), results(x.astype(object)))


@pytest.mark.parametrize("pair", [(2**70, 2**71), (2**70, 2**70), (-(10**400), 3), (2**63, 1)])
def test_two_python_ints_compare_exactly(pair):
    assert [bool(mg.less(*pair)), bool(mg.equal(*pair))] == [pair[0] < pair[1], pair[0] == pair[1]]


def test_a_symbolic_size_compares_as_the_python_int_would(backend):
    def results(x):
        return (*compared(x, x.shape[0]), *compared(-x.shape[0], x))

    for name in ("int8", "uint8", "uint64"):
        x = np.arange(300).astype(name)
        assert_all_identical(run_symbolic(backend, results, x), results(x))


def test_where_promotes_and_broadcasts(mode):
    def results(xp, c, x, z):
        return xp.where(c, x, 0), xp.where(c, 1, 2.5), xp.where(c, z, x), xp.where(x, x, -x)

    c = np.array([[True], [False]])
    assert_like_numpy(mode, results, c, np.float16([0, np.nan, -2]), np.complex64([1j, 2, 3]))
