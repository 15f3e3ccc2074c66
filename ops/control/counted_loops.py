"""`loop`, the counted loop that a Python `for` or `while` becomes.

Its operands are whether to begin, the carry, and the loop invariants. Its body takes the index, a
0-d integer that binds a symbol, in place of the first; it returns whether to go on, and the carry.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.region_roles import INDEX_ROLE, RegionRoles, numbered
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, symbol_name, symbols_in
from minigraph.core.graph.spec import Spec
from minigraph.core.tracing.loops import INDEX, TRUE
from minigraph.core.tracing.regions import region, runnable, sizes_for
from minigraph.core.tracing.replay import sizes_from
from minigraph.ops.control import batches, tangents
from minigraph.ops.control.loop_gradients import loop_gradient
from minigraph.ops.control.structured import varying_axes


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


def _roles(body: Block, **_: Any) -> RegionRoles:
    carry = numbered("carry", len(body.outputs) - 1)
    return RegionRoles(
        operands=["begins", *(f"first {each}" for each in carry)],
        results=[f"last {each}" for each in carry],
        inputs=[INDEX_ROLE, *carry],
        outputs={"body": ["goes on", *(f"next {each}" for each in carry)]},
    )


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
        jvp=tangents.of_loop,
        batch=batches.of_loop,
        region_roles=_roles,
        uses_all_cores=True,
        folds=False,
        samples=[_sample(3), _sample(0)],
    )
)
