"""Random calls of any op, made from its record and its samples."""

import numpy as np

import minigraph as mg
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Sample
from minigraph.core.tensors.dispatch import dispatch
from tests.fuzz import agreement
from tests.fuzz.operands import DTYPES
from tests.fuzz.program import REFUSALS, Pair
from tests.ops.operands import OPS, own_family

ELEMENTWISE = [op for op in OPS if op.kind == "elementwise"]
REDUCTIONS = [op for op in OPS if op.kind == "reduction"]


def call(p, op, *operands, **attrs):
    """One op as a step of the program `p`, held to the tolerance in its record."""
    op = mg.get_op(op) if isinstance(op, str) else op
    pairs = [x for x in operands if isinstance(x, Pair)]
    if op.name in agreement.READ_SIGNS and any((x.array != x.array).any() for x in pairs):
        return None
    allowance = agreement.allowance_of(op, attrs, [x.dtype for x in pairs])
    unsigned_zeros = op.name in agreement.EXTREMES
    if allowance and len(pairs) == len(operands) and all(x.certain for x in pairs):
        try:
            if quietly(agreement.sums_exactly, op, attrs, [x.array for x in pairs]):
                allowance, unsigned_zeros = None, True
        except REFUSALS:
            pass  # the step itself will be refused, and that is compared
    whole = all(x.dtype in dt.BOOL + dt.INTEGER for x in pairs) and attrs.get("dtype") is None
    if whole and op.name in agreement.SUMS - {"mean"}:
        allowance = None

    def function(*tensors):
        results = dispatch(op, tensors, attrs)
        if unsigned_zeros and dt.within(results[0].dtype, dt.INEXACT):
            return results[0] + 0
        return results

    name = op.name + (f"{attrs}"[:200] if attrs else "")
    return p.take(name, function, *operands, allowance=allowance)


def cast(p, x, dtype):
    if not isinstance(x, Pair) or x.dtype == dtype:
        return x
    if x.dtype in dt.COMPLEX and dtype not in dt.COMPLEX:
        x = call(p, "real", x) or x
    return call(p, "astype", x, dtype=dt.named(dtype)) or x


def _accepted(p, op, role, preferred):
    family = own_family(op, role) or op.dtypes
    return preferred if preferred in family else p.rng.choice([d for d in DTYPES if d in family])


def _fitted(p, op, operands):
    """The operands in dtypes that the op takes, except now and then, to compare the error."""
    if p.rng.random() < 0.03:
        return operands
    return [
        cast(p, x, _accepted(p, op, role, x.dtype)) if isinstance(x, Pair) else x
        for role, x in zip(op.roles(len(operands)), operands, strict=True)
    ]


def elementwise(p, op=None):
    op = op or p.rng.choice(ELEMENTWISE)
    sample, x = p.rng.choice(op.samples), p.pick()
    operands = [x, *(p.beside(x, may_grow=len(sample.operands) == 2) for _ in sample.operands[1:])]
    p.rng.shuffle(operands)
    if "shape" in sample.attrs:
        return call(p, op, p.beside(x, may_grow=False), shape=x.shape)
    return call(p, op, *_fitted(p, op, operands), **sample.attrs)


def reduction(p, op=None, x=None):
    op, x = op or p.rng.choice(REDUCTIONS), x or p.pick(1)
    axes = tuple(p.rng.sample(range(x.ndim), p.rng.randint(0, x.ndim)))
    choices = [None, *[p.rng.randrange(x.ndim), -1] * 2] if x.ndim else [None]
    if any(isinstance(sample.attrs.get("axis"), tuple) for sample in op.samples):
        choices.append(axes)
    attrs = {"axis": p.rng.choice(choices), "keepdims": p.rng.random() < 0.5}
    return call(p, op, *_fitted(p, op, [x]), **attrs)


def sampled(p, op=None, *, as_written=False):
    """A sample of the op, on values of the program where they fit, and else on new inputs."""
    op = op or p.rng.choice(OPS)
    sample = p.rng.choice(op.samples)
    attrs, dtype, sizes, operands = dict(sample.attrs), p.dtype(), {}, []
    # A domain of its own is one that the op may need, as counts must be small.
    domain = sample.domain if as_written or sample.domain != Sample().domain else None
    shapes = [x for x in sample.operands if isinstance(x, tuple)]
    stretches = not as_written and len(shapes) == len(sample.operands) and p.rng.random() < 0.7
    for role, given in zip(op.roles(len(sample.operands)), sample.operands, strict=True):
        if isinstance(given, np.ndarray):
            operands.append(p.given(given))
            continue
        shape, name = tuple(sizes.get(n, n) for n in given), _accepted(p, op, role, dtype)
        if stretches and not operands:
            choices = [x for x in p.pool if x.ndim == len(shape) and x.eager.size <= 2000]
            choices = [x for x in choices if max(x.shape, default=0) <= 100]
        else:
            choices = [x for x in p.pool if x.shape == shape]
        # Only a literal 1 broadcasts.
        choices = [x for x in choices if len(sample.operands) == 1 or 1 not in x.shape]
        if choices and not domain:
            operands.append(x := cast(p, p.rng.choice(choices), name))
            sizes |= {old: new for old, new in zip(given, x.shape, strict=True) if old != 1}
        else:
            operands.append(p.fresh(shape, name, domain))
    if stretches and len(operands) == 1 and operands[0].ndim and type(attrs.get("axis")) is int:
        attrs["axis"] = p.rng.randrange(operands[0].ndim)
    return call(p, op, *operands, **attrs)


def any_call(p, op):
    """A call of `op`. If a free one is refused, a sample is taken as it is written."""
    freely = {"elementwise": elementwise, "reduction": reduction}.get(op.kind, sampled)
    return freely(p, op) or sampled(p, op, as_written=True)
