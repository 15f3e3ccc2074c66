"""The gradient rules of eigenvalues and singular values, and of what is computed from them.

A vector has a free sign or phase. The rules are those of a loss that does not depend on it.
"""

from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import never_negative
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.algebra.cotangents import (
    Cotangents,
    adjoint,
    leading_columns,
    on_diagonal,
    onto_lower,
)
from minigraph.ops.arrangement.data_types import finfo
from minigraph.ops.comparison import where
from minigraph.ops.creation import zeros
from minigraph.ops.elementwise import conjugate
from minigraph.ops.joining import concat
from minigraph.ops.maths.complex_parts import real
from minigraph.ops.reductions import sum


def _unused(of_vectors: Tensor) -> Tensor:
    """A row that tells which columns have no cotangent."""
    return FUNCTIONS["all"](of_vectors == 0, axis=-2, keepdims=True)


def _divided(x: Tensor, divisor: Tensor, unused: Tensor) -> Tensor:
    """Vectors that the loss does not use add nothing, even where their values repeat or are 0."""
    return x / where(unused & (divisor == 0), 1, divisor)


def _over_gaps(x: Tensor, values: Tensor, unused: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, with zeros on the diagonal."""
    diagonal = on_diagonal(x)
    gaps = where(diagonal, 1, values[..., None, :] - values[..., None])
    return _divided(where(diagonal, 0, x), gaps, unused & unused.mT)


def _with_diagonal(x: Tensor, values: Tensor | None) -> Tensor:
    return x if values is None else x + where(on_diagonal(x), values[..., None], 0)


def eigh_gradient(g: Any, y: Any, x: Tensor, *, vectors: bool, upper: bool) -> Tensor:
    of_values, of_v = g if vectors else (g, None)
    values, v = y if vectors else FUNCTIONS["eigh"](adjoint(x) if upper else x)
    if of_v is None:
        left = v * of_values[..., None, :]
    else:
        left = v @ _with_diagonal(_over_gaps(adjoint(v) @ of_v, values, _unused(of_v)), of_values)
    lower = onto_lower(left @ adjoint(v))
    return adjoint(lower) if upper else lower


def _reordered(g: Tensor, old: Tensor, new: Tensor) -> Any:
    """The cotangent of the values `old`, for the same values as they stand in `new`."""
    distances = abs(new[..., None] - old[..., None, :])
    own = abs(new - old)[..., None]
    moved = FUNCTIONS["any"](distances < own, axis=-1)
    nearest = sum(FUNCTIONS["argsort"](distances, axis=-1)[..., :1], axis=-1)  # none if empty
    return where(moved, FUNCTIONS["take_along_axis"](g, nearest, axis=-1), g)


def eig_gradient(g: Any, y: Any, x: Tensor, *, vectors: bool) -> Any:
    of_values, of_v = g if vectors else (g, None)
    values, v = y if vectors else FUNCTIONS["eig"](x)
    if not vectors:  # for a large matrix, LAPACK finds the values alone in another order
        of_values = _reordered(g, y, values)
    vh = adjoint(v)
    if of_v is None:
        return FUNCTIONS["solve"](vh, of_values[..., None] * vh)
    # Each vector keeps length 1, so the part of its cotangent that would stretch it is dropped.
    across = of_v - v * real(sum(conjugate(v) * of_v, axis=-2, keepdims=True))
    inner = _over_gaps(vh @ across, conjugate(values), _unused(of_v))
    return FUNCTIONS["solve"](vh, _with_diagonal(inner, of_values) @ vh)


def svd_gradient(g: Any, y: Any, x: Tensor, *, full_matrices: bool, vectors: bool) -> Tensor:
    of_u, of_values, of_vh = g if vectors else (None, g, None)
    u, values, vh = y if vectors else FUNCTIONS["svd"](x, full_matrices=False)
    count, (rows, columns) = values.shape[-1], x.shape[-2:]
    u, vh = u[..., :count], vh[..., :count, :]
    if of_u is None and of_vh is None:
        return (u * of_values[..., None, :]) @ vh
    v, row = adjoint(vh), values[..., None, :]
    extra = "singular vectors past the first min(rows, columns); use full_matrices=False"
    of_u, of_v = (
        zeros(factor.shape, dtype=x.dtype) if each is None else leading_columns(each, count, extra)
        for factor, each in ((u, of_u), (v, None if of_vh is None else adjoint(of_vh)))
    )
    unused_u, unused_v = _unused(of_u), _unused(of_v)
    unused = unused_u & unused_v
    within_u, within_v = adjoint(u) @ of_u, adjoint(v) @ of_v
    turn_u, turn_v = within_u - adjoint(within_u), within_v - adjoint(within_v)
    # A real vector has no phase to turn, so its own value may be 0.
    idle = unused & unused.mT if x.dtype.kind == "c" else (unused & unused.mT) | on_diagonal(turn_u)
    apart = _divided(turn_u - turn_v, row + row.mT, idle)
    inner = (_over_gaps(turn_u + turn_v, values, unused) + apart) / 2
    result = u @ _with_diagonal(inner, of_values) @ vh
    # On the longer side, the vectors can also leave the space that they span.
    if not never_negative(columns - rows):
        result = result + _divided(of_u - u @ within_u, row, unused_u | (rows <= columns)) @ vh
    if not never_negative(rows - columns):
        outward = _divided(of_v - v @ within_v, row, unused_v | (columns <= rows))
        result = result + u @ adjoint(outward)
    return result


def _cutoff_gradient(g: Tensor, x: Tensor, rtol: Tensor) -> Tensor:
    """What singular values add to the gradient of `pinv` if they are cut off without being 0."""
    u, values, vh = FUNCTIONS["svd"](x, full_matrices=False)
    largest = sum(values[..., :1], axis=-1)  # 0 if there are none
    kept = values > (largest * rtol)[..., None]
    pairs = kept[..., None] & ~kept[..., None, :]
    large = where(pairs, values[..., None], 1)
    ratio = where(pairs, values[..., None, :], 0) / large
    weight = ratio / (1 - ratio * ratio) / large / large
    turned, mirrored = vh @ g @ u, weight * ratio
    return u @ ((weight + weight.mT) * turned + (mirrored + mirrored.mT) * adjoint(turned)) @ vh


def _pinv_gradient(g: Tensor, inverse: Tensor, x: Tensor, rtol: Tensor) -> Tensor:
    """Written in the inverse, not in singular vectors, so that values may repeat."""
    back = adjoint(inverse)
    if never_negative(x.shape[-1] - x.shape[-2] - 1):
        return adjoint(_pinv_gradient(adjoint(g), back, adjoint(x), rtol))  # smaller squares
    left, right = adjoint(g) @ (inverse @ back), back @ (inverse @ adjoint(g))
    outside = left - x @ (inverse @ left) + right - right @ (inverse @ x)
    return outside - back @ (g @ back) + _cutoff_gradient(g, x, rtol)


def pinv_gradients(g: Tensor, y: Tensor, x: Tensor, rtol: Tensor) -> Any:
    return lambda: _pinv_gradient(g, y, x, rtol), None


def lstsq_gradients(g: Cotangents, y: Any, a: Tensor, b: Tensor, rcond: Tensor) -> Any:
    of_fit, of_residuals, _, of_values = g
    fit, targets = (y[0][:, None], b[:, None]) if b.ndim == 1 else (y[0], b)
    of_a, of_b = zeros(a.shape, dtype=a.dtype), zeros(targets.shape, dtype=b.dtype)
    if of_fit is not None:
        of_fit = of_fit[:, None] if b.ndim == 1 else of_fit
        # LAPACK takes a cutoff that is out of range to mean its own rounding unit.
        rtol = where((rcond > 0) & (rcond < 1), rcond, finfo(dt.float64).eps / 2)
        inverse = apply(get_op("pinv"), a, rtol)
        of_a = _pinv_gradient(of_fit @ adjoint(targets), inverse, a, rtol)
        of_b = adjoint(inverse) @ of_fit
    if of_residuals is not None:
        count = targets.shape[1]  # there are that many residuals, or none
        weights = concat([of_residuals, zeros(count, dtype=of_residuals.dtype)])[:count]
        pull = 2 * weights * (targets - a @ fit)
        of_a, of_b = of_a - pull @ adjoint(fit), of_b + pull
    if of_values is not None:
        of_a = of_a + svd_gradient(of_values, y[3], a, full_matrices=False, vectors=False)
    return of_a, of_b[:, 0] if b.ndim == 1 else of_b, None
