"""Range checks on traced integers, and their conversion to symbolic sizes."""

from __future__ import annotations

import numpy as np

from minigraph.core.base.errors import AttrError, BoundsError, ShapeError
from minigraph.core.base.mode import in_mode
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import number_as_array
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.lowering import AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, traced_data
from minigraph.core.tensors.trace_queries import apply_once
from minigraph.core.tracing.replay import size_held
from minigraph.ops.casts import astype, known_size
from minigraph.ops.checks.assertions import check, guard
from minigraph.ops.shapes import first_dtype, first_shape

LARGEST_COUNT = 1 << 62


def _position(index: dt.Array, *, size: int, step: int | None) -> dt.Array:
    given = int(index)
    if step is None and not -size <= given < size:
        raise BoundsError(f"index {given} is out of range for an axis of size {size}")
    start = slice(given, None, step).indices(size)[0]
    return np.array(size - 1 - start if step == -1 else start, np.int64)


def _position_shape(index: Spec, *, size: Dim, step: int | None) -> tuple[()]:
    if index.ndim or step not in (None, 1, -1):
        raise ShapeError("expected a 0-d index, and a step of None, 1 or -1")
    require_at_least(size, 0, "size must not be negative, but is {}")
    return ()


POSITION = register(
    Op(
        name="position",
        doc=(
            "Where the 0-d `index` lies on an axis of `size`, as an integer that binds a symbol, "
            "for `slice`. With a `step` of 1 or -1 it is clamped as the bound of a slice is, and "
            "counted in that direction."
        ),
        operands=("index",),
        attrs={"size": Attr(attrs.dim), "step": Attr(attrs.optional(attrs.integer), None)},
        dtypes=dt.INTEGER,
        infer_shape=_position_shape,
        infer_dtype=lambda index, size, step: dt.int64,
        kernel=_position,
        lowering=AsRoutine("position"),
        can_fail=lambda size, step: step is None,
        size_limit=lambda size, step: size + (step is not None),
        samples=[Sample((), size=5), Sample((), size=2, step=1), Sample((), size=2, step=-1)],
    )
)


def symbolic_position(index: Tensor, size: Dim, step: int | None = None) -> Dim:
    """A symbolic size for a traced integer: an index, or with `step` the bound of a slice."""
    direction = None if step is None else -1 if step < 0 else 1
    distance = size_held(apply_once(POSITION, index, size=size, step=direction))
    assert distance is not None
    return -1 - distance if direction == -1 else distance


def as_size(count: Tensor, most: Dim = LARGEST_COUNT) -> Dim:
    """A traced integer that is known to lie from 0 to `most`, as a size."""
    return symbolic_position(count, most, 1)


def _checked_range(index: Tensor, *, size: Dim, repeated: bool) -> Tensor:
    wide = astype(index, dt.int64)
    guard((wide >= 0) & (wide < size), _in_range, index, size=size)
    return index


def _in_range(index: dt.Array, *, size: int) -> dt.Array:
    if (outside := (index < 0) | (index >= size)).any():
        raise AttrError(f"index {index[outside][0]} is out of range; expected 0 to {size - 1}")
    return index.copy()


IN_RANGE = register(
    Op(
        name="in_range",
        doc="A copy of `index`. An element that is negative, or not below `size`, is a ValueError.",
        operands=("index",),
        attrs={"size": Attr(attrs.dim)},
        dtypes=dt.INTEGER,
        infer_shape=first_shape,
        infer_dtype=first_dtype,
        kernel=_in_range,
        native_form=_checked_range,
        can_fail=lambda size: True,
        split=splits.broadcasting,
        samples=[Sample((2, 3), domain=(0, 4), size=5), Sample((0,), size=0)],
    )
)


def _narrowed(x: dt.Array, *, dtype: dt.DType) -> dt.Array:
    return number_as_array(x.item(), dtype)


def _checked_cast(x: Tensor, *, dtype: dt.DType, repeated: bool) -> Tensor:

    limits = np.iinfo(dtype)
    guard((x >= limits.min) & (x <= limits.max), _narrowed, x, dtype=dtype)
    return astype(x, dtype)


NARROW = register(
    Op(
        name="narrow",
        doc="A Python int in a narrower dtype. As in NumPy, one that does not fit is an error.",
        attrs={"dtype": Attr(attrs.dtype)},
        dtypes=("int64",),
        infer_shape=lambda x, dtype: (),
        infer_dtype=lambda x, dtype: dtype,
        kernel=_narrowed,
        native_form=_checked_cast,
        can_fail=lambda dtype: True,
        samples=[Sample((), dtype="int8")],
    )
)


@public
def integer_as_size(x: Tensor) -> Dim:
    """A traced integer used as a size: a number if known while tracing, or else a symbol."""

    if (size := known_size(x)) is not None:
        return size
    if x.ndim or x.dtype.kind not in "iu" or traced_data(x, Dependence.SCALARS) is not None:
        return attrs.integer("a size", x)
    with in_mode(conditions=None):
        check(x >= 0, ValueError, "a size that depends on the data must not be negative")
        return as_size(x)
