import numpy as np
import pytest

import minigraph as mg
from tests.compat.numpy_cases import DATA, check_error, check_result, each_way
from tests.support import assert_all_identical

CASES = [
    'np.sort(v), np.sort(m, 0), np.sort(gaps, None), np.sort(mask), np.sort(empty, kind="stable")',
    'np.argsort(m), np.argsort(i8, None, "stable"), np.argsort(labels, stable=True)',
    "np.argsort(point)",
    "np.sort(z), np.argsort(z, 0), np.sort(gaps + 1j * gaps[::-1], None).real",
    "np.partition(v, 3), np.partition(m, (0, -1), 0), np.partition(gaps, 4, None)",
    "np.argpartition(v, -3), np.argpartition(i8, 2), np.argpartition(v, v.shape[0] // 2)",
    "np.lexsort((v, labels)), np.lexsort(i8[[0, 1]]), np.lexsort((m, mask), 0)",
    "np.searchsorted(rising, m), np.searchsorted(rising, t)",
    'np.searchsorted([0, 1, 3], labels, "right")',
    "np.searchsorted(v, u, sorter=np.argsort(v))",
    "np.isin(i8, labels), np.isin(labels, [1, 4], invert=True), np.isin(gaps, gaps)",
    "np.unique(labels), np.unique(mask), np.unique(empty), np.unique(point), np.unique(z)",
    "np.unique(i8, True, True, True), np.unique(labels, return_counts=True)",
    "np.unique(gaps), np.unique(gaps, True, True, True), np.unique(gaps, return_counts=True)",
    "np.unique(gaps, return_inverse=True, equal_nan=False), np.unique(v, True, True, True)",
    "np.unique(i8 % 2, True, True, True, 1), np.unique(mask, axis=0), np.unique(labels, axis=0)",
    "np.unique_all(i8), np.unique_counts(labels), np.unique_inverse(i8)",
    "np.sort(np.unique_values(labels))",
]
ERRORS = {
    "np.sort(m, 2)": "out of range",
    'np.sort(v, kind="bubble")': "kind must be",
    'np.sort(v, order="name")': "structured",
    "np.partition(v, 11)": "kth is out of range",
    "np.lexsort((v, short))": "one shape",
    "np.searchsorted(m, 1)": "1 axis",
}


@each_way
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


@each_way
@pytest.mark.parametrize("case", ERRORS)
def test_bad_input_is_refused_as_by_numpy(way, case):
    check_error(way, case, ERRORS[case])


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_the_results_of_unique_share_one_size(axis, dtype):
    def distinct(x):
        values, indices, counts = np.unique(x, return_index=True, return_counts=True, axis=axis)
        assert str(values.shape[0]) == str(indices.shape[0]) == str(counts.shape[0])
        return values, indices, counts

    graph = mg.trace(distinct, mg.Spec(("n", 6), dtype))
    for n in (0, 1, 4):
        x = (DATA["i8"][:n] % 2).astype(dtype)
        assert_all_identical(graph(x), distinct(x))


@pytest.mark.skipif(not hasattr(np, "top_k"), reason="this NumPy has no top_k")
@pytest.mark.parametrize("how", [{}, {"mode": "smallest"}, {"axis": 0}, {"axis": None}], ids=str)
def test_top_k(how):
    def function(*arrays):
        return [each for x in arrays for each in np.top_k(x, 2, **how)]

    floats, integers = np.array([[1, np.nan, 3], [-2, 5, 0.5]]), np.uint8([[1, 9, 3], [0, 5, 7]])
    assert_all_identical(mg.jit(function)(floats, integers), function(floats, integers))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("function", [np.sort, np.argsort])
def test_an_eager_sort_has_numpys_layout(function, order):
    x = np.random.default_rng(0).normal(size=(19, 2, 3)).copy(order)
    for axis in range(3):
        assert np.asarray(function(mg.asarray(x), axis)).strides == function(x, axis).strides
