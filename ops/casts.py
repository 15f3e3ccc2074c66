"""Getting data into tensors, and from one dtype to another."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.base.mode import is_tracing
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import as_array, cast, check_cast, number_as_array
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsFormula, AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.scalar_casts import convert
from minigraph.core.graph.sizes import Dim, Size
from minigraph.core.graph.spec import MAX_RANK, Spec
from minigraph.core.tensors.dispatch import apply, as_tensor, cast_op, dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import (
    ARRAY,
    PYTHON_NUMBER,
    Tensor,
    array_of,
    eager,
    form_of,
    is_eager,
    is_live,
    with_form,
)
from minigraph.core.tensors.trace_queries import new_constant
from minigraph.core.tracing.replay import size_held
from minigraph.ops.elementwise import elementwise, samples_of
from minigraph.ops.joining import stack


def check_device(device: Any) -> None:
    if device is not None and device != "cpu":
        raise AttrError(f"the only device is 'cpu', not {device!r}")


def _cast_dtype(x: Spec, *, dtype: dt.DType) -> dt.DType:
    check_cast(x.dtype, dtype)
    return dtype


ASTYPE = elementwise(
    "astype",
    doc=(
        "A copy in another dtype. From float to integer it truncates and saturates, and NaN gives "
        "0. Complex does not cast to a real dtype."
    ),
    attrs={"dtype": Attr(attrs.dtype)},
    infer_dtype=_cast_dtype,
    kernel=cast,
    lowering=AsFormula(convert),
    grad=lambda g, y, x, dtype: g,
    samples=[*samples_of(1, dtype="complex64"), Sample((37,), dtype="bool")],
)

SIZE = register(
    Op(
        name="size",
        doc="A symbolic size as a 0-d integer.",
        operands=(),
        attrs={"size": Attr(attrs.dim)},
        infer_shape=lambda size: (),
        infer_dtype=lambda size: dt.int64,
        kernel=lambda size: number_as_array(int(size), dt.int64),
        lowering=AsRoutine("size"),
        samples=[Sample(size=7)],
    )
)


@public
def size_as_tensor(size: Size) -> Tensor:
    return with_form(apply(SIZE, size=size), PYTHON_NUMBER)


def known_size(x: Any) -> Dim | None:
    """The symbolic size that a traced Python int equals, if any: a loop index, or a sum of them."""
    if (
        type(x) is Tensor
        and form_of(x) == PYTHON_NUMBER
        and not is_eager(x)
        and x.dtype == dt.int64
    ):
        return size_held(x)
    return None


@public
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tensor:
    """`x` in another dtype. With `copy=False`, `x` itself if it has that dtype already."""
    check_device(device)
    x = as_tensor(x)
    if (
        not attrs.flag("copy", copy)
        and x.dtype == dt.as_dtype(dtype)
        and form_of(x) != PYTHON_NUMBER
    ):
        return x
    return with_form(apply(ASTYPE, x, dtype=dtype), min(form_of(x), 1))


def copy(x: Tensor) -> Tensor:
    """A copy with memory of its own."""
    return astype(x, x.dtype)


def _holds_traced(data: Any, depth: int = 0) -> bool:
    """Whether nested lists hold a symbolic size, or a tensor that is traced or on the tape."""
    if isinstance(data, list | tuple):
        if dt.DEFAULTS.keys() >= set(map(type, data)):
            return False
        return depth < MAX_RANK and any(_holds_traced(item, depth + 1) for item in data)
    return isinstance(data, Size) or (
        isinstance(data, Tensor) and (not is_eager(data) or is_live(data))
    )


@public
def asarray(
    obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None
) -> Tensor:
    """A tensor from an array, a number or nested lists. It shares an array's memory if it can."""
    check_device(device)
    copy = None if copy is None else attrs.flag("copy", copy)
    dtype = None if dtype is None else dt.as_dtype(dtype)
    literal = isinstance(obj, int | float | complex | list | tuple | range | np.generic | Size)
    if isinstance(obj, Tensor):
        tensor, shared = obj, form_of(obj) == ARRAY
        copy = True if not shared and copy is None else copy
    elif isinstance(obj, Size):
        tensor, shared = obj.as_tensor(), False
    elif _holds_traced(obj):
        tensor, shared = stack([asarray(item, dtype=dtype) for item in obj]), False
    else:
        array = as_array(obj, dtype)
        tensor = eager(array)
        shared = not literal and (not isinstance(obj, np.ndarray) or obj.dtype.isnative)
    converts = dtype is not None and dtype != tensor.dtype
    if copy is False and (converts or not shared):
        raise AttrError("copy=False was asked for, but this conversion needs a copy")
    if converts or (copy and (shared or tensor is obj)):
        dtype = tensor.dtype if dtype is None else dtype
        [tensor] = dispatch(cast_op(tensor, dtype), [tensor], {"dtype": dtype})
    elif not shared and is_eager(tensor) and is_tracing():
        # A value of its own, so that a gradient for it counts the uses of no equal constant.
        tensor = new_constant(array_of(tensor))
    return tensor if tensor is obj else with_form(tensor, ARRAY)


@public
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of another library's array."""
    check_device(device)
    if not hasattr(x, "__dlpack__"):
        raise DTypeError(f"{type(x).__name__} does not support DLPack; use mg.asarray")
    return asarray(x if isinstance(x, Tensor) else np.from_dlpack(x), copy=copy)
