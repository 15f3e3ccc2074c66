"""Sampled signals: convolution, `gradient`, `trapezoid`, `interp` and `unwrap`."""

import math
from collections.abc import Callable
from typing import Any

from minigraph.compat.cumulative import neighbours
from minigraph.compat.operands import converted
from minigraph.compat.reduction_options import along, flat
from minigraph.compat.table import covers
from minigraph.core.base.errors import AttrError, CallError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, never_negative
from minigraph.core.tensors.dispatch import apply, as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray
from minigraph.ops.checks.assertions import checked
from minigraph.ops.comparison import where
from minigraph.ops.indexing.taking import take
from minigraph.ops.joining import concat
from minigraph.ops.reductions.cumulative import cumulative_sum, diff
from minigraph.ops.reductions.products import all
from minigraph.ops.reductions.totals import float_dtype, sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.signals.filtering import CONVOLVE, CORRELATE, INTERP
from minigraph.ops.sorting.sorts import argsort


@covers("convolve")
def convolve(a: Any, v: Any, mode: Any = "full") -> Tensor:
    signals = [x if x.ndim else flat(x) for x in (as_tensor(a), as_tensor(v))]
    return apply(CONVOLVE, *signals, mode=mode)


@covers("correlate")
def correlate(a: Any, v: Any, mode: Any = "valid") -> Tensor:
    return apply(CORRELATE, a, v, mode=mode)


def _along_axis(line: Tensor, x: Tensor, axis: int) -> Tensor:
    """A 1-d array, shaped to broadcast along an axis of `x`."""
    return reshape(line, (line.size, *[1] * (x.ndim - 1 - axis)))


# The samples, or the steps between them, at one position or from a start to a stop.
Part = Callable[..., Tensor]


def _parts_of(x: Tensor, axis: int) -> Part:
    def part(*place: int | None) -> Tensor:
        key = slice(*place) if len(place) == 2 else place[0]
        return x[(*[slice(None)] * axis, key, *([] if len(place) == 2 else [None]))]

    return part


def _even_slopes(f: Part, step: Any, edge_order: int) -> list[Tensor]:
    inner = (f(2, None) - f(None, -2)) / (2.0 * step)
    if edge_order == 1:
        return [(f(1) - f(0)) / step, inner, (f(-1) - f(-2)) / step]
    first = -1.5 / step * f(0) + 2.0 / step * f(1) - 0.5 / step * f(2)
    last = 0.5 / step * f(-3) - 2.0 / step * f(-2) + 1.5 / step * f(-1)
    return [first, inner, last]


def _end_slope(f0: Tensor, f1: Tensor, f2: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """At the first of three samples that lie `a` and `b` apart, the slope of their parabola."""
    return -(2 * a + b) / (a * (a + b)) * f0 + (a + b) / (a * b) * f1 - a / (b * (a + b)) * f2


def _uneven_slopes(f: Part, steps: Part, edge_order: int) -> list[Tensor]:
    a, b = steps(None, -1), steps(1, None)
    inner = (
        -b / (a * (a + b)) * f(None, -2)
        + (b - a) / (a * b) * f(1, -1)
        + a / (b * (a + b)) * f(2, None)
    )
    # Even steps give the middle sample no weight, so it must not spread an infinity or a NaN.
    inner = where(all(a == b), (f(2, None) - f(None, -2)) / (a + b), inner)
    if edge_order == 1:
        return [(f(1) - f(0)) / steps(0), inner, (f(-1) - f(-2)) / steps(-1)]
    first = _end_slope(f(0), f(1), f(2), steps(0), steps(1))
    return [first, inner, _end_slope(f(-1), f(-2), f(-3), -steps(-1), -steps(-2))]


def _slopes(x: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    size, samples = x.shape[axis], _parts_of(x, axis)
    if never_negative(edge_order - size):
        raise ShapeError(f"axis {axis} has size {size}; expected at least {edge_order + 1}")
    spacing = as_operand(spacing)
    if not isinstance(spacing, Tensor) or spacing.ndim == 0:
        parts = _even_slopes(samples, spacing, edge_order)
    elif spacing.ndim > 1 or differ(spacing.size, size):
        raise ShapeError(f"expected a step or {size} positions, not shape {spacing.shape}")
    else:
        steps = _along_axis(diff(converted(spacing, float_dtype(spacing))), x, axis)
        parts = _uneven_slopes(samples, _parts_of(steps, 0), edge_order)
    # The reshape states that the parts add up to the size of the axis, if that is symbolic.
    return reshape(concat([converted(part, x.dtype) for part in parts], axis=axis), x.shape)


@covers("gradient")
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    x = as_tensor(f)
    axes = range(x.ndim) if axis is None else attrs.axes_within("axis", axis, x.ndim)
    if edge_order not in (1, 2):
        raise AttrError(f"edge_order must be 1 or 2, not {edge_order!r}")
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and as_tensor(spacings[0]).ndim == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise CallError(f"expected one step, or a spacing for each of {len(axes)} axes")
    x = x if x.dtype == dt.bool_ else converted(x, float_dtype(x))
    slopes = [_slopes(x, *each, edge_order) for each in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@covers("trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Tensor:
    y = as_tensor(y)
    earlier, later = neighbours(y, axis)
    if x is not None:
        x = as_tensor(x)
        dx = _along_axis(diff(x), y, axis % y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    return sum(dx * (later + earlier) / 2.0, axis=axis)


@covers("interp")
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Tensor:
    xp, fp = as_tensor(xp), as_tensor(fp)
    if xp.ndim != 1 or fp.ndim != 1 or differ(xp.size, fp.size) or never_negative(-xp.size):
        raise ShapeError(f"xp and fp must share a shape (n,), n > 0, not {xp.shape} and {fp.shape}")
    if period is not None:
        period = abs(converted(period, dt.float64))
        period = checked(period, period != 0, "period must not be 0")
        x, xp, left, right = as_tensor(x) % period, xp % period, None, None
        order = argsort(xp)
        xp, fp = take(xp, order), take(reshape(fp, xp.shape), order)
        xp, fp = concat([xp[-1:] - period, xp, xp[:1] + period]), concat([fp[-1:], fp, fp[:1]])
    ends = (fp[0] if left is None else left, fp[-1] if right is None else right)
    return apply(INTERP, x, xp, fp, *ends)


@covers("unwrap")
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * math.pi) -> Tensor:
    x, axis = along(p, axis)
    jumps = diff(x, axis=axis)
    dtype = dt.common(x.dtype, kind_of(as_operand(period)))
    half = period // 2 if dt.within(dtype, dt.INTEGER) else period / 2
    wrapped = (jumps + half) % period - half
    # A jump of exactly half a period keeps its direction.
    wrapped = where((wrapped == -half) & (jumps > 0) & (half * 2 == period), half, wrapped)
    small = abs(jumps) < (period / 2 if discont is None else discont)
    result = asarray(x, dtype=dtype, copy=True)
    rest = (*[slice(None)] * axis, slice(1, None))
    result[rest] = x[rest] + cumulative_sum(where(small, 0, wrapped - jumps), axis=axis)
    return result
