"""The gradient of a `loop`: that of the scan which takes the same rounds."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.base import context
from minigraph.core.base.errors import GradientError
from minigraph.core.gradients.pullbacks import pull_back_function, replay
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Dependence
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Dim, limit_of, same_shape, symbols_in
from minigraph.core.tensors.dispatch import as_tensor, dispatch
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor, eager, traced_data
from minigraph.ops.control.flow import connected


def loop_gradient(
    given: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    begins: Tensor,
    *operands: Tensor,
    needed: Sequence[bool],
    **attrs: Any,
) -> list[Tensor | None]:
    body: Block = attrs["body"]
    inner = Block(body.inputs[1:], body.nodes, body.outputs[1:])
    chosen, results = connected(inner, needed[1:], given, len(given))
    if not chosen:
        return [None] * (1 + len(operands))
    pairs = zip(inner.inputs, inner.outputs, strict=False)
    regular = all(same_shape(old.shape, new.shape) for old, new in pairs)

    def run(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        if regular and context.builder.get() is not None:
            return _as_scan(begins, tensors, **attrs)
        return unrolled(begins, tensors, **attrs)

    seeds = [g if i in results else None for i, g in enumerate(given)]
    wanted = [i in chosen for i in range(len(operands))]
    return [None, *pull_back_function(run, operands, seeds, wanted)]


def _as_scan(begins: Tensor, operands: Sequence[Tensor], **attrs: Any) -> Sequence[Tensor]:
    from minigraph.ops.indexing.positions import LARGEST_COUNT, as_size

    body, start, step = attrs["body"], attrs["start"], attrs["step"]
    carried, most = len(body.outputs) - 1, min(limit_of(body.inputs[0].symbol) - 1, LARGEST_COUNT)

    def one_round(carry: Sequence[Tensor], index: Tensor) -> Any:
        position = as_tensor(as_size(index, int(most)))
        _, *new = replay(body, [position, *carry, *operands[carried:]])
        return tuple(new), None

    indices = FUNCTIONS["arange"](_rounds_taken(begins, operands, **attrs)) * step + start
    return FUNCTIONS["scan"](one_round, tuple(operands[:carried]), indices)[0]


def _rounds_taken(begins: Tensor, operands: Sequence[Tensor], **attrs: Any) -> Dim:
    """A loop that may stop early runs once more, with its last index as a part of its carry."""
    from minigraph.ops.control.counted import INDEX, round_count
    from minigraph.ops.indexing.positions import as_size

    body, start, stop, step = (attrs[name] for name in ("body", "start", "stop", "step"))
    if stop is not None and body.outputs[0].constant and _data(begins, Dependence.SCALARS):
        return round_count(start, stop, step)
    (index, *inputs), (goes_on, *carry) = body.inputs, body.outputs
    last = type(index)(INDEX)
    counting = Block((index, last, *inputs), body.nodes, (goes_on, index, *carry))
    with context.setting(context.gradients, False):
        given = [begins, as_tensor(start - step), *operands]
        reached, *_ = dispatch(get_op("loop"), given, attrs | {"body": counting})
        return as_size((reached - start) // step + 1)


def _data(tensor: Tensor, most: Dependence = Dependence.STORED) -> dt.Array | None:
    return traced_data(tensor, most) if tensor._place else tensor._array


def unrolled(begins: Tensor, operands: Sequence[Tensor], **attrs: Any) -> Sequence[Tensor]:
    """The loop's results, from a call of each op for each round."""
    body, start, stop, step = (attrs[name] for name in ("body", "start", "stop", "step"))
    carry, fixed = operands[: len(body.outputs) - 1], operands[len(body.outputs) - 1 :]
    if symbols_in((start, stop)):
        raise GradientError(_RAGGED)
    for index in itertools.count(start, step) if stop is None else range(start, stop, step):
        if (goes_on := _data(begins)) is None:
            raise GradientError(_RAGGED)
        if not goes_on:
            break
        begins, *carry = replay(body, [eager(np.array(index, np.int64)), *carry, *fixed])
    return carry


_RAGGED = (
    "its arrays change size from round to round, and how many rounds it takes is known only when "
    "the graph runs. Keep the arrays at one size, with np.where in place of a mask"
)
