"""`flip`, `roll` and `unstack`."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.ops.arithmetic import maximum
from minigraph.ops.casts import asarray, astype, copy
from minigraph.ops.creation import arange
from minigraph.ops.indexing.indirect_loads import indirect_load, is_small
from minigraph.ops.joining import concat
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype
from minigraph.ops.views import moveaxis


@composite
def flip(x: Any, /, *, axis: Any = None) -> Tensor:
    """A view that runs backwards along some axes, or along all."""
    tensor = as_tensor(x)
    axes = range(tensor.ndim) if axis is None else attrs.axes_within("axis", axis, tensor.ndim)
    return tensor[tuple(slice(None, None, -1 if a in axes else 1) for a in range(tensor.ndim))]


@composite
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each position along an axis, whose size must not be symbolic."""
    x = as_tensor(x)
    return tuple(moveaxis(x, attrs.axis_within("axis", axis, x.ndim), 0))


def _rolled_shape(x: Spec, shift: Spec, *, axis: int) -> Shape:
    if shift.ndim:
        raise ShapeError(f"each shift must be a single integer, but one has shape {shift.shape}")
    return x.shape


def _roll_grad(g: Tensor, y: Tensor, x: Tensor, shift: Tensor, *, axis: int) -> Any:
    # Flipping reverses the direction, since an unsigned shift could not be negated.
    return flip(roll(flip(g, axis=axis), shift, axis=axis), axis=axis), None


def _fused_roll(x: Tensor, shift: Tensor, *, axis: int) -> Any:
    """An outer axis rolls by indirect loads of rows, and the last by joining two slices."""
    size, known = x.shape[axis], constant_data(shift)
    cut = None
    if known is not None and isinstance(size, int) and not (cut := -int(known) % max(size, 1)):
        return copy(x)
    if axis < x.ndim - 1:
        if is_small(x.shape):
            return NotImplemented
        return indirect_load(x, [apply(ROLL, arange(size), shift, axis=0)], axis, x.shape)
    if cut is None:
        return NotImplemented
    return concat([x[..., cut:], x[..., :cut]], axis=axis)


def _roll_in_a_loop(x: Tensor, shift: Tensor, *, axis: int, repeated: bool) -> Any:
    """What the lowering leaves to NumPy: small arrays, and shifts known only at run time."""
    size, is_last = x.shape[axis], axis == x.ndim - 1
    is_known = constant_data(shift) is not None and isinstance(size, int)
    if not repeated or shift.dtype == dt.uint64 or (is_known and is_last):
        return NotImplemented
    steps = astype(shift, dt.int64) % maximum(asarray(size), 1)
    return indirect_load(x, [arange(size) - steps], axis, x.shape)


def _roll_split(y: Spec, x: Spec, shift: Spec, *, axis: int) -> splits.Split:
    def move(array: Any, by: Any) -> Any:
        known = isinstance(by, np.ndarray)
        return np.roll(array, int(by) % x.shape[axis], axis) if known else NotImplemented

    return splits.whole_axis_of_first(y, x, shift, axis=axis)._replace(move=move)


ROLL: Op = register(
    Op(
        name="roll",
        doc="A copy, shifted along one axis. What leaves at one end comes back at the other.",
        operands=("x", "shift"),
        attrs={"axis": Attr(attrs.axis)},
        operand_dtypes={"shift": dt.INTEGER},
        infer_shape=_rolled_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, shift, axis: np.roll(x, int(shift) % max(x.shape[axis], 1), axis),
        lower=_fused_roll,
        native_form=_roll_in_a_loop,
        split=_roll_split,
        grad=_roll_grad,
        linear=True,
        batch=batching.along_axis_of_first,
        samples=[
            Sample((3, 19), np.array(-21), axis=1),
            Sample((4, 2), (), axis=0),
            Sample((0, 3), np.array(1), axis=0),
        ],
    )
)


@public
def roll(x: Any, /, shift: Any, *, axis: Any = None) -> Tensor:
    """`x` shifted round some axes, or as if it were flat. A shift may be a traced integer."""
    rolled = as_tensor(x)
    if axis is None:
        return reshape(roll(reshape(rolled, -1), shift, axis=0), rolled.shape)
    shifts, axes = attrs.sequence(shift), attrs.sequence(axis)
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    if len(shifts) != len(axes):
        raise AttrError(f"expected a shift for each of {len(axes)} axes, but got {len(shifts)}")
    # The last axis first, as a rule: rolling the others then fuses with what follows.
    for each_shift, each_axis in zip(shifts[::-1], axes[::-1], strict=True):
        rolled = apply(ROLL, rolled, each_shift, axis=each_axis)
    return rolled if axes else copy(rolled)
