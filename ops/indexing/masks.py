"""`nonzero`: the positions of the true elements of a mask."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigraph.core.base.mode import is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.core.tensors.trace_queries import apply_once, new_constant
from minigraph.core.tracing.loops import counting_over
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.positions import as_size
from minigraph.ops.creation import unfilled
from minigraph.ops.reductions.products import count_nonzero


def _nonzero(x: dt.Array) -> dt.Array:
    # NumPy is several times faster on bools, and on one axis.
    flat = np.flatnonzero(x.astype(bool, copy=False)).astype(np.int64, copy=False)
    if x.ndim < 2:
        return flat[None]
    result = np.empty((x.ndim, flat.size), np.int64)
    for axis in range(x.ndim - 1, 0, -1):
        np.floor_divide(flat, x.shape[axis], out=result[axis - 1])
        result[axis] = flat - result[axis - 1] * x.shape[axis]
        flat = result[axis - 1]
    return result


def _nonzero_in_a_loop(x: Tensor, *, repeated: bool) -> Any:
    """Without a branch: each position is written, and the next overwrites it unless it counts."""
    if not repeated or not x.ndim:
        return NotImplemented
    truth = astype(x, dt.bool_, copy=False)
    count = as_size(count_nonzero(truth), x.size)
    rows, found = unfilled((x.ndim, count + 1), dt.int64), asarray(0)
    with counting_over(x.shape) as at:
        place = as_size(found, count)
        for axis, position in enumerate(at):
            rows[axis, place] = position
        found[...] = found + truth[at]
    return rows[:, :count]


NONZERO = register(
    Op(
        name="nonzero",
        doc=(
            "The positions of the elements that are not zero, in C order, with a row for each "
            "axis. A 0-d operand counts as having one axis."
        ),
        infer_shape=lambda x: (max(x.ndim, 1), None),
        infer_dtype=lambda x: dt.int64,
        kernel=_nonzero,
        native_form=_nonzero_in_a_loop,
        samples=[Sample((37,)), Sample((2, 3, 4)), Sample(()), Sample((3, 0))],
    )
)


def nonzero_rows(x: Tensor) -> Tensor:
    """The result of `nonzero` as one matrix, so that its rows share their length."""
    if is_tracing() and (known := constant_data(x)) is not None:
        return new_constant(_nonzero(known))  # its size is a number
    return apply_once(NONZERO, x)
