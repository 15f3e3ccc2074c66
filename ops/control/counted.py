"""`loop`, which a Python `for` or `while` becomes: rounds that an index counts.

Its operands are whether to begin, the carry, and what stays the same. Its body takes the index, a
0-d integer that binds a symbol, in place of the first; it returns whether to go on, and the carry.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from minigraph.core.base import context
from minigraph.core.base.errors import AttrError, BoundsError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import (
    Dim,
    Shape,
    bounds,
    maximum,
    never_negative,
    same,
    symbol_name,
    symbols_in,
)
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.regions import (
    RegionBuilder,
    append_with_regions,
    region,
    runnable,
    sizes_for,
    sizes_from,
)
from minigraph.ops.control import passing
from minigraph.ops.control.counted_gradient import loop_gradient

INDEX = spec_of((), dt.int64)
TRUE = Value.holding(np.array(True))


def round_count(start: Dim, stop: Dim, step: int) -> Dim:
    """The length of `range(start, stop, step)`."""
    distance = stop - start if step > 0 else start - stop
    return (maximum(distance, 0) + abs(step) - 1) // abs(step)


def index_range(start: Dim, stop: Dim | None, step: int) -> tuple[float, float]:
    """The lowest and the highest that an index can be."""
    if stop is None:
        return bounds(start)[0], math.inf
    if step > 0:
        return bounds(start)[0], bounds(stop)[1] - 1
    return bounds(stop)[0] + 1, bounds(start)[1]


def varying_axes(body: Block) -> list[list[int]]:
    """For each part of the carry, the axes whose size may change from round to round."""
    return [
        [axis for axis, size in enumerate(old.shape) if not same(size, new.shape[axis])]
        for old, new in zip(body.inputs[1:], body.outputs[1:], strict=False)
    ]


def _step(name: str, value: Any, *_: Spec) -> int:
    if not 0 < abs(step := attrs.integer(name, value)) < 1 << 62:
        raise AttrError(f"{name} must be a number other than 0 that fits 62 bits, not {step}")
    return step


def _shapes(
    begins: Spec, *operands: Spec, body: Block, start: Dim, stop: Dim | None, step: int
) -> list[Any]:
    sizes_for(body, [INDEX, *operands])
    expected = [(0, dt.bool_), *((x.ndim, x.dtype) for x in operands)][: len(body.outputs) or 1]
    if begins.ndim or [(v.spec.ndim, v.dtype) for v in body.outputs] != expected:
        raise ShapeError("the results of body must be a 0-d bool, and then be like the carry")
    if body.inputs[0].symbol is None or (stop is None and step < 0):
        raise ShapeError("the index must bind a symbol, and count up if there is no stop")
    lowest = start if step > 0 or stop is None else stop + 1
    require_at_least(lowest, 0, "the index must not be negative, but can be {}")
    sizes = [size for value in body.inputs for size in value.sizes]
    shapes = []
    for x, value, axes in zip(operands, body.inputs[1:], varying_axes(body), strict=False):
        for name in (symbol_name(value.shape[axis]) for axis in axes):
            if sum(name in symbols_in([size]) for size in sizes) != 1:
                raise ShapeError("a size of the carry that changes must be a symbol of its own")
        shapes.append([None if axis in axes else size for axis, size in enumerate(x.shape)])
    return shapes


def _loop(goes_on: Any, *arrays: dt.Array, body: Any, start: int, stop: Any, step: int) -> Any:
    (block, run), inputs = runnable(body), [np.array(0), *arrays]
    carried = slice(1, len(block.outputs))
    for index in itertools.count(start, step) if stop is None else range(start, stop, step):
        if not goes_on:
            break
        inputs[0] = np.array(index, np.int64)
        goes_on, *inputs[carried] = run(inputs, sizes_from(block.inputs, inputs))
    pairs = zip(inputs[carried], arrays, strict=False)
    return tuple(last.copy() if last is first else last for last, first in pairs)


def _sample(stop: int) -> Sample:
    index, a, b = inputs = Value(INDEX), Value(Spec("n", "int8")), Value(Spec("n", "int8"))
    index.symbol = "?i"
    swap = Block(inputs, (), (TRUE, b, a))
    return Sample(np.array(True), *np.eye(2, dtype="int8"), body=swap, start=0, stop=stop, step=1)


LOOP = register(
    Op(
        name="loop",
        doc=(
            "Runs the region `body` for each index in `range(start, stop, step)`, or without end "
            "if `stop` is None, for as long as `begins` and then the body's first result hold. Its "
            "other results replace the first operands, and may differ from them in size."
        ),
        operands=("begins", "*operands"),
        attrs={
            "body": Attr(region),
            "start": Attr(attrs.dim),
            "stop": Attr(attrs.optional(attrs.dim)),
            "step": Attr(_step, 1),
        },
        operand_dtypes={"begins": dt.BOOL},
        infer_shape=_shapes,
        infer_dtype=lambda *_, body, **__: [value.dtype for value in body.outputs[1:]],
        kernel=_loop,
        grad=loop_gradient,
        grad_takes_all=True,
        uses_all_cores=True,
        folds=False,
        samples=[_sample(3), _sample(0)],
    )
)


class Counter:
    """The index of a loop over `range(start, stop, step)`, as a size.

    A symbol is never negative, and knows its upper limit. So it stands for the index less its
    lowest value or, where that is not known, for the number of the round.
    """

    def __init__(self, start: Dim, stop: Dim | None, step: int = 1) -> None:
        low, high = index_range(start, stop, step)
        self._origin: Dim
        if math.isfinite(low) or stop is None:
            self._origin, self._scale = int(low), 1
            start, stop = start - int(low), None if stop is None else stop - int(low)
            self._limit = high - low + 1
        else:
            self._origin, self._scale = start, step
            start, stop, step = 0, round_count(start, stop, step), 1
            self._limit = bounds(stop)[1]
        self.attrs: dict[str, Any] = {"start": start, "stop": stop, "step": step}

    def bind(self, builder: Builder) -> tuple[Value, Dim]:
        """The body's first input, and the index."""
        value = Value(INDEX)
        return value, self._origin + self._scale * builder.bind_symbol(value, self._limit)

    def append(
        self, body: RegionBuilder, carry: Sequence[Value], begins: Value = TRUE
    ) -> tuple[Value, ...]:
        return append_with_regions(
            body.outer, LOOP, {"body": body}, carry, leading=[begins], **self.attrs
        )


@contextmanager
def counting(start: Dim, stop: Dim, step: int = 1) -> Iterator[Dim]:
    """For native forms: the `with` block is a loop's body, which works by writing to tensors."""
    builder, counter = context.builder.get(), Counter(start, stop, step)
    assert builder
    # A body that never runs may not even be valid, as where it indexes an empty axis.
    never_runs = never_negative((start - stop) * step)
    with (
        suppress(*[BoundsError] * never_runs),
        passing.new_region(builder, of_statement=True) as body,
    ):
        value, index = counter.bind(body)
        body.first_inputs, body.first_results = [value], [TRUE]
        yield index
    if not never_runs:
        counter.append(body, [])


@contextmanager
def counting_over(shape: Shape) -> Iterator[tuple[Dim, ...]]:
    """`counting` for each position in an array, in C order."""
    with ExitStack() as loops:
        yield tuple([loops.enter_context(counting(0, size)) for size in shape])


# Only native code uses it, so it is not registered.
UNFILLED = Op(
    name="unfilled",
    operands=(),
    attrs={"shape": Attr(attrs.shape), "dtype": Attr(attrs.dtype)},
    infer_shape=lambda shape, dtype: shape,
    infer_dtype=lambda shape, dtype: dtype,
    kernel=np.zeros,
    routine="unfilled",
    folds=False,
)


def unfilled(shape: Shape, dtype: dt.DType) -> Tensor:
    """For native forms: an array of which each element will be written before it is read."""
    return apply(UNFILLED, shape=shape, dtype=dtype)


@cache
def without_native_form(op: Op) -> Op:
    """For native forms: the op itself, for the operands that the run finds its kernel better at."""
    return replace(op, native_form=None)
