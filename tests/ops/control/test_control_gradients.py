"""Gradients through control flow, against the same programs written as plain Python loops."""

import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from tests.front.test_gradients import WAYS
from tests.support import assert_identical, run_in, run_symbolic

X = np.array([0.5, -1.25, 0.75, 1.5])
FEW_WAYS = ["grad", "jit of grad", "backward", "gradients", "grad of a graph"]


@pytest.fixture(params=FEW_WAYS)
def way(request):
    return WAYS[request.param]


def plain_scan(step, carry, xs, reverse=False):
    ys = [None] * len(xs)
    for i in range(len(xs))[:: -1 if reverse else 1]:
        carry, ys[i] = step(carry, xs[i])
    return carry, np.stack(ys)


def by_complex_step(function, x):
    """The gradient, to rounding, of a function that is analytic and runs on NumPy alone."""
    return np.array([function(x + 1e-30j * e).imag / 1e-30 for e in np.eye(len(x))])


def recurrence(x, scan):
    def step(carry, row):
        a, b, count = carry
        return (b * row + x[1], a * a * x[0] - b, count + 1), a * row * count

    (a, _, _), ys = scan(step, (x[2], 0.5, 0), x * x)
    return a + (ys * ys * x).sum()


def backwards(x, scan):
    last, ys = scan(lambda c, row: (c * row + 1, c), x[0], x, reverse=True)
    return last * (ys * x).sum()


def nested(x, scan):
    def outer(carry, row):
        last, ys = scan(lambda c, each: (c * row + each, c * each), carry, x)
        return last * 0.25, ys * row

    return scan(outer, x[3], x)[1].sum()


def writing(x, scan):
    def step(carry, row):
        carry[0] = carry[1] * row
        carry[1] += carry[0] * row
        return carry, carry[0] * 1

    last, ys = scan(step, x * 1, x)
    return (last * ys).sum()


def without_a_carry(x, scan):
    return (scan(lambda _, row: (None, row * row * x[0]), None, x)[1] * x).sum()


PROGRAMS = [recurrence, backwards, nested, writing, without_a_carry]


@pytest.mark.parametrize("program", PROGRAMS)
def test_scan(way, program):
    expected = by_complex_step(lambda x: program(x, plain_scan), X)
    np.testing.assert_allclose(way(lambda x: program(x, mg.scan))(X), expected, rtol=1e-12)


@pytest.mark.parametrize("program", [recurrence, nested])
@pytest.mark.parametrize("inner", ["grad", "grad of jit"])
@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit(backend="numpy")], ids=["eager", "jit"])
def test_second_order_scan(wrap, inner, program):
    def plain(x):
        return by_complex_step(lambda x: program(x, plain_scan), x)

    direction, h = np.array([1.0, 2.0, -1.0, 0.5]), 1e-6
    expected = (plain(X + h * direction) - plain(X - h * direction)) / (2 * h)
    first = WAYS[inner](lambda x: program(x, mg.scan))
    got = wrap(mg.grad(lambda x: (first(x) * direction).sum()))(X)
    np.testing.assert_allclose(got, expected, rtol=1e-6)


@pytest.mark.parametrize("xs", [[], [2.0], [2.0, 3.0, 5.0]])
def test_any_length(mode, xs):
    def gradients(start, rate, xs):
        def product(start, rate, xs):
            last, ys = mg.scan(lambda c, x: (c * x * rate, x), start, xs)
            return last + ys.sum()

        return mg.grad(product, (0, 1, 2))(start, rate, xs)

    xs, run = np.array(xs), run_in if mode == "eager" else run_symbolic
    got = run(mode, gradients, np.array(7.0), np.array(1.0), xs)
    expected = [xs.prod(), 7 * len(xs) * xs.prod(), 7 * xs.prod() / xs + 1]
    assert [each.tolist() for each in got] == [each.tolist() for each in expected]


def test_a_python_float_that_starts_a_float32_carry():
    def function(start, xs):
        return mg.scan(lambda c, x: (c * x, None), start, xs)[0]

    for wrap in (lambda f: f, mg.jit):
        assert wrap(mg.grad(function))(2.0, np.float32([3, 5])) == 15


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_parameters_inside_regions(wrap):
    w = mg.Parameter(2.0)

    def step(carry, x):
        return mg.cond(x > 0, lambda: carry * w, lambda: carry + w), None

    wrap(lambda xs: mg.scan(step, 1.0, xs)[0].backward())(X)
    assert w.grad == 24  # of 2 * w**3


def test_a_parameter_that_a_branch_may_update_counts_once():
    w = mg.Parameter(3.0)

    @mg.jit
    def step(x):
        mg.cond(x.sum() < 0, lambda: w.__setitem__(..., 0), lambda: None)
        (w * w).backward()

    step(X)
    assert w.grad == 6


def test_the_backward_graph_does_not_grow_with_the_length():
    function = mg.jit(mg.grad(lambda x: recurrence(x, mg.scan)))
    short, long = (function.graph(np.ones(n))._builder.block().node_count() for n in (10**4, 10**5))
    assert short == long


def test_the_eager_backward_pass_makes_no_whole_array_for_each_row(monkeypatch):
    from minigraph.core.tensors import dispatch

    def counting(*args):
        results = run_kernel(*args)
        sizes.extend(result.size for result in results)
        return results

    sizes, run_kernel = [], dispatch.run_kernel
    monkeypatch.setattr(dispatch, "run_kernel", counting)
    first = mg.grad(lambda x: mg.scan(lambda c, row: (c + row, c * row), x[0], x)[1].sum())
    mg.grad(lambda x: first(x).sum())(np.ones(200))
    assert sum(sizes) < 100 * 200


def test_a_scan_without_gradients_keeps_no_rows():
    tracemalloc.start()
    mg.scan(lambda c, row: (c, None), None, np.zeros(3000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * 3000


def test_a_carry_that_the_loss_does_not_use_needs_no_rule(way):
    def step(carry, row):
        total, log = carry
        return (total + row * row, mg.callback(np.add, mg.Spec((), float), log, row)), None

    assert_identical(way(lambda x: mg.scan(step, (0.0, 0.0), x)[0][0])(X), 2 * X)


@pytest.mark.parametrize(("sign", "expected"), [(1, [1, 0.5]), (-1, [-2, -8])])
def test_cond_adds_no_nan_from_the_other_branch(way, sign, expected):
    def function(x):
        return mg.cond(x[0] > 0, lambda y: 2 * mg.sqrt(y), lambda y: y * x, x).sum()

    assert way(function)(sign * np.array([1.0, 4.0])).tolist() == expected


def test_cond_twice_over(mode):
    first = mg.grad(lambda x: mg.cond(x > 0, lambda: x * x * x, lambda: -x * x))
    assert [run_in(mode, mg.grad(first), np.array(x)) for x in (2.0, -2.0)] == [12, -2]


def test_cond_with_a_size_that_depends_on_the_data(way):
    def function(x):
        kept = mg.cond(x[0] > 0, lambda: x[x > 0], lambda: x[x < 0])
        return (kept * kept).sum()

    assert_identical(way(function)(X), np.where(X > 0, 2 * X, 0))


def test_draws_in_a_scan_are_the_same_going_back(way):
    def step(carry, row):
        noise = mg.cond(row > 0, mg.random.normal, mg.random.uniform)
        return carry + row * noise, None

    mg.random.seed(3)
    expected = [float(mg.random.normal() if x > 0 else mg.random.uniform()) for x in X]
    following = mg.random.normal()
    mg.random.seed(3)
    assert way(lambda x: mg.scan(step, 0.0, x)[0])(X).tolist() == expected
    assert mg.random.normal() == following


def test_the_parameters_of_a_draw(way):
    def function(x):
        normal, uniform = mg.random.normal(x[0], x[3], 5), mg.random.uniform(x[1], x[2], 5)
        return normal.sum() + uniform.sum() + mg.random.permutation(x)[0]

    mg.random.seed(4)
    z, u = mg.random.normal(size=5).numpy(), mg.random.uniform(size=5).numpy()
    expected = np.array([5, (1 - u).sum(), u.sum(), z.sum()])
    expected[int(mg.random.permutation(4)[0])] += 1
    mg.random.seed(4)
    np.testing.assert_allclose(way(function)(X), expected, rtol=1e-14)


def test_while_loop(way):
    def function(x):
        return mg.while_loop(lambda c: c < 10, lambda c: c * x[3], 1.0)

    power = int(np.ceil(np.log(10) / np.log(X[3])))
    np.testing.assert_allclose(way(function)(X), [0, 0, 0, power * X[3] ** (power - 1)])


def test_a_while_loop_that_only_counts_is_no_obstacle(way):
    def function(x):
        count, _ = mg.while_loop(lambda c: c[1] < 3, lambda c: (c[0] + 1, c[1] * x[3]), (0.0, 1.0))
        return count * x.sum()

    assert way(function)(X).tolist() == [3] * 4


def test_callback_names_the_way_out(way):
    with pytest.raises(mg.Error, match=r"callback: it has no gradient.*register_op"):
        way(lambda x: mg.callback(np.sum, mg.Spec((), float), x))(X)


@pytest.mark.parametrize("use", [lambda x: x.sum(), lambda x: x.numpy().sum()])
def test_a_callback_cannot_capture_what_is_differentiated(use):
    with pytest.raises(mg.TraceError, match="off from its gradient"):
        mg.grad(lambda x: mg.callback(lambda: use(x), mg.Spec((), float)))(X)


# Each takes the root of 0 in a step whose result never reaches the loss.
def late_carry(xs, reverse):
    return mg.scan(lambda c, x: (mg.sqrt(c * x), c), xs.sum(), xs, reverse=reverse)[1].sum()


def relayed_carry(xs, reverse):
    def step(carry, x):
        return (mg.sqrt(carry[0] * x), carry[0] * 2), carry[1]

    return mg.scan(step, (xs.sum(), xs.sum()), xs, reverse=reverse)[1].sum()


def overwritten_carry(xs, reverse):
    return mg.scan(lambda c, x: (mg.sqrt(x), None), xs.sum(), xs, reverse=reverse)[0]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("loss", "xs"),
    [(late_carry, [1, 2, 0]), (relayed_carry, [1, 2, 0, 0]), (overwritten_carry, [0, 0, 4])],
)
def test_a_carry_that_does_not_reach_the_loss_adds_no_nan(loss, xs, reverse):
    slope = mg.grad(lambda xs: loss(xs, reverse))
    graph = mg.trace(slope, mg.Spec(("n",), "float64"))
    for count in range(len(xs) + 1):
        x = np.array(xs[len(xs) - count :], float)[:: -1 if reverse else 1]
        expected = slope(x)  # eagerly, the loop is plain Python
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(graph(x), expected, rtol=1e-14)
    np.testing.assert_allclose(mg.jit(slope)(x), expected, rtol=1e-14)
