"""Loops that go round in native code give, bit for bit, what they give when Python drives them."""

import _thread
import threading

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.binding import python_calls
from minigraph.executor.runtime.interpreted import InterpretedProgram
from minigraph.executor.runtime.native import NativeProgram
from minigraph.executor.runtime.runner import Runner
from tests.executor.fences import fenced_copy
from tests.executor.graphs import graph_of

NATIVE = mg.Executor()


def one_native_round(region, arrays, sizes):
    block = region.schedule.block
    return NativeProgram(block, 2).compute(dict(zip(block.inputs, arrays, strict=True)), sizes)


@pytest.fixture
def both_ways(monkeypatch, fenced_outputs):
    """Runs a graph natively, between unreadable pages, and compares with Python's loop."""

    def run(graph, *arrays, natively=True):
        feed, waves_run = dict(zip("abcd", arrays, strict=False)), []
        run_wave = python_calls.WaveCall.__call__
        with monkeypatch.context() as patch:
            patch.setattr(
                python_calls.WaveCall, "__call__", lambda *a: waves_run.append(1) or run_wave(*a)
            )
            got = mg.Executor(threads=1).run(graph, feed)
        with monkeypatch.context() as patch:
            patch.setattr(InterpretedProgram, "_run_region", one_native_round)
            expected = mg.Executor("numpy", threads=2).run(graph, feed)
        assert (not waves_run) == natively
        for ours, theirs in zip(got, expected, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            assert ours.tobytes() == theirs.tobytes()
        return got

    return run


def values(*shape, dtype="float32"):
    return np.random.default_rng(len(shape)).uniform(-2, 2, shape).astype(dtype)


def scanning(step, **options):
    """Scans with a carry of two parts, over the rows of `c`, with `d` captured."""

    def function(a, b, c, d):
        carry, ys = mg.scan(lambda carry, x: step(*carry, x, d), (a, b), c, **options)
        return *carry, *ys

    return function


ANY_SHAPE = {
    "swap": lambda a, b, x, w: ((b, a), (a,)),
    "nothing changes": lambda a, b, x, w: ((a, b), ()),
    "pass through": lambda a, b, x, w: ((a, b * w + x), (b, x, w)),
    "fibonacci": lambda a, b, x, w: ((b, a + b), (a - x,)),
    "repeated": lambda a, b, x, w: ((s := a * 0.5 + x, s), (s, s, b)),
    "row and capture": lambda a, b, x, w: ((x, w), (a + b, mg.asarray([1, 2, 3]), mg.asarray(7.0))),
    "reduction": lambda a, b, x, w: ((a - mg.mean(a * x), b + mg.max(a)), (mg.sum(b), a > b)),
}
VECTORS = {
    "reversed": lambda a, b, x, w: ((a[::-1] + x, b[::-1]), (a[0], b[1:])),
    "shifted": lambda a, b, x, w: ((mg.concat([x[:1], a[:-1]]), b * a[-1]), (a[-1],)),
    "first element": lambda a, b, x, w: ((a * 0.5 + a[0], b), (mg.sin(a),)),
}


@pytest.mark.parametrize("shape", [(), (3,), (37,)], ids=str)
@pytest.mark.parametrize("name", ANY_SHAPE)
def test_carries(both_ways, name, shape):
    graph = graph_of(scanning(ANY_SHAPE[name]), shape, shape, (5, *shape), shape)
    a, b, w, *xs = values(8, *shape)
    both_ways(graph, *(fenced_copy(np.array(each)) for each in (a, b, xs, w)))


@pytest.mark.parametrize("size", [3, 37])
@pytest.mark.parametrize("name", VECTORS)
def test_a_carry_that_is_read_out_of_step(both_ways, name, size):
    graph = graph_of(scanning(VECTORS[name], reverse=True), size, size, (5, size), size)
    a, b, w, *xs = values(8, size)
    both_ways(graph, a, b, fenced_copy(np.array(xs), order=(1, 0), steps=(-2, 3)), w)


def test_symbolic_lengths_and_sizes(both_ways):
    graph = graph_of(scanning(ANY_SHAPE["fibonacci"]), "n", "n", ("steps", "n"), "n")
    for length, size in [(4, 5), (0, 5), (9, 5), (1, 1), (3, 0)]:
        a, b, w = values(3, size)
        both_ways(graph, a, b, values(length, size), w)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "complex128", "bool"])
def test_dtypes(both_ways, dtype):
    graph = graph_of(scanning(lambda a, b, x, w: ((b, a + x), (a,))), (), (), 6, (), dtype=dtype)
    a, b, w = values(3, dtype=dtype)
    both_ways(graph, a, b, values(6, dtype=dtype), w)


def test_a_long_scan_goes_on_after_each_look_for_ctrl_c():
    xs = np.arange(1_000_000)
    total, ys = mg.jit(lambda xs: mg.scan(lambda c, x: (c + x, c + x), 0, xs, reverse=True))(xs)
    assert total == xs.sum()
    assert np.array_equal(ys, np.cumsum(xs[::-1])[::-1])


def collatz(start):
    def body(carry):
        n, count = carry
        return mg.where(n % 2 == 0, n // 2, 3 * n + 1), count + 1

    return mg.while_loop(lambda carry: carry[0] != 1, body, (start, 0))


def test_while_loop(both_ways):
    graph = graph_of(collatz, (), dtype="int64")
    assert both_ways(graph, 27) == [1, 111]
    assert both_ways(graph, 2) == [1, 1]
    assert both_ways(graph, 1) == [1, 0]


def test_while_loop_with_a_reduction_in_its_test(both_ways):
    def roots(a):
        return mg.while_loop(lambda x: mg.max(abs(x * x - a)) > 1e-12, lambda x: (x + a / x) / 2, a)

    squares = np.arange(1.0, 40)
    [got] = both_ways(graph_of(roots, "n", dtype="float64"), squares)
    np.testing.assert_allclose(got, np.sqrt(squares), rtol=1e-12)


@pytest.mark.parametrize("body", [lambda x: x * 1, lambda x: x], ids=["work", "no work"])
def test_an_endless_loop_can_be_interrupted(monkeypatch, body):
    call, alarm = Runner.__call__, threading.Timer(0.02, _thread.interrupt_main)
    monkeypatch.setattr(Runner, "__call__", lambda *how: (alarm.start(), call(*how))[1])
    with pytest.raises(KeyboardInterrupt):
        mg.jit(lambda x: mg.while_loop(lambda x: x > 0, body, x))(np.ones(()))


def test_a_size_that_the_body_refuses_is_still_an_error():
    graph = graph_of(lambda a, b: mg.scan(lambda c, _: (c + b, None), a, length=2)[0], "n", "m")
    with pytest.raises(mg.ShapeError):
        NATIVE.run(graph, {"a": values(3), "b": values(4)})


@pytest.mark.parametrize(
    ("body", "size", "natively"),
    [
        (lambda c: c * 2, 3, True),
        (mg.sort, 3, True),
        (mg.sort, 3000, False),
        (lambda c: c * 2, 100_000, True),
        (lambda c: mg.callback(np.negative, mg.Spec(c.shape, c.dtype), c), 3, False),
    ],
)
def test_the_plan_says_which_steps_of_a_loop_call_python(both_ways, body, size, natively):
    graph = graph_of(lambda a: mg.scan(lambda c, _: (body(c), None), a, length=3)[0], size)
    assert (": numpy " not in str(NATIVE.plan(graph))) == natively
    both_ways(graph, values(size), natively=natively)
