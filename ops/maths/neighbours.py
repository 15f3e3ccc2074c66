"""`nextafter`."""

from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.scalar import Expr, select
from minigraph.ops.elementwise import binary, each_to_inexact

# The bits of a float32's fraction that a half type lacks.
_UNUSED_BITS = {"float16": 13, "bfloat16": 16}


def _kernel(x1: dt.Array, x2: dt.Array, *, dtype: dt.DType) -> Any:
    # Between zeros, NumPy's half types give the first and its other floats the second.
    return np.where(x1 == x2, x2, np.nextafter(x1, x2))


def _formula(x: Expr, target: Expr, *, dtype: dt.DType) -> Expr:
    step = 1 << _UNUSED_BITS.get(dt.name_of(dtype), 0)
    size, sign = abs(x), select(x == 0, target, x)
    grows = (x == 0) | ((x < target) ^ (x < 0))
    moved = select(grows, size.bits + step, size.bits - step).view(x.dtype)
    if dtype == dt.float16:  # whose range ends far inside that of float32
        info = np.finfo(np.float16)
        least = float(info.smallest_subnormal)
        evenly_spaced = select(grows, size + least, size - least)
        moved = select(size <= float(info.tiny), evenly_spaced, moved)
        moved = select(size > float(info.max), float(info.max), moved)
    unmoved = select(x == x, target, x)
    return select((x < target) | (x > target), sc.copysign(moved, sign), unmoved)


nextafter = binary(
    "nextafter",
    "The float next to `x1` in the direction of `x2`, or `x2` if the two are equal.",
    _kernel,
    _formula,
    # A formula gets half types as float32, so the node notes which dtype to step in.
    attrs={"dtype": Attr(lambda name, value, x1, x2: x1.dtype, None)},
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    cost=4,
    grad=lambda g, y, a, b, dtype: (g, None),
)
