"""Splitting an eager tensor into rows, and stacking rows, each as one step of the tape.

A step for each row would make a whole array for its cotangent, which is quadratic in the length.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError, ShapeError
from minigraph.core.base.mode import current_mode, is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors import tape
from minigraph.core.tensors.taping import note_step, unlisted_op
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, data_of, eager, form_of, is_live
from minigraph.ops.control.calling_convention import default_form
from minigraph.ops.creation import zeros_like
from minigraph.ops.joining import concat


def rows_of(x: Tensor) -> Sequence[Tensor] | Tensor:
    """The rows of `x`, for `row` to read. That is `x` itself unless it is tracked or a state."""
    if not is_live(x):
        return x
    # A step may write to a state, but a graph goes through the rows that it had at the start.
    array = data_of(x, "an eager call").copy()
    rows = [eager(array[i, ...], default_form(x.shape[1:])) for i in range(len(array))]
    note_step(_SPLIT, [x], rows)
    return rows


def row(rows: Sequence[Tensor] | Tensor, position: int) -> Tensor:
    if not isinstance(rows, Tensor):
        return rows[position]
    return eager(data_of(rows, "an eager call")[position, ...], default_form(rows.shape[1:]))


class Stack:
    """The values that one y takes in an eager scan."""

    def __init__(self, name: str, first: Tensor, length: int) -> None:
        self._name, self._array = name, np.zeros((length, *first.shape), first.dtype)
        self._only_numbers = True
        self._origins: dict[int, tape.Origin | None] = {}
        self._specs: dict[int, Spec] = {}

    def put(self, position: int, y: Tensor) -> None:
        is_number, shape = form_of(y) == PYTHON_NUMBER, self._array.shape[1:]
        if y.dtype != self._array.dtype and (self._only_numbers or is_number):
            held = dt.python_type(self._array.dtype) if self._only_numbers else self._array.dtype
            dtype = dt.common(held, dt.python_type(y.dtype) if is_number else y.dtype)
            self._array = self._array.astype(dtype, copy=False)
        self._only_numbers &= is_number
        if y.shape != shape or not (is_number or y.dtype == self._array.dtype):
            error = DTypeError if y.shape == shape else ShapeError
            earlier, now = spec_of(shape, self._array.dtype), spec_of(y.shape, y.dtype)
            raise error(f"{self._name} is {earlier} in one step and {now} in another")
        self._array[position] = data_of(y, "an eager call")
        if tape.is_tracked(y) and current_mode().gradients:
            self._origins[position] = tape.origin_of(y)
            self._specs[position] = spec_of(y.shape, y.dtype)

    def finish(self) -> Tensor:
        stacked = eager(self._array)
        if self._origins:
            attrs, spec = {"positions": tuple(self._origins)}, spec_of(stacked.shape, stacked.dtype)
            origins, specs = list(self._origins.values()), list(self._specs.values())
            tape.restart(stacked, tape.Origin(tape.Step(_STACK, attrs, origins, specs, [spec])))
        return stacked


def _split_rule(given: Any, rows: Any, x: Tensor, *, needed: Any) -> Tensor:
    if is_tracing():  # as under the `vmap` of a Jacobian
        pairs = zip(given, rows, strict=True)
        return concat([(zeros_like(y) if g is None else g)[None] for g, y in pairs])
    stack = Stack("a cotangent", rows[0], len(rows))
    for position, cotangent in enumerate(given):
        if cotangent is not None:
            stack.put(position, cotangent)
    return stack.finish()


def _stack_rule(given: Any, outputs: Any, *_: Tensor, positions: Any, needed: Any) -> list[Tensor]:
    if is_tracing():
        return [given[0][position] for position in positions]
    rows = rows_of(given[0])
    return [row(rows, position) for position in positions]


_SPLIT, _STACK = unlisted_op("scan", _split_rule), unlisted_op("scan", _stack_rule)
