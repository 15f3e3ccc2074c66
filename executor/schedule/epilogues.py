"""Epilogues: elementwise ops, such as a bias and an activation, that run as a routine stores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import same, same_shape
from minigraph.executor.loops.formulas import Code, Formula, formula_of
from minigraph.executor.passes.chains import Followers, merge_chains

_MOST_INSTRUCTIONS, _MOST_OPERANDS, _MOST_NODES = 120, 12, 32


class Operation(NamedTuple):
    """Values are numbered: the routine's result, the epilogue's operands, then each result."""

    code: Code
    operands: tuple[int, ...]
    arguments: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Epilogue:
    """The attribute `then` of a node, whose operands after its op's own are the epilogue's."""

    nodes: tuple[Node, ...] = ()  # the routine's own, and those that it has taken in
    operations: tuple[Operation, ...] = ()

    def __repr__(self) -> str:
        return f"({', '.join(node.op.name for node in self.nodes[1:])})"


def with_epilogues(block: Block, takes_one: Callable[[Node], bool]) -> Block:
    """Each such node takes in the elementwise nodes after it, and runs where the last one stood."""
    return merge_chains(block, takes_one, _longest_epilogue, _merged)


def _longest_epilogue(first: Node, followers: Followers) -> int:
    [result] = first.outputs
    made = {result}
    operands: set[Value] = set()
    longest = cost = arguments = 0
    for count, (node, is_alone) in enumerate(islice(followers, _MOST_NODES), 1):
        if not (formula := _formula_beside(node, result, made)):
            break
        operands.update(set(node.inputs) - made)
        cost, arguments = cost + formula.code.cost, arguments + len(formula.arguments)
        if cost > _MOST_INSTRUCTIONS or len(operands) + arguments > _MOST_OPERANDS:
            break
        if is_alone and node.outputs[0].dtype == result.dtype:
            longest = count
        made.update(node.outputs)
    return longest


def _formula_beside(node: Node, result: Value, made: set[Value]) -> Formula | None:
    """The node's formula, if it can run on each element of `result`."""
    if node.conditions or node.op.kind != "elementwise":
        return None
    if not isinstance(formula := formula_of(node), Formula) or node.outputs[0].dtype.kind == "c":
        return None
    others = [value for value in node.inputs if value not in made]
    fits = same_shape(node.outputs[0].shape, result.shape) and all(
        same(size, 1) or same(size, full)
        for value in others
        for size, full in zip(value.shape[::-1], result.shape[::-1], strict=False)
    )
    dtypes = {value.dtype for value in others} | {number.dtype for number in formula.arguments}
    return formula if fits and dtypes <= {result.dtype} else None


def _merged(nodes: Sequence[Node]) -> Node:
    first, *rest = nodes
    results = [node.outputs[0] for node in rest]
    formulas = [formula for node in rest if isinstance(formula := formula_of(node), Formula)]
    arguments = [[Value.holding(np.array(x)) for x in each.arguments] for each in formulas]
    read = [*(value for node in rest for value in node.inputs), *(v for a in arguments for v in a)]
    operands = [v for v in dict.fromkeys(read) if v not in (*first.outputs, *results)]
    number = {value: i for i, value in enumerate([*first.outputs, *operands, *results])}.__getitem__
    operations = (
        Operation(formula.code, tuple(map(number, node.inputs)), tuple(map(number, constants)))
        for node, formula, constants in zip(rest, formulas, arguments, strict=True)
    )
    return first._replace(
        op=_with_more_operands(first.op),
        inputs=(*first.inputs, *operands),
        attrs={**first.attrs, "then": Epilogue(tuple(nodes), tuple(operations))},
        outputs=rest[-1].outputs,
    )


@cache
def _with_more_operands(op: Op) -> Op:
    return replace(op, operands=(*op.operands, "*then"))
