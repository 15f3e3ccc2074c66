"""The ways of taking a gradient, and how they compose. Each op's rule is tested elsewhere."""

import collections
import math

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
        (lambda x: math.sin(x), 1.0, mg.TraceError, "cut a tensor off"),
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
