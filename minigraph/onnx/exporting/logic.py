"""Comparisons, `where`, and logical and bitwise operations."""

import math
import operator
from collections.abc import Callable

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.onnx.exporting.rules import direct, exports, ordered, portable, raw, to


def _comparison(name: str, onnx_name: str, compare: Callable[[int, int], bool]) -> None:
    @exports(name)
    def rule(a: Tensor, b: Tensor) -> Tensor:
        if a.dtype == b.dtype:
            return raw(onnx_name, ordered(a), ordered(b), dtype=dt.bool_)
        # An int64 and a uint64.
        negative, answer = (
            (a < 0, compare(-1, 0)) if a.dtype.kind == "i" else (b < 0, compare(0, -1))
        )
        return mg.where(negative, answer, rule(to(a, dt.uint64), to(b, dt.uint64)))


_comparison("equal", "Equal", operator.eq)
_comparison("less", "Less", operator.lt)
_comparison("less_equal", "LessOrEqual", operator.le)
_comparison("greater", "Greater", operator.gt)
_comparison("greater_equal", "GreaterOrEqual", operator.ge)
exports("not_equal", via=None, on="all")(lambda a, b: ~mg.equal(a, b))

exports("isnan")(lambda x: x.dtype.kind == "f" and raw("IsNaN", x, dtype=dt.bool_))
exports("isinf")(lambda x: x.dtype.kind == "f" and raw("IsInf", x, dtype=dt.bool_))
exports("isfinite")(lambda x: x.dtype.kind != "f" or abs(x) < math.inf)


def _may_be_negative_zero(x: Tensor) -> bool:
    known = constant_data(x)
    return x.dtype.kind == "f" and (known is None or bool(np.signbit(known[known == 0]).any()))


@exports("where", via=None)
def _where(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """ONNX Runtime turns -0.0 into 0.0 in the first choice, and keeps it in the second."""
    a, b = (to(x, portable(x.dtype)) for x in (a, b))
    choose = direct("Where", dtype=a.dtype)
    if not _may_be_negative_zero(a):
        return choose(condition, a, b)
    opposite, one = condition ^ True, to(1, a.dtype)  # its optimiser would undo a Not
    if not _may_be_negative_zero(b):
        return choose(opposite, b, a)
    return choose(opposite, one, a) * choose(condition, one, b)


def _bitwise(name: str, logical: str, onnx_name: str) -> None:
    @exports(name, logical)
    def rule(*operands: Tensor) -> Tensor:
        return raw(onnx_name if operands[0].dtype == dt.bool_ else f"Bitwise{onnx_name}", *operands)


_bitwise("bitwise_and", "logical_and", "And")
_bitwise("bitwise_or", "logical_or", "Or")
_bitwise("bitwise_xor", "logical_xor", "Xor")
_bitwise("bitwise_invert", "logical_not", "Not")


def _shifted(x: Tensor, count: Tensor, direction: str) -> Tensor:
    """`BitShift` takes unsigned integers, and is undefined for a shift by the width or more."""
    unsigned = dt.uint64 if x.dtype.itemsize == 8 else dt.uint32
    count = to(count, unsigned)
    fits = to(count < 8 * x.dtype.itemsize, unsigned)
    return to(raw("BitShift", to(x, unsigned), count * fits, direction=direction) * fits, x.dtype)


exports("bitwise_left_shift")(lambda x, count: _shifted(x, count, "LEFT"))


@exports("bitwise_right_shift")
def _right_shift(x: Tensor, count: Tensor) -> Tensor:
    if x.dtype.kind == "u":
        return _shifted(x, count, "RIGHT")
    sign = -to(x < 0, x.dtype)
    return _shifted(x ^ sign, count, "RIGHT") ^ sign
