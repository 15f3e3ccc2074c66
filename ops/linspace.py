"""Evenly spaced values between two ends, which may be tensors."""

from typing import Any

import numpy as np

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import check_cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, maximum
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply, as_operand, kind_of
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype, check_device
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, chunk_positions
from minigraph.ops.shapes import broadcast_shape, first_dtype


def _count(name: str, value: Any, *_: Spec) -> Dim:
    return attrs.shape(name, [value])[0]


def linspace_grad(g: Tensor, *_: Tensor, num: Dim, endpoint: bool) -> Any:
    along = arange(num, dtype=dt.float64) / maximum(num - int(endpoint), 1)
    along = along[(..., *[None] * (g.ndim - 1))]
    return lambda: g * (1 - along), lambda: g * along


def _values_at(at: Tensor, start: Tensor, stop: Tensor, gaps: Dim) -> Any:
    step = (stop - start) / maximum(gaps, 1)
    inner = where(step == 0, at / maximum(gaps, 1) * (stop - start), at * step) + start
    return where((at == gaps) & (at > 0), stop, inner)


def _linspace_split(y: Spec, *ends: Spec, num: Dim, endpoint: bool) -> Split:
    def values(chunk: Chunk, start: Tensor, stop: Tensor) -> Any:
        return _values_at(chunk_positions(chunk, 0), start, stop, num - int(endpoint))

    return Split([(), ()], [0] if y.ndim == 1 else [], chunk=values)


def _in_a_loop(start: Tensor, stop: Tensor, *, num: Dim, endpoint: bool, repeated: bool) -> Any:
    if not repeated or start.ndim or stop.ndim or start.dtype != dt.float64:
        return NotImplemented
    return _values_at(arange(num), start, stop, num - int(endpoint))


LINSPACE = register(
    Op(
        name="linspace",
        doc="`num` evenly spaced values from `start` to `stop`, along a new first axis.",
        operands=("start", "stop"),
        attrs={"num": Attr(_count), "endpoint": Attr(attrs.flag, True)},
        promote=lambda *kinds: [dt.common(*kinds, dt.float64)] * 2,
        infer_shape=lambda *ends, num, endpoint: (num, *broadcast_shape(*ends)),
        infer_dtype=first_dtype,
        kernel=np.linspace,
        native_form=_in_a_loop,
        split=_linspace_split,
        grad=linspace_grad,
        samples=[Sample((), (), num=7), Sample((3,), (), num=4, endpoint=False)],
    )
)


@public
def linspace(
    start: Any,
    stop: Any,
    /,
    num: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, computed in double precision."""
    check_device(device)
    ends = [as_operand(start), as_operand(stop)]
    values = apply(LINSPACE, *ends, num=num, endpoint=endpoint)
    if dtype is None:
        dtype = dt.common(*map(kind_of, ends), float)
    check_cast(values.dtype, dtype := dt.as_dtype(dtype))
    return astype(values // 1 if dtype.kind in "iu" else values, dtype, copy=False)
