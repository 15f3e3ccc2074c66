"""Any ufunc as one step, and the parts of a complex array as views."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, BoundsError, CallError, DTypeError, ShapeError
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.scalar import make_complex
from minigraph.core.graph.sizes import Shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import elementwise, real_dtype, samples_of
from minigraph.ops.numpy_only.ufunc_rules import accumulate_rule, call_rule, reduce_rule
from minigraph.ops.shapes import broadcast_shape, first_dtype, first_shape


def _ufunc(name: str, value: Any, *_: Spec) -> np.ufunc:
    if not isinstance(value, np.ufunc) or value.signature:
        raise CallError(f"{name} must be an elementwise ufunc, not {value!r}")
    return value


def _result_dtypes(*operands: Spec, ufunc: np.ufunc) -> list[dt.DType]:
    try:
        loop = ufunc.resolve_dtypes((*(x.dtype for x in operands), *[None] * ufunc.nout))
    except TypeError as error:
        raise DTypeError(str(error)) from None
    return [dt.as_dtype(dtype) for dtype in loop[ufunc.nin :]]


UFUNC = register(
    Op(
        name="ufunc",
        doc="An elementwise ufunc, NumPy's or another library's, as one step that is not fused.",
        operands=("*operands",),
        attrs={"ufunc": Attr(_ufunc)},
        infer_shape=lambda *operands, ufunc: [broadcast_shape(*operands)] * ufunc.nout,
        infer_dtype=_result_dtypes,
        kernel=lambda *arrays, ufunc: ufunc(*arrays),
        split=splits.broadcasting,
        grad=call_rule,
        samples=[*samples_of(2, ufunc=np.fmax), Sample(np.array([0.75, -40.0]), ufunc=np.frexp)],
    )
)


def _reduced_shape(x: Spec, *, ufunc: np.ufunc, axis: tuple[int, ...]) -> Shape:
    problem = f"{ufunc.__name__} has no identity, so it cannot reduce an axis of size {{}}"
    for each in axis if ufunc.identity is None else ():
        require_at_least(x.shape[each], 1, problem)
    return tuple(size for each, size in enumerate(x.shape) if each not in axis)


UFUNC_REDUCE = register(
    Op(
        name="ufunc_reduce",
        doc="`ufunc.reduce` in the operand's dtype, as one step that is not fused.",
        attrs={"ufunc": Attr(_ufunc), "axis": Attr(attrs.axes)},
        infer_shape=_reduced_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, ufunc, axis: ufunc.reduce(x, axis, type(x.dtype)),
        split=splits.reducing,
        grad=reduce_rule,
        samples=[Sample((3, 19), ufunc=np.fmax, axis=0), Sample((2, 3), ufunc=np.fmin, axis=None)],
    )
)
UFUNC_ACCUMULATE = register(
    Op(
        name="ufunc_accumulate",
        doc="`ufunc.accumulate` in the operand's dtype, as one step that is not fused.",
        attrs={"ufunc": Attr(_ufunc), "axis": Attr(attrs.axis)},
        infer_shape=first_shape,
        infer_dtype=first_dtype,
        kernel=lambda x, ufunc, axis: ufunc.accumulate(x, axis, type(x.dtype)),
        split=splits.whole_axis,
        grad=accumulate_rule,
        samples=[Sample((3, 19), ufunc=np.fmax, axis=1), Sample((0, 2), ufunc=np.fmin, axis=0)],
    )
)


def _segments_shape(x: Spec, starts: Spec, *, ufunc: np.ufunc, axis: int) -> Shape:
    if starts.ndim != 1:
        raise ShapeError(f"the indices must have 1 axis, not {starts.ndim}")
    return (*x.shape[:axis], *starts.shape, *x.shape[axis + 1 :])


def _reduce_segments(x: dt.Array, starts: dt.Array, *, ufunc: np.ufunc, axis: int) -> Any:
    try:
        return ufunc.reduceat(x, starts, axis, type(x.dtype))
    except IndexError as error:
        raise BoundsError(str(error)) from None


UFUNC_REDUCEAT = register(
    Op(
        name="ufunc_reduceat",
        doc="`ufunc.reduceat` in the operand's dtype, as one step that is not fused.",
        operands=("x", "indices"),
        attrs={"ufunc": Attr(_ufunc), "axis": Attr(attrs.axis)},
        operand_dtypes={"indices": ("int64",)},
        infer_shape=_segments_shape,
        infer_dtype=first_dtype,
        kernel=_reduce_segments,
        split=splits.whole_axis_of_first,
        samples=[Sample((3, 19), np.array([0, 7, 7, 2], np.int64), ufunc=np.fmax, axis=1)],
    )
)


def _part(name: str, value: Any, *_: Spec) -> str:
    if value not in ("real", "imag"):
        raise AttrError(f"{name} must be 'real' or 'imag', not {value!r}")
    return value


def _part_of(z: dt.Array, *, part: str) -> dt.Array:
    # `reshape` tries views out on a real stand-in, whose `imag` would be new memory.
    return getattr(z, part) if z.dtype.kind == "c" else z


def _with_part(z: dt.Array, new: dt.Array, *, part: str) -> dt.Array:
    result = np.broadcast_arrays(z, new)[0].copy()
    setattr(result, part, new)
    return result


def _only_part(g: Tensor, y: Tensor, z: Tensor, *, part: str) -> Tensor:
    return apply(UPDATE_PART, FUNCTIONS["zeros"]((), dtype=z.dtype), g, part=part)


UPDATE_PART: Op = elementwise(
    "update_part",
    ("z", "value"),
    doc="What `z` holds after a write to `z.real` or to `z.imag`.",
    attrs={"part": Attr(_part)},
    promote=lambda z, value: [dt.common(z), dt.real_part(dt.common(z))],
    dtypes=dt.COMPLEX,
    operand_dtypes={"value": dt.FLOAT},
    kernel=_with_part,
    formula=lambda z, new, part: make_complex(
        *((new, z.imag) if part == "real" else (z.real, new))
    ),
    grad=lambda g, y, z, new, part: (
        lambda: apply(UPDATE_PART, g, 0, part=part),
        lambda: FUNCTIONS[part](g),
    ),
    samples=[*samples_of(2, part="real"), Sample((37,), (37,), part="imag")],
)
PART = register(
    Op(
        name="part",
        doc="`z.real` or `z.imag` of a complex array, as a view.",
        kind="view",
        operands=("z",),
        attrs={"part": Attr(_part)},
        dtypes=dt.COMPLEX,
        infer_shape=first_shape,
        infer_dtype=real_dtype,
        kernel=_part_of,
        lower=lambda z, part: FUNCTIONS[part](z),
        grad=_only_part,
        write_back=lambda z, new, part: apply(UPDATE_PART, z, new, part=part),
        samples=[*samples_of(1, part="imag"), Sample((37,), part="real")],
    )
)
