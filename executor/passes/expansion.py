"""Replacing each op that has a `lower` rule by the ops that the rule is written in."""

from collections.abc import Iterable, Iterator
from typing import Any

from minigraph.core.base.errors import DTypeError, ShapeError, TraceError
from minigraph.core.graph.ir import Block, Node, Value, replaced
from minigraph.core.graph.sizes import Shape, differ, same, same_shape
from minigraph.core.runtime.interpreter import blame
from minigraph.core.tensors.dispatch import as_tensors, call_rule
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.builder import Builder
from minigraph.executor.passes.scopes import OpenBuilder
from minigraph.ops.views import broadcast_to

_DEEPEST = 32


def expand_lowerings(block: Block) -> Block:
    if not any(node.op.lower for node in block.nodes):
        return block
    builder = OpenBuilder()
    builder.adopt_symbols([*block.inputs, *(v for node in block.nodes for v in node.outputs)])
    binders = dict(builder.binders)
    fed = set(block.inputs)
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
                lowered = _lower(builder, node)
            except Exception as error:
                blame(error, node)
                raise
            if lowered is None:
                yield node
                continue
            parts, results = lowered
            if any(part.binds for part in parts):
                # A data-dependent size cannot fuse, and its symbol might clash with the graph's.
                builder.binders = dict(binders)
                yield node
                continue
            # Each part checks the node's conditions, so it must wait for the sizes in them.
            sources = (binders.get(name) for each in node.conditions for name in each.symbols)
            if awaited := [v for v in dict.fromkeys(sources) if v is not None and v not in fed]:
                parts = [part._replace(sized_by=(*part.sized_by, *awaited)) for part in parts]
            yield from expand(parts, depth + 1)
            replacements.update(zip(node.outputs, replaced(results, replacements), strict=True))

    return block.rewritten(list(expand(block.nodes, 0)), replacements)


def _lower(builder: Builder, node: Node) -> tuple[list[Node], list[Value]] | None:
    """None if the rule declines."""
    lower, start = node.op.lower, len(builder.nodes)
    assert lower

    def rule(*operands: Tensor) -> Any:
        if (given := lower(*operands, **node.attrs)) is NotImplemented:
            return given
        if len(tensors := as_tensors(given)) != len(node.outputs):
            return tensors
        return [_fitted(x, value.shape) for x, value in zip(tensors, node.outputs, strict=True)]

    if (results := call_rule(builder, rule, node.inputs, "it is an op's operand")) is None:
        return None
    if builder.states:
        raise TraceError("its lowering uses live state, such as a random draw; make it an operand")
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


def _fitted(tensor: Tensor, shape: Shape) -> Tensor:
    """A lowering may give `m` where inference says `n`. The run then checks that they are equal."""
    if tensor.ndim != len(shape) or same_shape(tensor.shape, shape):
        return tensor
    for got, inferred in zip(tensor.shape, shape, strict=True):
        if differ(got, inferred) or (same(got, 1) and not same(inferred, 1)):
            return tensor
    return broadcast_to(tensor, shape)
