"""Ops on arrays whose elements are sizes.

An element of an integer tensor is a size, and one of a bool tensor is a size that is 0 or 1. One of
a float tensor is a `Ratio`. Any may be None, if it is known only at run time.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import sizes
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Dim, Size, never_negative, same

_LONGEST_SIZE = 2000  # characters of its key
_EXACT_IN_FLOAT32 = 1 << 24  # symbolic sizes are taken to stay below this


@dataclass(frozen=True, eq=False)
class Ratio:
    top: Any
    bottom: Any = 1  # positive

    @property
    def is_exact(self) -> bool:
        """Whether a float holds it without rounding. Only then may arithmetic go on from it."""
        small = isinstance(self.top, Size) or abs(self.top) < _EXACT_IN_FLOAT32
        return small and isinstance(self.bottom, int) and 256 % self.bottom == 0


def from_data(array: dt.Array) -> dt.Array:
    def element(number: Any) -> Any:
        if not dt.within(array.dtype, dt.FLOAT):
            return int(number)
        number = float(number)
        plain = math.isfinite(number) and str(number) != "-0.0"
        return Ratio(*number.as_integer_ratio()) if plain else None

    return np.array([element(number) for number in array.flat], object).reshape(array.shape)


def to_data(elements: dt.Array, dtype: dt.DType) -> dt.Array | None:
    """The data, if every element is a number."""
    parts = [(e.top, e.bottom) if isinstance(e, Ratio) else (e, 1) for e in elements.flat]
    if not all(isinstance(part, int) for pair in parts for part in pair):
        return None
    numbers = [top / bottom if dt.within(dtype, dt.FLOAT) else top for top, bottom in parts]
    return np.array(numbers, dtype).reshape(elements.shape)


def _at_least(a: Dim, b: Dim) -> Dim:
    return sizes.minimum(sizes.maximum(a - b + 1, 0), 1)


def _equal(a: Dim, b: Dim) -> Dim:
    return 0 if sizes.differ(a, b) else _at_least(a, b) + _at_least(b, a) - 1


def _floored(a: Dim, b: Dim) -> Dim | None:
    if same(b, 0) or not (isinstance(b, int) or never_negative(b)):
        return None
    # A size must not divide by zero, which in a tensor gives 0.
    return a // b if isinstance(b, int) or same(a // b * b, a) else a // sizes.maximum(b, 1)


def _truncated(a: Dim, b: Dim) -> Dim | None:
    if not never_negative(b):
        quotient = _truncated(a, -b) if isinstance(b, int) else None
        return None if quotient is None else -quotient
    above, below = _floored(sizes.maximum(a, 0), b), _floored(sizes.maximum(-a, 0), b)
    return None if above is None or below is None else above - below


def _left_by(divide: Callable[[Dim, Dim], Dim | None]) -> Callable[[Dim, Dim], Dim | None]:
    return lambda a, b: None if (quotient := divide(a, b)) is None else a - quotient * b


_COMPARISONS: dict[str, Callable[..., Any]] = {
    "equal": _equal,
    "not_equal": lambda a, b: 1 - _equal(a, b),
    "greater_equal": _at_least,
    "greater": lambda a, b: _at_least(a, b + 1),
    "less_equal": lambda a, b: _at_least(b, a),
    "less": lambda a, b: _at_least(b, a + 1),
}
# Those that commute with multiplying every operand by a positive number.
_SCALING: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "negative": lambda a: -a,
    "abs": abs,
    "maximum": sizes.maximum,
    "minimum": sizes.minimum,
    "clip_below": sizes.maximum,
    "clip_above": sizes.minimum,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **_COMPARISONS,
    **_SCALING,
    "multiply": lambda a, b: a * b,
    "floor_divide": _floored,
    "remainder": _left_by(_floored),
    "fmod": _left_by(_truncated),
    "logical_and": sizes.minimum,
    "logical_or": sizes.maximum,
    "logical_not": lambda a: 1 - a,
}
_REDUCTIONS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_REDUCTIONS |= {"all": "logical_and", "any": "logical_or"}


def _whole(size: Dim | None) -> Ratio | None:
    return None if size is None else Ratio(size)


def _on_ratios(name: str, *operands: Ratio) -> Any:
    a, b = operands[0], operands[-1]
    if name == "floor":
        return _whole(_floored(a.top, a.bottom))
    if name == "ceil":
        return _whole(_floored(a.top + a.bottom - 1, a.bottom))
    if not (a.is_exact and b.is_exact):
        return None
    if name == "multiply":
        return Ratio(a.top * b.top, a.bottom * b.bottom)
    if name == "divide":
        if not never_negative(b.top) or same(b.top, 0):
            return None
        if (times := _floored(a.top, b.top)) is not None and same(times * b.top, a.top):
            return Ratio(times * b.bottom, a.bottom)
        return Ratio(a.top * b.bottom, a.bottom * b.top)
    bottom = max(a.bottom, b.bottom)
    tops = [each.top * (bottom // each.bottom) for each in operands]
    if name in _SCALING:
        return Ratio(_SCALING[name](*tops), bottom)
    return _COMPARISONS[name](*tops) if name in _COMPARISONS else None


def _cast(element: Any, dtype: dt.DType) -> Any:
    if dtype == dt.bool_:
        return 1 - _equal(element.top if isinstance(element, Ratio) else element, 0)
    if dtype.kind != "f":
        return _truncated(element.top, element.bottom) if isinstance(element, Ratio) else element
    ratio = element if isinstance(element, Ratio) else Ratio(element)
    return ratio if ratio.is_exact else None


def _choose(condition: Any, a: Any, b: Any) -> Any:
    if isinstance(condition, int):
        return a if condition else b
    if not all(isinstance(each, int | Size) for each in (condition, a, b)):
        return None
    return b + condition * (a - b)


def _element(name: str, dtype: dt.DType, *operands: Any) -> Any:
    if name == "where":
        result = _choose(*operands)
    elif any(operand is None for operand in operands):
        return None
    elif name == "astype":
        result = _cast(operands[0], dtype)
    elif isinstance(operands[0], Ratio):
        result = _on_ratios(name, *operands)
    else:
        result = _ON_INTEGERS[name](*operands) if name in _ON_INTEGERS else None
    size = result.top if isinstance(result, Ratio) else result
    if isinstance(size, int) and dtype.kind == "i":
        return result if np.iinfo(dtype).min <= size <= np.iinfo(dtype).max else None
    return result if size is not None and len(sizes.key_of(size)) <= _LONGEST_SIZE else None


def compute(node: Node, operands: Sequence[dt.Array]) -> Any:
    """The elements of a node's result."""
    name, result = node.op.name, node.outputs[0]
    # Narrower dtypes would wrap round or lose digits.
    if not dt.within(result.dtype, ("bool", "int32", "int64", "float32", "float64")):
        return None
    if name in _REDUCTIONS and same(result.spec.size, 1) and operands[0].size:
        step = functools.partial(_element, _REDUCTIONS[name], result.dtype)
        fits = operands[0].size > 1 or node.inputs[0].dtype == result.dtype
        return functools.reduce(step, operands[0].flat) if fits else None
    if node.op.kind != "elementwise":
        return None
    each = functools.partial(_element, name, result.dtype)
    return np.frompyfunc(each, len(operands), 1)(*operands)
