"""Elementwise maths functions."""

from minigraph.ops.maths.classification import isfinite, isinf, isnan
from minigraph.ops.maths.clipping import clip
from minigraph.ops.maths.complex_parts import angle, conj, imag, real
from minigraph.ops.maths.exponential import exp, tanh
from minigraph.ops.maths.logarithm import log, log2, log10, log_
from minigraph.ops.maths.neighbours import nextafter
from minigraph.ops.maths.power import pow
from minigraph.ops.maths.quotients import reciprocal
from minigraph.ops.maths.rounding import ceil, floor, round, trunc, trunc_
from minigraph.ops.maths.signs import copysign, sign, signbit
from minigraph.ops.maths.trigonometry import cos, sin, sinc, sinc_

__all__ = [
    "angle",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "exp",
    "floor",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "log",
    "log2",
    "log10",
    "log_",
    "nextafter",
    "pow",
    "real",
    "reciprocal",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinc_",
    "tanh",
    "trunc",
    "trunc_",
]
