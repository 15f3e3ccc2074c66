"""Recording loops and branches over dicts of tensors, for the transforms that rewrite regions.

Unlike `scan` and `cond`, these neither copy nor check what they are given.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.graph.ir import Block
from minigraph.core.graph.sizes import Dim, Shape, never_negative, same
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.loops import TRUE, Counter
from minigraph.core.tracing.regions import RegionBuilder, append_with_regions
from minigraph.ops.control.branches import COND
from minigraph.ops.control.calling_convention import tensors_of, value_of

Tensors = dict[Any, Tensor]
GOES_ON = "goes on"  # the key of a 0-d bool: whether a loop takes another iteration


def the_builder() -> Builder:
    builder = current_builder()
    assert builder
    return builder


def varying_axes(body: Block) -> list[list[int]]:
    """For each part of a `loop`'s carry, the axes whose size may change between iterations."""
    return [
        [axis for axis, size in enumerate(old.shape) if not same(size, new.shape[axis])]
        for old, new in zip(body.inputs[1:], body.outputs[1:], strict=False)
    ]


def conformed(x: Tensor, shape: Shape) -> Tensor:
    """`x` with sizes that are equal to its own, though they may be written in other symbols."""
    if all(map(same, x.shape, shape)):
        return x
    builder = the_builder()
    value = builder.with_shape(value_of(builder, x), shape, "size {} is not {}", ShapeError)
    return tensors_of(builder, [value])[0]


def record_loop(
    start: Dim,
    stop: Dim | None,
    step: int,
    carry: Tensors,
    iteration: Callable[[Dim, Tensors], Tensors],
    varying: Mapping[Hashable, Sequence[int]] | None = None,
) -> Tensors:
    """The carry after `carry = iteration(index, carry)` for each index in the range.

    With `GOES_ON` in `carry` and in each result, the loop ends as soon as that is false. The sizes
    of a part of the carry may change on its `varying` axes.
    """
    outer, counter = the_builder(), Counter(start, stop, step)
    parts = {key: x for key, x in carry.items() if key != GOES_ON}
    if stop is not None and never_negative((start - stop) * step):
        return parts
    shapes = {
        key: [None if axis in (varying or {}).get(key, ()) else n for axis, n in enumerate(x.shape)]
        for key, x in parts.items()
    }
    with RegionBuilder(outer, of_statement=True).recording() as body:
        value, index = counter.bind(body)
        parameters = [body.parameter(spec_of(tuple(shapes[k]), x.dtype)) for k, x in parts.items()]
        results = iteration(index, dict(zip(parts, tensors_of(body, parameters), strict=True)))
        body.first_inputs = [value]
        body.first_results = [value_of(body, results[GOES_ON]) if GOES_ON in carry else TRUE]
        for key, shape in shapes.items():
            sizes = zip(shape, results[key].shape, strict=True)
            result = conformed(results[key], tuple(new if n is None else n for n, new in sizes))
            body.results.append(value_of(body, result))
    begins = value_of(outer, carry[GOES_ON]) if GOES_ON in carry else TRUE
    outputs = counter.append(body, [value_of(outer, x) for x in parts.values()], begins)
    return dict(zip(parts, tensors_of(outer, outputs), strict=True))


def record_branch(pred: Tensor, arm: Callable[[str], Tensors]) -> Tensors:
    """What `arm("if_true")` gives if `pred` holds, or else `arm("if_false")`: the same keys."""
    if (known := constant_data(pred)) is not None:
        return arm("if_true" if known else "if_false")
    outer, regions = the_builder(), {}
    keys: list[Any] = []
    for name in ("if_true", "if_false"):
        with RegionBuilder(outer, of_statement=True).recording() as regions[name]:
            results = arm(name)
            keys = keys or list(results)
            regions[name].results = [value_of(regions[name], results[key]) for key in keys]
    leading = [value_of(outer, pred)]
    outputs = append_with_regions(outer, COND, regions, [], leading=leading, repeats=False)
    return dict(zip(keys, tensors_of(outer, outputs), strict=True))
