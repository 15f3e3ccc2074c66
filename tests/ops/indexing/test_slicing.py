import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigraph as mg
from tests.support import assert_all_identical, assert_like_numpy, run_in

bounds = st.none() | st.integers(-7, 7)
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, 3, -1, -2, -5]))


def numbered(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def assert_like_numpy_at_every_size(backend, function, sizes=range(7)):
    graph = mg.trace(function, mg.Spec(("n",), "int32"))
    for size in sizes:
        got = mg.Executor(backend).run(graph, {"x": numbered(size)})
        assert_all_identical(got, function(numbered(size)))


@pytest.mark.parametrize("mode", ["eager", "numpy", "native"])
@settings(max_examples=25)
@given(st.data(), hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5))
def test_reads_and_writes_through_any_basic_index(mode, data, shape):
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True))

    def results(xp, x):
        read = x[key] * 2
        x[key] = read + 1
        return read, x

    assert_like_numpy(mode, results, numbered(*shape))


@pytest.mark.parametrize(("backend", "examples"), [("numpy", 150), ("native", 40)])
def test_slices_of_slices_of_a_symbolic_size(backend, examples):
    @settings(max_examples=examples)
    @given(slices, slices)
    def check(first, second):
        assert_like_numpy_at_every_size(backend, lambda x: (x[first] + 1, x[first][second] + 1))

    check()


def test_bounds_may_be_sizes_of_either_sign(backend):
    def results(x):
        n = x.shape[0]
        ends = (None, n, n // 2, n - 3, 2 - n, -n, 2 * n)
        return [x[a:b:step] + 1 for a in ends for b in ends[::2] for step in (1, -2)]

    assert_like_numpy_at_every_size(backend, results)


def test_an_index_may_be_a_size(backend):
    def results(x):
        n = x.shape[0]
        x[n // 2 :] = -x[n // 2 :]
        return x[n - 1] + 1, x[-n] + 1, x[n // 2] + 1, x[n - 2] + 1, x[-1] + 1

    assert_like_numpy_at_every_size(backend, results, range(1, 5))
    with pytest.raises(IndexError, match="out of range"):
        assert_like_numpy_at_every_size(backend, results, [0])


def test_bounds_and_steps_may_be_huge(mode):
    def results(x):
        huge = (2**62, 10**30, -(2**63), -(10**30))
        return tuple(y + 1 for n in huge for y in (x[n:], x[:n], x[::n], x[n::-1], x[::n][::n]))

    assert_like_numpy(mode, lambda xp, x: results(x), numbered(4, 3))
    if mode != "eager":
        assert_like_numpy_at_every_size(mode, results, range(3))


def test_writes_behave_as_in_numpy(mode):
    def results(xp, x):
        row, element = x[0], x[1, 1]
        x[:, 1:] = x[:, :-1]
        x.T[0] = [7.9, -7.9, 0]
        x[2] = xp.ones((1, 1, 4))
        row[::-1] += row
        element += 100
        return x, row, element

    assert_like_numpy(mode, results, numbered(3, 4))


@pytest.mark.parametrize(
    ("key", "error", "cause"),
    [
        (3, IndexError, "index 3 is out of range for axis 0, which has size 3"),
        ((0, -5), IndexError, "index -5 is out of range for axis 1"),
        ((0, 0, 0), IndexError, "too many"),
        ((..., ...), IndexError, "only one"),
        (1.0, IndexError, "an index is"),
        ("a", IndexError, "an index is"),
        (slice(0.5), TypeError, "a slice takes integers"),
        (slice(None, None, 0), ValueError, "other than 0"),
    ],
)
def test_a_bad_index(mode, key, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, lambda x: x[key], numbered(3, 4))


@pytest.mark.parametrize("value", [[1, 2], 2**40, 1j, "a", np.ones((2, 4))])
def test_a_failed_write_changes_nothing(mode, value):
    def attempt(x):
        with pytest.raises(mg.Error):
            x[0] = value
        return x

    assert run_in(mode, attempt, numbered(3, 4)).tolist() == numbered(3, 4).tolist()
