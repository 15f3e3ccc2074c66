"""Writing into a tensor, eagerly or under a trace."""

from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError, GradientError, WriteError
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Value
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import same_shape
from minigraph.core.tensors.dispatch import call_rule, dispatch, place_in
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.taping import LEAF_WRITTEN, note_write
from minigraph.core.tensors.tensor import Tensor, data_of
from minigraph.core.tracing import cells
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Place


def assign(target: Tensor, value: Tensor) -> None:
    """Write `value` over all of `target`. It has that dtype, and broadcasts to that shape."""
    with in_mode(profile=None):
        if not same_shape(value.shape, target.shape):
            [value] = dispatch(get_op("broadcast_to"), [value], {"shape": target.shape})
        if (builder := current_builder()) is None:
            array = data_of(target, "a write")
            if not array.flags.writeable:
                raise WriteError("the target is read-only")
            source = data_of(value, "a write")
            note_write(target, value)
            np.copyto(array, source)
        else:
            _record_write(builder, place_in(builder, target), value)


def _record_write(builder: Builder, place: Place, value: Tensor) -> None:
    cell, tracking = place.cell, current_mode().gradients
    if cell.leaf and tracking and not cell.leaf.updatable:
        raise GradientError(LEAF_WRITTEN)
    old, inexact = cell.value, dt.within(value.dtype, dt.INEXACT)
    is_update = inexact and bool(cell.leaf or cell.is_state)
    with in_mode(gradients=tracking and not is_update):
        if is_update:
            [value] = dispatch(get_op("stop_gradient"), [value], {})
        cells.write(place, place_in(builder, value).read(), partial(_recorded, builder))
    if is_update:
        cell.version += 1  # so that the written view is read from the new value too
    elif inexact and builder.tracks and not tracking:
        # As on the eager tape, the write is not seen: gradients go on to what was there.
        with in_mode(gradients=True):
            cells.store(cell, *builder.emit(get_op("keep_gradient"), [cell.value, old], {}))
        builder.history_of[cell.value] = builder.history_of.get(old, old)


def _recorded(builder: Builder, rule: Any, /, *values: Value, **attrs: Any) -> Value:
    return (call_rule(builder, partial(rule, **attrs), values) or [])[0]


def store_result(target: Tensor, result: Any) -> None:
    """Finish an in-place op, under NumPy's rule that the result must be of the target's kind."""
    if result.dtype != target.dtype:
        if not dt.same_kind(result.dtype, target.dtype):
            raise DTypeError(
                f"the result has dtype {result.dtype} and cannot be written into {target.dtype}; "
                "use the form that is not in place, or cast the target first"
            )
        with in_mode(profile=None):
            result = FUNCTIONS["astype"](result, target.dtype)
    assign(target, result)
