"""Python's loops on their way to gradients, ONNX, Dask and files."""

from pathlib import Path

import dask.array as da
import numpy as np
import onnxruntime
import pytest

import minigraph as mg

X = np.linspace(0.25, 1.0, 12)
DIRECTION = np.cos(np.arange(12.0))
FILES = Path(__file__).parents[1] / "files"


def elementwise(x):
    y = x
    for i in range(20):
        y = y * 0.75 + x * y / (i + 4)
    return y


def element_writes(x):
    out = np.ones_like(x)
    for i in range(12):
        out[i] = out[i - 1] * x[i] + x[11 - i]
    return out


def slice_writes(x):
    u, v = x * 1, x * x
    for _ in range(13):
        v[1:-1] = 0.4 * (u[2:] + u[:-2] * x[1:-1])
        u, v = v, u
    return u


def varying_slices(x):
    y = x * 1
    for i in range(12):
        y[i:] += 0.05 * x[i] * np.sum(y[: i + 1])
    return y


def triangular(x):
    y = x * 1
    for i in range(12):
        for j in range(0, i, 3):
            y[i] -= 0.125 * x[j] * y[j]
    return y


def static_while(x):
    y, step = x, 1.0
    while step > 1e-4:
        y = y - 0.25 * step * y * x
        step /= 2
    return y


def static_exits(x):
    y = x
    for i in range(40):
        if i % 4 == 0:
            continue
        if i > 14:
            break
        y = y * 0.5 + x * y / i
    return y


def growing(x):
    y = x[:1]
    for i in range(12):
        y = np.concatenate([y * 0.9, y[-1:] * x[i] + 0.5])
    return y


def appended(x):
    level, levels = 0.0, []
    for value in x:
        level = level * value + 0.5
        levels.append(level)
    return np.stack(levels)


LOOPS = [elementwise, element_writes, slice_writes, varying_slices, triangular]
LOOPS += [static_while, static_exits, growing, appended]
each_loop = pytest.mark.parametrize("loop", LOOPS)


def loss_of(loop):
    return lambda x: np.sum(loop(x) ** 2)


def differences(f, x, h=1e-5):
    return np.array([(f(x + step) - f(x - step)) / (2 * h) for step in h * np.eye(len(x))])


def interpreted(graph):
    return mg.Executor("numpy").run(graph, dict.fromkeys(graph.inputs, X))[0]


def reloaded(graph, folder):
    graph.save(folder / "loop.mgraph")
    return mg.load(folder / "loop.mgraph")


def backward(f):
    x = mg.asarray(X.copy()).requires_grad_()
    f(x).backward()
    return x.grad


def in_a_graph(f):
    with mg.Graph() as graph:
        x = mg.input("x", X.shape, X.dtype)
        mg.output("slope", mg.gradients(f(x), x))
    return interpreted(graph)


ROUTES = {
    "grad": lambda f, _: mg.grad(f)(X),
    "jit of grad": lambda f, _: mg.jit(mg.grad(f))(X),
    "backward": lambda f, _: backward(mg.jit(f)),
    "gradients": lambda f, _: in_a_graph(f),
    "gradients of jit": lambda f, _: in_a_graph(mg.jit(f)),
    "traced earlier": lambda f, _: mg.grad(mg.trace(f, X))(X),
    "loaded": lambda f, folder: in_a_graph(reloaded(mg.trace(f, X), folder)),
    "saved gradient": lambda f, folder: interpreted(reloaded(mg.trace(mg.grad(f), X), folder)),
}
# Two routes only combine others, so one loop is enough for them.
COMBINED = ("gradients of jit", "saved gradient")
PAIRS = [(r, loop) for r in ROUTES for loop in ([varying_slices] if r in COMBINED else LOOPS)]


@pytest.mark.parametrize(("route", "loop"), PAIRS)
def test_gradients(route, loop, tmp_path):
    loss = loss_of(loop)
    got = np.asarray(ROUTES[route](loss, tmp_path))
    np.testing.assert_allclose(got, differences(loss, X), rtol=1e-6, atol=1e-7)


@each_loop
def test_second_order(loop):
    loss, h = loss_of(loop), 1e-4
    curvature = mg.grad(lambda x: np.sum(mg.grad(loss)(x) * DIRECTION))
    ahead, behind = (differences(loss, X + step * DIRECTION, h) for step in (h, -h))
    got = interpreted(mg.trace(curvature, X))
    np.testing.assert_allclose(got, (ahead - behind) / (2 * h), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("optimiser", [mg.optim.SGD, mg.optim.Adam])
def test_a_training_loop_inside_jit(optimiser):
    def outcome(wrap):
        weight = mg.Parameter(np.ones(12))
        optimizer = optimiser([weight], lr=0.05)

        def train(x):
            for _ in range(12):
                optimizer.zero_grad()
                loss = mg.sum((weight * x - 2) ** 2)
                loss.backward()
                optimizer.step()
            return loss

        train = wrap(train)
        return [float(train(X)), float(train(X)), *weight.tolist()]

    np.testing.assert_allclose(outcome(mg.jit), outcome(lambda f: f), rtol=1e-10)


def test_a_long_elementwise_loop_stays_in_chunks():
    data = np.linspace(0, 1, 60).reshape(10, 6)
    x = da.from_array(data, chunks=((3, 3, 4), (2, 4)))
    for loop in (elementwise, static_while, static_exits):
        y = mg.jit(loop)(x)
        assert y.chunks == x.chunks
        np.testing.assert_allclose(y.compute(scheduler="synchronous"), loop(data), rtol=1e-12)


def in_onnx_runtime(function, folder):
    mg.onnx.export(mg.trace(function, X), path := str(folder / "loop.onnx"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its rewrites round a float64 factor to float32.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    runner = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return runner.run(None, {runner.get_inputs()[0].name: X})[0]


@each_loop
def test_onnx_export(loop, tmp_path):
    np.testing.assert_allclose(in_onnx_runtime(loop, tmp_path), loop(X), rtol=1e-12, strict=True)


@pytest.mark.parametrize("loop", [elementwise, element_writes, varying_slices])
def test_onnx_export_of_a_gradient(loop, tmp_path):
    got = in_onnx_runtime(mg.grad(loss_of(loop)), tmp_path)
    np.testing.assert_allclose(got, differences(loss_of(loop), X), rtol=1e-6, atol=1e-7)


@each_loop
def test_save_and_load(loop, backend, tmp_path):
    graph = reloaded(mg.trace(loop, X), tmp_path)
    [got] = mg.Executor(backend).run(graph, {"x": X})
    np.testing.assert_allclose(got, loop(X), rtol=1e-12, strict=True)


def kept_regions(x, i, j):
    """What regions_version_1.mgraph was traced from, with `x` of shape ("n", 3)."""
    window = x[i:j]  # the regions below capture its bounds and its length

    def body(carry):
        k, total = carry
        return k + 1, total + x[k] * window.sum() + x[:k].sum(axis=0)

    def step(level, row):
        level = level * 0.5 + row * x[i] + x[i:j].sum(axis=0)
        return level, level

    written = x * 1
    written[i] = -1
    written[j:] *= 2
    chosen = mg.cond(i < j, lambda: window * 2, lambda: window - 1)
    picked = mg.cond(i < j, lambda: x[i], lambda: x[j:].sum(axis=0))
    total = mg.while_loop(lambda carry: carry[0] < j, body, (0, np.zeros(3)))[1]
    levels = mg.scan(step, np.zeros(3), x)[1]
    return x[i], window, x[j:i:-1], x[i::2], written, chosen, picked, total, levels


@pytest.mark.parametrize(("n", "i", "j"), [(6, 1, 4), (6, 4, 2), (5, -4, -1), (3, 0, 3)])
def test_regions_that_version_1_saved(backend, n, i, j):
    graph = mg.load(FILES / "regions_version_1.mgraph")
    x = np.arange(3.0 * n).reshape(n, 3)
    window, written, total, levels = x[i:j], x.copy(), np.zeros(3), [np.zeros(3)]
    written[i] = -1
    written[j:] *= 2
    for k in range(j):
        total += x[k] * window.sum() + x[:k].sum(axis=0)
    for row in x:
        levels.append(levels[-1] * 0.5 + row * x[i] + window.sum(axis=0))
    branch = (window * 2, x[i]) if i < j else (window - 1, x[j:].sum(axis=0))
    expected = x[i], window, x[j:i:-1], x[i::2], written, *branch, total, np.array(levels[1:])
    feed = {"x": x, "i": np.int64(i), "j": np.int64(j)}
    for made in (graph, mg.trace(kept_regions, mg.Spec(("n", 3), x.dtype), feed["i"], feed["j"])):
        for a, b in zip(mg.Executor(backend).run(made, feed), expected, strict=True):
            np.testing.assert_array_equal(a, b, strict=True)
    with pytest.raises(IndexError):
        mg.Executor(backend).run(graph, feed | {"i": np.int64(n)})
