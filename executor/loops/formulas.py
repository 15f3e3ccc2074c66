"""An elementwise node's formula, flattened into code that is shared by all nodes like it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.ir import Node
from minigraph.core.graph.lowering import AsFormula, AsReducer
from minigraph.core.graph.scalar import Expr, Reducer, argument, literal
from minigraph.core.graph.scalar_casts import convert, widen
from minigraph.core.graph.sizes import product

_FREE = ("operand", "argument", "literal", "view")
_WORK = {"div": 6, "sqrt": 8, "libm": 300}  # in additions
_FEW = 16  # values, which a reduction may accumulate more simply
_MOST_REMEMBERED = 4096


class Instruction(NamedTuple):
    """`args` are earlier instructions. The detail of an operand or an argument is its position."""

    name: str
    dtype: dt.DType
    args: tuple[int, ...]
    detail: Any


@dataclass(frozen=True, eq=False)
class Code:
    """Instructions, of which the last is the result. Equal code is one object, quick to compare."""

    instructions: tuple[Instruction, ...]
    cost: int  # instructions to compile
    work: int  # the time of those that run for a usual element, in additions
    calls: bool  # it may call the C library, which takes far longer


class Formula(NamedTuple):
    code: Code
    arguments: tuple[np.generic, ...]


@dataclass(frozen=True, eq=False)
class Reduction:
    """A `Reducer` as code. Its state is a tuple, and `merge` takes two, one after the other."""

    reducer: Reducer
    identity: tuple[Code, ...]
    lift: tuple[Code, ...]
    merge: tuple[Code, ...]
    total: Code
    finish: Code
    resume: tuple[Code, ...]  # as `lift`, for a total

    @property
    def partial_dtype(self) -> dt.DType:
        return self.total.instructions[-1].dtype

    @cached_property
    def of_totals(self) -> Reduction:
        """The reduction that finishes this one, from the totals of its pieces."""
        return replace(self, lift=self.resume, reducer=self.reducer._replace(in_turn=False))

    @cached_property
    def unfinished(self) -> Reduction:
        """The reduction that gives the total of one piece."""
        return replace(self, finish=_flatten(Expr("operand", self.partial_dtype, detail=(0,))).code)

    @property
    def work(self) -> int:
        return sum(code.work for code in (*self.lift, *self.merge))


@lru_cache(maxsize=_MOST_REMEMBERED)
def _code(instructions: tuple[Instruction, ...]) -> Code:
    usual = {len(instructions) - 1}
    for position, each in reversed(list(enumerate(instructions))):
        if position in usual:
            usual.update(each.args[::2] if each.name == "seldom" else each.args)
    costly = {position for position, each in enumerate(instructions) if each.name not in _FREE}
    work = sum(_WORK.get(instructions[position].name, 1) for position in costly & usual)
    return Code(instructions, len(costly), work, any(each.name == "libm" for each in instructions))


_remembered: dict[Hashable, Formula | str] = {}


def formula_of(node: Node) -> Formula | str:
    """The node's formula, or the reason why it has none."""
    op = node.op
    if not isinstance(lowering := op.lowering, AsFormula):
        return "its lowering does not take these operands" if op.lower else "it has no lowering"
    special = None if lowering.specialises_on is None else node.inputs[lowering.specialises_on]
    single = special is not None and not special.shape
    known = special.constant if special and single else None
    key = (
        op,
        *[value.dtype for value in node.inputs],
        exact_key(node.attrs) if node.attrs else None,
        single and exact_key(known),
    )
    if (formula := _remembered.get(key)) is None:
        operands = [
            widen(Expr("operand", value.dtype, detail=(position, single and value is special)))
            for position, value in enumerate(node.inputs)
        ]
        if known is not None and lowering.specialises_on is not None:
            operands[lowering.specialises_on] = argument(known, dt.widened(known.dtype))
        result = lowering.expression(*operands, **node.attrs)
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        formula = result if isinstance(result, str) else _flatten(_rounded(result, node))
        _remembered[key] = formula
    return formula


def reduction_of(node: Node) -> Reduction | str:
    """The node's reduction, or the reason why it has none."""
    source, result = node.inputs[0].dtype, node.outputs[0].dtype
    if source.kind == "c" and result.kind != "c":
        return "complex operands run on the NumPy kernel"
    count = product(node.inputs[0].shape[axis] for axis in node.attrs["axis"])
    assert isinstance(node.op.lowering, AsReducer)
    return reduction_by(node.op.lowering, source, result, isinstance(count, int) and count <= _FEW)


@lru_cache(maxsize=_MOST_REMEMBERED)
def reduction_by(lowering: AsReducer, source: dt.DType, result: dt.DType, few: bool) -> Reduction:
    def operands(*dtypes: dt.DType, start: int = 0) -> tuple[Expr, ...]:
        return tuple(Expr("operand", d, detail=(i, False)) for i, d in enumerate(dtypes, start))

    def codes(exprs: Iterable[Expr]) -> tuple[Code, ...]:
        return tuple(_flatten(expr).code for expr in exprs)

    reducer = lowering.reducer(source, result, few=few)
    lifted = reducer.lift(widen(*operands(source)))
    dtypes = [part.dtype for part in lifted]
    state = operands(*dtypes)
    total = reducer.total(state)
    finished = convert(reducer.finish(*operands(total.dtype, dt.float64)), result)
    identity = codes(map(literal, reducer.identity, dtypes))
    merge = codes(reducer.merge(state, operands(*dtypes, start=len(dtypes))))
    [partial] = operands(total.dtype)
    rest = map(literal, reducer.identity[1:], dtypes[1:])
    resume = codes(reducer.resume(partial) if reducer.resume else (partial, *rest))
    outcome, finish = codes([total, finished])
    return Reduction(reducer, identity, codes(lifted), merge, outcome, finish, resume)


def _rounded(result: Expr, node: Node) -> Expr:
    """Half types are computed in float32, and round after each op."""
    dtype = node.outputs[0].dtype
    assert result.dtype in (dtype, dt.widened(dtype)), f"{node.op}: {result.dtype} is not {dtype}"
    return convert(result, dtype)


def _flatten(result: Expr) -> Formula:
    positions: dict[Instruction, int] = {}
    visited: dict[int, int] = {}
    arguments: list[np.generic] = []
    pending = [result]
    while pending:
        expr = pending[-1]
        if missing := [arg for arg in expr.args if id(arg) not in visited]:
            pending += reversed(missing)
            continue
        if id(pending.pop()) in visited:
            continue
        detail = expr.detail[0] if expr.name == "operand" else expr.detail
        if expr.name == "argument":
            arguments.append(detail)
            detail = len(arguments) - 1
        args = tuple(visited[id(arg)] for arg in expr.args)
        instruction = Instruction(expr.name, expr.dtype, args, detail)
        visited[id(expr)] = positions.setdefault(instruction, len(positions))
    return Formula(_code(tuple(positions)), tuple(arguments))
