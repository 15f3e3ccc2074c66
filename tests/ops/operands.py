"""The built-in ops, and seeded operands made from their samples."""

from typing import NamedTuple

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Sample

OPS = [op for op in map(mg.get_op, mg.list_ops()) if op.built_in]


class Case(NamedTuple):
    sample: Sample
    dtype: str
    arrays: list

    def __str__(self):
        return f"{[f'{x.dtype}{list(x.shape)}' for x in self.arrays]} with {self.sample.attrs}"


def filled(shape, name, domain, rng):
    low, high = domain
    if name == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if name in dt.INTEGER:
        limits = np.iinfo(name)
        low, high = max(np.ceil(low), limits.min), min(np.floor(high), limits.max)
        return np.asarray(rng.integers(int(min(low, high)), int(high), shape, name, endpoint=True))
    values = rng.uniform(low, high, shape)
    if name in dt.COMPLEX:
        values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dt.named(name))


def own_family(op, role):
    return op.operand_dtypes.get(role.partition("[")[0])


def case_of(op, sample, dtype):
    rng, arrays = np.random.default_rng(0), []
    for role, operand in zip(op.roles(len(sample.operands)), sample.operands, strict=True):
        family = own_family(op, role) or (dtype,)
        name = dtype if dtype in family else family[-1]
        given = isinstance(operand, np.ndarray)
        arrays.append(operand if given else filled(operand, name, sample.domain, rng))
    return Case(sample, dtype, arrays)
