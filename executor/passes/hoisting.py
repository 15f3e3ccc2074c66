"""Loop-invariant code motion."""

from collections.abc import Hashable

from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import AsFormula, AsReducer, AsRoutine
from minigraph.core.graph.sizes import bounds, symbol_name, symbols_in
from minigraph.executor.loops.formulas import formula_of
from minigraph.executor.passes.scopes import symbols_of

_COSTLY = 8  # instructions for each element, which are worth the memory of a broadcast result


def hoist_invariants(block: Block) -> Block:
    nodes: list[Node] = []
    for node in block.nodes:
        nodes += _hoisted(node) if "body" in node.regions else [node]
    return block.rewritten(nodes, {})


def _hoisted(loop: Node) -> list[Node]:
    """The nodes that can run ahead of the loop, and then the loop."""
    body: Block = loop.attrs["body"]
    carried = len(body.outputs)
    operands = dict(zip(body.inputs[carried:], loop.inputs[carried:], strict=True))
    inner = _own_symbols(loop, body)
    invariant, ahead, inside = set(operands), [], []
    made: list[Value] = []
    for node in body.nodes:
        if node.conditions and not (names := symbols_of(node)) & inner:
            inner |= names  # whatever uses these sizes must wait for the check
        moves = all(v in invariant or v.constant is not None for v in node.inputs)
        if not (moves and _is_worth_moving(node) and inner.isdisjoint(symbols_of(node))):
            inside.append(node)
            continue
        invariant.update(node.outputs)
        ahead.append(node.reading(operands))
        # A view is free, and fuses better where it is read.
        inside += [node] if node.op.is_index_map else []
        made += [] if node.op.is_index_map else node.outputs
    if not made:
        return [loop]
    attrs = {**loop.attrs, "body": Block((*body.inputs, *made), tuple(inside), body.outputs)}
    return [*ahead, loop._replace(inputs=(*loop.inputs, *made), attrs=attrs)]


def _own_symbols(loop: Node, body: Block) -> set[Hashable]:
    """The index, the sizes of the carry that change, and what the body's nodes bind."""
    names: set[Hashable] = {body.inputs[0].symbol}
    for value, first in zip(body.inputs[1 : len(body.outputs)], loop.inputs[1:], strict=False):
        names |= symbols_in(value.shape) - symbols_in(first.shape)
    for node in (node for node in body.nodes if node.binds):
        known = symbols_in(size for value in node.inputs for size in value.shape)
        names |= {symbol_name(size) for value in node.outputs for size in value.sizes} - known
    return names


def _is_worth_moving(node: Node) -> bool:
    """It must not fail, as the loop may run zero times, and must cost more than a load."""
    op = node.op
    if node.pinned or node.conditions or node.binds or not op.built_in:
        return False
    if op.is_index_map or op.name == "size":
        return True
    if isinstance(op.lowering, AsReducer) or op.lowering == AsRoutine("product"):
        return True
    if not isinstance(op.lowering, AsFormula) or isinstance(formula := formula_of(node), str):
        return False
    size, cost = bounds(node.outputs[0].spec.size)[1], formula.code.cost
    grows = size > sum(bounds(value.spec.size)[1] for value in node.inputs)
    return not node.outputs[0].shape or cost >= (_COSTLY if grows else 1)
