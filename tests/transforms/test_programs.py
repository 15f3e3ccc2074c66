"""The transforms on whole programs, and on each other, against differences of plain NumPy."""

from functools import partial

import numpy as np
import pytest

import minigraph as mg
from minigraph.ops.control import loop_gradients
from tests.transforms.programs import PROGRAMS, UNIFORM, early_exit

BATCH = np.array([[0.3, -0.7, 1.1, 0.5], [-0.4, 0.9, 0.2, -0.6], [0.8, 0.1, 0.6, 0.35]])
X, DIRECTION = BATCH[0], np.array([1.0, -2.0, 0.5, 0.25])

each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda f: f.__name__)
each_mode = pytest.mark.parametrize("compiled", [lambda f: f, mg.jit], ids=["eager", "jit"])
traced = partial(mg.jit, backend="numpy")  # which spares the time to compile


def differences(function, x, step=1e-6):
    columns = [np.asarray(function(x + h)) - np.asarray(function(x - h)) for h in step * np.eye(4)]
    return np.stack(columns, -1) / (2 * step)


def summed(program):
    return lambda x: np.sum(np.sin(program(x)))


def assert_close(got, expected, tolerance=1e-7):
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance, strict=True)


@each_program
@each_mode
def test_jvp(program, compiled):
    value, tangent = compiled(lambda x, t: mg.jvp(program, (x,), (t,)))(X, DIRECTION)
    assert_close(value, np.asarray(program(X)), 1e-13)
    assert_close(tangent, differences(program, X) @ DIRECTION)


@each_program
@each_mode
def test_vmap(program, compiled):
    expected = np.stack([np.asarray(program(x)) for x in BATCH])
    assert_close(compiled(mg.vmap(program))(BATCH), expected, 1e-13)


@each_program
@pytest.mark.parametrize("compiled", [lambda f: f, traced], ids=["eager", "traced"])
def test_jacobian_in_both_directions(program, compiled):
    def tall(x):
        return np.ravel(program(x))[:, None] * np.ones(4)

    def wide(x):
        return np.array([np.sum(program(x)), summed(program)(x)])

    for function in (tall, wide):
        assert_close(compiled(mg.jacobian(function))(X), differences(function, X))


@each_program
@each_mode
def test_hessian(program, compiled):
    expected = differences(lambda x: differences(summed(program), x, 1e-4), X, 1e-4)
    assert_close(compiled(mg.hessian(summed(program)))(X), expected, 2e-5)


@each_program
def test_gradients_of_examples_and_of_a_batch(program):
    loss = summed(program)
    expected = np.stack([differences(loss, x) for x in BATCH])
    of_batch = mg.grad(lambda xs: np.sum(mg.vmap(loss)(xs)))
    for function in (mg.vmap(mg.grad(loss)), of_batch):
        assert_close(traced(function)(BATCH), expected)
    assert_close(of_batch(BATCH), expected)


@each_program
def test_reverse_over_forward(program):
    loss = summed(program)
    expected = differences(lambda x: differences(loss, x, 1e-4), X, 1e-4) @ DIRECTION
    curvature = mg.grad(lambda x: mg.jvp(loss, (x,), (DIRECTION,))[1])
    for function in (curvature, traced(curvature)):
        assert_close(function(X), expected, 5e-5)


@pytest.mark.parametrize("program", UNIFORM, ids=lambda f: f.__name__)
def test_shared_control_flow_needs_no_loop_over_the_batch(program):
    for function in (program, mg.grad(summed(program))):
        assert "vmap runs" not in str(traced(mg.vmap(function)).plan(BATCH))


def test_the_plan_names_only_the_outermost_loop_over_the_batch():
    lines = str(traced(mg.vmap(early_exit)).plan(BATCH)).splitlines()
    [remark] = [line for line in lines if line.startswith("vmap")]
    assert remark.endswith("the examples may take different numbers of rounds")


def test_through_the_gradient_of_a_loop_with_checkpoints(monkeypatch):
    def loss(x):
        y = x
        for _ in range(50):
            y = np.sin(y) * 0.9 + x * 0.1
        return np.sum(y**2)

    monkeypatch.setattr(loop_gradients, "MOST_SAVED_BYTES", 0)
    expected = [differences(lambda x: differences(loss, x, 1e-4), x, 1e-4) for x in BATCH]
    assert_close(mg.jit(mg.vmap(mg.hessian(loss)))(BATCH), np.stack(expected), 2e-5)


@each_program
def test_a_symbolic_batch_size(program):
    graph = mg.trace(mg.vmap(program), mg.Spec(("batch", 4), "float64"))
    expected = np.stack([np.asarray(program(x)) for x in BATCH])
    for count in (0, 1, 3):
        [got] = mg.Executor("numpy").run(graph, {"x": BATCH[:count]})
        assert_close(got, expected[:count], 1e-13)
