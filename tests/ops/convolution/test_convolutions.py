"""Convolutions and pools with generated attributes, and their gradients, against plain loops."""

import itertools
import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from minigraph.ops.convolution import kernels
from minigraph.ops.convolution.convolutions import convolution, transposed_convolution
from minigraph.ops.convolution.pools import average_pool, max_pool
from minigraph.ops.convolution.sweeps import Sweep
from tests.onnx.exporting.runtime import checked_model, graph_of, runner
from tests.support import run_in, run_symbolic


def exported(dtype, symbolic):
    def run(function, *arrays):
        arrays = [x.astype(dtype) for x in arrays]
        return runner(graph_of([(function, arrays)], symbolic))(*arrays)

    return run


ALL = slice(None)
WAYS = {
    "eager": lambda *call: run_in("eager", *call),
    "native": lambda *call: run_in("native", *call),
    "symbolic": lambda *call: run_symbolic("native", *call),
    "onnx": exported(np.float32, symbolic=False),
    "onnx symbolic": exported(np.float32, symbolic=True),
    "onnx float64": exported(np.float64, symbolic=False),
}
SEEDS = {"eager": 40, "native": 3, "symbolic": 2, "onnx": 9, "onnx symbolic": 3, "onnx float64": 3}
each_way = pytest.mark.parametrize(
    ("way", "seed"), [(way, seed) for way, count in SEEDS.items() for seed in range(count)]
)


def check(way, op, operands, cotangent, expected):
    def both(cotangent, *tensors):
        value, pull = mg.vjp(op, *tensors)
        return value, *pull(mg.broadcast_to(cotangent, value.shape))

    for got, wanted in zip(WAYS[way](both, cotangent, *operands), expected, strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, 0, 1e-4 if got.dtype == np.float32 else 1e-12)


def taps_of(place, sweeps):
    """Each tap of the window at a place, with the position that it reads."""
    for tap in itertools.product(*(range(s.size) for s in sweeps)):
        axes = zip(place, tap, sweeps, strict=True)
        yield tap, tuple(i * s.stride + k * s.dilation - s.before for i, k, s in axes)


def inside(position, lengths):
    return all(0 <= i < n for i, n in zip(position, lengths, strict=True))


def by_loops(x, w, g, sweeps, groups):
    """The derivatives of `sum(g * convolution(x, w))` by `g`, `x` and `w`."""
    y, dx, dw = map(np.zeros_like, (g, x, w))
    for group in range(groups):
        ins, outs = (slice(group * n, (group + 1) * n) for n in (w.shape[1], len(w) // groups))
        for place in np.ndindex(g.shape[2:]):
            for tap, position in taps_of(place, sweeps):
                if inside(position, x.shape[2:]):
                    at, to, by = (ALL, ins, *position), (ALL, outs, *place), (outs, ALL, *tap)
                    y[to] += x[at] @ w[by].T
                    dx[at] += g[to] @ w[by]
                    dw[by] += g[to].T @ x[at]
    return y, dx, dw


def generated(seed):
    rng = np.random.default_rng(seed)
    rank, groups = 1 + seed % 3, int(rng.integers(1, 4))
    sweeps = [Sweep(*rng.integers([1, 1, 1, 0, 0], [5, 4, 3, 4, 4]).tolist()) for _ in range(rank)]
    lengths = [max(s.span - s.before - s.after, 1) + int(rng.integers(5)) for s in sweeps]
    places = [
        len(range(-s.before, n + s.after - (s.size - 1) * s.dilation, s.stride))
        for s, n in zip(sweeps, lengths, strict=True)
    ]
    batch, inputs, outputs = rng.integers(1, 4, 3)
    x = rng.normal(size=(batch, groups * inputs, *lengths))
    w = rng.normal(size=(groups * outputs, inputs, *(s.size for s in sweeps)))
    return x, w, rng.normal(size=(batch, groups * outputs, *places)), sweeps, groups


@each_way
def test_convolution(way, seed):
    x, w, g, sweeps, groups = case = generated(seed)
    check(way, lambda x, w: convolution(x, w, sweeps, groups), (x, w), g, by_loops(*case))


@each_way
def test_transposed_convolution(way, seed):
    x, w, g, sweeps, groups = generated(seed + 100)
    # Any length will do for the result, which has the shape of `x`.
    more = np.random.default_rng(seed).integers(0, 3, len(sweeps))
    x = np.pad(x, [(0, 0), (0, 0), *((0, n) for n in more)], mode="reflect")
    y, dx, dw = by_loops(x, w, g, sweeps, groups)
    cuts = [
        s._replace(after=(places - 1) * s.stride + s.span - s.before - n)
        for s, places, n in zip(sweeps, g.shape[2:], x.shape[2:], strict=True)
    ]
    check(way, lambda g, w: transposed_convolution(g, w, cuts, groups), (g, w), x, (dx, y, dw))


@each_way
@pytest.mark.parametrize("kind", ["max", "average"])
def test_pool(kind, way, seed):
    rng, sweeps = np.random.default_rng(seed), []
    for _ in range(1 + seed % 3):
        size, stride, dilation = rng.integers(1, [6, 4, 3]).tolist()
        sweeps.append(Sweep(size, stride, dilation, *rng.integers(0, size // 2 + 1, 2).tolist()))
    ceil_mode, include_pad = (rng.random(2) < 0.5).tolist()
    lengths, places = [s.span + int(rng.integers(5)) for s in sweeps], []
    for s, n in zip(sweeps, lengths, strict=True):
        last = n + s.after - s.span
        places.append(
            len(range(-s.before, min(last + s.stride, n) if ceil_mode else last + 1, s.stride))
        )
    x = rng.integers(-3, 3, (2, 2, *lengths)).astype(float)  # with many ties
    g = rng.normal(size=(2, 2, *places))
    y, dx = np.zeros_like(g), np.zeros_like(x)
    ends = [n + s.after for s, n in zip(sweeps, lengths, strict=True)]
    for place in np.ndindex(*places):
        read = [position for _, position in taps_of(place, sweeps)]
        real = [position for position in read if inside(position, lengths)]
        count = np.less(read, ends).all(axis=1).sum() if include_pad else len(real)
        for image in np.ndindex(2, 2):
            shares = (
                {max(real, key=x[image].__getitem__): 1}
                if kind == "max"
                else dict.fromkeys(real, 1 / count)
            )
            for position, share in shares.items():
                y[image][place] += share * x[image][position]
                dx[image][position] += share * g[image][place]
    if kind == "max":
        check(way, lambda x: max_pool(x, sweeps, ceil_mode), [x], g, (y, dx))
    else:
        check(way, lambda x: average_pool(x, sweeps, ceil_mode, include_pad), [x], g, (y, dx))


@pytest.mark.parametrize("elements", [1, 50, 300])
def test_the_kernels_give_the_same_in_small_blocks(monkeypatch, elements):
    monkeypatch.setattr(kernels, "_LARGEST_BLOCK", elements)
    for seed in range(6):
        test_convolution("eager", seed)


def test_the_kernels_do_not_copy_every_patch():
    x, w = np.ones((1, 8, 30_000), np.float32), np.ones((8, 8, 64), np.float32)
    tracemalloc.start()
    try:
        mg.grad(lambda x, w: convolution(x, w, [Sweep(64)]).sum(), (0, 1))(x, w)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 16 * x.nbytes  # all patches would take 64 times


@pytest.mark.parametrize("pool", [max_pool, average_pool])
def test_a_pool_and_its_gradient_are_native_code(pool):
    gradient = mg.grad(lambda x: (pool(x, [Sweep(3, 2, 1, 1, 1)] * 2) ** 2).sum())
    plan = str(mg.jit(gradient).plan(np.ones((2, 3, 16, 16), np.float32)))
    assert "scatter" not in plan and ": numpy" not in plan


def test_float32_exports_as_one_operator_for_each_op():
    def network(x, w):
        sweeps = [Sweep(3, 2, 1, 1, 1)] * 2
        y = transposed_convolution(convolution(x, w, sweeps), w, sweeps)
        return [average_pool(max_pool(y, sweeps, ceil_mode=True), sweeps)]

    arrays = np.ones((2, 3, 16, 16), np.float32), np.ones((4, 3, 3, 3), np.float32)
    nodes = checked_model(graph_of([(network, arrays)], symbolic=True)).graph.node
    operators = [node.op_type for node in nodes]
    assert operators == ["Conv", "ConvTranspose", "MaxPool", "AveragePool", "Identity"]


@pytest.mark.parametrize(
    ("x", "w", "sweep", "groups", "words"),
    [
        ((1, 3, 5), (2, 2, 3), Sweep(3), 1, "3 channels; expected 2"),
        ((1, 4, 5), (3, 2, 3), Sweep(3), 2, "2 groups do not divide"),
        ((1, 2, 5), (2, 2, 3), Sweep(3, dilation=3), 1, "size 5, but the kernel spans 7"),
        ((1, 2, 5), (2, 2, 0), Sweep(0), 1, "kernel is empty"),
        ((1, 2, 5), (2, 2, 3), Sweep(3, stride=0), 1, "strides must be at least 1"),
        ((1, 2, 5), (2, 2, 3), Sweep(3, after=-1), 1, "must not be negative"),
        ((1, 2, 5), (2, 2), Sweep(3), 1, "expected 3 axes"),
        ((1, 2, 5, 5), (2, 2, 3, 3), Sweep(3), 1, "each of 2 axes"),
    ],
)
def test_bad_input(x, w, sweep, groups, words):
    with pytest.raises(mg.Error, match=words):
        convolution(np.ones(x), np.ones(w), [sweep], groups)


@pytest.mark.parametrize("infinite", ["x", "weight"])
@pytest.mark.parametrize(
    "sweep", [Sweep(3, 2, 2, 1, 1), Sweep(4, 3, 2, 0, -2), Sweep(2, 4, 6, 3, 0), Sweep(3, 2)]
)
def test_an_infinity_reaches_the_same_places_in_every_mode(infinite, sweep):
    rng = np.random.default_rng(0)
    arrays = {"x": rng.random((1, 1, 9)), "weight": rng.random((1, 1, sweep.size))}
    arrays[infinite][0, 0, 1] = np.inf
    (x,), (weight,) = (array[0] for array in arrays.values())
    expected = np.zeros(sweep.reach(len(x)) - sweep.after)
    for i, k in itertools.product(range(-20, 30), range(sweep.size)):
        if 0 <= (at := i * sweep.stride + k * sweep.dilation - sweep.before) < len(expected):
            expected[at] += float(x[i] if 0 <= i < len(x) else 0) * float(weight[k])
    for way in ("eager", "native", "symbolic"):
        got = WAYS[way](lambda x, w: transposed_convolution(x, w, [sweep]), *arrays.values())
        np.testing.assert_allclose(np.ravel(got), expected, rtol=1e-14)


def test_an_average_overflows_alike_in_every_mode(mode):
    """Summed row by row, the first two make -inf, and the infinity then a NaN."""
    lowest = np.finfo(np.float32).min
    x = np.float32([[[[lowest, lowest], [np.inf, lowest / 1e30]]]])
    assert run_in(mode, lambda x: mg.nn.functional.avg_pool2d(x, 2), x).item() == np.inf
