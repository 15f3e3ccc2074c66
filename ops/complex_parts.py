"""`real`, `imag` and `conj`, and the conjugation that complex gradient rules need."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import literal
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import real_dtype, unary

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


def conjugate(x: Tensor) -> Tensor:
    """`conj` that does not copy a real operand. Gradient rules apply it to the derivative."""
    return conj(x) if x.dtype.kind == "c" else x


def chain_rule(derivative: Callable[[Tensor, Tensor], Any]) -> Callable[..., Tensor]:
    """The rule of an analytic function `y = f(x)`, from `derivative(x, y)`."""
    return lambda g, y, x: g * conjugate(derivative(x, y))
