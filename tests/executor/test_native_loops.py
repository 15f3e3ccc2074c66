"""Loops that go round in native code give, bit for bit, what they give when Python drives them."""

import _thread
import itertools
import threading

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor import native_loop, steps
from minigraph.executor.native_loop import NativeLoop
from tests.executor.fences import fenced, fenced_copy
from tests.executor.graphs import graph_of

NATIVE = mg.Executor()


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a graph natively, between unreadable pages, and compares with Python's loop."""
    at_end = itertools.cycle([True, True, False])

    def allocate(shape, dtype):
        return fenced(shape, dtype, np.empty(shape, dtype).strides, next(at_end))

    def run(graph, *arrays, natively=True):
        feed, bodies_run = dict(zip("abcd", arrays, strict=False)), []
        region_run = steps.Region.run

        def counted(region, *arguments):
            bodies_run.append(region)
            return region_run(region, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(native_loop, "_allocate", allocate)
            patch.setattr(steps.Region, "run", counted)
            got = mg.Executor(threads=1).run(graph, feed)
        with monkeypatch.context() as patch:
            patch.setattr(NativeLoop, "run", lambda *_: None)
            expected = mg.Executor(threads=2).run(graph, feed)
        assert (len(bodies_run) <= 1) == natively  # Python runs a while_loop's first test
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


def test_a_long_scan_takes_several_calls():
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
    looped, alarm = native_loop._looped, threading.Timer(0.02, _thread.interrupt_main)
    monkeypatch.setattr(native_loop, "_looped", lambda stages: (looped(stages), alarm.start())[0])
    with pytest.raises(KeyboardInterrupt):
        mg.jit(lambda x: mg.while_loop(lambda x: x > 0, body, x))(np.ones(()))


def test_a_size_that_the_body_refuses_is_still_an_error():
    graph = graph_of(lambda a, b: mg.scan(lambda c, _: (c + b, None), a, length=2)[0], "n", "m")
    with pytest.raises(mg.ShapeError):
        NATIVE.run(graph, {"a": values(3), "b": values(4)})


@pytest.mark.parametrize(
    ("body", "size", "said"),
    [
        (lambda c: c * 2, 3, "it loops natively"),
        (mg.sort, 3, "Python drives the loop, because argsort is not fused"),
        (lambda c: c * 2, 100_000, "Python drives the loop, because its arrays are large"),
    ],
)
def test_the_plan_says_how_a_loop_runs(both_ways, body, size, said):
    graph = graph_of(lambda a: mg.scan(lambda c, _: (body(c), None), a, length=3)[0], size)
    assert said in str(NATIVE.plan(graph))
    both_ways(graph, values(size), natively="natively" in said)
