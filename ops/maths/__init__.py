"""Elementwise maths functions."""

from minigraph.ops.maths.complex_parts import angle, conj, imag, real
from minigraph.ops.maths.exponential import exp, tanh
from minigraph.ops.maths.logarithm import log, log2, log10, log_
from minigraph.ops.maths.power import pow
from minigraph.ops.maths.rounding import trunc, trunc_
from minigraph.ops.maths.trigonometry import cos, sin, sinc, sinc_

__all__ = [
    "angle",
    "conj",
    "cos",
    "exp",
    "imag",
    "log",
    "log2",
    "log10",
    "log_",
    "pow",
    "real",
    "sin",
    "sinc",
    "sinc_",
    "tanh",
    "trunc",
    "trunc_",
]
