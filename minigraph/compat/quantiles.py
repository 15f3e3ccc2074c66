"""Medians and quantiles: a sort, then interpolation between two neighbours."""

import math
from collections.abc import Callable
from typing import Any

from minigraph.compat.operands import converted
from minigraph.compat.reduction_options import as_result, filled, ordered
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Shape, product
from minigraph.core.tensors.dispatch import as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import maximum, minimum
from minigraph.ops.casts import asarray
from minigraph.ops.checks.assertions import checked
from minigraph.ops.comparison import where
from minigraph.ops.indexing.taking import take_along_axis
from minigraph.ops.maths.floating_point import isnan
from minigraph.ops.maths.rounding import ceil, floor, round
from minigraph.ops.reductions.extremes import never_empty
from minigraph.ops.reductions.products import count_nonzero
from minigraph.ops.reductions.totals import float_dtype
from minigraph.ops.reshaping import reshape
from minigraph.ops.sorting.sorts import sort
from minigraph.ops.views import permute_dims

# (count, q) -> a place among the sorted values
Place = Callable[[Tensor, Tensor], Tensor]


def _plotting_position(alpha: float, beta: float) -> Place:
    """The continuous methods of Hyndman and Fan."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


# The methods that select one of the values.
_DISCRETE: dict[str, Place] = {
    "lower": lambda n, q: floor((n - 1) * q),
    "higher": lambda n, q: ceil((n - 1) * q),
    "nearest": lambda n, q: round((n - 1) * q),
    "inverted_cdf": lambda n, q: ceil(n * q - 1),
    "closest_observation": lambda n, q: round(n * q) - 1,
}
# Those whose place may lie between two.
_BLENDS: dict[str, Place] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (floor((n - 1) * q) + ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (ceil(n * q - 1) + floor(n * q - 1) + 1) / 2,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
}


class _SortedRows:
    """A row of sorted values for each result. NaNs come last, and may be left out of the count."""

    def __init__(self, x: Tensor, axis: Any, keepdims: Any, skips_nan: bool) -> None:
        axes = range(x.ndim) if axis is None else attrs.axes_within("axis", axis, x.ndim)
        kept = [each for each in range(x.ndim) if each not in axes]
        self.shape: Shape = tuple(
            1 if each in axes else size
            for each, size in enumerate(x.shape)
            if keepdims or each in kept
        )
        height, width = (product(x.shape[each] for each in part) for part in (kept, axes))
        self.values = sort(reshape(permute_dims(x, [*kept, *axes]), (height, width)))
        self.count = asarray(width)
        self.skips_nan = skips_nan and dt.within(x.dtype, dt.FLOAT)
        if self.skips_nan:
            self.count = count_nonzero(~isnan(self.values), axis=1, keepdims=True)

    def allow_empty(self, dtype: dt.DType) -> None:
        """Make NaN the result of a row without values."""
        self.values = never_empty(converted(self.values, dtype), 1, math.nan)

    def at(self, places: Tensor) -> Tensor:
        """The values at whole places, or at the nearer end. NaN for a row in which one counts."""
        last = self.count - 1
        values = self._take(minimum(converted(places, dt.int64), last))
        if self.skips_nan or not dt.within(values.dtype, dt.FLOAT):
            return values
        return filled(values, ~isnan(self._take(last)), math.nan)

    def _take(self, places: Tensor) -> Tensor:
        return take_along_axis(self.values, maximum(places, [[0]]), axis=1)

    def result(self, values: Tensor, leading: Shape = ()) -> Tensor:
        return reshape(values.mT, (*leading, *self.shape), copy=True)


def _median(skips_nan: bool) -> Callable[..., Any]:
    def median(
        a: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = False,
        keepdims: Any = False,
    ) -> Any:
        x = ordered(a)
        rows, dtype = _SortedRows(x, axis, keepdims, skips_nan), float_dtype(x)
        rows.allow_empty(dt.widened(dtype))
        low, high = rows.at((rows.count - 1) // 2), rows.at(rows.count // 2)
        middle = where(low == high, low, (low + high) / 2)  # the sum may overflow
        return as_result(rows.result(converted(middle, dtype)), out)

    return median


def _interpolate(rows: _SortedRows, places: Tensor, dtype: dt.DType) -> Tensor:
    wide, below = dt.widened(dtype), floor(places)
    own = dt.widened(rows.values.dtype) if dt.within(rows.values.dtype, dt.FLOAT) else wide
    low, high = converted(rows.at(below), own), converted(rows.at(below + 1), own)
    share, gap = places - below, high - low
    # From the nearer side, so that both ends are exact.
    upward, downward = low + gap * converted(share, wide), high - gap * converted(1 - share, wide)
    return converted(where(share < 0.5, upward, downward), dtype)


def _quantile(whole: int, skips_nan: bool) -> Callable[..., Any]:
    """`whole` is the `q` of the largest value."""

    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = False,
        method: str = "linear",
        keepdims: Any = False,
        *,
        weights: Any = None,
    ) -> Any:
        if weights is not None:
            raise NotCovered("weights")
        if method not in _DISCRETE | _BLENDS:
            raise AttrError(
                f"method must be one of {', '.join(_BLENDS | _DISCRETE)}, not {method!r}"
            )
        x, weak, q = as_tensor(a), isinstance(kind_of(as_operand(q)), type), as_tensor(q)
        if whole == 1 and method == "linear" and not dt.within(q.dtype, dt.INEXACT):
            method = "lower"  # 0 and 1 are the ends, which keep their dtype
        if not dt.within(x.dtype, dt.ORDERED if method in _DISCRETE else dt.REAL):
            raise DTypeError(f"expected real numbers, not {x.dtype}")
        if q.ndim > 2:
            raise AttrError(f"q must have at most 2 axes, but has {q.ndim}")
        dtype = dt.common(x.dtype, float if weak else float_dtype(q))
        shares = converted(reshape(q, (q.size,)), dt.widened(float_dtype(q))) / whole
        shares = checked(shares, (shares >= 0) & (shares <= 1), f"q must be from 0 to {whole}")

        rows = _SortedRows(x, axis, keepdims, skips_nan)
        if skips_nan and dt.within(x.dtype, dt.FLOAT):
            rows.allow_empty(x.dtype)
        elif skips_nan and method in _BLENDS:
            rows.allow_empty(dtype)
        places = (_DISCRETE | _BLENDS)[method](converted(rows.count, shares.dtype), shares)
        values = rows.at(places) if method in _DISCRETE else _interpolate(rows, places, dtype)
        return as_result(rows.result(values, q.shape), out)

    return quantile


covers("median")(_median(skips_nan=False))
covers("nanmedian")(_median(skips_nan=True))
covers("quantile")(_quantile(1, skips_nan=False))
covers("nanquantile")(_quantile(1, skips_nan=True))
covers("percentile")(_quantile(100, skips_nan=False))
covers("nanpercentile")(_quantile(100, skips_nan=True))
