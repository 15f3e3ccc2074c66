"""Any ufunc, and its `reduce`, `accumulate` and `reduceat`, as ops that NumPy runs unfused."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minigraph.core.base.errors import BoundsError, CallError, DTypeError, GradientError, ShapeError
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.repeating import meshgrid
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, zeros_like
from minigraph.ops.elementwise import no_gradient, samples_of
from minigraph.ops.indexing.gather import SCATTER
from minigraph.ops.maths.exponential import exp
from minigraph.ops.reductions import totals
from minigraph.ops.reshaping import expand_dims
from minigraph.ops.shapes import broadcast_shape, first_dtype, first_shape

Rule = Callable[..., Any]

# Their result is one of their operands.
_CHOOSING = (np.maximum, np.minimum, np.fmax, np.fmin)


def _by_ufunc(rules: Mapping[np.ufunc, Rule], method: str = "") -> Rule:
    def rule(g: Any, y: Any, *operands: Tensor, ufunc: np.ufunc, **attrs: Any) -> Any:
        if ufunc not in rules:
            raise GradientError(
                f"{ufunc.__name__}{method} has no gradient rule. Keep gradients away from it with "
                "mg.stop_gradient, or wrap it with mg.register_op and give that a grad= rule"
            )
        return rules[ufunc](g, y, *operands, **attrs)

    return rule


def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    return apply(UFUNC, x, exponent, ufunc=np.ldexp)


def _choice(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    return where(y == a, g, 0), where(y == a, 0, g)


def _reduction(slope: Callable[[Tensor, Tensor, tuple[int, ...]], Tensor]) -> Rule:
    def rule(g: Tensor, y: Tensor, x: Tensor, *, axis: tuple[int, ...]) -> Tensor:
        g, y = (expand_dims(each, axis) for each in (g, y))
        return g * slope(x, y, axis)

    return rule


def _even_shares(x: Tensor, y: Tensor, axis: tuple[int, ...]) -> Any:
    chosen = astype(x == y, x.dtype)
    count = totals.sum(chosen, axis=axis, keepdims=True)
    return chosen / where(count == 0, 1, count)


def _cumulative_choice(g: Tensor, y: Tensor, x: Tensor, *, axis: int) -> Any:
    """Each cotangent goes to the latest element that equalled the result."""
    places = meshgrid(*map(arange, x.shape), indexing="ij")
    latest = apply(UFUNC_ACCUMULATE, where(x == y, places[axis], 0), ufunc=np.maximum, axis=axis)
    key = (*places[:axis], latest, *places[axis + 1 :])
    return apply(SCATTER, zeros_like(g), g, *key, mode="add")


call_rule = _by_ufunc(
    {
        **dict.fromkeys(_CHOOSING, _choice),
        np.ldexp: lambda g, y, x, exponent: (_ldexp(g, exponent), None),
        np.frexp: lambda g, y, x: _ldexp(g[0], -y[1]),
        np.spacing: no_gradient,
    }
)
reduce_rule = _by_ufunc(
    {
        **dict.fromkeys(_CHOOSING, _reduction(_even_shares)),
        np.logaddexp: _reduction(lambda x, y, axis: exp(x - where(y == -math.inf, 0, y))),
        np.hypot: _reduction(lambda x, y, axis: x / where(y == 0, math.inf, y)),
    },
    ".reduce",
)
accumulate_rule = _by_ufunc(dict.fromkeys(_CHOOSING, _cumulative_choice), ".accumulate")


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
