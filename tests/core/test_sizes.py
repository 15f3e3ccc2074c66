import operator
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigraph as mg
from minigraph.core.graph.sizes import (
    bounds,
    differ,
    maximum,
    minimum,
    never_negative,
    same,
    symbol,
)
from minigraph.core.graph.substitution import substitute

n, m = symbol("n"), symbol("m")
COMBINE = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
trees = st.recursive(
    st.sampled_from(["n", "m", "n", 0, 1, 2, 3, -1, -2, 6]),
    lambda parts: st.tuples(st.sampled_from([*COMBINE, maximum, minimum]), parts, parts),
    max_leaves=10,
)
POINTS = [{"n": i, "m": j} for i in (0, 1, 2, 3, 7, 100) for j in (0, 1, 2, 5)]


def evaluated(tree, leaves):
    if not isinstance(tree, tuple):
        return leaves.get(tree, tree)
    return tree[0](evaluated(tree[1], leaves), evaluated(tree[2], leaves))


@settings(max_examples=250)
@given(trees)
def test_symbolic_arithmetic_agrees_with_ints(tree):
    for point in POINTS:
        try:
            expected = evaluated(tree, point)
        except ZeroDivisionError:
            continue
        size = evaluated(tree, {"n": n, "m": m})
        assert substitute(size, point) == expected
        assert substitute(substitute(size, {"n": point["n"]}), point) == expected
        low, high = bounds(size)
        assert low <= expected <= high
        assert expected >= 0 or not never_negative(size)
        assert expected != 0 or not differ(size, 0)


ends = st.none() | st.integers(-5, 5)
slices = st.builds(slice, ends, ends, st.sampled_from([1, 1, 2, 3, -1, -2]))


@given(st.lists(st.tuples(slices, slices), min_size=1, max_size=3))
def test_the_sizes_of_slices_agree_with_pythons(cuts):
    with mg.Graph():
        x = mg.input("x", ("n",), "int8")
        for left, right in cuts:
            x = mg.concat([x[left], x[right]])
    for size in range(14):
        items = [0] * size
        for left, right in cuts:
            items = items[left] + items[right]
        assert substitute(x.shape[0], {"n": size}) == len(items)


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (n + n, "2*n"),
        (m + n, "m+n"),
        (n + m, "m+n"),
        (n // 2, "n//2"),
        (maximum(0, n - 2), "max(n-2, 0)"),
        (maximum(maximum(n - 1, 0) - 1, 0), "max(n-2, 0)"),
        (n // 2 // 3, "n//6"),
        ((2 * n + 1) // 2, "n"),
        (n * m // m, "n"),
        ((n + 1) // 2, "(n+1)//2"),
        (3 - n, "3-n"),
        (n - n, "0"),
        (np.int64(2) * n, "2*n"),
        (maximum(n - maximum(n - 1, 0), 0), "min(n, 1)"),
        (minimum(n, 2) + maximum(n - 2, 0), "n"),
    ],
    ids=str,
)
def test_canonical_forms(size, text):
    assert str(size) == text


def test_equal_forms_are_one_key():
    assert same((n + 1) * (m + 1), n * m + m + n + 1)
    assert len({n + m, m + n, n - m}) == 2


@pytest.mark.parametrize(
    "use", [bool, int, float, range, lambda s: bool(s > 2), lambda s: bool(s == 3), [0].__mul__]
)
def test_python_cannot_branch_on_a_size(use):
    with mg.Graph(), pytest.raises(mg.TraceError, match=r"mg\.(jit|where)"):
        use(mg.input("x", ("n",), "int8").shape[0])


def test_a_comparison_that_is_sure_is_a_bool():
    with mg.Graph():
        [size] = mg.input("x", ("n",), "int8").shape
        answers = [size >= 0, size + 1 > size, size == size, size < 0, size == -1, size != size]
    assert answers == [True] * 3 + [False] * 3


def test_a_size_nested_deeper_than_the_stack():
    size, expected = n, 10**6
    for _ in range(sys.getrecursionlimit()):
        size, expected = (size * 9 + m) // 10, (expected * 9 + 77) // 10
    assert substitute(size, {"n": 10**6, "m": 77}) == expected
    assert len(str(size)) < 1000
