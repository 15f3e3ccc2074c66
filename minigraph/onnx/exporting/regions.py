"""`cond` and the loops as `If` and `Loop`, and the ops that a model cannot express."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.sizes import same
from minigraph.core.graph.spec import Spec
from minigraph.core.tracing.loops import round_count
from minigraph.onnx.exporting.rules import Inexpressible, exports
from minigraph.onnx.exporting.scope import ExportScope, Names, writes
from minigraph.onnx.exporting.writer import Finished, Writer, declared


def _flat(names: Iterable[Names]) -> list[str]:
    return [*itertools.chain(*names)]


def _declarations(values: Sequence[Value], names: Sequence[Names]) -> list[onnx.ValueInfoProto]:
    """Symbols are left out: one name may stand for another size in each region."""
    return [
        declared(name, dt.real_part(v.dtype), [n if isinstance(n, int) else None for n in v.shape])
        for v, each in zip(values, names, strict=True)
        for name in each
    ]


def _subgraph(
    scope: ExportScope,
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[Value],
    results: Sequence[Names],
) -> Finished:
    returned = _declarations(outputs, [scope.fresh(value) for value in outputs])
    name = scope.writer.namespace.fresh("region")
    return scope.writer.finish(name, inputs, returned, _flat(results))


def _node(
    scope: ExportScope, node: Node, operator: str, inputs: Names, **graphs: Any
) -> list[Names]:
    counts = [len(scope.fresh(value)) for value in node.outputs]
    names = iter(scope.writer.node(operator, inputs, sum(counts), **graphs))
    return [[*itertools.islice(names, count)] for count in counts]


@writes("cond")
def _cond(scope: ExportScope, node: Node) -> list[Names]:
    pred, *operands = scope.names(node.inputs)

    def branch(block: Block) -> Finished:
        inner = scope.inner(Writer(scope.writer.namespace))
        return _subgraph(inner, [], block.outputs, inner.run(block, operands))

    first, second = map(branch, node.regions.values())
    return _node(scope, node, "If", pred, then_branch=first, else_branch=second)


class _LoopBody:
    """ONNX's body takes a count and a condition before the carry, and returns the condition."""

    def __init__(self, outer: ExportScope, carry: Sequence[Value]) -> None:
        self.scope = outer.inner(Writer(outer.writer.namespace))
        self._values = [Value(Spec((), dt.int64)), Value(Spec((), dt.bool_)), *carry]
        self._names = [outer.fresh(value) for value in self._values]
        [self.count], self.goes_on, *self.carry = self._names

    def finish(self, outputs: Sequence[Value], results: Sequence[Names]) -> Finished:
        """`results` name the condition, and then `outputs`."""
        inputs = _declarations(self._values, self._names)
        return _subgraph(self.scope, inputs, [self._values[1], *outputs], results)


@writes("loop")
def _loop(scope: ExportScope, node: Node) -> list[Names]:
    body, start, stop, step = (node.attrs[name] for name in ("body", "start", "stop", "step"))
    operands, changing = scope.names(node.inputs), len(body.outputs)
    loop = _LoopBody(scope, body.inputs[1:changing])
    call, index = loop.scope.writer.call, loop.count
    index = index if step == 1 else call("Mul", index, scope.sizes.scalar(step))
    index = index if same(start, 0) else call("Add", index, scope.sizes.scalar(start))
    results = loop.scope.run(body, [[index], *loop.carry, *operands[changing:]])
    rounds = "" if stop is None else scope.sizes.scalar(round_count(start, stop, step))
    inputs = [rounds, *_flat(operands[:changing])]
    return _node(scope, node, "Loop", inputs, body=loop.finish(body.outputs[1:], results))


@writes("while_loop")
def _while_loop(scope: ExportScope, node: Node) -> list[Names]:
    test, body = node.attrs["test"], node.attrs["body"]
    operands, carried = scope.names(node.inputs), len(node.outputs)
    loop, captured = _LoopBody(scope, node.inputs[:carried]), operands[carried:]
    results = loop.scope.run(body, [*loop.carry, *captured])
    # ONNX tests at the end of the body, so the first test goes ahead of the loop.
    *_, starts = scope.inner(scope.writer).run(test, operands)
    *_, goes_on = scope.inner(loop.scope.writer).run(test, [*results, *captured])
    inputs = ["", *starts, *_flat(operands[:carried])]
    return _node(scope, node, "Loop", inputs, body=loop.finish(body.outputs, [goes_on, *results]))


@writes("scan")
def _scan(scope: ExportScope, node: Node) -> list[Names]:
    """As a `Loop`, since `Scan` needs an array to go through, and runtimes want a row in it."""
    step, reverse, writer = node.attrs["step"], node.attrs["reverse"], scope.writer
    operands, carried = scope.names(node.inputs), len(node.outputs) - node.attrs["ys"]
    scanned, length = carried + node.attrs["xs"], node.attrs["length"]
    loop = _LoopBody(scope, node.inputs[:carried])
    call = loop.scope.writer.call
    row = call("Sub", scope.sizes.scalar(length - 1), loop.count) if reverse else loop.count
    rows = [[call("Gather", name, row) for name in x] for x in operands[carried:scanned]]
    results = loop.scope.run(step, [*loop.carry, *rows, *operands[scanned:]])
    inputs = [scope.sizes.scalar(length), *writer.namespace.constant(np.array(True))]
    body = loop.finish(step.outputs, [loop.goes_on, *results])
    outputs = _node(scope, node, "Loop", inputs + _flat(operands[:carried]), body=body)

    def stack(name: str, value: Value) -> str:
        # After no steps, a runtime cannot know the shape of a row.
        name = writer.call("Reshape", name, scope.sizes.vector(value.shape), allowzero=1)
        backwards = (writer.integers([each]) for each in (-1, -(2**63), 0, -1))
        return writer.call("Slice", name, *backwards) if reverse else name

    stacks = zip(outputs[carried:], node.outputs[carried:], strict=True)
    return outputs[:carried] + [[stack(name, value) for name in names] for names, value in stacks]


@exports("check", via=None, on="all")
def _check(*_: Any, **attrs: Any) -> bool:
    """A model cannot raise. `export` refuses the checks that are the user's."""
    return True


@exports("callback", via=None, on="all")
def _callback(*_: Any, **attrs: Any) -> None:
    raise Inexpressible("a model cannot call Python; register an op with a lower rule instead")


@exports("random_integers", "random_normal", "random_permutation", "random_uniform", via=None)
def _draw(*_: Any, **attrs: Any) -> None:
    raise Inexpressible(
        "a model cannot keep a generator's state; make the draw an input, or for dropout, "
        "call eval() on the module"
    )
