"""Gradients through Python's own loops, against finite differences of the plain functions."""

import math
import re
import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from minigraph.ops.control import loop_gradients

N = 12
RNG = np.random.default_rng(0)
VECTOR = RNG.uniform(0.5, 1.5, N)
MATRIX = RNG.uniform(0.5, 1.5, (N, N)) + N * np.eye(N)
ORDER = RNG.permutation(N)
PROGRAMS = {}


def on(x):
    return lambda program: PROGRAMS.setdefault(program.__name__, (program, x)) and program


def loss_of(program):
    def loss(x):
        y = program(x.copy())
        return np.sum(np.sin(y) * np.arange(1, 1 + np.size(y)).reshape(np.shape(y)))

    return loss


def differences(function, x, step=1e-6):
    def slope(direction):
        return (function(x + step * direction) - function(x - step * direction)) / (2 * step)

    return np.reshape([slope(each.reshape(x.shape)) for each in np.eye(x.size)], x.shape)


@on(VECTOR)
def recurrence(x):
    y = np.zeros(len(x))
    for i in range(1, len(x)):
        y[i] = 0.5 * np.tanh(y[i - 1]) + x[i]
    return y


@on(MATRIX)
def lu(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, a.shape[0]):
            a[i, j] -= a[i, :i] @ a[:i, j]
    return a


@on(MATRIX)
def cholesky(a):
    a[0, 0] = np.sqrt(a[0, 0])
    for i in range(1, a.shape[0]):
        for j in range(i):
            a[i][j] -= np.dot(a[i][:j], a[j][:j])
            a[i][j] /= a[j][j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])
    return a


@on(MATRIX)
def stencil_with_swapped_buffers(a):
    b = a * 0.5
    for _ in range(11):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] * 0.1)
        b[1:-1, 1:-1] += np.cos(a[:-2, 1:-1])
        a, b = b, a
    return a + b


@on(MATRIX)
def writes_through_a_transpose(a):
    for j in range(1, N):
        a.T[j] += np.sin(a.T[j - 1]) * a.reshape(-1)[j]
    return a


@on(VECTOR)
def read_before_it_is_overwritten(x):
    total = 0.0
    for i in range(N - 1, 0, -1):
        old = x[i]
        x[i] = x[i - 1] * 0.5
        x[i - 1] = old * old / 3
        total += old * x[i]
    return x * total


@on(VECTOR)
def strides(x):
    for i in range(N * 9 - 2, 3, -7):
        x[i % N] *= np.cos(x[(i + 1) % N])
    for i in range(2, N * 4, 3):
        x[i // 4] += np.sin(x[i % 5])
    return x


@on(VECTOR)
def newton(x):
    root = x.copy()
    while np.max(np.abs(root * root - x)) > 1e-13:
        root = (root + x / root) / 2
    return root


@on(VECTOR)
def early_exits(x):
    total = 0.0
    for i in range(N):
        if x[i] < 0.6:
            continue
        power = x[i]
        while power < 20:
            power = power * 2 + np.sin(power)
        total += power
        if total > 130:
            break
        x[i] = total / 100
    return x * total / 100


@on(VECTOR)
def returns_from_a_loop(x):
    for i in range(1, N):
        x[i] *= x[i - 1] + 0.5
        if x[i] > 2:
            return x * x[i]
    return x


@on(VECTOR)
def insertion_sort(x):
    for i in range(1, N):
        j = i
        while j > 0 and x[j - 1] > x[j]:
            x[j - 1], x[j] = x[j] * 1.01, x[j - 1] ** 1.01
            j -= 1
    return x


@on(VECTOR)
def indices_that_are_overwritten(x):
    order = ORDER.copy()
    for i in range(N):
        k = order[i]
        x[k] = x[k] * x[order[0]] / 2 + 1
        order[i], order[0] = order[0], (k + 3) % N
    return x


@on(VECTOR)
def gathers_and_scatters(x):
    y = np.ones(N)
    for i in range(N - 2):
        y[ORDER[i : i + 3]] += x[ORDER[[0, 0, 5]] - i] * y[i] / 4
    return y


@on(MATRIX)
def masks(a):
    total = 0.0
    for row in a:
        total = total / 2 + np.sum(row[row < 1] ** 2) * np.cos(total)
    return total


@on(VECTOR)
def appends_without_a_bound(x):
    found, value = [x[0]], x[1]
    while value < 3000:
        value = value * 1.3 + found[-1] * x[2] / 10
        found.append(np.log(value))
    return np.array(found)


@on(VECTOR)
def arrays_that_shrink(x):
    total = 0.0
    while len(x) > 1 and x.sum() > 0:
        total += x @ x / 10
        x = np.sqrt(x[x > x.min()])
    return total


@on(MATRIX)
def local_arrays(a):
    for i in range(N):
        sums = np.zeros(N)
        for j in range(1, N):
            sums[j] = np.sin(sums[j - 1]) * a[i - 1, j]
            sums[j] += a[i, j]
        a[i] = np.cos(sums)
    return a


@on(VECTOR)
def no_iterations(x):
    for i in range(int(x[0]) - 5):
        x[i] *= x[0]
    return x * x


@pytest.mark.parametrize("name", PROGRAMS)
def test_against_finite_differences(name, backend):
    program, x = PROGRAMS[name]
    gradient = mg.jit(mg.grad(loss := loss_of(program)), backend=backend)
    assert any(node.op.name == "loop" for node in gradient.graph(x).nodes)
    expected = differences(loss, x)
    np.testing.assert_allclose(gradient(x), expected, rtol=2e-5, atol=1e-7 * abs(expected).max())


@pytest.mark.parametrize("name", ["recurrence", "lu", "early_exits", "appends_without_a_bound"])
def test_second_order(name):
    program, x = PROGRAMS[name]
    gradient, direction = mg.grad(loss_of(program)), np.cos(np.arange(x.size)).reshape(x.shape)
    first = mg.jit(gradient)
    expected = (first(x + 1e-6 * direction) - first(x - 1e-6 * direction)) / 2e-6
    found = mg.jit(mg.grad(lambda x: np.sum(gradient(x) * direction)))(x)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6 * abs(expected).max())


def test_backward_through_a_run_of_a_graph():
    x = mg.asarray(VECTOR.copy()).requires_grad_()
    mg.jit(loss := loss_of(early_exits))(x).backward()
    np.testing.assert_allclose(x.grad, differences(loss, VECTOR), rtol=2e-5, atol=1e-7)


def test_symbolic_sizes():
    def loss(x):
        def step(y, i):
            y[i] = np.tanh(y[i - 1] * x[i])
            return y, y[:1] * x[-i]

        y, ys = mg.scan(step, x, mg.arange(1, x.shape[0]))
        return np.sum(y * y) + np.sum(ys)

    graph = mg.trace(mg.grad(loss), mg.Spec(("n",), "float64"))
    for x in (VECTOR, VECTOR[:3], VECTOR[:1]):
        expected = differences(lambda x: float(loss(mg.asarray(x))), x)
        np.testing.assert_allclose(graph(x), expected, rtol=1e-6, atol=1e-9)


def peak_bytes(function, x):
    function(x)
    tracemalloc.start()
    try:
        function(x)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def largest_carry(graph):
    """A stack is a part of the carry."""
    return max(y.spec.size for node in graph.nodes if node.op.name == "loop" for y in node.outputs)


def test_a_write_costs_the_element_and_not_the_array():
    x = np.ones(20_000)  # a copy of the array for each iteration would take 3 GB
    assert peak_bytes(mg.jit(mg.grad(loss_of(recurrence))), x) < 12 * x.nbytes


def test_a_factorisation_saves_only_what_it_overwrites():
    a = np.ones((100, 100)) + 100 * np.eye(100)  # its products read 66 times its size
    assert peak_bytes(mg.jit(mg.grad(loss_of(lu))), a) < 12 * a.nbytes


def test_a_linear_loop_saves_nothing():
    def smooth(x):
        for _ in range(1000):
            x[1:-1] = (x[:-2] + x[2:]) / 2
        return x

    plan = str(mg.jit(mg.grad(loss_of(smooth))).plan(VECTOR))
    assert len(re.findall(r"= loop\(", plan)) == 2


@pytest.mark.parametrize("steps", [400, 409])
def test_checkpoints_give_the_same_gradient_in_less_memory(steps, monkeypatch):
    def loss(x):
        y = x
        for i in range(3, 3 + 2 * steps, 2):
            y = y + np.sin(y * x + i) / 100
        return y.sum()

    x = np.linspace(0, 1, 30)
    plain = mg.jit(mg.grad(loss))
    assert largest_carry(plain.graph(x)) >= steps * 30
    expected = plain(x)
    monkeypatch.setattr(loop_gradients, "MOST_SAVED_BYTES", 1000)
    checkpointed = mg.jit(mg.grad(loss))
    assert largest_carry(checkpointed.graph(x)) <= 22 * 30
    np.testing.assert_allclose(checkpointed(x), expected, rtol=1e-13)
    np.testing.assert_allclose(expected, differences(loss, x), rtol=1e-6)


@pytest.mark.parametrize("transform", [mg.grad, lambda f: mg.jit(mg.grad(f))])
def test_rounding_with_math_has_no_slope(transform):
    assert transform(lambda x: x * math.floor(x) + math.ceil(x))(2.5) == 2
