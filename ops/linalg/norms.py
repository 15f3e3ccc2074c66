"""Norms of vectors and matrices."""

import math
from typing import Any

from minigraph.core.base.errors import AttrError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import abs, sqrt, square
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import imag, real
from minigraph.ops.linalg.operands import for_computing, matrix_sizes
from minigraph.ops.linalg.singular_values import svdvals
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reductions.totals import Axes, min, sum


def static_order(ord: Any) -> Any:
    """The order chooses the formula, so one given as a tensor is read as a constant."""
    return ord.item() if hasattr(ord, "item") else ord


def _order(ord: Any) -> float:
    if isinstance(ord := static_order(ord), str):
        raise AttrError(f"the order of a vector norm must be a number, not {ord!r}")
    return float(ord) if ord in (math.inf, -math.inf) else attrs.finite("ord", ord)


def _power(sizes: Tensor, exponent: float) -> Tensor:
    """A power of values that are not negative, with a gradient of 0 at 0, where it may be steep."""
    zero = sizes == 0
    base = where(zero, 1, sizes)
    power = sqrt(base) if exponent == 0.5 else base**exponent
    return where(zero, 0 if exponent > 0 else math.inf, power)


def _norm(x: Tensor, order: float, axes: Axes, keepdims: bool = False) -> Tensor:
    def total(terms: Tensor) -> Tensor:
        return sum(terms, axis=axes, keepdims=keepdims)

    if order == 2:
        squares = square(real(x)) + square(imag(x)) if x.dtype.kind == "c" else square(x)
        return _power(total(squares), 0.5)
    if order == 1:
        return total(abs(x))
    if order == 0:
        return total(x != 0)
    if order == math.inf:
        return largest_size(abs(x), axes, keepdims=keepdims)
    if order == -math.inf:
        return min(abs(x), axis=axes, keepdims=keepdims)
    return _power(total(_power(abs(x), order)), 1 / order)


@composite
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    """The `ord`-norm over some axes, or over all. Order 0 counts the values that are not zero."""
    x, dtype = for_computing(x)
    axes = tuple(range(x.ndim)) if axis is None else attrs.axes_within("axis", axis, x.ndim)
    return astype(_norm(x, _order(ord), axes, keepdims), dt.real_part(dtype), copy=False)


@composite
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    """The norm of each matrix: "fro", "nuc", or the one induced by order ±1, ±2 or ±inf."""
    x, dtype = for_computing(x)
    matrix_sizes(x)
    if (ord := static_order(ord)) in ("fro", None):
        result = _norm(x, 2, (-2, -1))
    elif ord == "nuc":
        result = sum(svdvals(x), axis=-1)
    elif ord in (1, -1, 2, -2, math.inf, -math.inf):
        sizes = svdvals(x) if ord in (2, -2) else sum(abs(x), axis=-2 if ord in (1, -1) else -1)
        result = largest_size(sizes, (-1,)) if ord > 0 else min(sizes, axis=-1)
    else:
        raise AttrError(f"ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}")
    result = astype(result, dt.real_part(dtype), copy=False)
    return result[..., None, None] if attrs.flag("keepdims", keepdims) else result
