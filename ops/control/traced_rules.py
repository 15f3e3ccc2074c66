"""A node's gradient rule as a block, which shows what it reads of the forward pass."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from minigraph.core.base.mode import in_mode
from minigraph.core.gradients.backward import Entry, pull_back
from minigraph.core.gradients.pullbacks import call_block
from minigraph.core.graph.attrs import sizes_in, with_sizes
from minigraph.core.graph.ir import Block, Node, Value, unpinned
from minigraph.core.graph.sizes import limit_of, limited, symbol, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import substitute
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell
from minigraph.core.tracing.loops import INDEX
from minigraph.ops.control.calling_convention import value_of
from minigraph.ops.control.rebuilding import Sizes, size_tensor


class TracedRule(NamedTuple):
    block: Block  # from the symbols, the cotangents that are given, and `reads`
    symbols: Sequence[Hashable]
    reads: Sequence[Value]  # the node's operands and outputs whose data it needs
    positions: Sequence[int]  # of the operands that get a cotangent

    def __call__(
        self, given: Sequence[Tensor | None], primal: Callable[[Value], Tensor], sizes: Sizes
    ) -> dict[int, Tensor]:
        integers = [size_tensor(substitute(symbol(name), sizes)) for name in self.symbols]
        operands = [*integers, *(g for g in given if g is not None), *map(primal, self.reads)]
        return dict(zip(self.positions, call_block(self.block, operands), strict=True))


def trace_rule(node: Node, given: Sequence[bool], needed: Sequence[bool]) -> TracedRule:
    """`given` says which outputs have a cotangent, and `needed` which operands should get one."""
    values, builder = (*node.inputs, *node.outputs), Builder()
    used = [*(n for value in values for n in value.shape), *sizes_in(tuple(node.attrs.values()))]
    # Under new names, which no symbol that the rule makes can clash with.
    names = sorted(symbols_in(used), key=str)
    renamed = {name: limited(f"?rule{i}", limit_of(name)) for i, name in enumerate(names)}
    sizes = {name: symbol(new) for name, new in renamed.items()}
    binders = [Value(INDEX) for _ in names]
    for binder, name in zip(binders, renamed.values(), strict=True):
        binder.symbol = name
    builder.adopt_symbols(binders)

    def like(value: Value) -> Value:
        return Value(spec_of(with_sizes(value.shape, sizes), value.dtype))

    def tensor(value: Value) -> Tensor:
        return traced(
            Cell(builder, value, read_only="a gradient rule must not change its operands")
        )

    twins = {value: like(value) for value in values if value.constant is None}
    seeds = [like(y) if has_one else None for y, has_one in zip(node.outputs, given, strict=True)]
    operands, outputs = (
        [tensor(twins.get(v, v)) for v in vs] for vs in (node.inputs, node.outputs)
    )
    attrs = {name: with_sizes(value, sizes) for name, value in node.attrs.items()}
    entry = Entry(node.op, attrs, (), (), node.location, lambda: (operands, outputs))
    where = node.location._replace(gradient_of=node.op.name)
    with in_mode(gradients=True, location=where), builder.recording():
        found = dict(pull_back(entry, [tensor(seed) if seed else None for seed in seeds], needed))
        results = tuple(value_of(builder, cotangent) for cotangent in found.values())
    block = unpinned(Block((), tuple(builder.nodes), results))
    read = {value for each in block.nodes for value in each.inputs}.union(results)
    reads = [value for value, twin in twins.items() if twin in read]
    inputs = (*binders, *filter(None, seeds), *(twins[value] for value in reads))
    return TracedRule(block._replace(inputs=inputs), names, reads, list(found))
