"""If-conversion: a small scalar branch, which may be hard to predict, becomes selects.

LLVM does this by itself, unless an arm has a check: and Python's `n += 1` has one, for overflow.
"""

import numpy as np

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.executor.loops.formulas import formula_of
from minigraph.ops.checks.assertions import CHECK
from minigraph.ops.comparison import WHERE
from minigraph.ops.control.branches import COND

_MOST_WORK = 8  # additions, in both arms together
_TRUE = Value.holding(np.array(True))


def speculate(block: Block) -> Block:
    nodes: list[Node] = []
    for node in block.nodes:
        nodes += _selecting(node) if node.op is COND and _is_cheap(node) else [node]
    return block.rewritten(nodes, {})


def _is_cheap(branch: Node) -> bool:
    nodes = [node for arm in branch.regions.values() for node in arm.nodes]
    values = [*branch.outputs, *(v for node in nodes for v in (*node.inputs, *node.outputs))]
    if any(v.shape or v.symbol is not None for v in values) or any(n.conditions for n in nodes):
        return False
    formulas = [formula_of(node) for node in nodes if node.op is not CHECK]
    work = sum(_MOST_WORK + 1 if isinstance(each, str) else each.code.work for each in formulas)
    return len(formulas) < len(nodes) and work <= _MOST_WORK


def _selecting(branch: Node) -> list[Node]:
    pred, *operands = branch.inputs
    nodes: list[Node] = []

    def select(*choices: Value, result: Value) -> Value:
        nodes.append(Node(WHERE, (pred, *choices), {}, (result,), branch.location))
        return result

    results = []
    for name, order in (("if_true", 1), ("if_false", -1)):
        arm: Block = branch.attrs[name]
        values = dict(zip(arm.inputs, operands, strict=True))
        for node in (each.reading(values) for each in arm.nodes):
            if node.op is CHECK:  # it holds wherever its arm is not taken
                holds = select(*(node.inputs[0], _TRUE)[::order], result=Value(_TRUE.spec))
                node = node._replace(inputs=(holds, *node.inputs[1:]))
            nodes.append(node)
        results.append([values.get(value, value) for value in arm.outputs])
    for result, *choices in zip(branch.outputs, *results, strict=True):
        select(*choices, result=result)
    return nodes
