"""`jvp`, `jacobian` and `hessian`: their arguments, their results and what they refuse."""

import numpy as np
import pytest

import minigraph as mg

X = np.array([0.5, -1.0, 2.0])
A = np.arange(6.0).reshape(2, 3)
each_mode = pytest.mark.parametrize("compiled", [lambda f: f, mg.jit], ids=["eager", "jit"])


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-13, atol=1e-13, strict=True)


@each_mode
def test_jvp_of_containers(compiled):
    def f(p, scale):
        return {"y": p["a"] * p["b"] * scale, "index": np.argmax(p["a"]), "none": None}, "aux"

    def pushed(x):
        primals, tangents = ({"a": x, "b": 2.0}, 3.0), ({"b": 1, "a": np.ones(3)}, 0.5)
        return mg.jvp(f, primals, tangents, has_aux=True)

    value, tangent, aux = compiled(pushed)(X)
    assert_close(value["y"], 6 * X)
    assert_close(tangent["y"], 6 + 3 * X + X)
    assert (value["index"], tangent["index"], tangent["none"], aux) == (2, 0, None, "aux")


@each_mode
@pytest.mark.parametrize("repeats", [1, 9], ids=["reverse", "forward"])
def test_a_jacobian_has_the_results_containers_and_then_the_arguments(compiled, repeats):
    def f(p, unused, x, *, scale):
        return (np.tile(p["a"] @ x, (repeats, 1)) * scale, x.sum()), p["a"].max()

    jacobian = compiled(mg.jacobian(f, (2, 0), has_aux=True))
    ((by_x, by_p), (sum_by_x, sum_by_p)), aux = jacobian({"a": A}, "text", X, scale=2)
    assert_close(by_x, np.tile(2 * A, (repeats, 1, 1)))
    assert_close(by_p["a"], np.tile(2 * np.eye(2)[..., None] * X, (repeats, 1, 1, 1)))
    assert_close(sum_by_x, np.ones(3))
    assert_close(sum_by_p["a"], np.zeros((2, 3)))
    assert aux == 5


@each_mode
def test_a_hessian_has_a_block_for_each_pair_of_arguments(compiled):
    hessian = mg.hessian(lambda x, s: (np.sum(x**3) * s**2, s), (0, 1), has_aux=True)
    ((xx, xs), (sx, ss)), aux = compiled(hessian)(X, 3.0)
    assert_close(xx, np.diag(54 * X))
    assert_close(xs, 18 * X**2)
    assert_close(sx, 18 * X**2)
    assert (ss, aux) == (2 * np.sum(X**3), 3)


@each_mode
def test_transforms_nest_in_any_order(compiled):
    def f(x):
        return np.sum(x**4)

    third = np.zeros((3, 3, 3))
    third[range(3), range(3), range(3)] = 24 * X
    assert_close(compiled(mg.jacobian(mg.hessian(mg.jit(f))))(X), third)
    assert_close(compiled(mg.grad(lambda x: np.trace(mg.hessian(f)(x))))(X), 24 * X)
    assert_close(compiled(mg.vmap(mg.hessian(f)))(A), 12 * A[..., None] ** 2 * np.eye(3))
    by_rows = compiled(mg.jacobian(mg.vmap(f)))(A)
    assert_close(by_rows, np.eye(2)[..., None] * 4 * A**3)


@each_mode
def test_the_tangent_of_an_array_may_be_a_list(compiled):
    assert_close(compiled(lambda x: mg.jvp(np.square, (x,), ([1, 0, 2],))[1])(X), X * [2, 0, 4])


@each_mode
def test_nested_tangents_are_not_confused(compiled):
    def outer(x):
        return x * mg.jvp(lambda y: x + y, (1.0,), (1.0,))[1]

    assert compiled(lambda x: mg.jvp(outer, (x,), (1.0,))[1])(5.0) == 1


@each_mode
def test_a_pullback_can_be_mapped_and_a_tangent_differentiated(compiled):
    def rows(x):
        return mg.vmap(mg.vjp(lambda x: A @ x**2, x)[1])(np.eye(2))[0]

    assert_close(compiled(rows)(X), 2 * A * X)
    by_tangent = mg.grad(lambda t: np.sum(mg.jvp(np.sin, (X,), (t,))[1]))
    assert_close(compiled(by_tangent)(X), np.cos(X))


def test_an_eager_jacobian_runs_the_function_once_as_plain_python():
    calls = []

    def f(x):
        calls.append(int(np.argmax(x)))
        return x[: calls[0]] ** 2

    assert_close(mg.jacobian(f)(X), np.diag(2 * X)[:2])
    assert calls == [2]


@each_mode
def test_dtypes_and_empty_arrays(compiled):
    single = X.astype(np.float32)
    assert_close(compiled(mg.jacobian(lambda x: x * 2))(single), 2 * np.eye(3, dtype=np.float32))
    assert_close(compiled(mg.jacobian(lambda x: np.exp(1j * x[0])))(X * 0), np.array([1j, 0, 0]))
    assert compiled(mg.jacobian(lambda x: x[:0]))(X).shape == (0, 3)
    assert compiled(mg.hessian(np.sum))(X[:0]).shape == (0, 0)


def test_symbolic_sizes():
    def f(x):
        return np.sum(np.cumsum(x) ** 2)

    graph = mg.trace(mg.hessian(f), mg.Spec("n", "float64"))
    for n in (0, 1, 4):
        lower = np.tril(np.ones((n, n)))
        assert_close(graph(np.ones(n)), 2 * lower.T @ lower)


def test_the_direction_follows_the_sizes():
    """The other would need a basis of 10**10 elements."""
    x = np.linspace(0, 1, 100_000)
    assert_close(mg.jacobian(lambda x: np.array([x.sum(), x @ x]))(x), np.stack([x**0, 2 * x]))
    assert_close(mg.jacobian(lambda p: p[0] * x + p[1])(X[:2]), np.stack([x, x**0], 1))


def test_tangents_pass_through_a_graph_and_a_users_op():
    cube = mg.register_op(
        "cube_for_jvp",
        infer_shape=lambda x: x.shape,
        infer_dtype=lambda x: x.dtype,
        kernel=lambda x: x**3,
        grad=lambda g, y, x: 3 * g * x**2,
    )
    graph = mg.trace(lambda x: mg.scan(lambda c, v: (c + cube(v), c), 0.0, x)[1], X)
    assert_close(mg.jacobian(graph)(X), np.tril(np.ones((3, 3)), -1) * 3 * X**2)
    assert_close(mg.vmap(cube)(A), A**3)


@each_mode
def test_only_what_reaches_the_result_needs_a_rule(compiled):
    def f(x):
        opaque = mg.callback(np.sort, mg.Spec(3, "float64"), x)
        return x * mg.stop_gradient(opaque), opaque

    assert_close(compiled(mg.jacobian(f, has_aux=True))(X)[0], np.diag(np.sort(X)))
    with pytest.raises(mg.Error, match=r"(?s)callback: it has no gradient.*test_jacobians"):
        compiled(mg.jacobian(f))(X)


def weigh(x, weights):
    return x * weights["w"]


@each_mode
@pytest.mark.parametrize(
    ("tangents", "error", "message"),
    [
        ((X, {"w": A}), mg.ShapeError, r"of 'weights.w' has shape \(2, 3\); expected \(3,\)"),
        ((1.0, {"w": X}), mg.ShapeError, r"tangent of 'x' has shape \(\); expected \(3,\)"),
        ((X, [X]), mg.DTypeError, "tangent of 'weights' must be in the same containers"),
        ((X * 1j, {"w": X}), mg.DTypeError, "tangent of 'x' is .*complex128; expected dtype float"),
        ((None, {"w": X}), mg.DTypeError, "tangent of 'x' is None"),
        ((X,), TypeError, "2 primals, but 1 tangents"),
        (X, TypeError, "tangents must be a tuple"),
    ],
)
def test_a_bad_tangent_is_named(compiled, tangents, error, message):
    with pytest.raises(error, match=f"(?s)jvp: .*{message}.*test_jacobians.py"):
        compiled(lambda x: mg.jvp(weigh, (x, {"w": x}), tangents))(X)


@pytest.mark.parametrize("transform", [mg.jacobian, mg.hessian])
def test_a_bad_argument_is_named(transform):
    with pytest.raises(mg.DTypeError, match=r"'weights\.w', which has dtype int64"):
        transform(weigh, 1)(X, {"w": np.arange(3)})
    with pytest.raises(mg.DTypeError, match=f"{transform.__name__}: 'x' is complex"):
        transform(weigh)(X * 1j, {"w": X})
    with pytest.raises(mg.DTypeError, match="must return a pair"):
        transform(weigh, has_aux=True)(X, {"w": X})
