"""Loop unrolling, and folding of branches on known values. For Dask and ONNX export."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import Error
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.graph.sizes import symbols_in
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.replay import replay, sizes_from
from minigraph.ops.checks.positions import LARGEST_COUNT, POSITION
from minigraph.ops.control.branches import COND
from minigraph.ops.control.counted_loops import LOOP

# What unrolling one loop may cost. Elementwise nodes fuse, and so count for less than others.
_MOST_WORK, _WORK_UNFUSED = 100_000, 25


class _RoundsUnknown(Exception):
    """A loop's rounds depend on the data, or are too many."""


class Unroller(Builder):
    """Copies blocks. The loops, branches and checks that its known values decide disappear."""

    def __init__(self) -> None:
        super().__init__()
        self._work_left: int | None = None  # None outside loops

    def _symbol_prefix(self) -> str:
        return "?copy."  # like no symbol of an input

    def gains_by_unrolling(self, loop: Node) -> bool:
        return True

    def copy(
        self, block: Block, operands: Sequence[Value], fed: Mapping[Hashable, int] | None = None
    ) -> tuple[Value, ...]:
        sizes = self._sizes(block.inputs, operands) | dict(fed or {})
        return replay(remove_dead_code(block), operands, self.place, sizes, self._sizes)

    def _sizes(self, declared: Sequence[Value], given: Sequence[Value]) -> dict[Hashable, Any]:
        sizes = sizes_from(declared, given)
        for value, actual in zip(declared, given, strict=True):
            if value.symbol is None:
                continue
            if (known := self._known(actual)) is not None:
                sizes[value.symbol] = known
            elif value.symbol not in sizes:
                position = {"size": LARGEST_COUNT, "step": 1}
                [sizes[value.symbol]] = self.emit(POSITION, [actual], position)[0].sizes
        return sizes

    def _known(self, value: Value) -> int | None:
        try:
            data = self.peek(value)
        except Exception:  # it fails again when it runs
            return None
        return None if data is None else int(data)

    def place(self, node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        """Add a node on operands of this builder's."""
        node = node._replace(inputs=inputs)
        fuses = node.op.kind == "elementwise" or not any(value.shape for value in node.inputs)
        self._spend(1 if fuses else _WORK_UNFUSED)
        if node.op.is_check and self._known(node.inputs[0]):
            return node.inputs[:1]
        if node.op is COND and (truth := self._known(node.inputs[0])) is not None:
            return self.copy(node.attrs["if_true" if truth else "if_false"], node.inputs[1:])
        if node.op is LOOP and (self._work_left is not None or self.gains_by_unrolling(node)):
            outermost, start = self._work_left is None, len(self.nodes)
            self._work_left = _MOST_WORK if outermost else self._work_left
            try:
                return self._unrolled(node.inputs, **node.attrs)
            except (_RoundsUnknown, Error):  # an error belongs to the run, which may not get there
                del self.nodes[start:]
            finally:
                self._work_left = None if outermost else self._work_left
        self.keeps_failures = node.pinned
        return self.emit(node.op, node.inputs, node.attrs, node.location)

    def _spend(self, work: int) -> None:
        if self._work_left is not None:
            self._work_left -= work
            if self._work_left < 0:
                raise _RoundsUnknown

    def _unrolled(
        self, operands: Sequence[Value], body: Block, start: Any, stop: Any, step: int
    ) -> Sequence[Value]:
        (goes_on, *carry), fixed = operands[: len(body.outputs)], operands[len(body.outputs) :]
        if symbols_in((start, stop)):
            raise _RoundsUnknown
        runs_to_the_end = stop is not None and body.outputs[0].constant
        if runs_to_the_end and (stop - start) // step * len(body.nodes) > _MOST_WORK:
            raise _RoundsUnknown
        for index in itertools.count(start, step) if stop is None else range(start, stop, step):
            if (truth := self._known(goes_on)) is None:
                raise _RoundsUnknown
            if not truth:
                break
            self._spend(1)
            goes_on, *carry = self.copy(body, [Value.holding(np.array(index)), *carry, *fixed])
        return carry
