"""Binary search, and the bins, membership and interpolation that it serves."""

import math
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, minimum
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.creation import linspace
from minigraph.onnx.exporting.indexing import put
from minigraph.onnx.exporting.rules import Inexpressible, exports, raw, take, to, vector


def _before(a: Tensor, b: Tensor) -> Tensor:
    return (a < b) | (mg.isnan(b) & ~mg.isnan(a)) if a.dtype.kind == "f" else a < b


@exports("searchsorted")
def _searchsorted(table: Tensor, x: Tensor, *sorter: Tensor, side: str) -> Tensor:
    table = take(table, sorter[0]) if sorter else table

    def halve(carry: Any) -> Any:
        low, width = carry
        half = width // 2
        probe = take(table, low + half)
        goes_up = _before(probe, x) if side == "left" else ~_before(x, probe)
        return low + goes_up * (width - half), half

    start = mg.zeros(x.shape, dtype=dt.int64), to(table.size, dt.int64)
    return mg.while_loop(lambda carry: carry[1] > 0, halve, start)[0]


@exports("digitize")
def _digitize(x: Tensor, bins: Tensor, *, right: bool) -> Tensor:
    falls = mg.any(bins[:1] > bins[-1:])
    found = mg.searchsorted(mg.where(falls, bins[::-1], bins), x, side="left" if right else "right")
    return mg.where(falls, bins.size - found, found)


@exports("isin", on="all")
def _isin(x: Tensor, members: Tensor, *, invert: bool) -> Tensor:
    dtype, members = dt.common(x.dtype, members.dtype), mg.reshape(members, members.size)
    if dtype.kind == "c":
        return mg.any(x[..., None] == members, axis=-1) ^ invert
    if dtype.kind == "f" and {x.dtype.kind, members.dtype.kind} == {"i", "u"}:
        dtype, members = x.dtype, members[to(members, x.dtype) == members]
    x, table = to(x, dtype), mg.sort(to(members, dtype))
    found = mg.searchsorted(table, x)
    padded = mg.concat([table, mg.zeros(1, dtype=dtype)])
    return ((found < table.size) & (take(padded, found) == x)) ^ invert


@exports("interp", on="all")
def _interp(x: Tensor, xp: Tensor, fp: Tensor, left: Tensor, right: Tensor) -> Tensor:
    lower = mg.maximum(mg.searchsorted(xp, x, side="right") - 1, 0)
    upper = mg.minimum(lower + 1, xp.size - 1)
    x0, x1, f0, f1 = (take(points, end) for points in (xp, fp) for end in (lower, upper))
    slope = (f1 - f0) / (x1 - x0)
    line = slope * (x - x0) + f0
    # Beside an infinite value, interpolating from the other end may still work.
    line = mg.where(mg.isnan(line), slope * (x - x1) + f1, line)
    line = mg.where((x == x0) | (mg.isnan(line) & (f0 == f1)), f0, line)
    line = mg.where(mg.isnan(x) & (xp.size > 1), math.nan, line)
    return mg.where(x < xp[0], left, mg.where(x > xp[-1], right, line))


@exports("bincount")
def _bincount(x: Tensor, weights: Tensor | None = None, *, minlength: Dim) -> Tensor:
    x = to(x, dt.int64)
    amounts = mg.ones_like(x) if weights is None else to(weights, dt.float64)
    length = mg.max(mg.concat([x + 1, vector([minlength])]), keepdims=True)
    return put(raw("Expand", to(0, amounts.dtype), length, shape=(None,)), x, amounts, how="add")


@exports("bin_edges")
def _bin_edges(x: Tensor, *ends: Tensor, bins: Any, dtype: dt.DType) -> Tensor:
    if isinstance(bins, str):
        raise Inexpressible(f"ONNX has no rule {bins!r} for the number of bins; give a number")
    if not ends:
        stand_in = mg.arange(2 - 2 * minimum(x.size, 1))  # no values get the range 0 to 1
        values = mg.concat([mg.reshape(x, x.size), to(stand_in, x.dtype)])
        ends = mg.min(values), mg.max(values)
    working = dt.float32 if any(end.dtype == dt.float32 for end in ends) else dt.float64
    low, high = (to(end, working) for end in ends)
    margin = to(low == high, working) / 2
    return linspace(low - margin, high + margin, num=bins + 1, endpoint=True)
