"""Convolution, pooling and resizing with symbolic sizes, beside ONNX Runtime."""

import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from tests.onnx.importing.models import agrees, floats, model


def over_images(node, rank, channels=4, **weights):
    sizes = ", ".join("hwd"[:rank])
    return model(f"(float[b, {channels}, {sizes}] x) => (float[] y) {{ y = {node} }}", **weights)


def images(rank):
    return [{"x": floats(b, 4, *sizes[:rank])} for b, *sizes in [(1, 9, 8, 10), (2, 12, 13, 9)]]


def window(rng, rank):
    kernel = rng.integers(1, 4, rank)
    how = {"kernel_shape": kernel, "strides": rng.integers(1, kernel + 1)}
    if rng.random() < 0.3:
        return kernel, {**how, "auto_pad": f'"{rng.choice(["SAME_UPPER", "SAME_LOWER"])}"'}
    how["pads"] = rng.integers(0, np.tile(kernel, 2))
    return kernel, {**how, "dilations": rng.integers(1, 3, rank)}


def written(how):
    return ", ".join(f"{name}={np.asarray(value).tolist()}" for name, value in how.items())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["Conv", "ConvTranspose"])
def test_convolutions(name, seed):
    rng, rank, group = np.random.default_rng(seed), 1 + seed % 3, [1, 1, 2, 4][seed % 4]
    kernel, how = window(rng, rank)
    w = floats(*((8, 4 // group) if name == "Conv" else (4, 8 // group)), *kernel)
    node = f"{name}<group={group}, {written(how)}>(x, w, bias)"
    agrees(over_images(node, rank, w=w, bias=floats(8)), *images(rank), atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["MaxPool", "AveragePool"])
def test_pooling(name, seed):
    rng, rank = np.random.default_rng(seed), 1 + seed % 3
    _, how = window(rng, rank)
    how["ceil_mode"] = seed % 2 if "pads" in how else 0
    if name == "AveragePool":
        how["count_include_pad"] = seed // 2 % 2
    agrees(over_images(f"{name}<{written(how)}>(x)", rank), *images(rank))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("how", ["half_pixel", "align_corners", "asymmetric"])
def test_resizing(mode, how):
    node = f'Resize<mode="{mode}", coordinate_transformation_mode="{how}">(x, "", scales)'
    agrees(over_images(node, 2, scales=np.float32([1, 1, 2, 0.75])), *images(2), backend="numpy")


@pytest.mark.parametrize(
    ("node", "most"), [("Conv<group=2>(x, w)", 6), ("MaxPool<kernel_shape=[128]>(x)", 2)]
)
def test_a_long_kernel_needs_no_copy_of_each_window(node, most):
    source, x = over_images(node, 1, 16, w=floats(16, 8, 128) / 32), floats(1, 16, 8000)
    graph = agrees(source, {"x": x})
    tracemalloc.start()
    try:
        graph(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < most * 2 * x.nbytes


@pytest.mark.parametrize("taps", [3, 64])
def test_a_loaded_model_differentiates(taps):
    text = """(double[b, 2, n] x) => (double[] y) {
        a = Conv<pads=[1, 1]>(x, w)  c = Tanh(a)
        d = MaxPool<kernel_shape=[2], strides=[2]>(c)
        y = LogSoftmax<axis=1>(d)
    }"""
    graph = mg.onnx.load(model(text, w=floats(3, 2, taps).astype(float) / taps))
    x, along = floats(1, 2, 70).astype(float), floats(2, 70).astype(float)

    def loss(x):
        return mg.sum(graph(x))

    slope = float(loss(x + 1e-6 * along) - loss(x - 1e-6 * along)) / 2e-6
    assert np.sum(np.asarray(mg.grad(loss)(x)) * along) == pytest.approx(slope, rel=1e-5)
