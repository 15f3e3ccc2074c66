"""Elementwise maths functions."""

from minigraph.ops.maths.classification import isfinite, isinf, isnan
from minigraph.ops.maths.clipping import clip
from minigraph.ops.maths.complex_parts import angle, conj, imag, real
from minigraph.ops.maths.error_function import erf
from minigraph.ops.maths.exponential import exp, expm1, sigmoid
from minigraph.ops.maths.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from minigraph.ops.maths.inverse_trigonometry import acos, asin, atan, atan2
from minigraph.ops.maths.log_of_sum import logaddexp
from minigraph.ops.maths.logarithm import log, log1p, log2, log10, log_
from minigraph.ops.maths.neighbours import nextafter
from minigraph.ops.maths.power import pow
from minigraph.ops.maths.quotients import reciprocal
from minigraph.ops.maths.roots import hypot
from minigraph.ops.maths.rounding import ceil, floor, round, trunc, trunc_
from minigraph.ops.maths.signs import copysign, sign, signbit
from minigraph.ops.maths.trigonometry import cos, sin, sinc, sinc_, tan

__all__ = [
    "acos",
    "acosh",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "floor",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_",
    "logaddexp",
    "nextafter",
    "pow",
    "real",
    "reciprocal",
    "round",
    "sigmoid",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinc_",
    "sinh",
    "tan",
    "tanh",
    "trunc",
    "trunc_",
]
