"""What kind of number a value is: `isnan`, `isinf` and `isfinite`."""

import math
from collections.abc import Callable

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.scalar import Expr, literal
from minigraph.ops.elementwise import bool_dtype, unary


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
