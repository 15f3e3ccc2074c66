"""NumPy's ufuncs that have no op of their own, and the methods of ufuncs."""

from collections.abc import Callable
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting import floats
from minigraph.onnx.exporting.reductions import fold, rows
from minigraph.onnx.exporting.rules import Inexpressible, along, exports, take, to, vector
from minigraph.ops.reductions.totals import Axes


def _size(x: Tensor) -> Tensor:
    """The absolute value, which an unsigned dtype holds even for the lowest integer."""
    return to(abs(x), np.dtype(f"u{x.dtype.itemsize}"))


def _gcd(a: Tensor, b: Tensor) -> Tensor:
    def divide(carry: Any) -> Any:
        larger, smaller = carry
        return mg.where(smaller == 0, larger, smaller), larger % smaller

    start = mg.broadcast_arrays(_size(a), _size(b))
    return mg.while_loop(lambda carry: mg.any(carry[1]), divide, start)[0]


def _bitwise_count(x: Tensor) -> Tensor:
    places = np.arange(8 * x.dtype.itemsize, dtype=np.uint8)
    return mg.count_nonzero((_size(x)[..., None] >> places) & 1, axis=-1)


_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.frexp: floats.frexp,
    np.ldexp: floats.ldexp,
    np.spacing: floats.spacing,
    np.gcd: _gcd,
    np.lcm: lambda a, b: _size(a) // _gcd(a, b) * _size(b),
    np.bitwise_count: _bitwise_count,
    np.reciprocal: mg.reciprocal,
    **dict.fromkeys((np.floor, np.ceil, np.trunc), lambda x: x),  # only bool comes here
    # On real tensors, these are written in other ops.
    np.fmax: np.fmax,
    np.fmin: np.fmin,
}


@exports("ufunc", via=None, on="all")
def _ufunc(*operands: Tensor, ufunc: np.ufunc) -> Any:
    is_complex = any(x.dtype.kind == "c" for x in operands)
    if is_complex or ufunc not in _UFUNCS:
        scope = " of complex values" if is_complex else ""
        raise Inexpressible(f"ONNX has no operator for {ufunc.__name__}{scope}")
    return _UFUNCS[ufunc](*operands)


@exports("ufunc_reduce", via=None, on="all")
def _reduce(x: Tensor, *, ufunc: np.ufunc, axis: Axes) -> Tensor:
    return fold(ufunc, [rows(x, axis)], -1, empty=ufunc.identity or 0)


@exports("ufunc_accumulate", via=None, on="all")
def _accumulate(x: Tensor, *, ufunc: np.ufunc, axis: int) -> Tensor:
    return fold(ufunc, [x], axis, keeps_all=True)


@exports("ufunc_reduceat", via=None, on="all")
def _reduceat(x: Tensor, starts: Tensor, *, ufunc: np.ufunc, axis: int) -> Tensor:
    """Every segment takes in one more value at each step."""
    ends = take(mg.concat([starts, vector([x.shape[axis]])]), mg.arange(starts.size) + 1)

    def step(carry: Any) -> Any:
        totals, places = carry
        inside = places < ends
        more = to(ufunc(totals, take(x, places * inside, axis)), x.dtype)
        return mg.where(along(inside, axis, x.ndim), more, totals), places + 1

    start = take(x, starts, axis), starts + 1
    return mg.while_loop(lambda carry: mg.any(carry[1] < ends), step, start)[0]
