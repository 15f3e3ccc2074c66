"""Each op's jvp against finite differences, and its vmap against a loop, with no edit here."""

import functools
from types import MappingProxyType

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tensors.dispatch import dispatch
from tests.ops.operands import OPS, case_of, filled
from tests.ops.test_gradient_rules import STEP, TOLERANCE, each_rule, problems_of, random_like
from tests.support import run_in, run_symbolic

EXAMPLES = 3


def check_tangents(problem, run, mode):
    """Along all operands at once; eagerly, also along each with the others held still."""
    count, rng = len(problem.primals), np.random.default_rng(2)
    choices = {tuple(range(count)), *((i,) for i in range(count) if mode == "eager")}
    for moving in sorted(choices):
        directions = [random_like(problem.primals[i], rng) for i in moving]

        def outputs(values, arrays, moving=moving):
            primals = dict(enumerate(arrays[:count])) | dict(zip(moving, values, strict=True))
            return tuple(problem.outputs(primals.values(), arrays[count:]))

        def tangents(*given, moving=moving):
            seeds, arrays = given[: len(moving)], given[len(moving) :]
            primals = [arrays[i] for i in moving]
            return mg.jvp(lambda *values: outputs(values, arrays), primals, seeds)[1]

        def at(step, moving=moving, directions=directions):
            moved = [problem.primals[i] + step * d for i, d in zip(moving, directions, strict=True)]
            return map(np.asarray, outputs(moved, [*problem.primals, *problem.fixed]))

        found = run(mode, tangents, *directions, *problem.primals, *problem.fixed)
        for got, above, below in zip(found, at(STEP), at(-STEP), strict=True):
            assert (got.shape, got.dtype) == (above.shape, above.dtype)
            finite = np.isfinite(above)  # the mean of nothing is NaN
            expected = (above[finite] - below[finite]) / (2 * STEP)
            error = np.linalg.norm(got[finite] - expected)
            assert error <= TOLERANCE * (1 + np.linalg.norm(expected)), (
                f"{moving} of {problem.case}"
            )


def has_free_columns(problem):
    """Whether a factorisation fills up a square matrix with vectors that are not unique."""
    attrs = {name: attr.default for name, attr in problem.op.attrs.items()} | problem.attrs
    is_full = attrs.get("full_matrices") or attrs.get("mode") == "complete"
    if not (is_full and attrs["vectors"]):
        return False
    rows, columns = problem.primals[0].shape[-2:]
    return rows > columns or (rows < columns and problem.op.name == "svd")


@each_rule
def test_jvp(op):
    problems = [problem for problem in problems_of(op) if not has_free_columns(problem)]
    for problem in problems:
        check_tangents(problem, run_in, "eager")
    check_tangents(problems[0], run_symbolic, "numpy")


@pytest.mark.parametrize("name", ["qr", "svd"])
@pytest.mark.parametrize("mode", ["eager", "native"])
def test_the_free_columns_of_a_factor_have_no_tangent(name, mode):
    problem = next(filter(has_free_columns, problems_of(mg.get_op(name))))
    with pytest.raises(mg.AttrError, match="past the first min"):
        check_tangents(problem, run_in, mode)


def examples_like(given, array, domain, rng):
    """An operand that a sample spells out may have to be valid, so its floats are only scaled."""
    if not isinstance(given, np.ndarray):
        return [filled(array.shape, array.dtype.name, domain, rng) for _ in range(EXAMPLES)]
    if array.dtype.kind in "fc":
        return [np.asarray(array * (1 + i / 8)) for i in range(EXAMPLES)]
    return [array, np.flip(array), array]


class Batch:
    """A call of an op in which the operands at some positions are batched, and a loop's results."""

    def __init__(self, op, case, positions):
        self.op, self.attrs, rng = op, MappingProxyType(case.sample.attrs), np.random.default_rng(3)
        self.case, self.positions = case, positions
        self.examples = [
            examples_like(given, x, case.sample.domain, rng) if i in positions else [x] * EXAMPLES
            for i, (given, x) in enumerate(zip(case.sample.operands, case.arrays, strict=True))
        ]
        try:
            self.rows = [self.call(*example) for example in zip(*self.examples, strict=True)]
        except mg.Error:  # flipping made an operand invalid, as it does a list of sorted indices
            self.examples = [[x] * EXAMPLES for x in case.arrays]
            self.rows = [self.call(*case.arrays)] * EXAMPLES

    def call(self, *operands):
        return tuple(dispatch(self.op, operands, self.attrs))

    @functools.cached_property
    def is_ragged(self):
        if (self.op.name, self.positions) == ("repeat", (0,)):  # only the counts set the size
            return False
        graph = mg.trace(self.call, *self.case.arrays)
        return any(not isinstance(n, int) for y in graph.outputs.values() for n in y.shape)

    def check(self, run, mode, axis):
        axes = [
            min(axis, x.ndim) if i in self.positions else None
            for i, x in enumerate(self.case.arrays)
        ]
        pairs = zip(self.examples, axes, strict=True)
        arrays = [each[0] if at is None else np.stack(each, at) for each, at in pairs]
        if self.is_ragged:
            with pytest.raises(mg.ShapeError, match="may differ across the batch"):
                run(mode, mg.vmap(self.call, axes), *arrays)
            return
        found = run(mode, mg.vmap(self.call, axes), *arrays)
        for got, rows in zip(found, zip(*self.rows, strict=True), strict=True):
            expected, what = np.stack(list(map(np.asarray, rows))), f"{axes} of {self.case}"
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype), what
            np.testing.assert_allclose(got, expected, rtol=1e-11, atol=1e-12, err_msg=what)


def batches_of(op):
    dtype = next((name for name in ("float64", "int64") if name in op.dtypes), op.dtypes[-1])
    for sample in op.samples:
        case, count = case_of(op, sample, dtype), len(sample.operands)
        for positions in sorted({tuple(range(count)), *((i,) for i in range(count))}):
            yield Batch(op, case, positions)


@pytest.mark.parametrize("op", [op for op in OPS if op.operands], ids=str)
def test_vmap(op):
    batches = list(batches_of(op))
    for batch in batches:
        for axis in range(1 + max(batch.case.arrays[i].ndim for i in batch.positions)):
            batch.check(run_in, "eager", axis)
    batches[0].check(run_symbolic, "numpy", 0)
    if op.batch:
        batches[-1].check(run_in, "native", 1)
