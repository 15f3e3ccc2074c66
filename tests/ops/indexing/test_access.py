"""Reading and writing through every kind of key, against NumPy."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same
from minigraph.ops.indexing.access import scatter
from tests.support import (
    assert_all_identical,
    assert_identical,
    assert_like_numpy,
    layouts,
    run_as_held,
    run_in,
    run_symbolic,
)

WAYS = ["eager", "numpy", "native", "numpy symbolic", "native symbolic"]


def numbered(*shape):
    return np.arange(1.0, math.prod(shape) + 1).reshape(shape)


def op_names(graph):
    return [node.op.name for node in graph.nodes]


@st.composite
def keys(draw):
    """A shape and a key for it. Each array in the key is to be fed, and each list is constant."""
    shape = draw(st.lists(st.sampled_from([3, 2, 4, 1, 0]), min_size=1, max_size=4))
    rng, count = np.random.default_rng(draw(st.integers(0, 99))), draw(st.integers(0, 3))
    kinds = ["array", "mask", "slice", "int", "scalar", "list", "bounds", "new", "bool", "dots"]
    key, axis = [], 0
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=5)):
        if kind in ("new", "bool"):
            key.append(None if kind == "new" else draw(st.sampled_from([True, False, np.True_])))
        elif kind == "dots" and not any(item is ... for item in key):
            key.append(...)
            axis = draw(st.integers(axis, len(shape)))
        elif kind == "dots" or axis == len(shape):
            continue
        elif kind == "mask":
            covered = shape[axis : axis + draw(st.integers(1, 3))]
            key.append((rng.permutation(math.prod(covered)) < count).reshape(covered))
            axis += len(covered)
        else:
            size, axis = shape[axis], axis + 1
            if kind in ("slice", "bounds"):
                bound = st.none() | st.integers(-5, 5).map(int if kind == "slice" else np.int64)
                key.append(slice(draw(bound), draw(bound), draw(st.sampled_from([1, 2, -1, -2]))))
                continue
            own = draw(st.sampled_from([(count,), (2, 1), (2, count), ()]))
            index = rng.integers(-size, size or 1, () if kind in ("int", "scalar") else own)
            index = np.asarray(index, draw(st.sampled_from([np.int64, np.int8])))
            key.append({"array": index, "scalar": index[()]}.get(kind, index.tolist()))
    if any(item is ... for item in key):
        shape = shape[:axis]
    return tuple(shape), tuple(key)


def fed_parts(key):
    parts = [p for i in key for p in ((i.start, i.stop) if isinstance(i, slice) else (i,))]
    return [np.asarray(p) for p in parts if isinstance(p, np.ndarray | np.generic)]


def with_parts(key, parts):
    def swapped(part):
        if isinstance(part, slice):
            return slice(swapped(part.start), swapped(part.stop), part.step)
        if isinstance(part, np.generic):
            return next(parts)[()]
        return next(parts) if isinstance(part, np.ndarray) else part

    return tuple(map(swapped, key))


def run(way, function, *arrays):
    mode, _, symbolic = way.partition(" ")
    return run_symbolic(mode, function, *arrays) if symbolic else run_in(mode, function, *arrays)


def needs_a_counted_size_to_broadcast(key):
    """In a graph only a literal 1 broadcasts, and not a count that turns out to be 1."""
    arrays = [np.asarray(i) for i in key if isinstance(i, np.ndarray | np.generic | list | bool)]
    lengths = {
        a.sum() if a.dtype == bool else a.shape[-1] for a in arrays if a.ndim or a.dtype == bool
    }
    return len(lengths) > 1 and any(a.dtype == bool and a.sum() == 1 for a in arrays)


@pytest.mark.parametrize("way", WAYS)
def test_any_key_reads_and_writes_as_in_numpy(way):
    @settings(max_examples=30 if "native" in way else 200)
    @given(keys())
    def check(case):
        shape, key = case
        if not shape or (way != "eager" and needs_a_counted_size_to_broadcast(key)):
            return

        def program(x, *parts):
            at = with_parts(key, iter(parts))
            read, filled, changed, base = x[at] * 1, x * 1, x * 1, x * 1
            filled[at] = -1
            changed[at] += read * 10
            part = base[at]
            part *= 2  # reaches `base` only if it is a view
            return read, filled, changed, base

        arrays = [numbered(*shape), *fed_parts(key)]
        try:
            expected = program(*arrays)
        except IndexError:
            with pytest.raises(IndexError):
                run(way, program, *arrays)
        else:
            assert_all_identical(run(way, program, *arrays), expected)

    check()


def test_the_picked_axes_go_where_numpy_puts_them(mode):
    def results(xp, x, i):
        return (
            x[:, i, i],
            x[i, :, i],
            x[:, 0, :, i],
            x[:, i, None, i],
            x[:, i, ..., i, :],
            x[:, True, :, i],
            x[..., (0, 1)],
            x[range(2)],
            x[[]],
            x[[i[0], i[1]]],
        )

    assert_like_numpy(mode, results, numbered(2, 3, 4, 5), np.array([1, -1, 0, 1, 0, 0]))


def test_a_0d_tensor_takes_a_bool(mode):
    def results(xp, x, flag):
        before = x[flag] * 1, x[~flag] * 1
        x[flag] = 7
        x[False] = 8
        return *before, x

    assert_like_numpy(mode, results, np.array(2.5), np.array(True))


@pytest.mark.parametrize("name", dt.ALL)
def test_every_dtype_is_written_with_numpys_casting(name):
    def results(xp, x, i):
        x[i] = np.array([2.75, 0, 1])
        x[x == 1] = 3.5
        return x, x[i]

    assert_like_numpy("numpy", results, np.ones(5, dt.named(name)), np.array([4, 0, 2], np.uint8))


def test_the_last_write_wins_in_any_layout(mode):
    def written(i, value):
        x = mg.zeros(3)
        x[i] = value
        return x

    held = zip(
        layouts(np.array([[0, 1], [1, 2], [2, 0]])).values(),
        layouts(numbered(3, 2)).values(),
        strict=True,
    )
    for i, value in held:
        assert run_as_held(mode, written, i, value).tolist() == [6, 3, 5]


def test_a_value_broadcasts_and_may_overlap_the_target(mode):
    def results(xp, x, order):
        x[[0, 2]] = [[[7, 8, 9, 10]]]
        x[x[:, 0] > 6] = [1, 2, 3, 4]
        x[:, [True, False, False, True]] = [[5], [6], [7]]
        x[[2, 1, 0]] = x
        order[order.copy() if xp is np else order] = order[::-1]  # NumPy 2.1 overwrites its key
        return x, order

    assert_like_numpy(mode, results, numbered(3, 4), np.array([1, 2, 0, 3]))


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ([0, 3], "index 3 is out of"),
        ((0, [-5]), "index -5 is out of"),
        ([True, False], "mask of size 2"),
        (np.ones((3, 4, 1), bool), "too many"),
        (([0, 1], [0, 1, 2]), "do not fit each other"),
        ([0.5], "array of integers or bools"),
        (np.zeros(0), "array of integers or bools"),
        ("a", "array of integers or bools"),
        ((..., [0], ...), "only one"),
    ],
)
def test_a_bad_key_is_an_index_error(mode, key, cause):
    def written(x):
        x[key] = 0
        return x

    for function in (lambda x: x[key], written):
        with pytest.raises(IndexError, match=cause) as caught:
            run_in(mode, function, numbered(3, 4))
        assert isinstance(caught.value, mg.Error)
        assert "test_access.py" in str(caught.value)


@pytest.mark.parametrize("index", [np.array(3), np.array(-4), np.array([0, 3]), np.ones(2, bool)])
def test_a_fed_key_that_does_not_fit_changes_nothing(backend, index):
    def written(x, i):
        x[0] = -1
        x[i] = 0
        return x

    x = numbered(3, 4)
    for function in (written, lambda x, i: x[i[()]] + 1):
        with pytest.raises(IndexError):
            run_symbolic(backend, function, x, index)
        with pytest.raises(IndexError):
            mg.jit(function, backend=backend)(x, index)
    assert_identical(x, numbered(3, 4))


@pytest.mark.parametrize(("key", "value"), [([0, 9], 1), ([0, 1], [1, 2, 3]), ([0], 1j)])
@pytest.mark.parametrize("how", ["set", "add"])
def test_a_failed_eager_write_changes_nothing(key, value, how):
    x = mg.asarray(numbered(3))
    with pytest.raises(mg.Error):
        scatter(x, key, value, mode=how)
    assert_identical(x, numbered(3))


@pytest.mark.parametrize("how", ["set", "add"])
def test_a_read_only_target_is_refused(mode, how):
    with pytest.raises(ValueError, match="read-only"):
        run_in(mode, lambda x: scatter(mg.broadcast_to(x, (2, 3)), [0], 1, mode=how), numbered(3))


def test_an_eager_access_costs_the_selection():
    x = mg.zeros((1000, 1000)).T[::2]
    tracemalloc.start()
    try:
        x[[1, 2], [3, 4]] += 1
        x[[1, 2]] *= 2
        x.flat[7] = 1
        scatter(x, ([1, 1], 3), 1, mode="add")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.numpy().nbytes / 10
    assert x.numpy().sum() == 7


@pytest.mark.parametrize("how", ["add", "subtract", "multiply", "maximum", "minimum"])
def test_scatter_combines_every_value(mode, how):
    def results(xp, x, counts, i):
        at = getattr(np, how).at if xp is np else lambda *given: scatter(*given, mode=how)
        at(x, i, [1, 20, 3, 40])
        at(x, (slice(None), i), 0.1)
        at(x, x > 9, 2)
        at(x, (1, 2), 3)
        at(counts, i, -3)
        at(counts, slice(1, None), 2.5)
        return x, counts

    arrays = numbered(3, 4).astype(np.float32), np.array([9, 20, 30], np.int16), np.array([0, 2, 0])
    assert_like_numpy(mode, results, *arrays)


def test_scatter_broadcasts_its_values(mode):
    def summed(x):
        scatter(x, [[0, 1], [1, 2]], [10, 1], mode="add")
        return x

    assert run_in(mode, summed, np.zeros(3)).tolist() == [10, 11, 1]


def test_writing_one_value_through_a_mask_is_a_where():
    def clipped(x, fill):
        x[x < 0] = fill
        x[x[:, 0] > 1] = [1, 2, 3]
        return x

    names = op_names(mg.trace(clipped, mg.Spec(("n", 3), "float32"), np.float64(0)))
    assert names.count("where") == 2
    assert not {"nonzero", "scatter", "update_slice"} & set(names)


def test_a_mask_keeps_its_symbol_until_it_is_written():
    with mg.Graph():
        z, mask = mg.input("z", (3, 4), "float32"), mg.input("mask", (3, 4), "bool")
        count = z[mask].shape[0]
        rows, columns = mg.nonzero(mask)
        assert all(same(each.shape[0], count) for each in ((z * 2)[mask], rows, columns))
        mask[0] = False
        assert not same(z[mask].shape[0], count)


def test_a_write_to_the_result_of_nonzero_is_not_remembered(mode):
    def results(xp, x):
        mask = x > 2
        xp.nonzero(mask)[0][...] = 0
        return (x[mask],)

    assert_like_numpy(mode, results, numbered(4))


def test_a_constant_mask_gives_a_concrete_size():
    assert mg.trace(lambda x: x[mg.arange(5) > 1], numbered(5)).outputs["output"].shape == (3,)


def test_a_constant_mask_gives_a_concrete_size_in_a_built_graph():
    with mg.Graph():
        assert mg.input("x", (3,), "float32")[[True, False, True]].shape == (2,)


def test_the_bound_of_a_slice_must_be_an_integer(mode):
    with pytest.raises(TypeError, match="a slice takes integers"):
        run_in(mode, lambda x: x[: x[0]], numbered(3))


def test_each_turn_of_a_loop_has_its_own_positions(mode):
    def step(x, total, k):
        return total + x[k] * x[k][k] + x[0, :k].sum() + x[x > k * 4].sum()

    def looped(x, ks):
        return mg.scan(lambda total, k: (step(x, total, k), k), x[0] * 0, ks)[0]

    x, ks, expected = numbered(3, 4), np.array([2, 0, 1]), 0
    for k in ks:
        expected = step(x, expected, k)
    assert_identical(run_in(mode, looped, x, ks), expected)


def test_an_escape_time_loop(mode):
    def results(xp, c):
        z, alive, steps = xp.zeros_like(c), c < 9, xp.zeros(c.shape, dtype=xp.int32)
        for step in range(4):
            z[alive] = z[alive] * z[alive] + c[alive]
            steps[alive] = step
            alive[abs(z) > 2] = False
        return z, steps, steps[alive].mean()

    assert_like_numpy(mode, results, np.linspace(-2.5, 1.5, 12).reshape(3, 4))


def test_an_integer_tensor_gives_a_view(mode):
    def results(xp, x, at):
        for i in xp.arange(3):
            x[i][0] = -i
        i, j = at
        row = x[i]
        row += 100
        x[i][j] = 7
        x[:, j] *= 2
        x[[0, i]] = x[[i, 0]]
        element = x[i, j]
        x[i, j] = 0
        return x, row, element

    assert_like_numpy(mode, results, numbered(3, 4), np.array([-1, 2]))


def test_a_slice_takes_traced_bounds(mode):
    def results(xp, x, at):
        i, k = at
        window = x[i : i + 3]
        x[i : i + 3] = [7, 8, 9]
        x[:k] += x[k - 1 :: -1]
        return x, window * xp.arange(3), x[:k].mean(), x[k:i]

    assert_like_numpy(mode, results, numbered(8), np.array([1, 4]))


def test_a_scalar_argument_indexes_without_a_new_trace(backend):
    @mg.jit(backend=backend)
    def row_sum(x, i):
        return x[i].sum() + x[i, i]

    assert [row_sum(numbered(2, 2), i) for i in np.arange(2)] == [4, 11]
    assert len(row_sum._traces) == 1


def test_a_read_only_view_cannot_even_be_assigned_to_itself(mode):
    def function(x):
        y = x + 1
        y[0] = 5
        wide = mg.broadcast_to(y, (3, 4))
        wide[1:] = wide[1:]
        return y

    with pytest.raises(ValueError, match="read-only"):
        run_in(mode, function, np.zeros(4))
