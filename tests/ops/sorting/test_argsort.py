import functools
import sys

import numpy as np
import pytest

import minigraph as mg
from minigraph.ops.sorting import sort_kernel
from tests.ops import founding
from tests.ops.founding import COMPLEXES, FLOATS, INTEGERS, array, assert_refused
from tests.support import assert_identical, run_in, widened

directions = pytest.mark.parametrize("descending", [False, True])


def stable_order(x, axis=-1, descending=False):
    """By Python's `sorted`, which keeps ties in order in both directions."""

    def order(row):
        keys = [(1, 0) if v != v else (0, v) for v in row.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    if x.ndim == 0 or x.size == 0:
        return np.zeros(x.shape, np.int64)
    return np.apply_along_axis(order, axis, widened(x)).astype(np.int64)


def check(mode, x, axis=-1, descending=False):
    """Each function by itself, since an output that is alone takes a path of its own."""
    indices = stable_order(x, axis, descending)
    values = np.take_along_axis(x, indices, axis)
    both, only_values, only_indices = (
        run_in(mode, functools.partial(function, axis=axis, descending=descending), x)
        for function in (mg.sort_with_indices, mg.sort, mg.argsort)
    )
    for got in (both[0], only_values):
        assert got.dtype == x.dtype
        assert got.tobytes() == values.tobytes()
    for got in (both[1], only_indices):
        assert_identical(got, indices)


def test_known_values(mode):
    x = np.float32([2, np.nan, 1, 2])
    assert run_in(mode, lambda t: mg.argsort(t, descending=True), x).tolist() == [1, 0, 3, 2]
    x = np.float32([4, np.nan, 1, 4, 0])
    assert_identical(run_in(mode, mg.sort, x), np.float32([0, 1, 4, 4, np.nan]))


@directions
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
def test_every_dtype_is_stable(mode, dtype, descending):
    rng = np.random.default_rng(0)
    if dtype == "bool":
        choices = np.array([False, True])
    else:
        if dtype in FLOATS:
            edges = array([0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, -1], dtype)
        else:
            limits = np.iinfo(dtype)
            edges = np.array([limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max], dtype)
        patterns = np.frombuffer(rng.bytes(30 * edges.itemsize), edges.dtype)
        choices = np.concatenate([edges, patterns])
    check(mode, rng.choice(choices, (3, 300)), descending=descending)


@directions
@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_without_nan(mode, dtype, descending):
    rng = np.random.default_rng(1)
    for choices in ([0, -0.0, 1, -1], [0, 1e-7, -1e-7, np.inf, -np.inf, 2]):
        check(mode, array(rng.choice(choices, 200), dtype), descending=descending)


@directions
@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
@pytest.mark.parametrize("centres", [[1 << 62], [1 << 10, 1 << 62, 3 << 62]])
def test_keys_that_differ_only_in_their_low_bits(mode, dtype, descending, centres):
    rng = np.random.default_rng(2)
    bits = rng.choice(np.uint64(centres), (2, 700)) + rng.integers(0, 50, (2, 700), np.uint64)
    check(mode, bits.view(dtype), descending=descending)


@pytest.mark.parametrize("length", [1, 2, 3, 255, 256, 257])
def test_lengths_around_a_power_of_two(length):
    rng = np.random.default_rng(length)
    for width in (54, 55, 56, 57, 63, 64):
        check("eager", rng.choice(np.uint64([0, 1, 2**width - 2, 2**width - 1]), (2, length)))


@directions
@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_axes(mode, axis, descending):
    check(mode, np.random.default_rng(3).integers(0, 4, (5, 6, 7)), axis, descending)


@pytest.mark.parametrize("axis", [0, -1])
def test_shapes_and_layouts(mode, axis):
    def check_indices(got, x):
        assert_identical(got, stable_order(x, axis))

    def check_values(got, x):
        assert_identical(got, np.sort(x, axis) if x.ndim else x)

    x = np.random.default_rng(4).integers(0, 9, (5, 19)).astype(np.float32)
    founding.check_layouts(mode, lambda t: mg.argsort(t, axis=axis), x, check_indices)
    founding.check_layouts(mode, lambda t: mg.sort(t, axis=axis), x, check_values)


def test_unstable_is_still_sorted(mode):
    x = np.random.default_rng(5).integers(0, 9, 100)
    values, indices = run_in(mode, lambda t: mg.sort_with_indices(t, stable=False), x)
    assert sorted(indices) == list(range(100))
    assert values.tolist() == x[indices].tolist() == sorted(x)


def test_methods(mode):
    def methods(t):
        results = t.argsort(), t.argsort(0, descending=True), *t.sort_with_indices(axis=0)
        assert t.sort() is None
        return *results, t

    results = run_in(mode, methods, np.array([[3, 1], [2, 4]]))
    expected = [[1, 0, 0, 1], [0, 1, 1, 0], [2, 1, 3, 4], [1, 0, 0, 1], [1, 3, 2, 4]]
    assert [result.ravel().tolist() for result in results] == expected


def test_numbers_and_lists():
    assert_identical(mg.argsort(2.5), np.int64(0))
    assert_identical(mg.argsort([3, 1, 2]), np.array([1, 2, 0]))


@pytest.mark.parametrize("shape", [(200_003,), (301, 701), (70_001, 3)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_operands(backend, shape, dtype):
    x = np.random.default_rng(6).normal(size=shape).round(2).astype(dtype)
    indices = founding.check_threads(backend, lambda t: mg.argsort(t, descending=True), x)
    assert_identical(indices, np.argsort(-x, kind="stable"))


@pytest.mark.parametrize(
    ("function", "computed"),
    [(mg.sort, [True, False]), (mg.argsort, [False, True]), (mg.sort_with_indices, [True, True])],
)
def test_an_unused_output_is_not_computed(mode, function, computed):
    seen = []

    def watch(frame, event, result):
        if event == "return" and frame.f_code is sort_kernel.sort_kernel.__code__:
            seen.append([each is not None for each in result])

    sys.setprofile(watch)
    try:
        run_in(mode, function, np.float32([3, 1, 2]))
    finally:
        sys.setprofile(None)
    assert seen == [computed]


def test_the_fetch_decides_which_output_is_computed(backend):
    with mg.Graph() as graph:
        values, indices = mg.sort_with_indices(mg.input("x", ("n",), mg.float32))
    assert [node.op.name for node in graph.nodes] == ["argsort"]
    executor = mg.Executor(backend)
    for fetch, skipped in (([values], 1), ([indices], 1), ([values, indices], 0)):
        assert str(executor.plan(graph, fetch)).count("does not compute") == skipped


@pytest.mark.parametrize("function", [mg.sort, mg.argsort, mg.sort_with_indices])
def test_bad_calls(function):
    founding.check_bad_calls(function, "argsort")
    x = np.ones((2, 3))
    for axis in (2, -3):
        for error in (mg.AttrError, IndexError):
            assert_refused(error, functools.partial(function, axis=axis), x, "[-2, 1]")
    for name, values in [("axis", (1.0, "0", True)), ("descending", (1, "no")), ("stable", (0,))]:
        for value in values:
            assert_refused(mg.AttrError, functools.partial(function, **{name: value}), x, name)
    for dtype in COMPLEXES:
        assert_refused(mg.DTypeError, function, array([1], dtype), dtype, "bool", *FLOATS)
