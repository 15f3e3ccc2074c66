"""Recording a block again with all its regions, and with every kind of loop as a `loop`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph.ir import Block, Node, Value, unpinned
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import Dim, limit_of
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.dispatch import apply, as_tensor, dispatch
from minigraph.core.tensors.tensor import NUMPY_SCALAR, Tensor, constant_data, eager, with_form
from minigraph.core.tracing.regions import outer_shape
from minigraph.core.tracing.replay import replay, sizes_from
from minigraph.ops.checks.positions import LARGEST_COUNT, as_size
from minigraph.ops.control.structured import (
    GOES_ON,
    Tensors,
    record_branch,
    record_loop,
    varying_axes,
)
from minigraph.ops.creation import zeros
from minigraph.ops.indexing.slicing import SLICE, UPDATE_SLICE

Sizes = dict[Hashable, Any]


def size_tensor(size: Dim) -> Tensor:
    return with_form(as_tensor(size), NUMPY_SCALAR)


def as_symbol(integer: Tensor, like: Hashable) -> Dim:
    """An integer as a size, with the range of the symbol that it once was."""
    return as_size(integer, int(min(limit_of(like) - 1, LARGEST_COUNT)))


def sizes_of(inputs: Sequence[Value], operands: Sequence[Any]) -> Sizes:
    sizes = sizes_from(inputs, operands)
    for value, operand in zip(inputs, operands, strict=True):
        if value.symbol is not None and value.symbol not in sizes:
            sizes[value.symbol] = as_symbol(operand, value.symbol)
    return sizes


def as_tensors(given: Sequence[Any]) -> list[Tensor]:
    """What `replay` hands over, in which constants are still values."""
    return [eager(x.constant) if type(x) is Value else x for x in given]  # type: ignore[arg-type]


def is_always_true(value: Value) -> bool:
    return value.constant is not None and bool(value.constant)


class Rebuilder:
    """The new graph has no checks: it is for work that the original has already done.

    Its regions name each outer symbol as the blocks around them do. A subclass can thread tensors
    of its own through the regions with `extra_carry` and `resume`.
    """

    repeat: Callable[..., Tensors] = staticmethod(record_loop)

    def extra_carry(self) -> Tensors:
        return {}

    def resume(self, carry: Tensors) -> None:
        """Take up the extra carry: as a region begins, and after it."""

    def block(self, block: Block, operands: Sequence[Tensor]) -> list[Tensor]:
        sizes = sizes_of(block.inputs, operands)
        return as_tensors(replay(unpinned(block), operands, self.node, sizes))

    def node(self, node: Node, inputs: Sequence[Any]) -> Sequence[Tensor]:
        with in_mode(gradients=current_mode().gradients and node.tracked):
            if node.regions:
                return self.regions(node.attrs, as_tensors(inputs))
            return self.call(node.op, as_tensors(inputs), node.attrs)

    def call(self, op: Op, operands: Sequence[Tensor], attrs: Mapping[str, Any]) -> list[Tensor]:
        return dispatch(op, operands, attrs)

    def regions(self, attrs: Mapping[str, Any], operands: Sequence[Tensor]) -> list[Tensor]:
        """The results of a node with regions. Its attributes tell which op it is."""
        if "if_true" in attrs:
            return self.branch(operands, attrs)
        if "test" in attrs:
            return self.while_loop(operands, **attrs)
        return self.loop(operands, **attrs) if "body" in attrs else self.scan(operands, **attrs)

    def branch(self, operands: Sequence[Tensor], arms: Mapping[str, Block]) -> list[Tensor]:
        before = self.extra_carry()

        def arm(name: str) -> Tensors:
            self.resume(before)
            return dict(enumerate(self.block(arms[name], operands[1:]))) | self.extra_carry()

        self.resume(results := record_branch(operands[0], arm))
        return [results[i] for i in range(len(arms["if_true"].outputs))]

    def loop(
        self, operands: Sequence[Tensor], body: Block, start: Dim, stop: Dim | None, step: int
    ) -> list[Tensor]:
        carried = range(len(body.outputs) - 1)
        first: Tensors = {i: operands[1 + i] for i in carried}
        if not (constant_data(operands[0]) and is_always_true(body.outputs[0])):
            first[GOES_ON] = operands[0]

        def iteration(index: Dim, carry: Tensors) -> Tensors:
            self.resume(carry)
            given = [
                size_tensor(index),
                *(carry[i] for i in carried),
                *operands[len(carried) + 1 :],
            ]
            goes_on, *results = self.block(body, given)
            return {GOES_ON: goes_on, **dict(enumerate(results)), **self.extra_carry()}

        varying: Any = dict(enumerate(varying_axes(body)))
        last = self.repeat(start, stop, step, first | self.extra_carry(), iteration, varying)
        self.resume(last)
        return [last[i] for i in carried]

    def while_loop(self, operands: Sequence[Tensor], test: Block, body: Block) -> list[Tensor]:
        count = len(body.outputs)

        def tested(carry: Sequence[Tensor]) -> Tensors:
            *written, goes_on = self.block(test, [*carry, *operands[count:]])
            return {GOES_ON: goes_on, **dict(enumerate([*written, *carry[len(written) :]]))}

        def iteration(_: Dim, carry: Tensors) -> Tensors:
            return tested(self.block(body, [*carry.values(), *operands[count:]]))

        return list(self.repeat(0, None, 1, tested(operands[:count]), iteration).values())

    def scan(
        self, operands: Sequence[Tensor], step: Block, xs: int, ys: int, length: Dim, reverse: bool
    ) -> list[Tensor]:
        count = len(step.outputs) - ys
        scanned, fixed = operands[count : count + xs], operands[count + xs :]
        like_rows = [spec_of(x.shape[1:], x.dtype) for x in scanned]
        sizes = sizes_of(step.inputs, [*operands[:count], *like_rows, *fixed])
        stacks = [
            zeros((length, *outer_shape(y, sizes)), dtype=y.dtype) for y in step.outputs[count:]
        ]

        def iteration(index: Dim, carry: Tensors) -> Tensors:
            held, rows = list(carry.values()), [apply(SLICE, x, key=index) for x in scanned]
            results = self.block(step, [*held[:count], *rows, *fixed])
            written = map(partial(apply, UPDATE_SLICE, key=index), held[count:], results[count:])
            return dict(enumerate([*results[:count], *written]))

        first = dict(enumerate([*operands[:count], *stacks]))
        span = (length - 1, -1, -1) if reverse else (0, length, 1)
        return list(self.repeat(*span, first, iteration).values())
