"""Replacing each op that has a `lower` rule by the ops that the rule is written in."""

from collections.abc import Iterable, Iterator

from minigraph.core import context
from minigraph.core.builder import Builder
from minigraph.core.cells import Cell
from minigraph.core.dispatch import as_tensor, place_in
from minigraph.core.errors import DTypeError, ShapeError, TraceError
from minigraph.core.interpreter import blame
from minigraph.core.ir import Block, Node, Value, replaced
from minigraph.core.tensor import traced

_DEEPEST = 32


def expand_lowerings(block: Block) -> Block:
    if not any(node.op.lower for node in block.nodes):
        return block
    builder = Builder()
    builder.adopt_symbols([*block.inputs, *(v for node in block.nodes for v in node.outputs)])
    replacements: dict[Value, Value] = {}

    def expand(nodes: Iterable[Node], depth: int) -> Iterator[Node]:
        for original in nodes:
            node = original.reading(replacements)
            if not node.op.lower or node.binds:
                yield node
                continue
            try:
                if depth == _DEEPEST:
                    raise TraceError("its lowering calls itself, directly or through other ops")
                parts, results = _lower(builder, node)
            except Exception as error:
                blame(error, node)
                raise
            yield from expand(parts, depth + 1)
            replacements.update(zip(node.outputs, replaced(results, replacements), strict=True))

    return block.rewritten(list(expand(block.nodes, 0)), replacements)


def _lower(builder: Builder, node: Node) -> tuple[list[Node], list[Value]]:
    assert node.op.lower
    start = len(builder.nodes)
    operands = [traced(Cell(builder, v, read_only="it is an op's operand")) for v in node.inputs]
    with context.setting(context.builder, builder):
        given = node.op.lower(*operands, **node.attrs)
        tensors = given if isinstance(given, tuple | list) else [given]
        results = [place_in(builder, as_tensor(tensor)).read() for tensor in tensors]
    got, inferred = ([value.spec for value in values] for values in (results, node.outputs))
    problem = f"its lowering gives {', '.join(map(str, got))}, but its inference says "
    problem += ", ".join(map(str, inferred))
    if [spec.shape for spec in got] != [spec.shape for spec in inferred]:
        raise ShapeError(problem)
    if got != inferred:
        raise DTypeError(problem)
    # Errors still point at the user's call, and what it demanded of the sizes still holds.
    parts = [
        part._replace(location=node.location, conditions=node.conditions + part.conditions)
        for part in builder.nodes[start:]
    ]
    return parts, results
