"""Every op's samples, and random programs, on chunks against a local run."""

import os

import dask
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tensors.dispatch import dispatch
from minigraph.dask.lazy_run import run_graph
from tests.dask.chunks import computed, halved, ragged
from tests.executor.programs import RandomProgram
from tests.ops.operands import OPS, case_of
from tests.ops.test_registry import assert_agree
from tests.support import assert_identical

PROGRAMS = int(os.environ.get("MINIGRAPH_TEST_PROGRAMS", "30"))
DTYPES = ("float32", "int8", "float16", "complex128", "bool", "uint64", "bfloat16")


def cases_of(op):
    """Each sample in the first dtype. An op with a rule of its own also gets one in the others."""
    first, *others = [name for name in DTYPES if name in op.dtypes] or op.dtypes[-1:]
    cases = [case_of(op, sample, first) for sample in op.samples]
    return cases + [case_of(op, op.samples[0], name) for name in others if op.split]


@pytest.mark.parametrize("op", OPS, ids=str)
def test_samples_on_chunks(op):
    feed, fetch = {}, []
    with mg.Graph() as graph:
        for case in cases_of(op):
            names = [f"x{len(feed) + i}" for i in range(len(case.arrays))]
            feed.update(zip(names, case.arrays, strict=True))
            operands = [mg.input(name, feed[name].shape, feed[name].dtype) for name in names]
            fetch += dispatch(op, operands, case.sample.attrs)
    expected = mg.Executor("numpy").run(graph, feed, fetch)
    lazy = run_graph(graph, {name: halved(x) for name, x in feed.items()}, fetch, "numpy")
    for result, got, local in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert result.dtype == local.dtype
        assert_agree(np.asarray(got), local, op.ulps)


class AcrossChunks(RandomProgram):
    """Also the exact ops that reach from one chunk into another."""

    def unary(self, x):
        if not x[1].size or not x[1].ndim:
            return super().unary(x)
        rng, shape = self.random, x[1].shape
        axis, keep = rng.randrange(len(shape)), rng.random() < 0.5
        axes = rng.choice([axis, None, tuple(rng.sample(range(len(shape)), axis))])
        picks = self.numbers.integers(-shape[axis], shape[axis], rng.choice([(), 5, (2, 3)]))
        shift, lead = rng.randint(-9, 9), (slice(None),) * axis

        def whole(a):
            return a.astype("int16")

        def along(a):
            return mg.take_along_axis(a, mg.argsort(a, axis=axis), axis=axis)

        def slope(function):
            return lambda a: (
                mg.grad(lambda b: mg.sum(function(b) ** 2))(whole(a).astype("float64")) + 0
            )

        return rng.choice(
            [
                lambda a: mg.sum(whole(a), axis=axes, keepdims=keep),
                lambda a: mg.max(whole(a), axis=axes, keepdims=keep),
                lambda a: mg.argmin(a, axis=axis if keep else None, keepdims=keep),
                lambda a: mg.cumulative_sum(a, axis=axis),
                lambda a: mg.sort(whole(a), axis=axis),
                lambda a: mg.roll(a, shift, axis=axis),
                lambda a: mg.concat([a, -whole(a), a], axis=axis),
                lambda a: mg.take(a, picks, axis=axis),
                along,
                slope(along),
                slope(
                    lambda a: mg.take(a, a.astype("int8").reshape(-1)[:7] % shape[axis], axis=axis)
                ),
                lambda a: mg.tril(a, k=shift),
                lambda a: whole(a) @ whole(mg.moveaxis(a, -1, max(a.ndim - 2, 0))),
                lambda a: a + mg.arange(a.shape[-1]) * a.shape[0],
                lambda a: mg.zeros_like(a) + mg.sum(whole(a[a > 0])),
                lambda a: mg.sum(whole(a[(*lead, mg.arange(a.shape[axis]) % 3 > 0)]), axis=axis),
                lambda a: a[(*lead, mg.argmax(a) % shape[axis])],
            ]
        ), x

    cast = where = unary


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_random_programs_on_ragged_chunks(seed):
    program, rng = (AcrossChunks if seed % 3 else RandomProgram)(seed), np.random.default_rng(seed)
    feed = {
        n: x if rng.random() < 0.2 else ragged(np.array(x), rng) for n, x in program.feed.items()
    }
    fetch, backend = list(program.graph.outputs), "numpy" if seed % 5 else "native"
    with dask.config.set({"array.chunk-size": "2kB" if seed % 2 else "1MB"}):
        lazy = run_graph(program.graph, feed, fetch, backend)
    for got, expected in zip(computed(lazy), program.expected, strict=True):
        assert_identical(got, expected)
