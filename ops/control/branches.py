"""`cond`: a conditional with a region for each branch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError, ShapeError
from minigraph.core.gradients.pullbacks import pull_back_block
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.region_roles import RegionRoles, numbered
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import same
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import kind_of
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, constant_data, form_of
from minigraph.core.tracing import regions
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.loops import TRUE
from minigraph.core.tracing.regions import RegionBuilder, append_with_regions, keeps_a_check, region
from minigraph.core.tracing.replay import sizes_from
from minigraph.ops.casts import ASTYPE
from minigraph.ops.control import batches, tangents
from minigraph.ops.control import calling_convention as convention
from minigraph.ops.control.activity import connected


def _outer_shapes(branch: Block, operands: Sequence[Spec]) -> list[list[Any]]:
    sizes = regions.sizes_for(branch, operands)
    return [regions.outer_shape(value, sizes) for value in branch.outputs]


def _shapes(pred: Spec, *operands: Spec, if_true: Block, if_false: Block) -> list[Any]:
    if pred.ndim:
        raise ShapeError(f"pred must be 0-d, but has shape {pred.shape}")
    ours, theirs = ([(v.spec.ndim, v.dtype) for v in b.outputs] for b in (if_true, if_false))
    if ours != theirs:
        raise ShapeError("the results of the branches differ in number, rank or dtype")
    pairs = zip(_outer_shapes(if_true, operands), _outer_shapes(if_false, operands), strict=True)
    return [[a if same(a, b) else None for a, b in zip(*pair, strict=True)] for pair in pairs]


def _choose(pred: dt.Array, *arrays: dt.Array, if_true: Any, if_false: Any) -> Any:
    block, run = regions.runnable(if_true if pred else if_false)
    return tuple(run(arrays, sizes_from(block.inputs, arrays)))


def _gradient(
    given: Any, outputs: Any, pred: Tensor, *operands: Tensor, needed: Any, **branches: Block
) -> list[Tensor | None]:
    """Another `cond`, so that the branch not taken adds nothing, not even a NaN."""
    has = [g is not None for g in given]
    chosen = {i for block in branches.values() for i in connected(block, needed[1:], has)[0]}
    wanted = [i in chosen for i in range(len(operands))]
    pulls = {
        name: partial(pull_back_block, block, operands, given, wanted)
        for name, block in branches.items()
    }
    return [None, *(cond(pred, **pulls) if chosen else [None] * len(operands))]


def _roles(**branches: Block) -> RegionRoles:
    results = numbered("result", len(branches["if_true"].outputs))
    outputs = {name: [f"{each} {name.replace('_', ' ')}" for each in results] for name in branches}
    return RegionRoles(["pred"], results, [], outputs)


def _sample(pred: bool) -> Sample:
    a, b = inputs = Value(Spec("n", "int8")), Value(Spec("n", "int8"))
    first, second = Block(inputs, (), (a,)), Block(inputs, (), (b,))
    return Sample(np.array(pred), *np.eye(2, dtype="int8"), if_true=first, if_false=second)


COND = register(
    Op(
        name="cond",
        doc="Runs one of two regions on the operands.",
        operands=("pred", "*operands"),
        attrs={"if_true": Attr(region), "if_false": Attr(region)},
        operand_dtypes={"pred": dt.BOOL},
        infer_shape=_shapes,
        infer_dtype=lambda *_, if_true, if_false: [value.dtype for value in if_true.outputs],
        kernel=_choose,
        grad=_gradient,
        grad_takes_all=True,
        jvp=tangents.of_cond,
        batch=batches.of_cond,
        region_roles=_roles,
        uses_all_cores=True,
        folds=False,
        samples=[_sample(True), _sample(False)],
    )
)


@public
def cond(
    pred: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands)` if `pred` holds, and else `if_false(*operands)`. Only that one runs.

    Both must return the same containers, shapes and dtypes. Neither may write to the operands.
    """
    convention.check_functions(if_true=if_true, if_false=if_false)
    truth = convention.as_truth(pred, "pred")
    if (builder := current_builder()) and constant_data(truth) is None:
        return _record(builder, truth, if_true, if_false, operands)
    returned = convention.call_read_only(if_true if truth else if_false, operands)
    structure, results = convention.flatten(returned, "result")
    return structure.pack(map(convention.owned, results))


def _record(builder: Builder, pred: Tensor, if_true: Any, if_false: Any, operands: Any) -> Any:
    with RegionBuilder(builder).recording() as first:
        structure, ours = convention.flatten(convention.call_read_only(if_true, operands), "result")
        first.results = [convention.value_of(first, result) for result in ours]
    with RegionBuilder(builder).recording() as second:
        returned = convention.call_read_only(if_false, operands)
        theirs = structure.unpack(returned, "the branches return different structures")
        second.results = [convention.value_of(second, result) for result in theirs]
    for i, (name, a, b) in enumerate(zip(structure.names, ours, theirs, strict=True)):
        specs = first.results[i].spec, second.results[i].spec
        problem = f"{name} is {specs[0]} in if_true, but {specs[1]} in if_false"
        if convention.shapes_differ(a.shape, b.shape):
            raise ShapeError(f"{problem}; the branches must give the same shape")
        if a.dtype != b.dtype:
            # A number cannot take the other branch's dtype: an eager call never sees that branch.
            error = DTypeError(f"{problem}; give both one dtype, as with mg.asarray(x, dtype=...)")
            convention.mismatch(error, of_a_number=PYTHON_NUMBER in (form_of(a), form_of(b)))
            dtype = dt.common(kind_of(a), kind_of(b))
            for branch in (first, second):
                if (result := branch.results[i]).dtype != dtype:
                    [branch.results[i]] = branch.emit(ASTYPE, [result], {"dtype": dtype})
    branches = {"if_true": first, "if_false": second}
    leading = [convention.value_of(builder, pred)]
    if not ours and keeps_a_check(first, second):
        first.results, second.results = [TRUE], [TRUE]
    outputs = append_with_regions(builder, COND, branches, [], leading=leading, repeats=False)
    return structure.pack(convention.tensors_of(builder, outputs[: len(ours)]))


@cache
def without_native_form(op: Op) -> Op:
    """For native forms: `op` on its NumPy kernel, as the fallback branch of a `cond`."""
    return replace(op, native_form=None)
