"""Basic arithmetic, `abs`, `sign` and extremes. On real numbers every mode agrees bit for bit."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, select
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops import complex_parts, elementwise
from minigraph.ops.comparison import where
from minigraph.ops.complex_formulas import in_double, quotient, square_root
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.elementwise import Unary, binary, real_only, unary, widening


def _by_parts(formula: Callable[..., Expr]) -> Callable[..., Expr]:
    """`formula`, applied to the real and the imaginary parts of complex operands."""

    def split(*operands: Expr) -> Expr:
        if operands[0].dtype.kind != "c":
            return formula(*operands)
        real, imag = formula(*(z.real for z in operands)), formula(*(z.imag for z in operands))
        return sc.make_complex(real, imag)

    return split


def product_formula(a: Expr, b: Expr) -> Expr:
    if a.dtype.kind != "c":
        return a & b if a.dtype == dt.bool_ else a * b
    # Fused where NumPy's vector loops fuse.
    real, imag = sc.fma(a.real, b.real, -(a.imag * b.imag)), sc.fma(a.real, b.imag, a.imag * b.real)
    return sc.make_complex(real, imag)


def _quotient(a: Expr, b: Expr) -> Expr:
    return a / b if a.is_float else sc.make_complex(*quotient(a.real, a.imag, b.real, b.imag))


def root_formula(x: Expr) -> Expr:
    return sc.sqrt(x) if x.is_float else sc.make_complex(*in_double(square_root, x))


def _modulus(x: Expr) -> Expr:
    if x.dtype.kind != "c":
        return x if x.dtype.kind in "bu" else x.__abs__()
    a, b = x.real.__abs__(), x.imag.__abs__()
    larger, smaller = sc.select(a < b, b, a), sc.select(a < b, a, b)
    ratio = smaller / sc.select(larger == 0, 1, larger)
    length = larger * sc.sqrt(sc.fma(ratio, ratio, 1))
    return sc.select((a == np.inf) | (b == np.inf), np.inf, length)


def _to_quotient(*kinds: dt.Kind) -> list[dt.DType]:
    dtype = dt.common(*kinds)
    return [dtype if dt.within(dtype, dt.INEXACT) else dt.float64] * len(kinds)


add = binary(
    "add",
    "The sum. On bool it is `or`.",
    np.add,
    _by_parts(lambda a, b: a | b if a.dtype == dt.bool_ else a + b),
    grad=lambda g, y, a, b: (g, g),
)
subtract = binary(
    "subtract",
    "The difference.",
    np.subtract,
    _by_parts(operator.sub),
    dtypes=dt.NUMERIC,
    grad=lambda g, y, a, b: (g, lambda: -g),
)
multiply = binary(
    "multiply",
    "The product. On bool it is `and`.",
    np.multiply,
    product_formula,
    grad=lambda g, y, a, b: (lambda: g * conjugate(b), lambda: g * conjugate(a)),
)
divide = binary(
    "divide",
    "The quotient. Integers give float64.",
    np.divide,
    _quotient,
    promote=_to_quotient,
    domain=(0.5, 4),
    grad=lambda g, y, a, b: (lambda: g / conjugate(b), lambda: -g * conjugate(y / b)),
)
negative = unary(
    "negative",
    "`-x`.",
    np.negative,
    _by_parts(operator.neg),
    dtypes=dt.NUMERIC,
    grad=lambda g, y, x: -g,
)
positive = unary(
    "positive", "`+x`, a copy.", np.positive, lambda x: x, dtypes=dt.NUMERIC, grad=lambda g, y, x: g
)
square = unary(
    "square",
    "`x * x`.",
    np.square,
    lambda x: product_formula(x, x),
    promote=elementwise.to_number,
    grad=lambda g, y, x: g * conjugate(x + x),
)
abs = unary(
    "abs",
    "The absolute value. The lowest integer wraps to itself.",
    np.abs,
    _modulus,
    numpy=("absolute", "fabs"),
    infer_dtype=elementwise.real_dtype,
    grad=lambda g, y, x: g * sign(x),
)
sqrt = unary(
    "sqrt",
    "The square root.",
    np.sqrt,
    root_formula,
    promote=elementwise.to_inexact,
    cost=0.4,
    domain=(0.1, 9),
    grad=lambda g, y, x: g / conjugate(y + y),
)


def _extreme(wins: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: sc.select(wins(a, b) | (a != a) if a.is_float else wins(a, b), a, b)


def _extreme_rule(loses: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Operands that tie get half each."""

    def rule(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
        share = where(a == b, g * 0.5, g)
        return lambda: where(loses(a, b), 0, share), lambda: where(loses(b, a), 0, share)

    return rule


maximum = binary(
    "maximum",
    "The larger operand, or NaN if either is. Between 0.0 and -0.0 it may give either.",
    widening(np.maximum),
    _extreme(operator.gt),
    dtypes=dt.ORDERED,
    grad=_extreme_rule(operator.lt),
)
minimum = binary(
    "minimum",
    "The smaller operand, or NaN if either is. Between 0.0 and -0.0 it may give either.",
    widening(np.minimum),
    _extreme(operator.lt),
    dtypes=dt.ORDERED,
    grad=_extreme_rule(operator.gt),
)


def _sign_kernel(x: dt.Array) -> Any:
    if x.dtype.kind != "c":
        return np.sign(x)
    # Scaled by a power of two, so that the modulus neither overflows nor is subnormal.
    exponent = -np.frexp(np.maximum(np.abs(x.real), np.abs(x.imag)))[1]
    scaled = np.empty_like(x)
    scaled.real, scaled.imag = np.ldexp(x.real, exponent), np.ldexp(x.imag, exponent)
    return np.where(np.isnan(x), complex(math.nan, math.nan), np.sign(scaled))


def _sign_formula(x: Expr) -> Expr:
    if x.is_float:
        return select(x == x, (x > 0).to(x.dtype) - (x < 0).to(x.dtype), x)
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def _sign_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor | None:
    if x.dtype.kind != "c":
        return None
    # Only the part of the cotangent along the unit circle counts.
    along = complex_parts.imag(g * conjugate(y))
    return along / where(x == 0, math.inf, abs(x)) * (y * 1j)


sign: Unary = unary(
    "sign",
    "-1, 0 or 1, and NaN for NaN. A complex number gives `x / abs(x)`, or 0.",
    widening(_sign_kernel),
    real_only(_sign_formula),
    dtypes=dt.NUMERIC,
    grad=_sign_rule,
)
