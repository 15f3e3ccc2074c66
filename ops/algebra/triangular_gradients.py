"""The gradient rules of what is computed by elimination: solve, slogdet, cholesky and qr."""

import math
from typing import Any

from minigraph.core.graph.sizes import minimum, never_negative
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.algebra.cotangents import (
    Cotangents,
    adjoint,
    hermitian_from_lower,
    leading_columns,
    on_diagonal,
    onto_lower,
)
from minigraph.ops.arrangement.triangles import tril
from minigraph.ops.comparison import where
from minigraph.ops.creation import zeros
from minigraph.ops.elementwise import conjugate
from minigraph.ops.joining import concat
from minigraph.ops.maths.complex_parts import imag
from minigraph.ops.matmul import row_products


def solve_gradients(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    of_b = FUNCTIONS["solve"](adjoint(a), g)
    return lambda: -row_products(of_b.mT, adjoint(y), a), of_b


def slogdet_gradient(g: Cotangents, y: tuple[Tensor, Tensor], x: Tensor) -> Any:
    (of_sign, scale), sign = g, y[0]
    if of_sign is not None and x.dtype.kind == "c":
        turn = 1j * imag(of_sign * conjugate(sign))
        scale = turn if scale is None else scale + turn
    if scale is None:
        return None
    # The logarithm has a pole at a singular matrix, which must not stop the rest of its stack.
    singular, scale = (sign == 0)[..., None, None], scale[..., None, None]
    inverse = FUNCTIONS["inv"](where(singular, on_diagonal(x), x))
    return where(singular & (scale != 0), math.nan, scale) * adjoint(inverse)


def cholesky_gradient(g: Tensor, y: Tensor, x: Tensor, *, upper: bool) -> Tensor:
    if upper:
        return adjoint(cholesky_gradient(adjoint(g), adjoint(y), x, upper=False))
    solve, factor = FUNCTIONS["solve"], adjoint(y)
    inner = factor @ g
    inner = where(on_diagonal(inner), inner / 2, tril(inner))
    return onto_lower(solve(factor, adjoint(solve(factor, inner))))


def _tall_qr_gradient(of_q: Tensor, of_r: Tensor, q: Tensor, r: Tensor) -> Tensor:
    inner = hermitian_from_lower(r @ adjoint(of_r) - adjoint(of_q) @ q)
    return adjoint(FUNCTIONS["solve"](r, adjoint(of_q + q @ inner)))


def qr_gradient(g: Any, y: Any, x: Tensor, *, mode: str, vectors: bool) -> Tensor:
    (of_q, of_r), (q, r) = (g, y) if vectors else ((None, g), FUNCTIONS["qr"](x))
    rows, columns = x.shape[-2:]
    count = minimum(rows, columns)
    q, r = q[..., :count], r[..., :count, :]
    extra = "columns of Q past the first min(rows, columns); use mode='reduced'"
    of_q = zeros(q.shape, dtype=q.dtype) if of_q is None else leading_columns(of_q, count, extra)
    of_r = zeros(r.shape, dtype=r.dtype) if of_r is None else of_r[..., :count, :]
    if never_negative(rows - columns):
        return _tall_qr_gradient(of_q, of_r, q, r)
    # The leading square decides Q, and the rest of R is Qᴴ times the rest of x.
    of_rest = of_r[..., count:]
    of_q = of_q + x[..., count:] @ adjoint(of_rest)
    of_square = _tall_qr_gradient(of_q, of_r[..., :count], q, r[..., :count])
    return concat([of_square, q @ of_rest], axis=-1)
