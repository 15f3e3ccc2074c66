"""Translating a block, node by node, by applying rules until only ONNX's own nodes are left."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

import minigraph as mg
from minigraph.core.base.mode import in_mode, quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Dependence, Node, Value, unpinned
from minigraph.core.graph.sizes import differ, same, symbols_in
from minigraph.core.runtime.interpreter import blame, foldable
from minigraph.core.tensors.dispatch import as_tensors, call_rule
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.builder import Builder
from minigraph.executor.passes import PASSES
from minigraph.onnx.exporting.rectifiers import with_rectifiers
from minigraph.onnx.exporting.rules import RULES, Inexpressible, Rule, raw, to
from minigraph.onnx.exporting.sizes import SizeWriter
from minigraph.onnx.exporting.writer import Writer

# The ONNX name of a value, or of each part of a complex one.
Names = Sequence[str]
Primitive = Callable[["ExportScope", Node], Sequence[Names]]
P = TypeVar("P", bound=Primitive)

# The ops that are written straight into the model, by name.
PRIMITIVES: dict[str, Primitive] = {}

_DEEPEST = 48


def writes(name: str) -> Callable[[P], P]:
    def register(function: P) -> P:
        PRIMITIVES[name] = function
        return function

    return register


class _RuleBuilder(Builder):
    """Records what rules do. It has no kernels for `raw` nodes, so it only folds constants."""

    def __init__(self, depth: int) -> None:
        super().__init__(folds=True)
        self.depth = depth

    def peek(self, wanted: Value, most: Dependence = Dependence.STORED) -> Array | None:
        return wanted.constant

    def _fold(self, node: Node) -> tuple[Value, ...] | None:
        return super()._fold(node) if foldable(node) else None

    def _symbol_prefix(self) -> str:
        return f"?rule.{self.depth}."  # like no symbol of the graph's own


class ExportScope:
    """Translates one use of a block. `refused` collects each unexportable node, with a reason."""

    def __init__(self, writer: Writer, refused: list[tuple[Node, str]], depth: int = 0) -> None:
        self.writer, self.refused, self.depth = writer, refused, depth
        self.sizes = SizeWriter(writer)
        self._builder = _RuleBuilder(depth)
        self._names: dict[Value, Names] = {}

    def inner(self, writer: Writer) -> ExportScope:
        return ExportScope(writer, self.refused, self.depth + 1)

    def run(self, block: Block, inputs: Sequence[Names]) -> list[Names]:
        """Write the block, given the names of its inputs, and return those of its outputs."""
        block = unpinned(block)
        for simplify in (*PASSES["numpy"], with_rectifiers):
            block = quietly(simplify, block)
        self._bind(block.inputs, inputs)
        for node in block.nodes:
            try:
                with in_mode(location=node.location):
                    self._translate(node, 0)
            except Inexpressible as reason:
                self.refused.append((node, str(reason)))
                self._bind(node.outputs, [self.fresh(value) for value in node.outputs])
        return self.names(block.outputs)

    def names(self, values: Iterable[Value]) -> list[Names]:
        constant = self.writer.namespace.constant
        return [self._names[v] if v.constant is None else constant(v.constant) for v in values]

    def fresh(self, value: Value) -> Names:
        return [self.writer.namespace.fresh("value") for _ in range(1 + _is_complex([value]))]

    def _bind(self, values: Sequence[Value], names: Sequence[Names]) -> None:
        self._builder.adopt_symbols(values)
        for value, given in zip(values, names, strict=True):
            self._names[value] = given
            self.sizes.bind(given[0], value)

    def _translate(self, node: Node, depth: int) -> None:
        if all(not symbols_in(v.shape) and not v.spec.size for v in node.outputs):
            names = self.names(Value.holding(np.zeros(v.shape, v.dtype)) for v in node.outputs)
        elif node.op.built_in and node.op.name in PRIMITIVES:
            names = list(PRIMITIVES[node.op.name](self, node))
        else:
            names = self.names(self._expand(node, depth))
        self._bind(node.outputs, names)

    def _expand(self, node: Node, depth: int) -> list[Value]:
        builder = self._builder
        if depth == _DEEPEST:
            raise Inexpressible("a lower rule calls itself, directly or through other ops")
        steps: list[Node] = []
        builder.nodes = steps
        try:
            rule = partial(_apply_rule, node)
            results = call_rule(builder, rule, node.inputs, "it is an op's operand") or []
        except Inexpressible:
            raise
        except Exception as error:
            blame(error, node)
            raise
        if builder.states:
            builder.states.clear()
            raise Inexpressible("its lower rule uses a Parameter or a draw; make that an operand")
        for step in Block((), tuple(steps), tuple(results)).live_nodes():
            known = len(self.refused)
            try:
                self._translate(step, depth + 1)
                if self.refused[known:]:  # in a region of the rule's, which the user never wrote
                    step, cause = self.refused[known]
                    del self.refused[known:]
                    raise Inexpressible(cause)
            except Inexpressible as reason:
                if depth or node.op.built_in:
                    raise
                raise Inexpressible(f"its lower rule uses {step.op}: {reason}") from None
        return results


def _is_complex(values: Iterable[Value]) -> bool:
    return any(value.dtype.kind == "c" for value in values)


def _rule_of(node: Node) -> Rule:
    op = node.op
    if op.built_in and (key := (op.name, _is_complex(node.inputs + node.outputs))) in RULES:
        return RULES[key]
    if op.onnx and not _is_complex(node.inputs + node.outputs):
        return Rule(partial(op.onnx, raw), dt.widened, False)
    if op.lower:
        return Rule(op.lower, None, False)
    if not op.built_in:
        raise Inexpressible("it has no lower rule; give register_op one, written in other ops")
    for_reals = op.onnx or (op.name, False) in RULES
    raise Inexpressible(f"ONNX has no operator for it{' on complex values' if for_reals else ''}")


def _apply_rule(node: Node, *operands: Tensor) -> list[Tensor]:
    function, via, shaped = _rule_of(node)
    attrs = {**node.attrs, "out": node.outputs[0].shape} if shaped else node.attrs
    given = function(*([to(x, via(x.dtype)) for x in operands] if via else operands), **attrs)
    if given is NotImplemented:
        raise Inexpressible("its lower rule returns NotImplemented for these operands")
    results = as_tensors(given)
    if not node.op.built_in:
        _check_lowering(results, node.outputs)
    return [_fitted(x, value) for x, value in zip(results, node.outputs, strict=True)]


def _check_lowering(results: Sequence[Tensor], outputs: Sequence[Value]) -> None:
    def fits(x: Tensor, value: Value) -> bool:
        same_kind = (x.dtype, x.ndim) == (value.dtype, len(value.shape))
        return same_kind and not any(map(differ, x.shape, value.shape))

    if len(results) != len(outputs) or not all(map(fits, results, outputs)):
        got, inferred = (
            ", ".join(str(mg.Spec(x.shape, x.dtype)) for x in each) for each in (results, outputs)
        )
        raise Inexpressible(f"its lower rule gives {got}, but its inference says {inferred}")


def _fitted(x: Tensor, value: Value) -> Tensor:
    x, shape = to(x, value.dtype), value.shape
    pairs: Any = zip(x.shape, shape, strict=False)
    if x.ndim == len(shape) and not any(same(a, 1) and not same(b, 1) for a, b in pairs):
        return x
    return mg.broadcast_to(x, shape)


@writes("raw")
def _raw(scope: ExportScope, node: Node) -> list[Names]:
    attributes = dict(node.attrs)
    inputs = [name for [name] in scope.names(node.inputs)]
    outputs = scope.writer.node(attributes.pop("operator"), inputs, len(node.outputs), **attributes)
    return [[name] for name in outputs]


@writes("vector")
def _vector(scope: ExportScope, node: Node) -> list[Names]:
    return [[scope.sizes.vector(node.attrs["sizes"])]]


@writes("size")
def _size(scope: ExportScope, node: Node) -> list[Names]:
    return [[scope.sizes.scalar(node.attrs["size"])]]


@writes("pair")
def _pair(scope: ExportScope, node: Node) -> list[Names]:
    return [[name for [name] in scope.names(node.inputs)]]


@writes("real")
def _real(scope: ExportScope, node: Node) -> list[Names]:
    return [scope.names(node.inputs)[0][:1]]


@writes("imaginary")
def _imaginary(scope: ExportScope, node: Node) -> list[Names]:
    return [scope.names(node.inputs)[0][1:]]
