"""Comparisons and `where`."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.scalar import Expr, make_complex, select
from minigraph.core.tensors.dispatch import Operand, apply, as_operand, kind_of
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.elementwise import Binary, binary, bool_dtype, elementwise, to_common


def _to_comparable(a: dt.Kind, b: dt.Kind) -> list[dt.DType]:
    """Integers compare exactly, even uint64 with a signed type, which would promote to float64."""
    dtype = dt.common(a, b)
    given = [dt.DEFAULTS[kind] if isinstance(kind, type) else kind for kind in (a, b)]
    if dtype.kind == "f" and all(each.kind in "iu" for each in given):
        return [dt.int64 if each.kind == "i" else dt.uint64 for each in given]
    return [dtype, dtype]


def _beyond_range(x1: Any, x2: Any) -> tuple[Operand, Operand]:
    """Operands that compare as these do, even if one is a Python int that fits no common dtype."""
    a, b = as_operand(x1), as_operand(x2)
    if type(a) is int and type(b) is int:
        return (a > b) - (a < b), 0
    return _comparable_with(a, b), _comparable_with(b, a)


def _comparable_with(x: Operand, other: Operand) -> Operand:
    if kind_of(x) is not int or (dtype := dt.common(kind_of(other), int)).kind not in "iu":
        return x
    if not isinstance(x, int):  # a symbolic size, whose value is known only at run time
        return astype(x, dt.int64)
    if np.iinfo(dtype).min <= x <= np.iinfo(dtype).max:
        return x
    return math.inf if x > 0 else -math.inf


def _comparison(name: str, symbol: str, compare: Callable[[Any, Any], Any]) -> Binary:
    def formula(a: Expr, b: Expr) -> Any:
        if a.dtype.kind == "c":
            equal = (a.real == b.real) & (a.imag == b.imag)
            return equal if compare is operator.eq else ~equal
        if a.dtype == b.dtype:
            return compare(a, b)
        negative, answer = (
            (a < 0, compare(-1, 0)) if a.dtype.kind == "i" else (b < 0, compare(0, -1))
        )
        return select(negative, answer, compare(a.bits, b.bits))

    return binary(
        name,
        f"`x1 {symbol} x2`.",
        getattr(np, name),
        formula,
        prepare=_beyond_range,
        promote=_to_comparable,
        infer_dtype=bool_dtype,
        dtypes=dt.ALL if symbol in ("==", "!=") else dt.ORDERED,
    )


equal = _comparison("equal", "==", operator.eq)
not_equal = _comparison("not_equal", "!=", operator.ne)
less = _comparison("less", "<", operator.lt)
less_equal = _comparison("less_equal", "<=", operator.le)
greater = _comparison("greater", ">", operator.gt)
greater_equal = _comparison("greater_equal", ">=", operator.ge)


def _choose(condition: Expr, a: Expr, b: Expr) -> Expr:
    if a.dtype.kind == "c":
        return make_complex(select(condition, a.real, b.real), select(condition, a.imag, b.imag))
    return select(condition, a, b)


WHERE = elementwise(
    "where",
    ("condition", "x1", "x2"),
    doc="`x1` where `condition` holds, and `x2` elsewhere. Both are computed everywhere.",
    promote=lambda condition, *choices: [dt.bool_, *to_common(*choices)],
    operand_dtypes={"condition": dt.BOOL},
    infer_dtype=lambda condition, x1, x2: x1.dtype,
    kernel=np.where,
    lowering=AsFormula(_choose),
    cost=2,
    grad=lambda g, y, condition, a, b: (
        None,
        lambda: where(condition, g, 0),
        lambda: where(condition, 0, g),
    ),
)


@public
def where(condition: Any, x1: Any, x2: Any, /) -> Tensor:
    """`x1` where `condition` holds, and `x2` elsewhere."""
    return apply(WHERE, condition, x1, x2)
