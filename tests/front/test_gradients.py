"""The ways of taking a gradient, and how they compose. Each op's rule is tested elsewhere."""

import collections
import gc
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical

X = np.array([1.0, -2.0, 3.0])
TABLE = np.array([2.0, 3.0, 5.0])


def cubes(x):
    return np.sum(x * x * x)


def by_backward(function):
    def gradient(x):
        leaf = mg.asarray(x, copy=True).requires_grad_()
        function(leaf * 1).backward()
        return leaf.grad

    return gradient


def in_graph(function, backend="native"):
    def gradient(array):
        with mg.Graph() as graph:
            x = mg.input("x", ("n",), array.dtype)
            mg.output("dx", mg.gradients(function(x * 1), [x])[0])
        return mg.Executor(backend).run(graph, {"x": array})[0]

    return gradient


WAYS = {
    "grad": mg.grad,
    "jit of grad": lambda f: mg.jit(mg.grad(f)),
    "grad of jit": lambda f: mg.grad(mg.jit(f)),
    "jit of grad of jit": lambda f: mg.jit(mg.grad(mg.jit(f)), backend="numpy"),
    "vjp": lambda f: lambda x: mg.vjp(f, x)[1](1.0)[0],
    "backward": by_backward,
    "backward through jit": lambda f: by_backward(mg.jit(f)),
    "backward inside jit": lambda f: mg.jit(by_backward(f)),
    "gradients": in_graph,
    "grad of a graph": lambda f: mg.grad(mg.trace(f, mg.Spec(("n",), float))),
}


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


def through_a_view(x):
    y = x * x
    tail = y[1:]
    tail *= x[0]
    return y.sum()


def overwritten(x):
    y = x * x
    z = y * y
    y[0] = 100.0
    x[...] = 0
    return (z + y).sum()


def into_a_buffer(x):
    buffer = mg.zeros((2, 3))
    row = buffer[1]
    buffer.T[:, 1] = x * TABLE
    buffer[0, 0] = x[2] * x[2]
    return row.sum() + buffer[0].sum()


def stopped(x):
    with mg.no_grad():
        frozen = x * 2
    return (x * frozen + mg.stop_gradient(x) * x).sum()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (cubes, [3, 12, 27]),
        (lambda x: (x[:, None] * TABLE).sum(), [10, 10, 10]),
        (lambda x: (x.astype(np.float32) * np.float32(2)).sum(), [2, 2, 2]),
        (through_a_view, [15, -4, 6]),
        (overwritten, [4, -36, 114]),
        (into_a_buffer, [2, 3, 11]),
        (stopped, [3, -6, 9]),
    ],
)
def test_every_way_agrees(way, function, expected):
    x = X.copy()
    assert_identical(way(function)(x), np.array(expected, float))
    assert_identical(x, X)


@pytest.mark.parametrize("outer", ["grad", "jit of grad", "backward", "gradients"])
@pytest.mark.parametrize("inner", ["grad", "jit of grad", "grad of jit", "vjp"])
def test_second_order(outer, inner):
    assert_identical(WAYS[outer](lambda x: (WAYS[inner](cubes)(x) * TABLE).sum())(X), 6 * X * TABLE)


def test_third_order_and_closures_do_not_mix_their_variables():
    for wrap in (lambda f: f, mg.jit):
        assert wrap(mg.grad(mg.grad(mg.grad(lambda x: x * x * x * x))))(2.0) == 48
        assert wrap(mg.grad(lambda x: x * mg.grad(lambda y: x + y)(x)))(5.0) == 1
        assert wrap(lambda: mg.grad(lambda x: x * x)(3.0))() == 6


def test_containers_argnums_and_aux():
    Layer = collections.namedtuple("Layer", "w b")

    def loss(params, x, scale):
        out = np.zeros(2)
        out[0] = np.sum(params["layer"].w * x) + params["layer"].b
        return out.sum() * scale, {"count": 3, "out": out}

    params = {"layer": Layer(X, 0.5), "unused": [np.ones(2, np.float32), None]}
    for wrap in (lambda f: f, mg.jit):
        function = wrap(mg.value_and_grad(loss, argnums=(0, 2), has_aux=True))
        (value, aux), (for_params, for_scale) = function(params, TABLE, 2.0)
        assert (value, for_scale, aux["count"], aux["out"].tolist()) == (23, 11.5, 3, [11.5, 0])
        assert_identical(for_params["layer"].w, 2 * TABLE)
        assert_identical(for_params["unused"][0], np.zeros(2, np.float32))
        assert for_params["layer"].b == 2 and for_params["unused"][1] is None


def test_eager_grad_follows_python_control_flow():
    function = mg.grad(lambda x: x * x if x > 0 else -x)
    assert (function(3.0), function(-3.0)) == (6, -1)
    assert type(function(np.array(3.0))) is np.ndarray
    assert type(function(mg.asarray(3.0))) is mg.Tensor


def test_a_vjp_can_be_used_again_and_its_results_share_nothing():
    (first, second), pull = mg.vjp(lambda a, b: (a + b, a * 2), X, X)
    assert_identical(first, second)
    for_a, for_b = pull((TABLE, np.zeros(3)))
    assert not np.shares_memory(for_a, for_b) and not np.shares_memory(for_a, TABLE)
    assert_identical(pull((TABLE, TABLE))[0], 3 * TABLE)
    with pytest.raises(mg.ShapeError):
        pull((TABLE, np.zeros(2)))


def test_backward_accumulates_and_frees():
    w = mg.Parameter(X)
    loss = (w * w).sum()
    loss.backward(retain_graph=True)
    earlier = w.grad
    loss.backward()
    assert_identical(earlier, 2 * X)
    assert_identical(w.grad, 4 * X)
    with pytest.raises(mg.TraceError, match="retain_graph"):
        loss.backward()
    assert_identical(w.grad, 4 * X)
    w.grad = None
    assert w.grad is None and loss.grad is None and loss.requires_grad


def test_an_update_between_forward_and_backward_changes_nothing():
    w, data = mg.Parameter(X), TABLE.copy()
    loss = (w * w * data).sum()
    w -= 10
    data[:] = 0
    loss.backward()
    assert_identical(w.grad, 2 * X * TABLE)


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_steps_that_accumulate_and_update(wrap):
    w = mg.Parameter(X)
    accumulate = wrap(lambda x: (w * w * x).sum().backward())

    @wrap
    def update(rate):
        for _ in range(2):
            w[...] -= rate * w.grad
            w.grad = None
            w.sum().backward()
        w.grad = None

    accumulate(TABLE)
    accumulate(TABLE)
    assert_identical(w.grad, 4 * X * TABLE)
    update(0.5)
    assert_identical(w, X - 2 * X * TABLE - 0.5)
    assert w.grad is None


def test_a_parameter_is_live_and_can_be_frozen():
    w = mg.Parameter(X)
    forward = mg.jit(lambda x: (w * x).sum())
    assert forward(TABLE) == 11
    w[0] = 2
    forward(mg.asarray(TABLE)).backward()
    assert forward(TABLE) == 13 and w.grad.tolist() == TABLE.tolist()
    w.requires_grad = False
    assert not forward(mg.asarray(TABLE)).requires_grad


def test_a_built_graph_trains_whatever_is_fetched():
    w = mg.Parameter(X)
    with mg.Graph() as graph:
        loss = mg.output("loss", (w * w).sum())
        w -= 0.25 * mg.gradients(loss, w)
    assert [graph(), graph()] == [14, 3.5]
    assert_identical(w, X / 4)


@pytest.mark.parametrize(
    ("function", "argument", "error", "words"),
    [
        (lambda x: x * 2, X, mg.ShapeError, "scalar"),
        (lambda x: (x.sum(), 1), X, mg.DTypeError, "scalar"),
        (lambda x: (x * 1j).sum(), X, mg.DTypeError, "real"),
        (lambda x: x * 2.0, 3, mg.DTypeError, "'x', which has dtype int64"),
        (lambda x: math.fsum([x]), 1.0, mg.TraceError, "cut a tensor off"),
        (lambda x: np.roots(x).real.sum(), X, mg.TraceError, r"np\.roots"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_bad_input(wrap, function, argument, error, words):
    with pytest.raises(error, match=words):
        wrap(mg.grad(function))(argument)


def test_an_op_without_a_rule_is_named(way):
    same = {"infer_shape": lambda x: x.shape, "infer_dtype": lambda x: x.dtype}
    opaque = mg.register_op("test_no_rule", kernel=np.negative, **same)
    with pytest.raises(mg.Error, match=r"(?s)test_no_rule: it has no gradient.*test_gradients\.py"):
        way(lambda x: opaque(x).sum())(X)
    assert_identical(way(lambda x: (opaque(mg.stop_gradient(x)) * x).sum())(X), -X)


def test_a_users_rule(way):
    scaled = mg.register_op(
        "test_scaled",
        attrs={"k": 1.0},
        infer_shape=lambda a, b, k: a.shape,
        infer_dtype=lambda a, b, k: a.dtype,
        kernel=lambda a, b, k: k * a * b,
        grad=lambda g, y, a, b, k: (k * g * b, k * g * a),
    )
    assert_identical(way(lambda x: scaled(x, x[0], k=2.0).sum())(X), np.array([6.0, 2, 2]))


def test_misuse_of_leaves():
    with pytest.raises(mg.DTypeError, match="int64"):
        mg.arange(3).requires_grad = True
    with pytest.raises(mg.TraceError, match="depends on no"):
        mg.ones(()).backward()
    leaf = mg.ones(2).requires_grad_()
    with pytest.raises(mg.TraceError, match="in place"):
        leaf[0] = 2
    with mg.no_grad():
        leaf[0] = 3
    assert leaf.tolist() == [3, 1] and leaf.requires_grad


def through_a_reshape(x):
    y = mg.zeros((2, 3)) + x
    y.reshape(-1)[1:4] *= x
    return y.sum()


def through_parts(x):
    z = x * (1 + 2j)
    z.real[0] = x[1] * x[1]
    z.imag *= x
    return (z.real + z.imag).sum()


def through_flat(x):
    y = mg.zeros((3, 2)).T
    y.flat[1:4] = x * TABLE
    y.flat[5] = x[0] * x[0]
    return y.sum()


def through_out(x):
    y = mg.ones(4)
    np.multiply(x, x, out=y[1:])
    np.add.at(y, [0, 0], x[:2])
    return y.sum()


def through_a_jit_function(x):
    y = x * 1
    mg.jit(lambda y, x: np.multiply(y, x[:2], out=y))(y[1:], x)
    return y.sum()


def captured_by_a_jit_function(x):
    y = x * x
    scaled = mg.jit(lambda scale: (y * scale).sum())
    first = scaled(mg.asarray(TABLE))
    y *= 2
    return first + scaled(mg.ones(3))


def written_under_no_grad(x):
    y, z, other = x * 2, x * 3, x * 100
    with mg.no_grad():
        y[0] = 5
        z[...] = other
    return (y * y + z).sum()


def viewed_under_no_grad(x):
    y = x * 1
    tail = y[1:]
    y *= TABLE
    with mg.no_grad():
        tail.sum()
    return tail.sum()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (through_a_reshape, [2, 5, 0]),
        (through_parts, [4, -11, 13]),
        (through_flat, [4, 3, 5]),
        (through_out, [3, -3, 6]),
        (through_a_jit_function, [-1, 4, -2]),
        (captured_by_a_jit_function, [8, -20, 42]),
        (written_under_no_grad, [23, -13, 27]),
        (viewed_under_no_grad, [0, 3, 5]),
    ],
)
def test_writes(way, function, expected):
    assert way(function)(X.copy()).tolist() == expected


def test_an_op_in_place(way):
    slope = (np.cos(np.pi * X / 4) - np.sinc(X / 4)) / X
    np.testing.assert_allclose(way(lambda x: (x / 4).sinc_().sum())(X), slope, rtol=1e-14)


each_wrap = pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])


@each_wrap
def test_a_write_to_a_frozen_parameter_leaves_no_history(wrap):
    w, average = mg.Parameter(X), mg.Parameter(TABLE, requires_grad=False)

    @wrap
    def step():
        average[:] = average + w
        (average * w).sum().backward()

    step()
    assert not average.requires_grad
    assert_identical(w.grad, TABLE + X)


@each_wrap
def test_a_view_that_updated_a_parameter_still_leads_to_it(wrap):
    w = mg.Parameter(X)

    @wrap
    def step():
        tail = w[1:]
        tail -= 1
        (tail * tail).sum().backward()

    step()
    assert w.grad.tolist() == [0, -6, 4]


@each_wrap
def test_an_earlier_gradient_is_kept(wrap):
    @wrap
    def both(w):
        w = w if isinstance(w, mg.Parameter) else mg.asarray(w, copy=True).requires_grad_()
        w.sum().backward()
        first, w.grad = w.grad, None
        (w * w).sum().backward()
        return first, w.grad

    for w in (mg.Parameter(X), X):
        assert [each.tolist() for each in both(w)] == [[1, 1, 1], [2, -4, 6]]


def test_grad_of_a_jit_function_that_updates_a_parameter():
    w = mg.Parameter(TABLE)

    @mg.jit
    def step(x):
        loss = (w * w * x).sum()
        w[...] = 0
        return loss

    assert_identical(mg.grad(step)(X), TABLE * TABLE)
    assert not w.any()


def test_a_graph_with_an_input_left_out():
    with mg.Graph() as graph:
        mg.input("unused", 3, float)
        mg.output("y", cubes(mg.input("x", 3, float)))
    assert_identical(mg.grad(lambda x: graph(x=x))(X), 3 * X * X)


def test_a_captured_tensor_that_later_requires_a_gradient():
    w = mg.asarray(X, copy=True)
    forward = mg.jit(lambda x: (w * x).sum())
    forward(mg.asarray(TABLE))
    w.requires_grad = True
    forward(mg.asarray(TABLE)).backward()
    assert_identical(w.grad, TABLE)


def test_backward_in_a_graph_does_not_drop_an_eager_history():
    w, v = mg.Parameter(X), mg.Parameter(X)
    doubled = v * 2
    with pytest.raises(mg.TraceError, match="history of its input 'x'"):
        mg.jit(lambda x: (w * x).sum().backward())(doubled)
    with pytest.raises(mg.TraceError, match="history of a tensor that it captures"):
        mg.jit(lambda: (w * doubled).sum().backward())()
    assert w.grad is None


def test_no_grad_around_grad_and_jit():
    w = mg.Parameter(X)
    forward = mg.jit(lambda x: (w * x).sum())
    with mg.no_grad():
        assert not forward(mg.asarray(X)).requires_grad
        for gradient in (mg.grad(forward), mg.jit(mg.grad(forward))):
            assert_identical(gradient(TABLE), X)
    assert forward(mg.asarray(X)).requires_grad


def test_a_failed_backward_changes_no_gradient():
    for order in (1, -1):
        v, w = [mg.Parameter(1.0), mg.Parameter(1.0)][::order]
        w.grad = -np.inf
        loss = v + w * np.inf if order == 1 else w * np.inf + v
        with mg.debug_nans(), pytest.raises(FloatingPointError):
            loss.backward()
        assert v.grad is None and w.grad == -np.inf


def test_threads_add_to_one_gradient():
    w = mg.Parameter(np.ones(20_000))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: (w * w).sum().backward(), range(200)))
    assert (w.grad == 400).all()


@pytest.mark.parametrize("where", ["eager", "forward", "step"])
def test_training_keeps_nothing_from_step_to_step(where):
    w, average = mg.Parameter(X), mg.Parameter(X, requires_grad=False)

    def forward(x):
        return mg.scan(lambda c, row: (c + (w * w * row).sum(), None), 0.0, x)[0]

    def step(x):
        loss(x).backward()
        w[...] -= 1e-3 * w.grad
        average[...] = 0.9 * average + 0.1 * w
        w.grad = None

    def objects_after(count):
        for _ in range(count):
            run(mg.asarray(TABLE))
        gc.collect()
        return len(gc.get_objects())

    loss = mg.jit(forward) if where == "forward" else forward
    run = mg.jit(step) if where == "step" else step
    before = objects_after(5)
    assert objects_after(40) - before < 40


def test_executor_run_inside_grad_would_lose_the_gradient():
    graph = mg.trace(cubes, X)
    with pytest.raises(mg.Error, match="off from its gradient"):
        mg.grad(lambda x: mg.Executor().run(graph, {"x": x})[0])(X)


def test_pickle_inside_grad_would_lose_the_gradient():
    with pytest.raises(mg.Error, match="off from its gradient"):
        mg.grad(lambda x: pickle.loads(pickle.dumps(x)).sum())(X)


@each_wrap
def test_what_grad_differentiates_already_requires_a_gradient(wrap):
    assert_identical(wrap(mg.grad(lambda x: cubes(x.requires_grad_())))(X), 3 * X * X)


def test_grad_of_a_checked_jit_function():
    assert_identical(mg.grad(mg.jit(cubes, check=True))(X), 3 * X * X)


@each_wrap
def test_a_leaf_that_is_passed_can_be_updated_under_no_grad_only(wrap):
    def update(x):
        x -= 1
        x[0] = 7

    leaf = mg.asarray(X, copy=True).requires_grad_()
    with pytest.raises(mg.TraceError, match="in place"):
        wrap(update)(leaf)
    wrap(mg.no_grad()(update))(leaf)
    (leaf * leaf).sum().backward()
    assert leaf.grad.tolist() == [14, -6, 4]
