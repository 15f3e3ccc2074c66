"""The program of a seed, and the check that every mode agrees on it."""

import contextlib
import itertools
import random

import numpy as np

import minigraph as mg
from minigraph.core.base.mode import quietly
from tests.executor.verifier import optimised
from tests.fuzz import calls, moves, regions, settings
from tests.fuzz.agreement import assert_within
from tests.fuzz.operands import as_held
from tests.fuzz.program import REFUSALS, Pair, Program, listed
from tests.ops.operands import OPS
from tests.support import assert_all_identical, assert_identical

_WEIGHTS = {
    moves.arithmetic: 8,
    calls.elementwise: 4,
    calls.reduction: 3,
    calls.sampled: 2,
    moves.index: 4,
    moves.write: 4,
    moves.product: 4,
    **dict.fromkeys([moves.permute, moves.reshape, moves.gather, moves.order], 3),
    **dict.fromkeys([moves.convert, moves.pad, moves.join], 2),
    **dict.fromkeys([moves.broadcast, moves.roll, moves.channels], 1),
    **dict.fromkeys([moves.scatter, moves.select, moves.window], 1),
    **dict.fromkeys([moves.running, moves.normalise, moves.search], 1.5),
    **dict.fromkeys([moves.modulus, regions.branch, regions.loop, regions.scan], 0.7),
}


def _program(seed, most_elements):
    """The ops take turns to be in a program, so that a run of seeds leaves none out."""
    p = Program(seed, most_elements)
    count = p.rng.choice([1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 8])
    steps = p.rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=count)
    steps.insert(p.rng.randint(0, count), lambda p: calls.any_call(p, OPS[seed % len(OPS)]))
    with p.graph, np.errstate(all="ignore"):
        for step in steps:
            step(p)
        p.finish()
    return p


@contextlib.contextmanager
def _noting(note):
    try:
        yield
    except Exception as error:
        error.add_note(note() if callable(note) else note)
        raise


def _compare_with_eager(p, outputs):
    """After an inexact op, eager goes on from the backend's result, so the rest must be exact."""
    values = {number: mg.asarray(array.copy()) for number, array in p.inputs.items()}
    for step in p.steps:
        operands = [values[x.number] if isinstance(x, Pair) else x for x in step.operands]
        for pair, result in zip(step.results, listed(step.function(*operands)), strict=False):
            values[pair.number] = result
            if step.allowance:
                got = outputs[f"inexact{pair.number}"]
                with _noting(f"in v{pair.number}"):
                    assert_within(got, result._array, step.allowance, operands)
                result._array[...] = got
    for pair in p.fetched:
        got, expected = outputs[f"y{pair.number}"], values[pair.number]._array
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), f"v{pair.number}"
        if got.tobytes() != expected.tobytes():
            with _noting(f"in v{pair.number}"):
                assert_identical(got, expected)


def _check_jit(p):
    """Exact steps without writes give the same in `jit`, whose later calls take a short cut."""

    def function(inputs):
        values = dict(inputs)
        for step in p.steps:
            operands = [values[x.number] if isinstance(x, Pair) else x for x in step.operands]
            numbers = (x.number for x in step.results)
            values.update(zip(numbers, listed(step.function(*operands)), strict=True))
        return [values[x.number] for x in p.fetched]

    compiled = mg.jit(function)
    inputs = {number: p.feed.get(f"x{number}", array) for number, array in p.inputs.items()}
    for _ in range(3):
        # A view of an argument has that one's byte order.
        results = [x.astype(x.dtype.newbyteorder("=")) for x in compiled(inputs)]
        assert_all_identical(results, [x.array for x in p.fetched])


def _check_results(p, backend, threads):
    if p.rng.random() < 0.1:  # it takes longer than running does
        optimised(p.graph, backend)
    results = mg.Executor(backend, threads=threads).run(p.graph, p.feed)
    with np.errstate(all="ignore"):
        quietly(_compare_with_eager, p, dict(zip(p.graph.outputs, results, strict=True)))
    for a, b in itertools.chain(
        itertools.combinations(results, 2), itertools.product(results, p.feed.values())
    ):
        assert not np.may_share_memory(a, b), "a result is not the caller's own"
    if threads > 2 and backend == "native":
        with _noting("on one thread"):
            assert_all_identical(mg.Executor(backend, threads=1).run(p.graph, p.feed), results)


def _check_failure(p, executor, tensors, expected):
    try:
        executor.run(p.graph, p.feed, tensors)
    except REFUSALS as error:
        assert isinstance(error, type(expected)), f"eager raised {expected!r}"
    else:
        raise AssertionError(f"no error, but eager raised {expected!r}")


def check(seed):
    """Raises if the modes disagree. Returns the names of the ops whose results were compared."""
    rng = random.Random(f"settings {seed}")
    most_elements, lowered = rng.choices(
        [(300, False), (300, True), (4000, True), (4000, False), (150_000, False)], [5, 2, 9, 2, 1]
    )[0]
    threads = rng.choice([1, 2, 2, 3])
    with contextlib.ExitStack() as stack:
        if lowered:
            stack.enter_context(settings.lowered_thresholds())
        if rng.random() < 0.8:
            stack.enter_context(settings.fenced_buffers(rng))
        p = _program(seed, most_elements)
        for backend in ("numpy", "native"):
            with _noting(lambda b=backend: f"{b}, {threads=}, {lowered=}\n{p}"):
                if p.fetched:
                    _check_results(p, backend, threads)
                if p.fetched and rng.random() < 0.05:  # what the first run prepared must not misfit
                    p.feed = {name: as_held(rng, array) for name, array in p.feed.items()}
                    _check_results(p, backend, threads)
                for tensors, error in p.failures:
                    _check_failure(p, mg.Executor(backend, threads=threads), tensors, error)
        # Inside `jit`, a ufunc in a step's attributes would be seen as its stand-in.
        plain = all(s.results and not s.allowance and "ufunc" not in s.name for s in p.steps)
        if p.fetched and plain and rng.random() < 0.2:
            with _noting(lambda: f"jit, {lowered=}\n{p}"):
                _check_jit(p)
    return {node.op.name for node in p.graph._builder.block().live_nodes()} if p.fetched else set()
