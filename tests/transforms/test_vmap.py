"""`vmap`: its arguments, what it refuses, and that it agrees with a loop on all else."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest

import minigraph as mg

X = np.random.default_rng(0).normal(size=(3, 4))
each_mode = pytest.mark.parametrize("compiled", [lambda f: f, mg.jit], ids=["eager", "jit"])


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Line:
    slope: object
    offset: object

    def at(self, x):
        return self.slope * x + self.offset


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-13, atol=1e-13, strict=True)


@each_mode
def test_axes_follow_the_containers(compiled):
    def f(items, pair, line, scale, *, shift):
        return {
            "y": line.at(items["a"] * items["b"] + pair.first) * scale + shift,
            "s": pair.second,
        }

    in_axes = [{"b": None, "a": -1}, (0, None), Line(None, 0), None]
    mapped = compiled(mg.vmap(f, in_axes, {"y": 1, "s": None}))
    got = mapped({"a": X.T, "b": X[0]}, Pair(X, X[1]), Line(2.0, X[:, 0]), 3, shift=X)
    assert_close(got["y"], ((2 * (X * X[0] + X) + X[:, :1]) * 3 + X).T)
    assert_close(got["s"], X[1])


@each_mode
def test_nested_maps_close_over_each_other(compiled):
    table = compiled(mg.vmap(lambda a: mg.vmap(lambda b: np.sum((a - b) ** 2))(X[:2])))
    assert_close(table(X), ((X[:, None] - X[:2]) ** 2).sum(-1))


@each_mode
def test_results_are_the_callers_own(compiled):
    x = X.copy()
    same, constant, nothing = compiled(mg.vmap(lambda row: (row, 2.0, None)))(x)
    assert (type(same), nothing) == (np.ndarray, None)
    same[...], constant[0] = 0, 1
    assert_close(x, X)
    assert constant.tolist() == [1, 2, 2]


def test_tensors_in_give_tensors_out_that_have_gradients():
    w, x = mg.Parameter(X[0]), mg.asarray(X.copy()).requires_grad_()
    mg.vmap(mg.jit(lambda row: row @ w))(x).sum().backward()
    assert_close(w.grad.numpy(), X.sum(0))
    assert_close(x.grad.numpy(), np.tile(X[0], (3, 1)))


@each_mode
def test_a_model_reads_its_present_parameters(compiled):
    layer = mg.nn.Linear(4, 2)
    mapped, x = compiled(mg.vmap(layer)), X.astype(np.float32)
    for _ in range(2):
        np.testing.assert_allclose(mapped(x), np.asarray(layer(x)), atol=1e-6)
        layer.weight[...] += 1


@each_mode
def test_each_example_has_its_own_indices(compiled):
    def f(row, i, table):
        out = row.copy()
        out[i] = table[i].sum() + np.sum(row[:i])
        return out

    indices = np.array([2, -1, 0])
    expected = np.stack([f(row, i, X.T) for row, i in zip(X, indices, strict=True)])
    mapped = compiled(mg.vmap(f, (0, 0, None)))
    assert_close(mapped(X, indices, X.T), expected)
    with pytest.raises(IndexError, match="index 4 is out of"):
        mapped(X, np.array([0, 4, 0]), X.T)


@each_mode
def test_each_example_draws_what_it_would_in_a_loop(compiled):
    def noisy(row):
        return row + mg.random.normal(size=4)

    mg.random.seed(1)
    expected = np.stack([np.asarray(noisy(row)) for row in (*X, *X)])
    mg.random.seed(1)
    mapped = compiled(mg.vmap(noisy))
    assert_close(np.concatenate([mapped(X), mapped(X)]), expected)


@each_mode
def test_a_failed_assert_of_any_example_is_raised(compiled):
    def root(x):
        assert x >= 0, f"{x} is negative"
        return np.sqrt(x)

    assert_close(compiled(mg.vmap(root))(np.array([4.0, 9.0])), np.array([2.0, 3.0]))
    with pytest.raises(AssertionError, match=r"-9\.0 is negative"):
        compiled(mg.vmap(root))(np.array([4.0, -9.0]))


def test_the_plan_names_a_loop_over_the_batch():
    mapped = mg.jit(mg.vmap(lambda row: np.convolve(row, row) + 1))
    assert_close(mapped(X), np.stack([np.convolve(row, row) + 1 for row in X]))
    [remark] = [line for line in str(mapped.plan(X)).splitlines() if line.startswith("vmap")]
    assert remark.startswith(f"vmap runs convolve at {__file__}:")
    assert remark.endswith("in a loop over the batch, because it has no batching rule")


def with_effects():
    """Functions of a row that leave something behind, and a function that shows all of that."""
    seen, line, total = [], Line(1.0, 0.0), np.zeros(4)
    weight, calls = mg.Parameter(np.zeros(4)), 0

    def counts(row):
        nonlocal calls
        calls += 1
        return row * calls

    def stores(row):
        line.offset = line.offset + row
        return line.at(row)

    def accumulates(row):
        total[:] += row
        return total

    def updates(row):
        weight[...] += row
        return row * weight

    def appends(row):
        seen.append(1)
        return row * len(seen)

    def in_an_inner_map(row):
        return mg.vmap(counts)(row)

    def left():
        return np.hstack([len(seen), calls, line.offset, total, weight.numpy()])

    return (counts, stores, accumulates, updates, appends), in_an_inner_map, left


@each_mode
@pytest.mark.parametrize("which", range(5))
def test_effects_happen_as_in_a_loop(compiled, which):
    (plain, _, plain_left), (ours, _, our_left) = with_effects(), with_effects()
    mapped = compiled(mg.vmap(ours[which]))
    for _ in range(2):
        assert_close(mapped(X), np.stack([np.array(plain[which](row)) for row in X]))
        assert_close(our_left(), plain_left())


@each_mode
def test_effects_of_an_inner_map_happen_for_each_element(compiled):
    _, function, left = with_effects()
    assert_close(compiled(mg.vmap(function))(X), X * np.arange(1, 13).reshape(3, 4))
    assert left()[1] == 12


def test_each_example_draws_from_numpys_generator_in_turn():
    rng = np.random.default_rng(0)
    mapped = mg.jit(mg.vmap(lambda row: row + rng.normal()))
    noise = np.random.default_rng(0).normal(size=(2, 3, 1))
    assert_close(np.stack([mapped(X), mapped(X)]), X + noise)
    assert "draws from a NumPy generator; the loop is unrolled" in str(mapped.plan(X))


@each_mode
def test_a_call_for_each_example_has_a_gradient_and_checks_sizes(compiled, capsys):
    def loud(row):
        print("row")
        return row**2

    assert_close(compiled(mg.grad(lambda x: mg.vmap(loud)(x).sum()))(X), 2 * X)
    assert capsys.readouterr().out == "row\n" * 3
    seen = []
    with pytest.raises(mg.ShapeError, match="size of result differs across the batch of 'row'"):
        compiled(mg.vmap(lambda row: seen.append(1) or row[: len(seen)]))(X)
    with pytest.raises(mg.ShapeError, match=r"empty batch .* because it calls print"):
        compiled(mg.vmap(loud))(X[:0])


def test_many_eager_calls_are_warned_of():
    seen = []
    with pytest.warns(RuntimeWarning, match="calls the function 1000 times, because it") as caught:
        mg.vmap(lambda x: seen.append(1))(np.zeros(1000))
    assert (caught[0].filename, len(seen)) == (__file__, 1000)


@each_mode
def test_an_example_is_read_only(compiled):
    def overwrites(row):
        row[0] = 0
        return row

    with pytest.raises(mg.Error, match=r"(?s)write to a copy.*test_vmap\.py"):
        compiled(mg.vmap(overwrites))(X.copy())


@pytest.mark.parametrize("transform", [mg.grad, mg.jacobian, lambda f: mg.jit(mg.grad(f))])
def test_a_loop_round_a_transform_is_a_region(transform):
    def descend(target):
        slope, z = transform(lambda z: np.sum((z - target) ** 2)), np.zeros(4)
        for _ in range(20):
            z = z - 0.25 * slope(z)
        return z

    mapped = mg.jit(mg.vmap(descend), backend="numpy")
    assert_close(mapped(X), X * (1 - 0.5**20))
    assert "unrolled" not in str(mapped.plan(X))


@each_mode
def test_an_assert_in_a_region_without_results_is_kept(compiled):
    def positive(x):
        assert x > 0

    def scanned(x):
        mg.scan(lambda _, v: (None, positive(v)), None, x)
        return x

    def branched(x):
        mg.cond(x[1] > 0, positive, lambda v: None, x[0])
        return x

    for function in map(compiled, (scanned, branched)):
        assert_close(function(np.ones(2)), np.ones(2))
        with pytest.raises(AssertionError):
            function(np.array([-1.0, 1.0]))


def test_a_shared_matrix_is_in_one_product():
    matrix, columns = np.ones((40, 30)), np.arange(600.0).reshape(20, 30, 1)
    mapped = mg.jit(mg.vmap(lambda column: matrix @ column))
    assert_close(mapped(columns), matrix @ columns)
    assert "float64[20, 40] = matmul" in str(mapped.graph(columns))


def weigh(x, weights):
    return x * weights["w"]


@each_mode
@pytest.mark.parametrize(
    ("function", "axes", "error", "message"),
    [
        (weigh, [(0, 1)], mg.ShapeError, "'weights.w' has 4 examples along axis 1, but 'x' has 3"),
        (weigh, [(0, 2)], mg.ShapeError, "'weights.w' has no axis 2"),
        (weigh, [(0,)], mg.AttrError, "in_axes is for 1 arguments, but 2"),
        (weigh, [(0, {"v": 0})], mg.AttrError, r"for 'weights', which is dict\(w=\*\)"),
        (weigh, [(0, 0.5)], mg.AttrError, "in_axes for 'weights' must be an integer"),
        (weigh, [None], mg.AttrError, "no argument is batched"),
        (weigh, [0, 2], mg.AttrError, "out_axes 2 is out of range"),
        (weigh, [0, None], mg.ShapeError, "out_axes is None for result, which depends on"),
        (weigh, [0, (0, 0)], mg.AttrError, r"out_axes has \(0, 0\) for 'result'"),
        (lambda x, w: "text", [], mg.DTypeError, "returned 'text', which is no array"),
        (
            lambda x, w: (w, x[x > 0]),
            [],
            mg.ShapeError,
            "size of result.1 depends on the data of 'x', so it may differ across the batch",
        ),
    ],
)
def test_bad_input_is_named(compiled, function, axes, error, message):
    with pytest.raises(error, match=f"(?s)vmap: .*{message}.*test_vmap.py"):
        compiled(mg.vmap(function, *axes))(X, {"w": X})


def test_symbolic_batch_sizes_that_disagree_fail_when_fed():
    graph = mg.trace(mg.vmap(lambda a, b: a + b), mg.Spec("n", "float64"), mg.Spec("m", "float64"))
    assert_close(graph(X[0], X[1]), X[0] + X[1])
    with pytest.raises(mg.FeedError, match=r"'b' has .*3.* examples.*'a' has .*4"):
        graph(X[0], X[:, 0])


def test_a_batch_size_that_keeps_changing():
    mapped = mg.jit(mg.vmap(mg.grad(lambda row: np.sum(row**3))))
    for count in range(7):
        x = np.arange(count * 2.0).reshape(count, 2)
        assert_close(mapped(x), 3 * x**2)
