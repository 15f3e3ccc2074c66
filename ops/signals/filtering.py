"""Convolution, correlation and interpolation of 1-d signals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.errors import ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import splits
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, maximum, minimum, never_negative
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, real
from minigraph.ops.control.branches import cond, without_native_form
from minigraph.ops.elementwise import to_common, widening
from minigraph.ops.indexing.gather import GATHER, scatter_add
from minigraph.ops.maths.clipping import clip
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_dtype, one_of
from minigraph.ops.sorting.bisection import bisect, lookup
from minigraph.ops.sorting.searching import searchsorted


def _length(role: str, signal: Spec) -> Dim:
    if signal.ndim != 1:
        raise ShapeError(f"{role} must have 1 axis, but has {signal.ndim}")
    require_at_least(signal.size, 1, f"{role} has {{}} values; expected at least {{}}")
    return signal.size


def _convolved_shape(a: Spec, v: Spec, *, mode: str) -> Shape:
    m, n = _length("a", a), _length("v", v)
    longer, shorter = maximum(m, n), minimum(m, n)
    return ({"full": m + n - 1, "same": longer, "valid": longer - shorter + 1}[mode],)


def _full_cotangent(g: Tensor, a: Tensor, v: Tensor, mode: str, late: Dim = 0) -> Tensor:
    """The cotangent of the mode "full". If `late` is 1, "same" rounds its start up."""
    if mode == "full":
        return g
    overlap = minimum(a.size, v.size) - 1
    if mode == "valid":
        return pad(g, overlap)
    before = (overlap + late) // 2
    return pad(g, (before, overlap - before))


def _valid(op: Op, g: Tensor, signal: Tensor, like: Tensor) -> Tensor:
    return reshape(apply(op, g, signal, mode="valid"), like.shape)


def _convolve_grad(g: Tensor, y: Tensor, a: Tensor, v: Tensor, *, mode: str) -> Any:
    g = _full_cotangent(g, a, v, mode)
    return lambda: _valid(CORRELATE, g, v, a), lambda: _valid(CORRELATE, g, a, v)


def _correlate_grad(g: Tensor, y: Tensor, a: Tensor, v: Tensor, *, mode: str) -> Any:
    # If `v` is the longer, NumPy swaps the signals and reverses the result.
    g = _full_cotangent(g, a, v, mode, late=minimum(maximum(v.size - a.size, 0), 1))
    return lambda: _valid(CONVOLVE, g, v, a), lambda: conjugate(_valid(CORRELATE, g, a, v))[::-1]


def _sliding(name: str, doc: str, kernel: Callable[..., Any], grad: Callable[..., Any]) -> Op:
    return register(
        Op(
            name=name,
            doc=f"{doc} Each sum is as accurate as a dot product.",
            operands=("a", "v"),
            attrs={"mode": Attr(one_of("full", "same", "valid"), "full")},
            promote=to_common,
            infer_shape=_convolved_shape,
            infer_dtype=first_dtype,
            kernel=widening(kernel),
            grad=grad,
            ulps=None,
            samples=[
                Sample((19,), (4,)),
                Sample((2,), (6,), mode="same"),
                Sample((7,), (3,), mode="valid"),
            ],
        )
    )


CONVOLVE: Op = _sliding("convolve", "The convolution of two signals.", np.convolve, _convolve_grad)
CORRELATE: Op = _sliding(
    "correlate", "The products of `a` with `conj(v)` at each shift.", np.correlate, _correlate_grad
)


def _to_double(x: dt.Kind, xp: dt.Kind, fp: dt.Kind, *ends: dt.Kind) -> list[dt.DType]:
    values = dt.common(fp, *ends, dt.float64)
    return [dt.common(x, dt.float64), dt.common(xp, dt.float64), values, values, values]


def _interpolated_shape(x: Spec, xp: Spec, fp: Spec, left: Spec, right: Spec) -> Shape:
    require_equal(_length("xp", xp), _length("fp", fp), "xp has {} values, but fp has {}")
    if left.ndim or right.ndim:
        raise ShapeError("left and right must be numbers")
    return x.shape


def _interp_grad(g: Tensor, y: Tensor, x: Tensor, xp: Tensor, fp: Tensor, *_: Tensor) -> Any:
    """At a knot the slope is that of the piece to its right, or at the last, to its left."""
    below, above = x < xp[0], x > xp[-1]
    outside = below | above
    upper = clip(searchsorted(xp, x, side="right"), min=minimum(xp.size - 1, 1), max=xp.size - 1)
    lower = clip(upper - 1, min=0)
    x0, x1, f0, f1 = (apply(GATHER, points, end) for points in (xp, fp) for end in (lower, upper))
    flat = outside | (x0 == x1)
    width = where(flat, 1, x1 - x0)
    along = where(flat, 1, x - x0) / width
    inner = where(outside, 0, g)
    of_x = real(inner * conjugate(where(flat, 0, f1 - f0) / width))

    def to_knots(amount: Tensor) -> Tensor:
        of_lower = scatter_add(xp.shape, amount * (1 - along), lower)
        return of_lower + scatter_add(xp.shape, amount * along, upper)

    return (
        of_x,
        lambda: to_knots(-of_x),
        lambda: to_knots(inner),
        lambda: where(below, g, 0),
        lambda: where(above, g, 0),
    )


def _interp_in_a_loop(x: Tensor, xp: Tensor, fp: Tensor, *ends: Tensor, repeated: bool) -> Any:
    """Knots that do not rise are left to NumPy, as its way of searching then decides."""
    if not repeated or fp.dtype != dt.float64 or not never_negative(xp.size - 2):
        return NotImplemented

    def natively() -> Tensor:
        lower = clip(bisect(xp, x, "right") - 1, min=0, max=xp.size - 2)
        x0, x1, f0, f1 = (lookup(each, lower + up) for each in (xp, fp) for up in (0, 1))
        slope = (f1 - f0) / (x1 - x0)
        y, backward = slope * (x - x0) + f0, slope * (x - x1) + f1
        y = where(y == y, y, where((backward != backward) & (f0 == f1), f0, backward))
        y = where(x == x1, f1, where(x == x0, f0, y))
        return where(x != x, x, where(x < xp[0], ends[0], where(x > xp[-1], ends[1], y)))

    rises = (xp[1:] >= xp[:-1]).all()
    return cond(rises, natively, lambda: apply(without_native_form(INTERP), x, xp, fp, *ends))


INTERP: Op = register(
    Op(
        name="interp",
        doc=(
            "The broken line through the points (`xp`, `fp`) at `x`, in double precision. Outside "
            "them it is `left` or `right`."
        ),
        operands=("x", "xp", "fp", "left", "right"),
        promote=_to_double,
        operand_dtypes={"x": ("float64",), "xp": ("float64",)},
        infer_shape=_interpolated_shape,
        infer_dtype=lambda x, xp, fp, *_: fp.dtype,
        kernel=lambda x, xp, fp, left, right: np.interp(x, xp, fp, left[()], right[()]),
        native_form=_interp_in_a_loop,
        split=splits.looking_up(0),
        batch=batching.looking_up(0),
        grad=_interp_grad,
        ulps=None,
        samples=[
            Sample((2, 19), np.array([-3.0, 0.5, 2.0]), (3,), (), ()),
            Sample((), np.array([1.0]), (1,), (), ()),
        ],
    )
)
