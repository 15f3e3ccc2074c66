"""Evenly spaced values, and grids of them."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.compat.layouts import copied
from minigraph.compat.making import shape_of
from minigraph.compat.operands import converted, covered_dtype
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, CallError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops import arithmetic, creation
from minigraph.ops.checks.assertions import ZeroDivisorError, checked
from minigraph.ops.comparison import where
from minigraph.ops.joining import stack
from minigraph.ops.linspace import linspace as evenly_spaced
from minigraph.ops.maths.logarithm import log10
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import broadcast_arrays, moveaxis


@covers("arange", maker=True)
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    device: Any = None,
    like: Any = None,
) -> Tensor:
    if start is None and stop is None:
        raise CallError("stop is missing")
    given = [0 if start is None else start, stop, 1 if step is None else step]
    for value in given:
        plain = isinstance(value, numbers.Real | Tensor | Size | None)
        if not plain or isinstance(value, np.timedelta64):
            raise NotCovered(f"a {type(value).__name__}")
    if isinstance(step, numbers.Real) and step == 0:
        raise ZeroDivisorError("step must not be 0")
    dtype = None if dtype is None else covered_dtype(dtype)
    return creation.arange(*given, dtype=dtype, device=device)


def _finished(values: Tensor, dtype: Any, axis: int) -> Tensor:
    values = converted(values, covered_dtype(dtype, values.dtype))
    return values if axis == 0 else moveaxis(values, 0, axis)


@covers("linspace", maker=True)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    start, stop = as_operand(start), as_operand(stop)
    dtype = None if dtype is None else covered_dtype(dtype)
    values = evenly_spaced(start, stop, num, dtype=dtype, device=device, endpoint=bool(endpoint))
    steps = values.shape[0] - bool(endpoint)
    values = _finished(values, None, axis)
    if not retstep:
        return values
    if not isinstance(steps, Size) and steps <= 0:
        return values, math.nan
    working = dt.common(kind_of(start), kind_of(stop), float)
    step = (converted(stop, working) - converted(start, working)) / steps
    return values, where(steps > 0, step, math.nan) if isinstance(steps, Size) else step


@covers("logspace", maker=True)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    base = as_operand(base)
    if isinstance(base, Tensor) and base.ndim:
        start, stop, base = broadcast_arrays(start, stop, base)
    return _finished(base ** linspace(start, stop, num, endpoint), dtype, axis)


@covers("geomspace", maker=True)
def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    ends = [as_tensor(start), as_tensor(stop)]
    working = dt.common(*(end.dtype for end in ends), covered_dtype(dtype), float)
    first, last = broadcast_arrays(*(converted(end, working) for end in ends))
    first = checked(first, (first != 0) & (last != 0), "a geometric sequence cannot include zero")
    sign = arithmetic.sign(first)
    values = logspace(log10(first / sign), log10(last / sign), num, endpoint) * sign
    # The ends are exact, which a power of their logarithm is not.
    count = values.shape[0]
    position = _along(creation.arange(count), 0, values.ndim)
    values = where(position == count - 1, last, values) if endpoint else values
    return _finished(where(position == 0, first, values), dtype, axis)


def _along(x: Any, axis: int, rank: int) -> Tensor:
    """The elements of `x` along one of `rank` axes."""
    x = as_tensor(x)
    return reshape(x, [x.size if each == axis else 1 for each in range(rank)])


@covers("meshgrid")
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...]:
    if indexing not in ("xy", "ij"):
        raise AttrError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = tuple(_along(x, axis, len(xi)) for x, axis in zip(xi, axes, strict=True))
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(copied(grid, "C") for grid in grids) if copy else grids


@covers("indices", maker=True)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    dtype = covered_dtype(dtype)
    ranges = [converted(creation.arange(size), dtype) for size in shape_of(dimensions)]
    grids = meshgrid(*ranges, copy=False, sparse=sparse, indexing="ij")
    if sparse:
        return grids
    return stack(grids) if grids else creation.zeros(0, dtype=dtype)


@covers("fromfunction", maker=True)
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any
) -> Any:
    return function(*indices(shape, dtype), **kwargs)
