"""`det` and `slogdet`, and derivatives of the determinant that hold for singular matrices too."""

import math
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import splits
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, imag
from minigraph.ops.elementwise import widening
from minigraph.ops.linalg import elimination
from minigraph.ops.linalg.cotangents import Cotangents, adjoint, on_diagonal
from minigraph.ops.linalg.lapack import SQUARES, inv, routine
from minigraph.ops.linalg.operands import square_shape, square_sizes, to_floating
from minigraph.ops.linalg.products import matrix_trace
from minigraph.ops.shapes import broadcast, first_dtype


def _diagonalised(x: Array) -> tuple[Array, Array, Array, Array]:
    """The SVD, and the determinant of its unitary factors: NaN for a matrix that is not finite."""
    finite = np.isfinite(x).all(axis=(-2, -1), keepdims=True)
    u, values, vh = np.linalg.svd(np.where(finite, x, 0))
    return u, values, vh, np.where(finite, np.linalg.det(u @ vh)[..., None, None], np.nan)


def _products_of_others(values: Array) -> Array:
    before, after = (
        np.cumulative_prod(run, axis=-1, include_initial=True)[..., :-1]
        for run in (values, values[..., ::-1])
    )
    return np.multiply(before, after[..., ::-1])


def _cofactors(x: Array) -> Array:
    determinant = np.linalg.det(x)[..., None, None]
    if (abs(determinant) >= np.finfo(x.dtype).tiny).all():
        result: Array = determinant * np.linalg.inv(x).mT
        if np.isfinite(result).all():
            return result
    u, values, vh, phase = _diagonalised(x)
    return np.multiply(phase, np.conj((u * _products_of_others(values)[..., None, :]) @ vh))


def _cofactor_slope(x: Array, direction: Array) -> Array:
    u, values, vh, phase = _diagonalised(x)
    rotated = u.conj().mT @ direction @ vh.conj().mT
    diagonal = np.eye(x.shape[-1], dtype=bool)
    minors = np.where(diagonal, 0, _products_of_others(np.where(diagonal, 1, values[..., None, :])))
    along = minors @ np.linalg.diagonal(rotated)[..., None]
    slope = np.where(diagonal, along, -minors * rotated.mT)
    return np.multiply(phase, u.conj() @ slope @ vh.conj())


def _slope_gradients(g: Tensor, y: Tensor, x: Tensor, direction: Tensor) -> Any:
    def trace(matrix: Tensor) -> Any:
        return matrix_trace(matrix)[..., None, None]

    def of_x() -> Tensor:
        """The third derivative of the determinant, which does need an inverse."""
        inverse = inv(x)
        a, b = inverse @ direction, inverse @ conjugate(g)
        mixed = a @ b + b @ a - trace(b) * a - trace(a) * b
        total = (trace(a) * trace(b) - trace(a @ b)) * inverse + mixed @ inverse
        return conjugate(det(x)[..., None, None] * total.mT)

    return of_x, lambda: apply(COFACTOR_SLOPE, conjugate(x), g)


_SHARED: dict[str, Any] = {
    "promote": to_floating,
    "infer_shape": lambda x, *others: broadcast(square_shape(x), *(z.shape for z in others)),
    "infer_dtype": first_dtype,
    "uses_all_cores": True,
    "split": splits.matrices,
    "ulps": None,
}

COFACTORS: Op = register(
    Op(
        name="cofactors",
        doc="The derivative of `det` by each element. As accurate as NumPy's LAPACK.",
        kernel=widening(_cofactors),
        grad=lambda g, y, x: apply(COFACTOR_SLOPE, conjugate(x), g),
        samples=[Sample((2, 3, 3)), Sample((1, 1)), Sample((0, 0))],
        **_SHARED,
    )
)
COFACTOR_SLOPE: Op = register(
    Op(
        name="cofactor_slope",
        doc="The derivative of `cofactors` in a direction. As accurate as NumPy's LAPACK.",
        operands=("x", "direction"),
        kernel=widening(
            lambda x, direction: _cofactor_slope(x, np.broadcast_arrays(direction, x)[0])
        ),
        grad=_slope_gradients,
        samples=[Sample((2, 4, 4), (2, 4, 4)), Sample((0, 0), (0, 0))],
        **_SHARED,
    )
)


def det_gradient(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return g[..., None, None] * conjugate(apply(COFACTORS, x))


def slogdet_gradient(g: Cotangents, y: tuple[Tensor, Tensor], x: Tensor) -> Any:
    (of_sign, scale), sign = g, y[0]
    if of_sign is not None and x.dtype.kind == "c":
        turn = 1j * imag(of_sign * conjugate(sign))
        scale = turn if scale is None else scale + turn
    if scale is None:
        return None
    # The logarithm has a pole at a singular matrix, which must not stop the rest of its stack.
    singular, scale = (sign == 0)[..., None, None], scale[..., None, None]
    inverse = inv(where(singular, on_diagonal(x), x))
    return where(singular & (scale != 0), math.nan, scale) * adjoint(inverse)


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


DET = routine(
    "det",
    "The determinant.",
    np.linalg.det,
    lambda x: [square_sizes(x)[0]],
    native_form=elimination.det_natively,
    grad=det_gradient,
    samples=SQUARES,
)
SLOGDET = routine(
    "slogdet",
    "The sign of the determinant, and the logarithm of its absolute value.",
    np.linalg.slogdet,
    lambda x: [square_sizes(x)[0]] * 2,
    lambda x: [x.dtype, dt.real_part(x.dtype)],
    grad=slogdet_gradient,
    samples=SQUARES,
)


@public
def det(x: Any, /) -> Tensor:
    """The determinant of each matrix."""
    return apply(DET, x)


@public
def slogdet(x: Any, /) -> SlogdetResult:
    """The determinant as a sign and a logarithm, which does not overflow."""
    return SlogdetResult(*dispatch(SLOGDET, [x], {}))
