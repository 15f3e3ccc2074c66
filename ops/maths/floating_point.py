"""Classifying floats and manipulating their representation: `isnan`, `copysign`, `nextafter`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.scalar import Expr, literal, select
from minigraph.ops.arithmetic import sign
from minigraph.ops.elementwise import binary, bool_dtype, each_to_inexact, to_inexact, unary


def _in_any_part(test: Callable[[Expr], Expr], x: Expr) -> Expr:
    if x.dtype.kind == "c":
        return test(x.real) | test(x.imag)
    return test(x) if x.is_float else literal(False, dt.bool_)


isnan = unary(
    "isnan",
    "Whether the value, or either part of a complex one, is NaN.",
    np.isnan,
    lambda x: _in_any_part(lambda part: part != part, x),
    infer_dtype=bool_dtype,
)
isinf = unary(
    "isinf",
    "Whether the value, or either part of a complex one, is infinite.",
    np.isinf,
    lambda x: _in_any_part(lambda part: abs(part) == math.inf, x),
    infer_dtype=bool_dtype,
)
isfinite = unary(
    "isfinite",
    "Whether the value, in both parts of a complex one, is neither infinite nor NaN.",
    np.isfinite,
    lambda x: ~_in_any_part(lambda part: ~(abs(part) < math.inf), x),
    infer_dtype=bool_dtype,
)


signbit = unary(
    "signbit",
    "Whether the sign bit is set, as it is in -0.0.",
    np.signbit,
    sc.signbit,
    promote=to_inexact,
    dtypes=dt.ORDERED,
    infer_dtype=bool_dtype,
)
copysign = binary(
    "copysign",
    "The size of `x1` with the sign of `x2`.",
    np.copysign,
    sc.copysign,
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    grad=lambda g, y, a, b: (g * (sign(a) * sign(y)), None),
)


# The bits of a float32's fraction that a half type lacks.
_UNUSED_BITS = {"float16": 13, "bfloat16": 16}


def _nextafter_kernel(x1: dt.Array, x2: dt.Array, *, dtype: dt.DType) -> Any:
    # Between zeros, NumPy's half types give the first and its other floats the second.
    return np.where(x1 == x2, x2, np.nextafter(x1, x2))


def _nextafter_formula(x: Expr, target: Expr, *, dtype: dt.DType) -> Expr:
    step = 1 << _UNUSED_BITS.get(dt.name_of(dtype), 0)
    size, side = abs(x), select(x == 0, target, x)
    grows = (x == 0) | ((x < target) ^ (x < 0))
    moved = select(grows, size.bits + step, size.bits - step).view(x.dtype)
    if dtype == dt.float16:  # whose range ends far inside that of float32
        info = np.finfo(np.float16)
        least = float(info.smallest_subnormal)
        evenly_spaced = select(grows, size + least, size - least)
        moved = select(size <= float(info.tiny), evenly_spaced, moved)
        moved = select(size > float(info.max), float(info.max), moved)
    unmoved = select(x == x, target, x)
    return select((x < target) | (x > target), sc.copysign(moved, side), unmoved)


nextafter = binary(
    "nextafter",
    "The float next to `x1` in the direction of `x2`, or `x2` if the two are equal.",
    _nextafter_kernel,
    _nextafter_formula,
    # A formula gets half types as float32, so the node notes which dtype to step in.
    attrs={"dtype": Attr(lambda name, value, x1, x2: x1.dtype, None)},
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    cost=4,
    grad=lambda g, y, a, b, dtype: (g, None),
)
