"""Creating tensors from sizes and numbers: `full`, `zeros`, `arange`, `eye`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, DTypeError, RangeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.lowering import AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, Size, bounds, maximum, same
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import ARRAY, Tensor, is_eager, traced_data, with_form
from minigraph.core.tracing.loops import counting
from minigraph.ops import arithmetic
from minigraph.ops.casts import asarray, astype, check_device, known_size
from minigraph.ops.comparison import where
from minigraph.ops.gradient_markers import stop_gradient
from minigraph.ops.shapes import given_dtype
from minigraph.ops.views import FULL

_SMALLEST_FUSED_EYE = 1 << 14  # elements


@public
def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """An array filled with `fill_value`."""
    return with_form(
        apply(FULL, asarray(fill_value, dtype=dtype, device=device), shape=shape), ARRAY
    )


@public
def zeros(shape: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """An array of zeros, float64 by default."""
    return full(shape, 0.0, dtype=dtype, device=device)


@public
def ones(shape: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """An array of ones, float64 by default."""
    return full(shape, 1.0, dtype=dtype, device=device)


@public
def empty(shape: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """An array to be overwritten. It holds zeros, so that every mode agrees."""
    return zeros(shape, dtype=dtype, device=device)


@public
def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """An array with the shape of `x`, and by default its dtype, filled with `fill_value`."""
    x = as_tensor(x)
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=device)


@public
def zeros_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Tensor:
    """Zeros with the shape of `x`, and by default its dtype."""
    return full_like(x, 0, dtype=dtype, device=device)


@public
def ones_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Tensor:
    """Ones with the shape of `x`, and by default its dtype."""
    return full_like(x, 1, dtype=dtype, device=device)


@public
def empty_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Tensor:
    """An array to be overwritten, with the shape of `x`, and by default its dtype."""
    return zeros_like(x, dtype=dtype, device=device)


def _range_number(name: str, value: Any) -> Any:
    if tape.is_tracked(value):
        value = stop_gradient(value)
    if (
        isinstance(value, Tensor)
        and not is_eager(value)
        and value.dtype.kind in "iu"
        and not value.ndim
    ):
        is_dynamic = known_size(value) is None and traced_data(value, Dependence.SCALARS) is None
        if name == "start" and is_dynamic and value.dtype.kind == "i":  # no symbol is negative
            above, below = (arithmetic.maximum(each, 0) for each in (value, -value))
            return attrs.dim(name, above) - attrs.dim(name, below)
        return attrs.dim(name, value)
    if isinstance(value, Tensor | np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    return value if isinstance(value, int | Size) else attrs.finite(name, value)


def _range_shape(*, start: Any, stop: Any, step: Any, dtype: dt.DType) -> tuple[Any]:
    if isinstance(step, Size) or step == 0:
        raise AttrError(f"step must be a number other than 0, not {step}")
    if float not in map(type, (start, stop, step)):
        count = maximum(-((start - stop) // step), 0)
    elif Size in map(type, (start, stop)):
        raise AttrError("with a symbolic size, start, stop and step must all be integers")
    else:
        length = attrs.finite("the length", (stop - start) / step)
        # The quotient may have underflowed to 0.
        count = max(math.ceil(length), 1) if (start < stop if step > 0 else start > stop) else 0
    if dtype.kind in "iu" and isinstance(count, int) and count and not isinstance(start, Size):
        first, spacing = _integer_steps(start, step)
        last, limits = first + (count - 1) * spacing, np.iinfo(dtype)
        if not limits.min <= min(first, last) <= max(first, last) <= limits.max:
            raise RangeError(f"the values from {first} to {last} do not fit {dtype}")
    return (count,)


def _integer_steps(start: float, step: float) -> tuple[int, int]:
    return int(start), int(start + step) - int(start)


def _range_dtype(*, dtype: dt.DType, **_: Any) -> dt.DType:
    if dtype == dt.bool_:
        raise DTypeError("dtype must be a numeric dtype, not bool")
    return dtype


def _first_two(start: float, step: float, dtype: dt.DType) -> dt.Array:
    real = dt.real_part(dtype)
    return cast(cast(np.array([start, start + step], np.float64), real), dt.widened(real))


def _arange(*, start: Any, stop: Any, step: Any, dtype: dt.DType) -> dt.Array:
    [count] = _range_shape(start=start, stop=stop, step=step, dtype=dtype)
    # As in NumPy, the spacing is the distance between the first two values, once they have the
    # dtype. NumPy's own function counts even integers in floating point.
    if dtype.kind in "iu":
        first, spacing = (np.uint64(n % 2**64) for n in _integer_steps(start, step))
        return (np.arange(count, dtype=np.uint64) * spacing + first).astype(dtype)
    head = _first_two(start, step, dtype)
    values = np.arange(count).astype(head.dtype) * (head[1] - head[0]) + head[0]
    values[:2] = head[:count]
    return values.astype(dtype, copy=False)


def chunk_positions(chunk: Chunk, axis: int) -> Tensor:
    """Where in the whole array each element of a chunk is."""
    return arange(chunk.sizes[axis]) + chunk.starts[axis]


def _arange_split(y: Spec, *, start: Any, step: Any, dtype: dt.DType, **_: Any) -> Split:
    def values(chunk: Chunk) -> Tensor:
        at = chunk_positions(chunk, 0)
        if dtype.kind in "iu":
            first, spacing = (np.uint64(n % 2**64) for n in _integer_steps(start, step))
            return astype(astype(at, dt.uint64) * spacing + first, dtype)
        head = _first_two(start, step, dtype)
        rest = astype(at, head.dtype) * (head[1] - head[0]) + head[0]
        return astype(where(at == 0, head[0], where(at == 1, head[1], rest)), dtype)

    return Split([], [0], chunk=values, counts=(start, step, dtype) == (0, 1, dt.int64))


def _arange_natively(*, start: Any, stop: Any, step: Any, dtype: dt.DType, repeated: bool) -> Any:
    [count] = _range_shape(start=start, stop=stop, step=step, dtype=dtype)
    counts_up = same(start, 0) and step == 1 and dtype in (dt.float32, dt.float64)
    if Size not in map(type, (start, stop)) or not (dtype.kind in "iu" or counts_up):
        return NotImplemented
    if not repeated:  # the routine counts in int64
        return NotImplemented if dtype == dt.int64 else astype(arange(start, stop, step), dtype)
    values = unfilled((count,), dt.int64)
    with counting(0, count) as i:
        values[i] = start + step * i
    return astype(values, dtype)


ARANGE = register(
    Op(
        name="arange",
        doc="Evenly spaced values from `start` up to, but without, `stop`.",
        operands=(),
        attrs={name: Attr(_range_number) for name in ("start", "stop", "step")}
        | {"dtype": Attr(attrs.dtype)},
        infer_shape=_range_shape,
        infer_dtype=_range_dtype,
        kernel=_arange,
        lowering=AsRoutine("arange"),
        native_form=_arange_natively,
        split=_arange_split,
        samples=[
            Sample(start=9, stop=0, step=-2, dtype="int32"),
            Sample(start=0, stop=1, step=0.3, dtype="float32"),
            Sample(start=3, stop=3, step=1, dtype="int64"),
        ],
    )
)


@public
def arange(
    start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None
) -> Tensor:
    """Evenly spaced values in [start, stop), or in [0, start) if that is all that is given."""
    check_device(device)
    given = {"start": 0 if stop is None else start, "stop": start if stop is None else stop}
    first = given["start"]
    given = {name: _range_number(name, value) for name, value in (given | {"step": step}).items()}
    if dtype is None:
        dtype = dt.float64 if float in map(type, given.values()) else dt.int64
    values = apply(ARANGE, **given, dtype=dtype)
    if dt.within(values.dtype, dt.INEXACT) and any(map(tape.is_tracked, (first, step))):
        # The op took them as plain numbers. These zeros carry their gradients.
        offset, spacing = (n - stop_gradient(as_tensor(n)) for n in (first, step))
        return astype(values + offset + spacing * arange(values.size), values.dtype)
    return values


def _eye_shape(*, shape: Shape, **_: Any) -> Shape:
    if len(shape) != 2:
        raise ShapeError(f"shape must have 2 sizes, not {len(shape)}")
    return shape


def _eye_split(y: Spec, *, k: Dim, dtype: dt.DType, **_: Any) -> Split:
    def values(chunk: Chunk) -> Tensor:
        return astype(chunk_positions(chunk, 1) - chunk_positions(chunk, 0)[:, None] == k, dtype)

    return Split([], [0, 1], chunk=values)


def _eye_natively(*, shape: Shape, k: Dim, dtype: dt.DType, repeated: bool) -> Any:
    """A comparison that fuses, in place of a call in each round, or of a large array."""
    varies = repeated and Size in map(type, (*shape, k))
    if not varies and bounds(shape[0] * shape[1])[0] < _SMALLEST_FUSED_EYE:
        return NotImplemented
    return astype(arange(shape[1]) - arange(shape[0])[:, None] == k, dtype)


EYE = register(
    Op(
        name="eye",
        doc="Ones on the `k`th diagonal, and zeros elsewhere.",
        operands=(),
        attrs={"shape": Attr(attrs.shape), "k": Attr(attrs.dim, 0), "dtype": Attr(attrs.dtype)},
        infer_shape=_eye_shape,
        infer_dtype=given_dtype,
        kernel=lambda shape, k, dtype: np.eye(shape[0], shape[1], k, dtype),
        native_form=_eye_natively,
        split=_eye_split,
        samples=[Sample(shape=(3, 4), k=1, dtype="float32"), Sample(shape=(0, 2), dtype="bool")],
    )
)


@public
def eye(
    n_rows: Any, n_cols: Any = None, /, *, k: int = 0, dtype: Any = None, device: Any = None
) -> Tensor:
    """A matrix with ones on the `k`th diagonal, and zeros elsewhere."""
    check_device(device)
    shape = (n_rows, n_rows if n_cols is None else n_cols)
    return apply(EYE, shape=shape, k=k, dtype=dt.float64 if dtype is None else dtype)


# Only native code uses it, so it is not registered.
UNFILLED = Op(
    name="unfilled",
    operands=(),
    attrs={"shape": Attr(attrs.shape), "dtype": Attr(attrs.dtype)},
    infer_shape=lambda shape, dtype: shape,
    infer_dtype=lambda shape, dtype: dtype,
    kernel=np.zeros,
    lowering=AsRoutine("unfilled"),
    folds=False,
)


def unfilled(shape: Shape, dtype: dt.DType) -> Tensor:
    """For native forms: an array of which each element will be written before it is read."""
    return apply(UNFILLED, shape=shape, dtype=dtype)
