"""The parts of complex numbers: `real`, `imag`, `conj` and `angle`."""

import math
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr, literal, select
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.tensor import Tensor, method
from minigraph.ops.elementwise import conjugate, real_dtype, unary, widening
from minigraph.ops.maths.inverse_trigonometry import atan2_formula, atan2_rule


def _angle_dtype(x: Spec) -> dt.DType:
    return dt.real_part(x.dtype) if dt.within(x.dtype, dt.INEXACT) else dt.float64


def _angle_formula(x: Expr) -> Expr:
    if x.dtype.kind == "c":
        return atan2_formula(x.imag, x.real)
    x = x if x.is_float else x.to(dt.float64)
    return select(x < 0, math.pi, select(x == x, 0, x))


def _angle_kernel(x: dt.Array) -> Any:
    if x.dtype.kind == "c":
        return np.arctan2(x.imag, x.real)
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    return np.where(x != x, x, (x < 0) * x.dtype.type(np.pi))


def _angle_rule(g: Tensor, y: Tensor, x: Tensor) -> Tensor | None:
    if x.dtype.kind != "c":
        return None
    up, across = atan2_rule(g, y, imag(x), real(x))
    return across + up * 1j


angle = unary(
    "angle",
    "The phase in radians. A real gives π below 0, NaN for NaN, and otherwise 0, even for -0.0. "
    "bool and integers give float64.",
    widening(_angle_kernel),
    _angle_formula,
    infer_dtype=_angle_dtype,
    ulps=4,
    cost=3,
    grad=_angle_rule,
)
method(angle)

real = unary(
    "real",
    "The real part, as a new array.",
    lambda x: x.real.copy("K"),
    lambda x: x.real if x.dtype.kind == "c" else x,
    infer_dtype=real_dtype,
    grad=lambda g, y, x: g,
)
imag = unary(
    "imag",
    "The imaginary part, as a new array. That of a real is 0.",
    lambda x: x.imag.copy("K") if x.dtype.kind == "c" else np.zeros_like(x),
    lambda x: x.imag if x.dtype.kind == "c" else literal(0, x.dtype),
    infer_dtype=real_dtype,
    grad=lambda g, y, x: g * 1j if x.dtype.kind == "c" else None,
)
conj = unary(
    "conj",
    "The complex conjugate.",
    lambda x: np.conj(x) if x.dtype.kind == "c" else x.copy("K"),
    lambda x: sc.make_complex(x.real, -x.imag) if x.dtype.kind == "c" else x,
    grad=lambda g, y, x: conjugate(g),
)
method(conj)
