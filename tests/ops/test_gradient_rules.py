"""Each gradient rule against finite differences, on its op's samples, with no edit here."""

import functools
from types import MappingProxyType

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import dispatch
from minigraph.ops.complex_parts import conjugate
from tests.ops.linalg.invariants import INVARIANTS
from tests.ops.operands import OPS, case_of, filled
from tests.support import run_in, run_symbolic

# These read one triangle, and their gradient is the one among Hermitian matrices.
HERMITIAN = {"cholesky", "eigh", "eigvalsh"}

# Finite differences do not describe these rules, or cannot be taken on these samples.
NOT_BY_DIFFERENCES = {
    "stop_gradient": "its gradient is zero by definition",
    "keep_gradient": "it has the value of one operand and the gradient of the other",
    "softmax_shift": "it counts as a constant, since every use takes it away again",
    "callback": "its rule only refuses",
    **dict.fromkeys(
        ("cond", "loop", "scan", "while_loop"), "the gradient depends on the body: see control/"
    ),
}

WITHOUT_RULE = {
    "ufunc_reduceat": "its segments may overlap; `add.at` sums segments and has a gradient",
}

STEP, TOLERANCE = 1e-6, 1e-6

each_rule = pytest.mark.parametrize(
    "op", [op for op in OPS if op.grad and op.name not in NOT_BY_DIFFERENCES], ids=str
)


def is_inexact(x):
    return dt.within(x.dtype, dt.INEXACT)


def random_like(x, rng):
    return filled(x.shape, dt.name_of(x.dtype), (-1, 1), rng)


def inner(xs, ys):
    """The real inner product, under which a gradient in PyTorch's convention is the usual one."""
    total = sum(mg.sum(conjugate(x) * y) for x, y in zip(xs, ys, strict=True))
    return mg.real(total) if total.dtype.kind == "c" else total


def in_double_precision(x):
    return x.astype("complex128" if x.dtype.kind == "c" else "float64") if is_inexact(x) else x


def without_rounding(attrs):
    """The attributes, with any narrow float dtype widened: rounding would drown the differences."""
    dtype = attrs.get("dtype")
    if dtype is None or not dt.within(dtype := dt.as_dtype(dtype), dt.INEXACT):
        return attrs
    return {**attrs, "dtype": "complex128" if dtype.kind == "c" else "float64"}


class Problem:
    """One call of an op as a scalar function of its float operands and of its cotangents."""

    def __init__(self, op, case):
        self.op, self.case, self.rng = op, case, np.random.default_rng(1)
        # In a plain dict, tracing would put a stand-in for each NumPy function.
        self.attrs = MappingProxyType(without_rounding(case.sample.attrs))
        arrays = [in_double_precision(x) for x in case.arrays]
        self.varies = [is_inexact(x) and np.isfinite(x).all() for x in arrays]
        self.fixed = [x for x, varies in zip(arrays, self.varies, strict=True) if not varies]
        # Operands written by hand hold ties and zeros, at which there may be no derivative.
        self.primals = [
            np.asarray(x + 1e-2 * random_like(x, self.rng)) if isinstance(given, np.ndarray) else x
            for x, given, varies in zip(arrays, case.sample.operands, self.varies, strict=True)
            if varies
        ]
        self.cotangents = [random_like(y, self.rng) for y in self.outputs(self.primals, self.fixed)]
        self.weights = [random_like(x, self.rng) for x in self.primals]
        self.arrays = [*self.primals, *self.cotangents, *self.weights, *self.fixed]

    def outputs(self, primals, fixed):
        primals, fixed = iter(primals), iter(fixed)
        operands = [mg.asarray(next(primals if varies else fixed)) for varies in self.varies]
        if self.op.name in HERMITIAN:
            operands = [(x + mg.conj(x.mT)) / 2 for x in operands]
        outputs = tuple(dispatch(self.op, operands, self.attrs))
        return [y for y in INVARIANTS.get(self.op.name, tuple)(outputs) if is_inexact(y)]

    def value(self, primals, cotangents, weights, fixed):
        return inner(cotangents, self.outputs(primals, fixed))

    def slope(self, primals, cotangents, weights, fixed):
        return inner(weights, mg.grad(self.value)(primals, cotangents, weights, fixed))

    def grouped(self, arrays):
        arrays, groups = iter(arrays), (self.primals, self.cotangents, self.weights, self.fixed)
        return [[next(arrays) for _ in group] for group in groups]

    def derivatives(self, *arrays):
        """The gradient of `value` for each primal, then of `slope` for those and the cotangents."""
        groups = self.grouped(arrays)
        second, by_cotangent = mg.grad(self.slope, (0, 1))(*groups)
        return (*mg.grad(self.value)(*groups), *second, *by_cotangent)

    def difference(self, function, position, direction):
        def at(step):
            arrays = list(self.arrays)
            arrays[position] = np.asarray(arrays[position] + step * direction)
            return float(function(*self.grouped(map(mg.asarray, arrays))))

        # The mean of nothing is NaN, and an empty operand has no direction to move in.
        return (at(STEP) - at(-STEP)) / (2 * STEP) if direction.size else 0.0

    @functools.cached_property
    def expectations(self):
        """For each of `derivatives`: its name, its argument, a direction and the slope along it."""
        count, found = len(self.primals), []
        for name, function, positions in (
            ("first", self.value, count),
            ("second", self.slope, count + len(self.cotangents)),
        ):
            for position, x in enumerate(self.arrays[:positions]):
                direction = random_like(x, self.rng)
                what = f"{name} derivative for argument {position} of {self.op} of {self.case}"
                found.append((what, x, direction, self.difference(function, position, direction)))
        return found

    def check(self, run, mode):
        derivatives = run(mode, self.derivatives, *self.arrays)
        for got, (what, x, direction, slope) in zip(derivatives, self.expectations, strict=True):
            assert (got.shape, got.dtype) == (x.shape, x.dtype), what
            terms = (np.conj(got) * direction).real
            assert abs(terms.sum() - slope) <= TOLERANCE * (1 + np.linalg.norm(terms)), what


@functools.cache
def problems_of(op):
    dtypes = [name for name in ("float64", "complex128") if name in op.dtypes] or op.dtypes[-1:]
    problems = (
        Problem(op, case_of(op, sample, dtype)) for sample in op.samples for dtype in dtypes
    )
    problems = [problem for problem in problems if problem.primals and problem.cotangents]
    assert problems, f"no sample of {op} takes floats to floats"
    return problems


@each_rule
def test_eagerly(op):
    for problem in problems_of(op):
        problem.check(run_in, "eager")


@each_rule
def test_with_symbolic_sizes(op):
    """A rule's shapes do not depend on the dtype, so each sample runs in one."""
    for problem in {problem.case.sample: problem for problem in problems_of(op)}.values():
        problem.check(run_symbolic, "numpy")


@each_rule
def test_compiled(op):
    problems_of(op)[0].check(run_in, "native")


def maps_floats_to_floats(op):
    dtypes = [name for name in ("float64", "complex128") if name in op.dtypes]
    cases = (case_of(op, sample, dtype) for sample in op.samples for dtype in dtypes)
    return any(
        any(map(is_inexact, case.arrays))
        and any(map(is_inexact, dispatch(op, case.arrays, case.sample.attrs)))
        for case in cases
    )


def test_every_op_from_floats_to_floats_has_a_rule():
    lacking = {op.name for op in OPS if op.grad is None and maps_floats_to_floats(op)}
    assert lacking - set(WITHOUT_RULE) == set()
